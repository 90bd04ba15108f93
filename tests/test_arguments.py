"""Arguments besides the training data: ordinary variants work, and likely mistakes name their remedy."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score
from sklearn.model_selection import KFold

import kernelopt as ko
from kernelopt import constraints, kernels, losses, plot, verify
from tests.samples import LOSSES

X, Y = ko.datasets.moons(30)
FRAME, GAUSSIAN = pd.DataFrame(X, columns=["a", "b"]), kernels.Gaussian(1)
MODEL, QUADRATIC = ko.svm(FRAME, Y), ko.svm(X, Y, kernel=kernels.Polynomial(2))

MISTAKES = {
    r"lower.loc\[Z.index\]": lambda: MODEL.subject_to(constraints.value_at(FRAME[::-1], lower=pd.Series(Y))),
    "mask in on": lambda: GAUSSIAN.on(pd.Series({"b": True, "a": False}))(FRAME),
    "rows of A": lambda: kernels.Bilinear(FRAME[["b", "a"]].cov())(FRAME),
    "does not fit X": lambda: GAUSSIAN.on(slice("a", "b"))(FRAME),
    "k.empirical": lambda: kernels.Fourier(kernels.Laplacian(), 20),
    "not a column": lambda: MODEL.subject_to(constraints.monotone(X, True, 0.5)),
    "belongs to the kernel": lambda: ko.svm(X, Y, gamma=1),
    "is a class": lambda: ko.estimators.SVC(kernel=kernels.Gaussian).fit(X, Y),
    "make_scorer": lambda: MODEL.cross_validate(C=[1], scoring=accuracy_score),
    "PredefinedSplit": lambda: MODEL.cross_validate(C=[1], cv=np.arange(30) % 3),
    "KFold.5": lambda: ko.estimators.SVCCV(cv=KFold).fit(X, Y),
    "Call it|call it": lambda: ko.load("any", loss=losses.Hinge),
    "Custom": lambda: verify.kernel_validity(lambda a, b: a @ b, X),
    "with this kernel": lambda: verify.representer_theorem(QUADRATIC, ko.svm(X, Y, kernel=kernels.Linear()).solve()),
    "Give both": lambda: plot.boundary(MODEL.solve(), X[:5]),
    "one value per row": lambda: plot.gram(GAUSSIAN, X, Y[:10]),
    "model.kernel": lambda: plot.spectrum(MODEL, X),
    "whole result": lambda: plot.path(MODEL.path(C=[1, 2])[:1]),
    "one of the axes": lambda: plot.loss(losses.Hinge(), ax=plt.subplots(1, 2)[1]),
    "not all in φ": lambda: plot.lift(QUADRATIC, [1, 9]),
}


@pytest.mark.parametrize("remedy", MISTAKES)
def test_a_likely_mistake(remedy):
    with pytest.raises(ko.InputError, match=remedy):
        MISTAKES[remedy]()
    plt.close("all")


def scores(**options):
    return MODEL.cross_validate(**{"C": [1, 2], "cv": 2} | options).scores


def under(constraint):
    return MODEL.subject_to(constraint).solve().objective


VARIANTS = {
    "a 0-d array": (lambda C: ko.svm(X, Y, C=C).solve().objective, np.array(2), 2),
    "one weight": (lambda s: ko.svm(X, Y, sample_weight=s).solve().objective, 2, [2] * 30),
    "a generator of C": (lambda C: scores(C=C), iter([1, 2]), [1, 2]),
    "a dictionary's kernels": (lambda given: scores(kernels=given), {1: GAUSSIAN}.values(), [GAUSSIAN]),
    "a column of groups": (lambda groups: scores(groups=groups), np.c_[np.arange(30) % 4], np.arange(30) % 4),
    "tuples as folds": (lambda rows: scores(cv=[(np.arange(2, 30), rows)]), (0, 1), [0, 1]),
    "a column of bounds": (lambda lower: under(constraints.value_at(X[:2], lower)), [[1], [2]], [1, 2]),
    "the last feature": (lambda feature: under(constraints.monotone(X, feature, 0.5)), -1, "b"),
}


@pytest.mark.parametrize(("call", "variant", "plain"), VARIANTS.values(), ids=VARIANTS)
def test_an_ordinary_variant(call, variant, plain):
    assert_allclose(call(variant), call(plain))


@pytest.mark.parametrize("loss", [one for one in LOSSES if type(one).__module__.startswith("kernelopt")], ids=repr)
def test_a_loss_takes_lists_and_small_integers(loss):
    for method in loss.value, loss.slope, loss.curvature:
        for residuals in [100, 200], np.uint8([100, 200]):
            assert_allclose(method(residuals), method(np.array([100.0, 200.0])))
    assert_allclose(loss.conjugate([0]), 0)


def test_a_gaussians_width_can_be_set_back_to_the_default():
    estimator = ko.estimators.SVC(kernel=GAUSSIAN).set_params(kernel__gamma="scale")
    assert_allclose(estimator.fit(X, Y).decision_function(X), MODEL.solve().decision_function(X), atol=1e-2)


def test_a_mask_chooses_rows_for_the_intercept():
    solution = MODEL.solve()
    report = verify.intercept_recovery(solution, solution.table()["role"] == "free")
    assert report.holds and report.figures["rows"] == len(solution.free)


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    (solution := MODEL.solve()).save("~/model")
    assert (tmp_path / "model").exists() and ko.load("~/model").objective == solution.objective


def test_a_splitter_of_ones_own_gets_the_groups_as_they_are():
    class ByColumn(KFold):
        def split(self, X, y, groups):
            return [(np.flatnonzero(groups.early), np.flatnonzero(groups.late))]

    early = np.arange(30) < 20
    groups = pd.DataFrame({"early": early, "late": ~early})
    assert_allclose(scores(cv=ByColumn(), groups=groups), scores(cv=[(early, ~early)]))


@pytest.mark.parametrize("names", [[0, 1], ["a", "b"]])
def test_a_network_estimator_takes_a_sparse_frame(names):
    frame, make = pd.DataFrame(X.clip(0), columns=names), ko.estimators.RBFNetworkClassifier(centers=X[:5])
    expected = make.fit(frame, Y).decision_function(frame)
    assert_allclose(make.fit(frame.astype(pd.SparseDtype(float, 0)), Y).decision_function(frame), expected, atol=1e-6)
