"""Data in physical units gives the answers that well-scaled data does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import kernelopt as ko
from kernelopt import constraints, kernels, losses

X, Y = ko.datasets.wave(50)


@pytest.mark.parametrize("form", ["dual", "representer"])
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_forms_and_their_multipliers(unit, constrained, form):
    def model(unit):
        sides = constraints.monotone(np.linspace(-2, 2, 9)[:, None], 0, 0.3), constraints.value_at([[0]], 2 * unit)
        return ko.svr(X, unit * Y, C=10 * unit, epsilon=0.1 * unit).subject_to(*sides * constrained)

    expected, found = model(1).solve(1e-9), (program := getattr(model(unit), form)()).solve()
    assert found.objective / unit**2 == pytest.approx(expected.objective, 2e-6)
    assert_allclose(found.predict(X) / unit, expected.predict(X), atol=1e-2)
    if form == "dual":  # the multipliers of α's bounds are the slacks
        slacks = program.constraints["upper"].dual_value + program.constraints["lower"].dual_value
        assert_allclose(slacks / unit, expected.slack, atol=1e-2)


@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
@pytest.mark.parametrize("reads", ["scales", "product", "columns"])
def test_k_means_measures_as_the_kernel_does(reads, make):
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    targets, units = np.sin(2 * rows[:, 0]) + np.sin(2 * rows[:, 1]), np.array([1e4, 1, 1e6])
    kernel = {
        "scales": 2 * kernels.Gaussian(sigma=[6e3, 0.6, 1e12]),
        "product": kernels.Gaussian(6e3).on(0) * kernels.Gaussian(0.6).on(1),
        "columns": kernels.Gaussian(sigma=[6e3, 0.6]).on([0, 1]),
    }[reads]
    network = ko.rbf_network(make(rows * units), targets, kernel=kernel, centers=60, loss=losses.Squared(), C=10)
    centers = sparse.csr_array(network.solve().points).toarray()[:, :2] / units[:2]
    nearest = np.square(rows[:, None, :2] - centers).sum(axis=2).min(axis=1)
    assert nearest.mean() < 0.08  # sixty rows at random leave twice that


def test_k_means_on_a_column_with_few_values():
    rows = np.column_stack([np.arange(50) % 3, X])
    network = ko.rbf_network(rows, Y > 0, kernel=kernels.Gaussian(1).on(0), centers=10)
    assert_allclose(np.sort(network.solve().points[:, 0]), [0, 1, 2])


@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_a_float32_gram_matrix_is_refused_by_c_in_the_targets_units(unit):
    def solve(K, C):
        return ko.svr(K, unit * Y, kernel=kernels.Precomputed(), C=C * unit, epsilon=0.1 * unit).solve()

    K = kernels.Gaussian(1)(X)
    assert solve(K.astype(np.float32), 1).objective == pytest.approx(solve(K, 1).objective, 1e-4)
    with pytest.raises(ko.InputError, match="float32"):
        solve(K.astype(np.float32), 1e6)


def test_an_offset_does_not_excuse_a_wrong_expansion():
    solution = ko.kernel_ridge(X, Y / 10 + 1.7e9, C=10).solve()
    assert (right := ko.verify.expansion(solution)).holds and not right.empty
    assert not ko.verify.expansion(solution, coef=0 * solution.coef).holds


def test_a_step_that_rounding_loses_is_refused():
    with pytest.raises(ko.InputError, match="lost to rounding"):
        ko.kernel_ridge(times := X * 1e15 + 1.7e18, Y).subject_to(constraints.monotone(times[:5], 0, 1))


def test_a_loss_that_is_lopsided_only_far_out_is_its_own_default_score():
    class Lopsided(losses.Piecewise):
        q, lower, upper = 1.0, -2e3, 5e4

    assert ko.Model(X, 1e5 * Y, loss=Lopsided()).cross_validate(C=[1]).scoring == "neg_mean_loss"
