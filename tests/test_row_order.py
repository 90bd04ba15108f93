"""Rows in a telling order, as time series and panels have, against the same rows shuffled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 3))
Y, ROWS, SHUFFLED = np.sin(2 * X[:, 0]) + 0.2 * RANDOM.normal(size=3000), np.arange(3000), RANDOM.permutation(3000)


def both(solve, X, y):
    return solve(X, y), solve(X[SHUFFLED], y[SHUFFLED])


@pytest.mark.parametrize("period", [6, 12])
def test_periodic_outliers(period):
    y = np.where(ROWS % period, Y, 1e9)
    found, expected = both(lambda X, y: ko.svr(X, y, kernel=kernels.Linear()).solve(), X, y)
    assert_allclose(found.predict(X), expected.predict(X), atol=0.02)


def test_periodic_outliers_in_a_stream():
    def solve(X, y):
        return ko.rbf_network(X, y, centers=10, loss=losses.Huber(0.5)).solve(solver="streaming")

    found, expected = both(solve, X, np.where(ROWS % 12, Y, 1e6))
    assert_allclose(found.predict(X), expected.predict(X), atol=0.02)


def test_a_periodic_column_takes_no_more_passes():
    hours = np.column_stack([np.arange(11_160) % 24 / 4, np.random.default_rng(0).normal(size=11_160)])
    network = ko.rbf_network(hours, np.sin(hours[:, 0]) + hours[:, 1], centers=30, loss=losses.Squared(), C=10)
    assert len(network.solve(solver="streaming").trace) < 20  # seen in one phase, it takes over a hundred


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_that_misjudges_the_curvature_is_enlarged(seed):
    rows = np.random.default_rng(seed).normal(size=(11_160, 2))
    rows[:, 0] = np.arange(len(rows)) % 10 * 0.6
    network = ko.rbf_network(rows, np.sin(2 * rows[:, 0]), centers=30, loss=losses.Squared(), C=10)
    assert len(network.solve(solver="streaming").trace) < 20


@pytest.mark.parametrize("make", [ko.kernel_ridge, ko.svm])
def test_a_placeholder_in_the_first_row(make, tmp_path):
    far, kernel = (X + 1e6) * (ROWS > 0)[:, None], kernels.Linear() + kernels.Gaussian(gamma=0.3)
    found, expected = both(lambda X, y: make(X, y, kernel=kernel).solve(), far, 1.0 * (Y > 0))
    found.save(tmp_path / "model")
    scores = [one.decision_function(far[1:]) for one in (ko.load(tmp_path / "model"), expected)]
    assert_allclose(*scores, atol=0.02)
