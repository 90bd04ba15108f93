"""Coordinate ascent on the sparse rows of a linear model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import LinearSVC

import kernelopt as ko
from kernelopt import kernels, losses
from tests.samples import LOSSES

ENGINE, LINEAR = "coordinate_ascent", kernels.Linear()
PIECEWISE = [loss for loss in LOSSES if isinstance(loss, losses.Piecewise)]


def documents(rows, width=3000, seed=0):
    """About 12 words in each, though the first has none."""
    random = np.random.default_rng(seed)
    X = sparse.random_array((rows - 1, width), density=12 / width, rng=random)
    X = sparse.vstack([sparse.csr_array((1, width)), X], "csr") / 2
    return X, X @ random.normal(size=width) + 0.5 + 0.3 * random.normal(size=rows)


def model_for(loss, rows, width=3000, seed=0, **options):
    X, y = documents(rows, width, seed)
    return ko.Model(X, y > 0 if loss.classifies else y, kernel=LINEAR, loss=loss, **options)


@given(st.sampled_from(PIECEWISE), st.booleans(), st.sampled_from([0.001, 0.1, 10]), st.integers(0, 1000))
def test_it_reaches_the_optimum_of_the_primal_program(loss, intercept, C, seed):
    model = model_for(loss, 60, 200, seed, C=C, intercept=intercept, sample_weight=np.arange(60) % 4)
    solution = model.solve(solver=ENGINE)
    assert solution.solver == ENGINE
    assert_allclose(solution.objective, model.primal().solve("CLARABEL").objective, rtol=2e-6)


@pytest.mark.parametrize("loss", PIECEWISE, ids=repr)
def test_it_is_the_default_for_text(loss):
    assert {step.solver for step in model_for(loss, 800).solve().trace} == {ENGINE}


def test_it_equals_liblinear():
    X, y = documents(800)
    X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    peer = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-10, max_iter=10**5, random_state=0).fit(X, y > 0)
    assert_allclose(ko.svm(X, y > 0, kernel=LINEAR, intercept=False).solve(1e-12).w, peer.coef_[0], atol=1e-5)


@pytest.mark.parametrize("most", [1, None])
def test_the_multipliers_are_the_coefficients(most):
    X, y = documents(800)
    solution = ko.svm(X, y > 0, kernel=LINEAR).solve(max_iter=most)
    assert_array_equal(solution.coef, np.where(y > 0, 1, -1) * solution.alpha)  # with no dense fit to find them


def test_empty_columns_change_nothing():
    X, y = documents(800)
    spread = sparse.csr_array((X.data, 100 * X.indices.astype(np.int64), X.indptr), (800, 300_000))
    narrow, wide = (ko.svm(rows, y > 0, kernel=LINEAR).solve() for rows in (X, spread))
    assert_array_equal(wide.w[::100], narrow.w)
    assert np.count_nonzero(wide.w) == np.count_nonzero(narrow.w)


def test_it_resumes_one_round_at_a_time():
    model = model_for(losses.Hinge(), 800)
    solution = model.solve(max_iter=1)
    assert not solution.certificate.certified
    for _ in range(30):
        solution = model.solve(max_iter=1, warm_start=solution)
    assert solution.certificate.certified


def test_it_hands_over_when_it_crawls():
    X, y = documents(400)
    twins = sparse.vstack([X, X + 1e-3 * documents(400, seed=1)[0]], "csr")
    solution = ko.svm(twins, np.append(y > 0, y < 0), kernel=LINEAR, C=1e6).solve()
    assert solution.trace[0].solver == ENGINE != solution.solver


def test_it_is_refused_for_dense_rows():
    with pytest.raises(ko.InputError, match="does not apply"):
        ko.svm([[0], [1]], [0, 1], kernel=LINEAR).solve(solver=ENGINE)
