"""The estimators against scikit-learn's checks, its estimators and its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_ridge, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelopt as ko
from kernelopt import estimators, kernels
from tests.samples import regression

ALL = [getattr(estimators, name)() for name in estimators.__all__]
ALL = [one.set_params(Cs=[0.5, 5], cv=2) if hasattr(one, "Cs") else one for one in ALL]


def blobs(classes, rows=150, width=3):
    X, y = make_blobs(rows + 40, width, centers=classes, cluster_std=4, random_state=1)
    return X[:rows] / 5, np.array([*"dacbe"])[y[:rows]], X[rows:] / 5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The least populated class")
@parametrize_with_checks(ALL)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "linear", "C": 0.3},
        {"kernel": "poly", "gamma": "auto", "coef0": 1, "decision_function_shape": "ovo"},
        {"kernel": "poly", "degree": 2},
        {"class_weight": "balanced", "break_ties": True},
        {"class_weight": {"a": 3}, "kernel": rbf_kernel},
    ],
    ids=str,
)
def test_svc_equals_scikit_learns(settings, classes):
    X, y, unseen = blobs(classes)
    ours, peer = estimators.SVC(tol=1e-11, **settings).fit(X, y), svm.SVC(tol=1e-9, **settings).fit(X, y)
    assert_allclose(ours.decision_function(unseen), peer.decision_function(unseen), atol=1e-3)
    assert_array_equal(ours.predict(unseen), peer.predict(unseen))
    for name in ("support_", "n_support_", "dual_coef_", "intercept_", "class_weight_", "coef_"):
        assert hasattr(ours, name) == hasattr(peer, name)
        assert_allclose(getattr(ours, name, 0), getattr(peer, name, 0), atol=2e-3)
    assert len(ours.solutions_) == classes * (classes - 1) // 2
    assert all(solution.certificate.certified for solution in ours.solutions_)


def test_precomputed_sparse_and_wide_input_with_many_classes():
    X, y, unseen = blobs(4, width=500)
    X, unseen = X + 8 * np.random.default_rng(0).normal(size=X.shape), unseen
    expected = svm.SVC(gamma=1e-4, tol=1e-9).fit(X, y).decision_function(unseen)
    for settings, convert in [
        ({"gamma": 1e-4}, np.asarray),
        ({"gamma": 1e-4}, sparse.csr_matrix),
        ({"kernel": "precomputed"}, lambda rows: rbf_kernel(rows, X, gamma=1e-4)),
    ]:
        fitted = estimators.SVC(tol=1e-10, **settings).fit(convert(X), y)
        assert_allclose(fitted.decision_function(convert(unseen)), expected, atol=1e-4)


def test_kernel_values_are_computed_once_for_all_subproblems():
    X, y, unseen = blobs(5, 200)
    pairs = []
    kernel = kernels.Custom(lambda A, B: pairs.append(len(A) * len(B)) or rbf_kernel(A, B), vectorized=True)
    fitted = estimators.SVC(kernel=kernel).fit(X, y)
    assert sum(pairs) < 2.3 * 200**2  # the test of validity, and the matrix itself
    pairs.clear()
    fitted.predict(unseen)
    assert sum(pairs) == len(unseen) * len(fitted.support_)


def test_svr_and_ridge_equal_scikit_learns():
    (X, y), unseen = regression(150), regression(20, seed=4)[0]
    ours, peer = estimators.SVR(C=3, tol=1e-11).fit(X, y), svm.SVR(C=3, tol=1e-9).fit(X, y)
    assert_allclose(ours.predict(unseen), peer.predict(unseen), atol=1e-4)
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-3)
    Y = np.column_stack([y, X[:, 0] ** 2])
    for settings in (
        {},
        {"kernel": "rbf", "alpha": [0.1, 2]},
        {"kernel": "poly"},
        {"kernel": "laplacian"},
        {"kernel": "cosine"},
    ):
        ours, peer = (
            estimators.KernelRidge(tol=1e-12, **settings).fit(X, Y),
            kernel_ridge.KernelRidge(**settings).fit(X, Y),
        )
        assert_allclose(ours.predict(unseen), peer.predict(unseen), atol=1e-5)
        assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=1e-4)
    assert estimators.KernelRidge(fit_intercept=True).fit(X, y + 100).intercept_ == pytest.approx(100, abs=1)


def test_logistic_regression_is_one_against_the_rest():
    X, y, unseen = blobs(4)
    ours = estimators.KernelLogisticRegression(kernel="linear", tol=1e-12).fit(X, y)
    peer = OneVsRestClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-12)).fit(X, y)
    assert_allclose(ours.predict_proba(unseen), peer.predict_proba(unseen), atol=1e-6)
    assert_allclose(ours.coef_, [one.coef_[0] for one in peer.estimators_], atol=1e-5)
    far = np.vstack([unseen, 1e5 * unseen])
    assert_allclose(ours.predict_proba(far).sum(axis=1), 1)
    assert_array_equal(ours.classes_[ours.predict_proba(far).argmax(axis=1)], ours.predict(far))


@pytest.mark.parametrize("estimator", ALL, ids=lambda one: type(one).__name__)
def test_pipelines_grids_clones_and_pickles(estimator):
    X, y, unseen = blobs(3)
    y = y if hasattr(estimator, "class_weight") else X[:, 0] ** 2
    pipeline = make_pipeline(StandardScaler(), clone(estimator).set_params(kernel=kernels.Gaussian(gamma=1) + 1))
    name = f"{pipeline.steps[1][0]}__kernel__base__sigma"
    search = GridSearchCV(pipeline, {name: [1e-3, 2]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {name: 2}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(unseen), search.predict(unseen))
    if y.dtype.kind == "U":
        assert CalibratedClassifierCV(estimator, cv=2).fit(X, y).predict_proba(unseen).shape == (40, 3)


@pytest.mark.parametrize(
    ("tuned", "plain"),
    [(estimators.SVCCV, svm.SVC), (estimators.KernelLogisticRegressionCV, estimators.KernelLogisticRegression)],
)
def test_the_cv_estimators_choose_as_a_grid_search_does(tuned, plain):
    (X, y, _), Cs = blobs(3), [0.01, 0.3, 10, 300]
    ours, peer = (
        tuned(Cs=Cs, cv=4).fit(pd.DataFrame(X, columns=[*"uvw"]), y),
        GridSearchCV(plain(tol=1e-8), {"C": Cs}, cv=4).fit(X, y),
    )
    assert_allclose(ours.scores_.mean(axis=0), peer.cv_results_["mean_test_score"])
    assert peer.best_params_["C"] == ours.C_


def test_frames_and_strings_reach_a_kernelopt_kernel():
    X, y, _ = blobs(3)
    frame = pd.DataFrame(X, columns=[*"uvw"])
    named = estimators.SVC(kernel=kernels.Gaussian().on(["u", "w"])).fit(frame, y)
    assert_allclose(
        named.decision_function(frame), estimators.SVC().fit(X[:, ::2], y).decision_function(X[:, ::2]), atol=1e-4
    )
    overlap = kernels.Custom(lambda a, b: len(set(a) & set(b)))
    assert estimators.SVC(kernel=overlap).fit(["cat", "act", "dog", "god"], [0, 0, 1, 1]).predict(["tact"]) == [0]


def test_what_differs_is_said():
    X, y, _ = blobs(2, 2000)
    with pytest.raises(ko.InputError, match="CalibratedClassifierCV"):
        estimators.SVC(probability=True).fit(X, y)
    with pytest.raises(ko.InputError, match="kernel__sigma"):
        estimators.SVC(kernel=kernels.Gaussian()).set_params(kernel__width=1)
    with pytest.warns(ConvergenceWarning):
        assert estimators.SVC(max_iter=1).fit(X, y).fit_status_ == 1


@pytest.mark.parametrize(
    "estimator", [one for one in ALL if hasattr(one, "class_weight")], ids=lambda one: type(one).__name__
)
def test_a_failed_refit_keeps_the_old_model(estimator):
    X, y, _ = blobs(3)
    fitted = clone(estimator).fit(X, y)
    before = fitted.predict(X)
    with pytest.raises(ko.InputError):
        fitted.set_params(tol=-1).fit(X[:, :2], np.char.upper(y))
    assert_array_equal(fitted.predict(X), before)


def test_a_network_matches_columns_by_name(tmp_path):
    X, y, _ = blobs(2)
    frame = pd.DataFrame(X, columns=[*"uvw"])
    fitted = estimators.RBFNetworkClassifier(frame[[*"wvu"]][:9], kernel=kernels.Gaussian().on(["u", "v"])).fit(
        frame, y
    )
    assert_array_equal(fitted.centers_, X[:9])
    assert_array_equal(fitted.solutions_[0].predict(frame[[*"wvu"]]), fitted.predict(frame))
    fitted.save(tmp_path / "model")
    assert_array_equal(ko.load(tmp_path / "model").predict(frame), fitted.predict(frame))


def test_a_wrapped_precomputed_kernel_is_split_by_rows_and_columns():
    X, y, _ = blobs(3)
    wrapped = estimators.SVCCV(Cs=[1], kernel=kernels.Precomputed().declared_valid()).fit(X @ X.T, y)
    assert_allclose(wrapped.scores_, estimators.SVCCV(Cs=[1], kernel="linear").fit(X, y).scores_)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_small_fit_at_a_large_C_does_not_try_every_engine(classes):
    X, y, _ = blobs(classes, 90, 12)
    fitted = estimators.SVC(C=1000, kernel="poly").fit(X, y)
    assert {solution.solver for solution in fitted.solutions_} == {"working_set"}
    assert max(solution.certificate.relative_gap for solution in fitted.solutions_) < 1e-8


def test_a_network_without_a_penalty_is_logistic_regression_on_its_hidden_layer():
    X, y, unseen = blobs(2)
    settings = {"gamma": 0.3, "C": np.inf, "class_weight": {"a": 3, "d": 1}, "tol": 1e-12}
    ours = estimators.RBFNetworkClassifier(X[:3], **settings).fit(X, y)
    peer = LogisticRegression(alpha=0, class_weight=settings["class_weight"], solver="newton-cholesky", tol=1e-12)
    peer.fit(rbf_kernel(X, X[:3], 0.3), y)
    assert_allclose(ours.predict_proba(unseen), peer.predict_proba(rbf_kernel(unseen, X[:3], 0.3)), atol=1e-5)


def test_a_kernel_from_scikit_learns_gaussian_processes_is_used_and_tuned():
    (X, y), grid, kernel = regression(60), {"kernel__length_scale": [0.3, 2]}, RBF()
    ours, peer = (GridSearchCV(make.KernelRidge(kernel=kernel), grid).fit(X, y) for make in (estimators, kernel_ridge))
    assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=1e-8)
    assert kernel.length_scale == 1


def test_a_row_on_the_boundary_goes_where_scikit_learn_puts_it():
    for X, y, new in ([[0], [2]], "ab", [[1]]), ([[0], [2], [4]], "abc", [[1], [3]]):
        ours, peer = (make.SVC(kernel="linear").fit(X, [*y]) for make in (estimators, svm))
        assert_array_equal(ours.predict(new), peer.predict(new))


@pytest.mark.parametrize("labels", [[0, 1], pd.date_range("2020", periods=2)], ids=["numbers", "dates"])
def test_columns_whose_labels_are_not_text_are_matched_too(labels, tmp_path):
    rows, y = ko.datasets.moons(60)
    frame = pd.DataFrame(rows, columns=labels)
    (fitted := ko.estimators.SVC().fit(frame, y)).save(tmp_path / "svc.ko")
    for estimator in (fitted, ko.load(tmp_path / "svc.ko")):
        assert_allclose(estimator.decision_function(frame.iloc[:, ::-1]), estimator.decision_function(rows))
        with pytest.raises(ko.InputError, match="columns differ"):
            estimator.predict(frame.set_axis([5, 6], axis=1))


def test_the_rows_that_predictions_read_cannot_be_changed():
    rows = ko.datasets.moons(40)[0]
    with pytest.raises(ValueError, match="read-only"):
        ko.estimators.KernelRidge(kernel="rbf").fit(rows, rows**2).X_fit_[:] = 0
