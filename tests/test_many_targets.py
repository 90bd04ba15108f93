"""Ridge regression on targets that share one factor."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import kernel_ridge, linear_model
from sklearn.metrics.pairwise import rbf_kernel

import kernelopt as ko
from kernelopt.certificate.ridge import relative_gaps, relative_gaps_in_w
from kernelopt.estimators import KernelRidge

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 150, 5))
Y = np.sin(X @ RANDOM.normal(size=(5, 6))) + 3
WEIGHTS = RANDOM.integers(0, 4, len(X))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "laplacian", "precomputed"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_it_agrees_with_scikit_learn_to_rounding(kernel, form, tmp_path):
    train, new = (rbf_kernel(X), rbf_kernel(NEW, X)) if kernel == "precomputed" else (form(X), form(NEW))
    theirs = kernel_ridge.KernelRidge(0.3, kernel=kernel).fit(train, Y, WEIGHTS)
    ours = KernelRidge(0.3, kernel=kernel).fit(train, Y, WEIGHTS)
    assert not ours.solutions_.made
    assert ours.dual_coef_ == pytest.approx(theirs.dual_coef_, abs=1e-8)
    ours.save(tmp_path / "model")
    for model in (ours, ko.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours))):
        assert model.predict(new) == pytest.approx(expected := theirs.predict(new), abs=1e-8)
        assert model.solutions_[4].predict(new) == pytest.approx(expected[:, 4], abs=1e-8)
        assert all(solution.certificate.certified for solution in model.solutions_)


def test_intercepts():
    theirs = linear_model.Ridge(0.3).fit(X, Y + 1e6, WEIGHTS)
    ours = KernelRidge(0.3, fit_intercept=True).fit(X, Y + 1e6, WEIGHTS)
    assert not ours.solutions_.made
    assert ours.predict(NEW) == pytest.approx(theirs.predict(NEW), abs=1e-7)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-7)


def test_features_that_the_gram_matrix_rounds_away_are_solved_apart():
    ours = KernelRidge(1e-3, fit_intercept=True).fit(X + 1e7, Y)
    assert ours.predict(NEW + 1e7) == pytest.approx(linear_model.Ridge(1e-3).fit(X, Y).predict(NEW), abs=1e-6)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_the_joint_gap_is_primal_less_dual(seed):
    random, K = np.random.default_rng(seed), rbf_kernel(X)
    cost, alpha, b = random.uniform(0.1, 3, len(X)), random.normal(size=Y.shape), random.normal(size=6)
    alpha -= alpha.mean(axis=0)
    norms = np.diag(alpha.T @ K @ alpha)
    primal = norms / 2 + cost @ (Y - K @ alpha - b) ** 2 / 2
    dual = (alpha * Y).sum(axis=0) - (1 / cost) @ alpha**2 / 2 - norms / 2
    assert relative_gaps(K, np.ones(len(X)), cost, Y, alpha, b) == pytest.approx(1 - dual / primal)


@pytest.mark.parametrize("make", [KernelRidge, lambda: ko.estimators.RBFNetworkRegressor(20)])
def test_targets_on_many_rows_share_their_features_and_get_what_each_would_alone(make):
    tall = np.random.default_rng(1).normal(size=(2000, 5))
    targets = np.sin(tall[:, :3]) + np.array([0, 10, -100])
    alone = np.column_stack([make().fit(tall, target).predict(NEW) for target in targets.T])
    assert make().fit(tall, targets).predict(NEW) == pytest.approx(alone, abs=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_a_linear_kernel_on_many_rows_matches_ridge(seed, intercept, tmp_path):
    random = np.random.default_rng(seed)
    X = random.normal(size=(4000, 6)) + 1e6 * intercept
    Y, weights = (
        (X - X.mean()) @ random.normal(size=(6, 5)) + random.normal(size=(4000, 5)),
        random.integers(0, 3, 4000),
    )
    fitted = ko.estimators.KernelRidge(7, fit_intercept=intercept).fit(X, Y, weights)
    peer = linear_model.Ridge(7, fit_intercept=intercept).fit(X, Y, weights)
    assert not fitted.solutions_.made
    fitted.save(tmp_path / "model")
    for model in (fitted, ko.load(tmp_path / "model")):
        assert_allclose(model.predict(X), peer.predict(X), atol=1e-7)
        assert_allclose(model.intercept_, peer.intercept_, rtol=1e-7)
    assert_allclose(fitted.dual_coef_, weights[:, None] * (Y - peer.predict(X)) / 7, atol=1e-7)
    assert all(solution.certificate.certified for solution in fitted.solutions_)


def test_the_gap_in_w_bounds_the_excess_of_a_wrong_answer():
    random = np.random.default_rng(0)
    X, Y, cost = random.normal(size=(50, 4)), random.normal(size=(50, 3)), random.random(50)
    best = linear_model.Ridge(fit_intercept=False).fit(X, Y, cost).coef_.T
    wrong = best + 0.01 * random.normal(size=best.shape)
    least, value = ((np.sum(w**2, axis=0) + cost @ (Y - X @ w) ** 2) / 2 for w in (best, wrong))
    gaps = relative_gaps_in_w(X, wrong, cost, Y, cost[:, None] * (Y - X @ best), None)
    assert_allclose(gaps, 1 - least / value, rtol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["ridge", "kernel"])
def test_a_network_matches_ridge_on_its_hidden_layer(penalty, intercept, tmp_path):
    centers = RANDOM.normal(size=(12, 5))
    whitening = np.linalg.inv(np.linalg.cholesky(rbf_kernel(centers))).T if penalty == "kernel" else np.eye(12)
    hidden, new = (rbf_kernel(rows, centers) @ whitening for rows in (X, NEW))
    peer = linear_model.Ridge(1 / 4, fit_intercept=intercept).fit(hidden, Y, WEIGHTS)
    ours = ko.estimators.RBFNetworkRegressor(centers, C=4, gamma=0.2, penalty=penalty, fit_intercept=intercept)
    assert not ours.fit(X, Y, WEIGHTS).solutions_.made
    ours.save(tmp_path / "model")
    for model in (ours, ko.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours))):
        assert_allclose(model.predict(NEW), peer.predict(new), atol=1e-9)
        assert_allclose(model.solutions_[3].predict(NEW), peer.predict(new)[:, 3], atol=1e-9)
        assert_allclose(model.coef_, peer.coef_ @ whitening.T, atol=1e-9)
        assert_allclose(model.intercept_, peer.intercept_, atol=1e-9)
        assert all(solution.certificate.certified for solution in model.solutions_)
        assert "12 centers" in model.solutions_[0].certificate.assumptions[0]
