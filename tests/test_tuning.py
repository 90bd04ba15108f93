"""Paths and cross-validation."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.metrics import make_scorer, mean_pinball_loss, recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneGroupOut, LeaveOneOut, cross_val_score
from sklearn.svm import SVC, SVR

import kernelopt as ko
from kernelopt import kernels, losses
from tests.samples import LOSSES, classification, houses, model_for, regression

KERNEL, CS = kernels.Gaussian(gamma=0.3), [10, 0.1, 1, 100]


@pytest.mark.parametrize("kernel", [KERNEL, kernels.Laplacian(0.3), kernels.Linear()], ids=repr)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("name", ["C", "lam"])
def test_a_path_equals_separate_solves_in_the_order_given(name, loss, kernel):
    options = {"kernel": kernel, "sample_weight": np.arange(60) % 3}
    path = model_for(loss, 60, **options).path(**{name: CS})
    assert all(solution.certificate.certified for solution in path)
    expected = [model_for(loss, 60, **options, **{name: value}).solve().objective for value in CS]
    assert [solution.objective for solution in path] == pytest.approx(expected, rel=2e-6)


def test_paths_of_networks_constraints_and_limits():
    X, y = classification(60)
    pinned = ko.constraints.value_at(np.zeros((1, 3)), lower=2)
    for state, values in [
        (lambda **C: ko.rbf_network(X, y, centers=9, **C), CS),
        (lambda **C: ko.rbf_network(*classification(60_000), centers=150, **C), CS[:2]),
        (lambda **C: ko.svm(X, y, **C).subject_to(pinned), CS),
        (lambda **C: ko.svm(X, y, **C), [1, np.inf]),
    ]:
        expected = [state(C=C).solve().objective for C in values]
        assert [solution.objective for solution in state().path(C=values)] == pytest.approx(expected, rel=2e-6)


def test_a_costly_kernel_is_evaluated_once_for_a_whole_grid():
    pairs = []
    kernel = kernels.Custom(lambda A, B: pairs.append(len(A) * len(B)) or rbf_kernel(A, B), vectorized=True)
    model = ko.svm(*classification(200), kernel=kernel)
    pairs.clear()
    model.path(C=np.logspace(-1, 2, 12))
    assert sum(pairs) < 1.3 * 200**2


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_scores_equal_a_grid_search(scoring, n_jobs):
    X, y = classification(150)
    grid = {"C": CS, "gamma": [0.03, 0.3]}
    peer = GridSearchCV(SVC(tol=1e-8), grid, scoring=scoring).fit(X, y)
    tried = [kernels.Gaussian(gamma=gamma) for gamma in grid["gamma"]]
    ours = ko.svm(X, np.where(y > 0, "b", "a")).cross_validate(
        C=CS, kernels=tried, scoring=scoring, n_jobs=n_jobs, tol=1e-10
    )
    assert ours.scores.shape == (5, 2, 4)
    assert_allclose(ours.mean.T.ravel(), peer.cv_results_["mean_test_score"])
    assert (ours.best, ours.best_kernel.gamma) == (peer.best_params_["C"], peer.best_params_["gamma"])
    assert_allclose(ours.best_model.solve(tol=1e-10).decision_function(X), peer.decision_function(X), atol=1e-3)


def test_regression_groups_and_a_precomputed_kernel():
    (X, y), groups = regression(90), np.arange(90) % 7
    peer = GridSearchCV(SVR(gamma=0.3, tol=1e-8), {"C": CS}, cv=GroupKFold(3), scoring="neg_mean_squared_error")
    expected = peer.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    for model in (ko.svr(X, y, kernel=KERNEL), ko.svr(KERNEL(X), y, kernel=kernels.Precomputed())):
        assert_allclose(
            model.cross_validate(C=CS, cv=GroupKFold(3), groups=groups, tol=1e-10).mean, expected, rtol=1e-3
        )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("name", "weights"), [("C", None), ("lam", None), ("C", np.arange(25) % 3)])
def test_ridge_leaves_one_out_in_closed_form(name, weights, intercept):
    X, y = regression(25)
    model = ko.kernel_ridge(X, y + 3, kernel=KERNEL, intercept=intercept, sample_weight=weights)
    refitted = model.cross_validate(**{name: CS}, cv=KFold(25), tol=1e-12)
    assert_allclose(model.cross_validate(**{name: CS}, cv="loo").scores, refitted.scores, atol=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("width", [3, 40])
def test_leaving_one_out_on_features_equals_scikit_learn(width, intercept):
    X, y = regression(30, width)
    weights, Cs = 1 + np.arange(30) % 3, np.array(CS)
    model = ko.kernel_ridge(X + 1, y, kernel=kernels.Linear(), intercept=intercept, sample_weight=weights)
    peer = RidgeCV(1 / Cs, fit_intercept=intercept, store_cv_results=True).fit(X + 1, y, weights)
    assert_allclose(-model.cross_validate(C=Cs, cv="loo").scores * weights[:, None], peer.cv_results_, atol=1e-9)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Polynomial(2)], ids=repr)
def test_leaving_one_out_is_right_on_unscaled_columns(kernel):
    X, y = houses(40)
    model, Cs = ko.kernel_ridge(X, y, kernel=kernel), [1, 1e4]
    refitted = model.cross_validate(C=Cs, cv=KFold(40))
    assert_allclose(model.cross_validate(C=Cs, cv="loo").mean, refitted.mean, rtol=1e-4)


def test_accuracy_is_refused_for_regression():
    with pytest.raises(ko.InputError, match="accuracy is for classes"):
        model_for(losses.Squared()).cross_validate(C=CS, scoring="accuracy")


def test_a_path_names_the_value_at_which_it_fails():
    with pytest.raises(ko.NoSolution, match="at C=inf"):
        ko.svm([[0], [0], [1]], [0, 1, 1]).path(C=[1, np.inf])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either C= or lam="),
        ({"C": []}, "empty"),
        ({"C": [1, -1]}, "C=-1"),
        ({"C": CS, "cv": 1}, "cv=1"),
        ({"C": CS, "scoring": "best"}, "scoring='best'"),
        ({"C": CS, "kernels": ["rbf"]}, "kernel='rbf'"),
        ({"C": CS, "cv": [([0], [1])]}, "only one class"),
    ],
)
def test_bad_grids_are_named(options, message):
    with pytest.raises(ko.InputError, match=message):
        model_for(losses.Hinge()).cross_validate(**options)


@pytest.mark.parametrize("Cs", [[1.0], [3, 0.1, 10, 1, 0.3]])
def test_folds_on_threads_score_as_scikit_learn_does(Cs):
    X, y = regression(900)
    found = ko.svr(X, y + 100, kernel=KERNEL).cross_validate(C=Cs, cv=3, scoring="r2", tol=1e-9)
    search = GridSearchCV(SVR(gamma=0.3, tol=1e-7), {"C": Cs}, cv=3).fit(X, y + 100)
    assert_allclose(found.scores, [search.cv_results_[f"split{k}_test_score"] for k in range(3)], atol=1e-5)


@pytest.mark.parametrize("kernel", [KERNEL, kernels.Linear()], ids=repr)
def test_the_solutions_of_a_path_hold_none_of_its_shared_kernel_values(kernel):
    path = model_for(losses.Hinge(), 60, kernel=kernel).path(C=CS)
    assert all(one._objective.grams is None and one._objective.stored is None for one in path)


@pytest.mark.parametrize(("cv", "splitter"), [(5, GroupKFold(5)), ("loo", LeaveOneGroupOut())])
def test_the_rows_of_a_group_stay_together(cv, splitter):
    groups = np.random.default_rng(0).permutation(80) % 10
    X, y = (part[groups] for part in regression(10, noise=10))
    found = ko.kernel_ridge(X, y, kernel=KERNEL, intercept=False).cross_validate(C=[100], cv=cv, groups=groups)
    peer, scoring = KernelRidge(alpha=0.01, kernel="rbf", gamma=0.3), "neg_mean_squared_error"
    assert_allclose(found.scores[:, 0], cross_val_score(peer, X, y, groups=groups, cv=splitter, scoring=scoring), 1e-5)


def test_a_tuned_classifier_keeps_groups_together():
    random, groups = np.random.default_rng(0), np.arange(300) % 60
    X, y = random.normal(size=(60, 5))[groups], groups % 2
    assert ko.estimators.SVCCV(Cs=[1000], gamma=2).fit(X, y, groups=groups).scores_.mean() < 0.75


def test_a_scorer_sees_the_users_labels():
    (X, y), scoring = classification(120), make_scorer(recall_score, pos_label=1)
    labels = np.where(y > 0, 2, 1)
    found = ko.svm(X, labels, kernel=KERNEL).cross_validate(C=CS, scoring=scoring)
    search = GridSearchCV(SVC(gamma=0.3, tol=1e-8), {"C": CS}, scoring=scoring).fit(X, labels)
    assert_allclose(found.mean, search.cv_results_["mean_test_score"])


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Hinge()], ids=repr)
def test_leaving_out_a_row_of_tiny_weight_hardly_counts(loss):
    dropped, tiny = (
        model_for(loss, 20, kernel=KERNEL, sample_weight=np.resize([least, 1], 20)).cross_validate(C=[3], cv="loo")
        for least in (0, 1e-9)
    )
    assert_allclose(tiny.mean, dropped.mean, 1e-6)


def test_folds_may_be_masks():
    model, mask = model_for(losses.Squared()), np.arange(40) % 4 > 0
    by_mask, by_row = (model.cross_validate(C=CS, cv=[[*map(form, (mask, ~mask))]]) for form in (list, np.flatnonzero))
    assert_allclose(by_mask.scores, by_row.scores)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_quantile_is_tuned_by_its_own_loss(weighted):
    X, y = regression(90)
    weights = 1 + np.arange(90) % 3 * weighted
    model = ko.Model(X, y, kernel=KERNEL, loss=losses.Pinball(0.9), sample_weight=weights)
    expected = model.cross_validate(C=CS, scoring=make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False))
    found = model.cross_validate(C=CS)
    assert_allclose(found.scores, expected.scores)
    assert found.scoring == "neg_mean_loss"


def test_a_search_tunes_the_loss_of_a_network():
    X, y = regression(90)
    network = ko.estimators.RBFNetworkRegressor(10, loss=losses.Pinball(0.5), random_state=0)
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    search = GridSearchCV(network, {"loss__tau": [0.1, 0.9]}, scoring=scoring).fit(X, y)
    assert search.best_estimator_.loss == losses.Pinball(0.9)
    assert network.get_params()["loss__tau"] == 0.5
    with pytest.raises(ko.InputError, match="loss__tau"):
        network.set_params(loss__delta=1)


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_log_loss", "neg_brier_score"])
@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]], ids=str)
def test_a_named_score_of_an_estimator_takes_the_larger_label_as_positive(labels, scoring):
    X, y = regression(90)
    plain = ko.estimators.KernelLogisticRegression(kernel=KERNEL)
    expected = cross_val_score(plain, X, positive := (y > 0.7).astype(int), scoring=scoring, cv=3)
    tuned = ko.estimators.KernelLogisticRegressionCV(Cs=[1], kernel=KERNEL, scoring=scoring, cv=3)
    assert_allclose(tuned.fit(X, np.array(labels)[positive]).scores_[:, 0], expected, rtol=1e-3)
    assert tuned.classes_.tolist() == labels


def test_the_log_loss_of_one_held_out_row():
    X, y = classification(12)
    found = ko.kernel_logistic(X, y, kernel=KERNEL).cross_validate(C=[1], cv="loo", scoring="neg_log_loss")
    margin = y[0] * ko.kernel_logistic(X[1:], y[1:], kernel=KERNEL).solve().decision_function(X[:1])[0]
    assert found.scores[0, 0] == pytest.approx(-np.logaddexp(0, -margin), rel=1e-3)


def test_a_tuned_estimator_weighs_the_rows_that_it_leaves_out_singly():
    X, y = classification(40)
    weights = np.where(y > 0, 1, 20.0)
    right = [
        [SVC(C=C, gamma=0.3, tol=1e-8).fit(X[own], y[own], weights[own]).score(X[one], y[one]) for C in CS]
        for own, one in LeaveOneOut().split(X)
    ]
    assert (best := np.argmax(weights @ right)) != np.argmax(np.sum(right, axis=0))
    assert CS[best] == ko.estimators.SVCCV(Cs=CS, gamma=0.3, cv=LeaveOneOut()).fit(X, y, weights).C_


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "f1_macro", "neg_log_loss"])
def test_rows_of_weight_zero_do_not_reach_a_tuned_estimators_scorer(scoring):
    X, y = classification(60)
    y, rows = np.where(np.arange(60) < 6, 9, y), np.arange(60)
    folds = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    make = partial(ko.estimators.KernelLogisticRegressionCV, Cs=CS, gamma=0.3, scoring=scoring)
    dropped = make(cv=[(own[3:] - 6, out[3:] - 6) for own, out in folds]).fit(X[6:], y[6:])
    assert_allclose(make(cv=[*folds, (rows[6:], rows[:6])]).fit(X, y, y < 9).scores_, dropped.scores_)


def test_a_networks_best_model_can_stream_and_start_from_any_solution():
    X, y = classification(60)
    best = ko.rbf_network(X, y, centers=5).cross_validate(C=CS).best_model
    for earlier in ko.svm(X, y).solve(), ko.rbf_network(X, y, centers=7).solve():
        streamed = best.solve(solver="streaming", warm_start=earlier)
        assert streamed.objective == pytest.approx(best.solve().objective, 2e-6) and streamed.constraints == ()


def test_a_precomputed_model_gives_scorers_an_array_and_takes_no_other_kernel():
    X, y = classification(60)
    model = ko.svm(K := KERNEL(X), y, kernel=kernels.Precomputed())
    found = model.cross_validate(C=[1], cv=KFold(2), scoring=lambda fit, A, _: A.sum() + fit.predict(A + 0).sum())
    own = SVC(kernel="precomputed", tol=1e-8).fit(K[30:, 30:], y[30:])
    assert found.scores[0, 0] == pytest.approx(K[:30].sum() + own.predict(K[:30, 30:]).sum())
    with pytest.raises(ko.InputError, match="needs features"):
        model.cross_validate(C=[1], kernels=[KERNEL])
