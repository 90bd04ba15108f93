"""A large Cholesky factor, a panel of columns at a time, so that threads share it and it can be interrupted."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from . import parallel
from .arrays import Array, spans

_PANEL, _WHOLE = 192, 1_500  # columns; up to the second, one call to LAPACK is as fast
_TASK = 1_500  # rows


def factor(H: Array, stops: Callable[[], bool] = bool) -> bool:
    """Overwrite the lower triangle of H, in Fortran order, with L. False if there is none, or it `stops` first."""
    potrf = linalg.get_lapack_funcs("potrf", [H])
    for panel in _panels(H):
        _subtract_earlier(H[panel.start :], H, panel)
        H[panel, panel], failed = potrf(H[panel, panel], lower=True, overwrite_a=True, clean=False)
        if failed or stops():
            return False
        _divide(H[panel.stop :], H, panel)
    return True


def forward(L: Array, rows: Array) -> Array:
    """L⁻¹·row for each of the rows, in place."""
    for panel in _panels(L):
        _subtract_earlier(rows, L, panel)
        _divide(rows, L, panel)
    return rows


def backward(L: Array, vector: Array) -> Array:
    """L⁻ᵀ·vector."""
    return linalg.get_blas_funcs("trsv", [L])(L, vector.astype(L.dtype), lower=True, trans=True).astype(np.float64)


def solve(L: Array, vector: Array) -> Array:
    """(L·Lᵀ)⁻¹·vector in float64, in half the time of LAPACK's own routine."""
    return linalg.blas.dtrsv(L, linalg.blas.dtrsv(L, vector, lower=True), lower=True, trans=True)


def _panels(L: Array) -> list[slice]:
    return [*spans(len(L), _PANEL if len(L) > _WHOLE else _WHOLE)]


def _subtract_earlier(rows: Array, L: Array, panel: slice) -> None:
    def subtract(part: slice) -> None:
        rows[part, panel] -= (L[panel, : panel.start] @ rows[part, : panel.start].T).T

    if panel.start:
        parts = 1 if len(rows) < 32 else 2 + len(rows) // (2 * _TASK) * 2
        parallel.run(subtract, spans(len(rows), -(-len(rows) // parts)))


def _divide(rows: Array, L: Array, panel: slice) -> None:
    """On one thread, since SciPy holds the GIL."""
    if len(rows):
        trsm = linalg.get_blas_funcs("trsm", [L])
        rows[:, panel] = trsm(1.0, L[panel, panel], rows[:, panel], side=True, lower=True, trans_a=True)
