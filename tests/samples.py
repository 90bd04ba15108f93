"""Data, and a user's own loss and kernel, that several test files share."""

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

import kernelopt as ko
from kernelopt import kernels, losses


def regression(rows=40, width=3, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    return X, X[:, 0] * X[:, -1] + X[:, 0] + noise * random.normal(size=rows)


def classification(*arguments, **options):
    X, y = regression(*arguments, **options)
    return X, np.where(y > np.median(y), 1.0, -1.0)


def houses(rows, seed=0):
    """Unscaled columns: a year, a number of rooms and a price."""
    random = np.random.default_rng(seed)
    X = np.c_[random.integers(1950, 2024, rows), random.integers(1, 6, rows), random.lognormal(14, 0.6, rows).round(-2)]
    return X, X @ [0.03, 0.7, 5e-7] - 60 + 0.1 * random.normal(size=rows)


def model_for(loss, rows=40, width=3, seed=0, **options):
    return ko.Model(*(classification if loss.classifies else regression)(rows, width, seed), loss=loss, **options)


def routes(model):
    """Everything that has a solve() for this penalized model."""
    primal = [model.primal()] if model.kernel.dimension(model.X) else []
    return [model, *primal, model.representer(), model.dual()]


class Exponential(losses.Smooth):
    classifies, lower = True, 0.0
    value = slope = curvature = staticmethod(np.exp)
    cvxpy_value = staticmethod(cp.exp)

    def conjugate(self, a):
        return xlogy(a, a) - a

    def cvxpy_conjugate(self, a):
        return -cp.entr(a) - a


class Cauchy(kernels.Radial):
    def profile(self, d2):
        return 1 / (1 + d2)


LOSSES = [
    losses.Hinge(),
    losses.SquaredHinge(),
    losses.Logistic(),
    losses.Squared(),
    losses.Huber(0.4),
    losses.EpsilonInsensitive(0.2),
    losses.Pinball(0.3),
    Exponential(),
]
