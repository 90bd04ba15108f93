"""The regimes of Newton's method, each held alone: a broken one would only be slow, since the next takes over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

import kernelopt as ko
from kernelopt import kernels
from kernelopt.engines import iterative, products, sparse_steps, steps
from kernelopt.spaces import Gram
from kernelopt.spaces.coarse import CoarseTriangle, resolution
from tests.test_working_set import forbid


def sample(rows, width, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * random.normal(size=rows)


@pytest.mark.parametrize("rows", [129, 700, 1531])
@pytest.mark.parametrize("memory", [1e9, 3e5, 0])
@pytest.mark.parametrize("source", ["float32", "float64", "held"])
@pytest.mark.parametrize("metric", ["rbf", "poly"])
def test_a_coarse_triangle_is_off_by_no_more_than_rounding_to_its_levels(rows, memory, source, metric):
    X, v = sample(rows, 5)
    kernel = kernels.Gaussian(gamma=0.2) if metric == "rbf" else kernels.Polynomial(3, 0.2)
    gram = Gram(kernel.evaluator(X, "fast").whole(), X)
    gram = gram.rough if source == "float32" else gram
    assert source != "held" or gram.hold(1e9)
    error = CoarseTriangle(gram, memory).dot(v) - pairwise_kernels(X, metric=metric, gamma=0.2) @ v
    assert np.abs(error).max() < 5 * resolution(gram) / np.sqrt(12) * np.linalg.norm(v)


@pytest.mark.parametrize("tol", [1e-6, 1e-10])
@pytest.mark.parametrize(("width", "stores"), [(2, False), (8, True), (150, True)])
def test_conjugate_gradients_reach_the_closed_form(width, stores, tol, monkeypatch):
    (X, y), stored = sample(2600, width), []
    monkeypatch.setattr(products, "CoarseTriangle", lambda *given: stored.append(given) or CoarseTriangle(*given))
    coef = linalg.solve(rbf_kernel(X, gamma=1 / width) + np.eye(len(y)) / 10, y, assume_a="pos")
    solution = ko.kernel_ridge(X, y, kernel=kernels.Gaussian(gamma=1 / width), C=10, intercept=False).solve(tol)
    assert solution.objective == pytest.approx(coef @ y / 2, rel=tol)
    assert len(solution.trace) <= 7 and (tol < 1e-6 or bool(stored) == stores)


@pytest.mark.parametrize("loss", [ko.losses.Logistic(), ko.losses.Huber(0.3)], ids=repr)
@pytest.mark.parametrize("width", [2, 8])
def test_rough_products_change_only_the_path(loss, width, monkeypatch):
    X, y = sample(2600, width)
    model = ko.Model(X, y > 0 if loss.classifies else y, loss=loss, C=10, sample_weight=1 + (X[:, 0] > 1))
    rough = model.solve()
    monkeypatch.setattr(products, "_LARGE", np.inf)
    plain = model.solve()
    assert rough.objective == pytest.approx(plain.objective, rel=1e-6) and len(rough.trace) <= len(plain.trace) + 4


@pytest.mark.parametrize("shape", [(900, 400), (500, 700), (1500, 8)])
@pytest.mark.parametrize("offset", [0.3, 1e6])
def test_dense_linear_ridge_is_factored_and_equals_scikit_learns(shape, offset, monkeypatch):
    X, y = sample(*shape)
    forbid(monkeypatch, iterative.IterativeSteps, "factor")
    solution = ko.kernel_ridge(X := X + offset, y, kernel=kernels.Linear()).solve(1e-12)
    assert_allclose(solution.w, Ridge().fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize("shared", [0, np.inf], ids=["two threads", "one"])
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_gradients_equal_scikit_learn(shared, intercept, monkeypatch):
    X = sparse.random_array((1501, 600), density=0.01, rng=0, format="csr")
    y = X @ sample(600, 1)[1] + 0.2
    monkeypatch.setattr(sparse_steps, "_SHARED", shared)
    forbid(monkeypatch, iterative.IterativeSteps, "factor")
    options = {"kernel": kernels.Linear(), "intercept": intercept}
    peer = Ridge(fit_intercept=intercept).fit(X.toarray(), y)
    assert_allclose(ko.kernel_ridge(X, y, **options).solve(1e-13).w, peer.coef_, atol=1e-5)
    peer = LogisticRegression(fit_intercept=intercept, solver="newton-cholesky", tol=1e-12).fit(X, y > 0)
    assert_allclose(ko.kernel_logistic(X, y > 0, **options).solve(1e-13).w, peer.coef_[0], atol=1e-4)


@pytest.mark.parametrize(("rows", "memory", "factored"), [(1000, "2 GB", True), (2500, "198 MB", False)])
def test_stalled_conjugate_gradients_get_a_larger_factor_or_a_whole_one(rows, memory, factored, monkeypatch):
    random = np.random.default_rng(0)
    X, y, made, held = random.normal(size=(rows, 14)), random.normal(size=rows), [], []
    monkeypatch.setattr(iterative, "DenseSteps", lambda *given: made.append(1) or steps.DenseSteps(*given))
    monkeypatch.setattr(iterative, "Products", lambda *given: held.append(products.Products(*given)) or held[-1])
    found = ko.kernel_ridge(X, y, kernel=kernels.Polynomial(3, 0.5), C=400, intercept=False).solve(memory=memory)
    K = (0.5 * X @ X.T + 1) ** 3
    assert len(held) == 1 and bool(made) == factored and (factored or held[0].rank == held[0].largest_rank)
    errors = found.decision_function(X) - K @ np.linalg.solve(K + np.eye(rows) / 400, y)
    assert 400 * (errors @ errors) / 2 <= 1e-6 * found.objective  # no more than the gap allows


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="np.longdouble has no more digits here")
def test_polynomial_ridge_on_raw_counts_is_certified_in_extended_precision(random):
    X = random.normal(90, 15, (700, 35)).round()
    X, y = X[:, :1] + (X - 90) / 5, random.normal(size=700)
    solution = ko.kernel_ridge(X, y, kernel=kernels.Polynomial(3, 1 / 35), intercept=False).solve()
    assert solution._predictor.function.precision == "extended"
    rows, coef = X.astype(np.longdouble), solution.coef
    scores = (rows @ rows.T * (1 / 35) + 1) ** 3 @ coef
    assert np.sum((y - scores - coef) ** 2) / (coef @ scores + np.sum((y - scores) ** 2)) < 1e-6
    np.testing.assert_allclose(solution.predict(X), scores.astype(float), atol=1e-5)


@pytest.mark.parametrize("C", [1e-4, 3e-4, 1e-3])
def test_a_weak_huber_fit_on_a_nearly_constant_kernel_does_not_cycle(C, random):
    X, y = random.normal(size=(3000, 5)), 1.0 * (random.random(3000) < 0.9)
    model = ko.Model(X, y, kernel=kernels.Gaussian(gamma=1e-7), loss=ko.losses.Huber(1.0), C=C, intercept=False)
    solution, level = model.solve(), C * y.sum() / (1 + C * len(y))  # the ridge estimate of a constant
    assert len(solution.trace) < 15
    assert_allclose(solution.predict(X[:9]), level, atol=2e-3)
