"""A precomputed Gram matrix that is indefinite only because it was rounded to float32."""

import numpy as np

from ..arrays import Array, frozen
from .base import Kernel
from .domains import PrecomputedRows
from .validity import is_single, judge, most_tested

_SHARES = 0.5, 2, 8, 32  # of float32's precision times √rows, which is the spectral norm of independent roundings


def mended(kernel: Kernel, points: PrecomputedRows, counted: Array) -> tuple[PrecomputedRows, float] | None:
    """Made symmetric, with its diagonal raised by about the least share that makes the `counted` rows valid."""
    K, rows = points.values, np.flatnonzero(counted)
    unit, roots = float(np.finfo(np.float32).eps) * np.sqrt(len(rows)), np.sqrt(np.abs(K.diagonal()))
    if not is_single(K) or (np.abs(K - K.T) > _SHARES[-1] * unit * np.outer(roots, roots)).any():
        return None
    new = PrecomputedRows((K + K.T) / 2, points.index)
    for share in _SHARES:
        np.fill_diagonal(new.values, K.diagonal() * (1 + share * unit))
        if judge(kernel, new[rows], most_tested(kernel)):
            frozen(new.values)
            return new, share * unit
    return None
