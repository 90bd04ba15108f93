"""The gap of gap.py for ridge regression on many targets at once, where it is a sum of squares."""

import numpy as np

from ..arrays import EPS, Array, squared_norms


def relative_gaps(K: Array, noise: Array, cost: Array, y: Array, alpha: Array, b: Array | None) -> Array:
    """One for each column of y and α. An entry of K is off by at most EPS times its two rows' `noise`."""
    scores = K @ alpha
    return _gaps(scores, noise, noise @ np.abs(alpha), (alpha * scores).sum(axis=0), 0, cost, y, alpha, b)


def relative_gaps_in_w(X: Array, w: Array, cost: Array, y: Array, alpha: Array, b: Array | None) -> Array:
    """The same for a column of weights each, on features that carry at most one rounding."""
    lengths, norms = 2 * np.sqrt(squared_norms(X)), np.linalg.norm(w, axis=0)
    distances = np.linalg.norm(w - X.T @ alpha, axis=0) + EPS * (lengths @ np.abs(alpha))
    return _gaps(X @ w, lengths, norms, norms**2, distances**2 / 2, cost, y, alpha, b)


def _gaps(
    scores: Array, by_row: Array, by_column: Array, penalties: Array, apart: Array | float,
    cost: Array, y: Array, alpha: Array, b: Array | None,
) -> Array:  # fmt: skip
    """A score is off by at most EPS·by_row·by_column. `apart` is ½‖w − Σ αᵢφ(xᵢ)‖²."""
    shift = 0 if b is None else b
    r, slopes = y - scores - shift, alpha / np.where(cost > 0, cost, 1)[:, None]
    error = EPS * (np.outer(by_row, by_column) + np.abs(shift) + np.abs(scores + shift) + np.abs(y))
    primal = (penalties + cost @ r**2) / 2
    gap = cost @ (np.abs(r - slopes) + error) ** 2 / 2 + 2 * np.linalg.norm(alpha * error, axis=0) / np.sqrt(len(y))
    gap += apart + (0 if b is None else np.abs(alpha.sum(axis=0)) * (np.abs(b) + np.abs(y).max(axis=0)))
    return np.where(gap == 0, 0, np.where(primal > 0, gap / primal + 8 * EPS, np.inf))
