"""The gap of gap.py for ridge regression on many targets at once, where it is a sum of squares."""

import numpy as np

from ..arrays import EPS, Array, length, squared_norms


def relative_gaps(K: Array, noise: Array, cost: Array, y: Array, alpha: Array, b: Array | None) -> Array:
    """One for each column of y and α. An entry of K is off by at most EPS times its two rows' `noise`."""
    scores = K @ alpha
    return _gaps(scores, noise, noise @ np.abs(alpha), (alpha * scores).sum(axis=0), 0, cost, y, alpha, b)


def relative_gaps_in_w(X: Array, w: Array, cost: Array, y: Array, alpha: Array, b: Array | None) -> Array:
    """The same for a column of weights each, on features that carry at most one rounding."""
    lengths, norms = 2 * np.sqrt(squared_norms(X)), _norms(w)
    distances = _norms(w - X.T @ alpha) + EPS * length(lengths) * _norms(alpha)
    return _gaps((w.T @ X.T).T, lengths, norms, norms**2, distances**2 / 2, cost, y, alpha, b)


def _norms(columns: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _gaps(
    scores: Array, by_row: Array, by_column: Array, penalties: Array, apart: Array | float,
    cost: Array, y: Array, alpha: Array, b: Array | None,
) -> Array:  # fmt: skip
    """A score is off by at most EPS·by_row·by_column. `apart` is ½‖w − Σ αᵢφ(xᵢ)‖². `scores` is overwritten."""
    shift, root = 0 if b is None else b, np.sqrt(cost)[:, None]
    r = np.subtract(y, scores, out=scores)
    r -= shift
    r *= root
    residual, largest = _norms(r), np.maximum(y.max(axis=0), -y.min(axis=0))
    # The residuals' rounding: its length, weighted as they are, and its largest entry.
    ends = np.abs(shift) + 2 * largest
    error = EPS * (np.sqrt(cost @ by_row**2) * by_column + np.sqrt(cost.sum()) * ends + 2 * residual)
    worst = EPS * (by_row.max() * by_column + ends + residual / root[root > 0].min())
    r -= alpha / np.where(root > 0, root, np.inf)
    primal = (penalties + residual**2) / 2
    gap = (_norms(r) + error) ** 2 / 2 + 2 * worst * _norms(alpha) / np.sqrt(len(y))
    gap += apart + (0 if b is None else np.abs(alpha.sum(axis=0)) * (np.abs(b) + largest))
    return np.where(gap == 0, 0, np.where(primal > 0, gap / primal + 8 * EPS, np.inf))
