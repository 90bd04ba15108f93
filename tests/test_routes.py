"""Ordinary problems that an ill-chosen route makes slow or leaves uncertified."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial import distance
from sklearn import datasets, preprocessing, svm

import kernelopt as ko
from kernelopt import estimators, kernels, losses
from tests.samples import regression


def test_a_wide_polynomial_of_raw_columns_matches_exact_arithmetic():
    random = np.random.default_rng(0)
    X, y = random.uniform(1, 2, size=(30, 24)) * np.append(1e5, np.ones(23)), random.normal(size=30)
    solution = ko.kernel_ridge(X, y, kernel=kernels.Polynomial(3), intercept=False).solve()
    with mpmath.workdps(80):
        rows, targets = mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist())
        K = (rows * rows.T).apply(lambda product: (product + 1) ** 3)
        optimum = (targets.T * mpmath.lu_solve(K + mpmath.eye(30), targets))[0] / 2
    assert solution.objective == pytest.approx(float(optimum), rel=1e-6, abs=0)


def test_a_tube_around_all_the_targets_ends_at_once():
    X, y = regression(400)
    solution = ko.svr(X, y, kernel=kernels.Linear(), epsilon=100, C=100).solve()
    assert len(solution.trace) == 1
    assert solution.objective == 0
    assert not solution.w.any()


def test_the_interior_point_method_only_finishes_an_answer_that_is_nearly_right():
    model = ko.svr(*regression(200), C=10)
    solution = model.solve(1e-10, solver="interior_point", warm_start=model.solve(1e-7))
    assert len(solution.trace) <= 1
    assert solution.objective == pytest.approx(model.dual().solve(tol=1e-9).objective, rel=1e-8)


def test_huber_on_a_smooth_curve_takes_a_few_newton_steps_at_any_C():
    solution = ko.Model(*ko.datasets.wave(1000), loss=losses.Huber(1), C=1e5).solve()
    assert {step.solver for step in solution.trace} == {"newton"}
    assert len(solution.trace) < 15


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("width", [20, 500])
def test_sparse_rows_under_a_narrow_gaussian_match_dense_ones(width, density):
    X = 1e4 * sparse.random_array((80, width), density=density, rng=0).tocsr()
    near, kernel = X.copy(), kernels.Gaussian(gamma=1 / width)
    near.data += 1
    exact = np.exp(-((X.toarray()[:, None] - near.toarray()) ** 2).sum(axis=2) / width)
    assert_allclose(kernel(X, near), exact, atol=1e-12)


def test_a_max_iter_out_of_reach_leaves_the_classes_together():
    X, y = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) % 5
    fitted = estimators.SVC(max_iter=1000).fit(X, y)
    assert not fitted.solutions_.made
    assert_allclose(fitted.intercept_, svm.SVC(tol=1e-8).fit(X, y).intercept_, atol=1e-3)


def test_rows_far_from_the_margin_are_no_support_vectors_at_a_huge_C():
    X, y = datasets.load_iris(return_X_y=True)
    X, y = preprocessing.scale(X[y > 0, :2]), y[y > 0]
    solution = estimators.SVC(gamma=10, C=1e9).fit(X, y).solutions_[0]
    assert solution.table()["margin"][solution.support].max() < 1.01


def test_a_nearly_constant_gaussian_at_a_huge_C():
    X, y = datasets.load_iris(return_X_y=True)
    X = preprocessing.scale(X)
    ours, peer = (make.SVC(C=1e10, gamma=1e-4).fit(X, y) for make in (estimators, svm))
    assert np.mean(ours.predict(X) == peer.predict(X)) > 0.95


def test_a_failed_finish_is_not_repeated_on_resuming():
    model = ko.Model(*regression(150), loss=losses.Pinball(0.3), C=1e4)
    solution = model.solve(1e-4)
    for _ in range(60):
        solution = model.solve(1e-9, solver="interior_point", warm_start=solution, max_iter=1)
    assert solution.certificate.certified


@pytest.mark.parametrize("C", [10, 1e3, 1e7])
@pytest.mark.parametrize(
    "kernel", [kernels.Gaussian(gamma=1e-5), kernels.Laplacian(1e-4), kernels.Matern(1.5, 300)], ids=str
)
def test_a_nearly_constant_kernel_matches_its_linear_system(kernel, C):
    (X, y), ones = regression(300), np.ones((300, 1))
    distances = distance.cdist(X, X, kernel.metric) * kernel.rates()
    system = np.block([[kernel.drop(distances) + np.eye(300) / C, ones], [ones.T, 0]])
    *coef, b = np.linalg.solve(system, np.append(y, 0))
    solution = ko.kernel_ridge(X, y, kernel=kernel, C=C).solve(tol=1e-10)
    assert_allclose(solution.predict(X), kernel.drop(distances) @ coef + b, atol=1e-5)
    assert_allclose(kernel(X), kernel.profile(distances), rtol=1e-14)


@pytest.mark.parametrize(("gamma", "engine"), [(1e-3, "newton"), (0.3, "working_set")])
def test_a_squared_hinge_leaves_pairwise_moves_when_nearly_every_row_is_free(gamma, engine):
    X, y = regression(5000)
    solution = ko.Model(X, y > 0, kernel=kernels.Gaussian(gamma=gamma), loss=losses.SquaredHinge(), C=1).solve()
    assert solution.solver == engine
    assert (len(solution.support) > 0.8 * len(y)) == (engine == "newton")


def test_a_squared_hinge_keeps_to_pairwise_moves_when_a_far_class_is_rare():
    X, rare = regression(4000)[0], np.arange(4000) % 10 == 0
    assert ko.Model(X + 30 * rare[:, None], rare, loss=losses.SquaredHinge(), C=10).solve().solver == "working_set"
