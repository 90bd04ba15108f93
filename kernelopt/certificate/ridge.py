"""The gap of gap.py for ridge regression on many targets at once, where it is a sum of squares."""

import numpy as np

from ..arrays import EPS, Array


def relative_gaps(K: Array, noise: Array, cost: Array, y: Array, alpha: Array, b: Array | None) -> Array:
    """One for each column of y and α. An entry of K is off by at most EPS times its two rows' `noise`."""
    scores, shift = K @ alpha, 0 if b is None else b
    r, slopes = y - scores - shift, alpha / np.where(cost > 0, cost, 1)[:, None]
    error = EPS * (np.outer(noise, noise @ np.abs(alpha)) + np.abs(shift) + np.abs(scores + shift) + np.abs(y))
    primal = ((alpha * scores).sum(axis=0) + cost @ r**2) / 2
    gap = cost @ (np.abs(r - slopes) + error) ** 2 / 2 + 2 * np.linalg.norm(alpha * error, axis=0) / np.sqrt(len(y))
    gap += 0 if b is None else np.abs(alpha.sum(axis=0)) * (np.abs(b) + np.abs(y).max(axis=0))
    return np.where(gap == 0, 0, np.where(primal > 0, gap / primal + 8 * EPS, np.inf))
