"""Changes to the data that must leave the answer as it was."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses
from tests.samples import LOSSES, classification, model_for, regression

seeds, any_loss = st.integers(0, 10_000), st.sampled_from(LOSSES)
shift_free = st.sampled_from(
    [kernels.Linear(), kernels.Gaussian(gamma=0.5), kernels.Laplacian(0.5), kernels.Matern(2.5)]
)
any_kernel = st.one_of(shift_free, st.sampled_from([kernels.Gaussian(), kernels.Polynomial(2)]))
costs = st.sampled_from([0.01, 1, 100])


def data(loss, seed):
    """Multiples of 2⁻¹⁶, so that shifting them by 10⁹ rounds nothing."""
    X, y = (classification if loss.classifies else regression)(24, 3, seed)
    return np.round(X * 2**16) / 2**16, np.round(y * 2**16) / 2**16


def solve(X, y, **options):
    return ko.Model(X, y, **options).solve(tol=1e-10)


def assert_same(one, X_one, two, X_two, sign=1, shift=0, factor=1):
    assert one.objective == pytest.approx(two.objective * factor, rel=1e-9, abs=0)
    assert_allclose(one.decision_function(X_one), sign * two.decision_function(X_two) - shift, atol=2e-3)


@given(any_loss, shift_free, costs, seeds, st.sampled_from([3, 1e4, 1e9]))
def test_translation(loss, kernel, C, seed, offset):
    X, y = data(loss, seed)
    shift, options = 0 if loss.classifies else offset, {"kernel": kernel, "loss": loss, "C": C}
    assert_same(solve(X, y, **options), X, solve(X + offset, y + shift, **options), X + offset, shift=shift)


@given(any_loss, costs, seeds, st.sampled_from([1e-6, 0.3, 1e6]))
def test_rescaling(loss, C, seed, scale):
    X, y = data(loss, seed)
    assert_same(solve(X, y, loss=loss, C=C), X, solve(X * scale, y, loss=loss, C=C), X * scale)
    plain, scaled = (solve(X * s, y, kernel=kernels.Linear(), loss=loss, C=C / s**2) for s in (1, scale))
    assert_same(plain, X, scaled, X * scale, factor=scale**2)


@given(any_loss, any_kernel, costs, seeds)
def test_row_order(loss, kernel, C, seed):
    (X, y), order = data(loss, seed), np.random.default_rng(seed).permutation(24)
    options = {"kernel": kernel, "loss": loss, "C": C}
    assert_same(solve(X, y, **options), X, solve(X[order], y[order], **options), X)


@given(st.sampled_from([loss for loss in LOSSES if loss.classifies]), any_kernel, costs, seeds)
def test_label_swap(loss, kernel, C, seed):
    (X, y), options = data(loss, seed), {"kernel": kernel, "loss": loss, "C": C}
    assert_same(solve(X, y, **options), X, solve(X, -y, **options), X, sign=-1)


@given(any_loss, any_kernel, st.sampled_from([{"C": 2}, {"lam": 0.03}]), seeds)
def test_weights_equal_dropping_and_repeating_rows(loss, kernel, strength, seed):
    (X, y), counts = data(loss, seed), np.random.default_rng(seed).permutation(24) % 4
    options = {"kernel": kernel, "loss": loss, **strength}
    weighted = solve(X, y, sample_weight=counts, **options)
    assert_same(weighted, X, solve(X.repeat(counts, axis=0), y.repeat(counts), **options), X)
    assert counts[weighted.support].all()
    assert len(weighted.alpha) == len(weighted.coef) == len(weighted.certificate.shares) == 24
    scores = weighted.decision_function(X)
    assert_allclose(weighted.slack, loss.slack(loss.margin - y * scores if loss.classifies else y - scores), atol=1e-9)


@given(any_loss, any_kernel, seeds)
def test_c_and_lam_state_the_same_problem(loss, kernel, seed):
    X, y = data(loss, seed)
    by_lam = solve(X, y, kernel=kernel, loss=loss, lam=0.05)
    assert_same(by_lam, X, solve(X, y, kernel=kernel, loss=loss, C=1 / (0.05 * 24)), X, factor=0.05)


@pytest.mark.parametrize("loss", [losses.Hinge(), losses.EpsilonInsensitive(0.1), losses.Squared()], ids=repr)
@pytest.mark.parametrize(
    "linear",
    [kernels.Linear(), 0.5 * kernels.Linear().on([0, 2]), kernels.Bilinear(np.eye(3)), kernels.Explicit(np.negative)],
    ids=str,
)
def test_a_far_origin_does_not_matter_to_the_linear_part_of_a_sum(loss, linear):
    near = model_for(loss, 300, kernel=kernels.Gaussian(gamma=0.3) + linear, C=100)
    far = ko.Model(X := near.X + np.array([1e6, 0, 2020]), near.y, kernel=near.kernel, loss=loss, C=100)
    one, other = near.solve(), pickle.loads(pickle.dumps(far.solve()))
    assert other.objective == pytest.approx(one.objective, rel=2e-6)
    apart = other.decision_function(X) - one.decision_function(near.X)
    assert np.abs(apart).max() < 0.02
