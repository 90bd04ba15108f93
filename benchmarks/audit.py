"""Relative duality gaps recomputed with scikit-learn's kernels, and with none of kernelopt's code."""

import numpy as np
from scipy.special import xlogy
from sklearn.metrics.pairwise import pairwise_kernels


def scores(X, coef, **kernel):
    used = np.flatnonzero(coef)
    blocks = (X[start : start + 1000] for start in range(0, X.shape[0], 1000))
    return np.concatenate([pairwise_kernels(A, X[used], filter_params=True, **kernel) @ coef[used] for A in blocks])


def gap(loss, X, y, C, coef, b, **kernel):
    """For f = Σ coefⱼ·k(xⱼ, ·) + b, against the multipliers that those coefficients imply."""
    f = scores(X, coef, **kernel)
    sign = np.where(y > 0, 1, -1)
    a = np.clip(sign * coef / C, 0, 1)
    if loss == "hinge":
        risk, reward = np.maximum(0, 1 - sign * (f + b)), C * a
    elif loss == "logistic":
        risk, reward = np.logaddexp(0, -sign * (f + b)), -C * (xlogy(a, a) + xlogy(1 - a, 1 - a))
    elif loss == "tube":
        risk, reward = np.maximum(0, abs(y - f - b) - 0.1), y * coef - 0.1 * abs(coef)
    else:
        risk, reward = (y - f - b) ** 2 / 2, y * coef - coef**2 / (2 * C)
    primal = coef @ f / 2 + C * risk.sum()
    return abs(primal - (reward.sum() - coef @ f / 2)) / primal


def expansion(estimator, rows):
    """The coefficients and the intercept of a fitted SVC or SVR."""
    coef, dual_coef = np.zeros(rows), estimator.dual_coef_
    coef[estimator.support_] = (dual_coef.toarray() if hasattr(dual_coef, "toarray") else dual_coef).ravel()
    return coef, estimator.intercept_[0]
