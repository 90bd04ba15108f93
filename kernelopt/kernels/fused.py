"""When a tile is computed by the compiled loops of sweep.py and powers.py, rather than by BLAS and NumPy."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..arrays import Array, Points
from ..interrupts import load_numba

type Tile = Callable[[Points, Points, Array], object]

# By the number of bits. Smaller powers of two are negligible, and make later products subnormal, which is very slow.
LEAST_EXPONENTS = {32: -80, 64: -600}

# A smaller tile gains nothing, and so need not wait for numba to load.
_LEAST_ROWS, _LEAST_COLUMNS, _LEAST_AREA = 16, 32, 2**14
_TALL, _NARROW = 256, 64  # from which rows, and up to which width, a product gives each row its own lane to add up in
_COMPILING = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"  # the vectors of lanes.py exist only in compiled code
_NOTHING = {np.dtype(real): (np.empty((0, 0), real), np.empty(0, real), np.empty(0)) for real in "fd"}


# What a tile holds for dense rows a and b: a·b, 2^(a·b) or exp(−‖a − b‖₁).
PRODUCTS, POWERS, DECAYS = range(3)


def _is_large(rows: int, columns: int) -> bool:
    return rows >= _LEAST_ROWS and columns >= max(_LEAST_COLUMNS, _LEAST_AREA / rows)


def powers_of_two(tile: Array, lowest: float) -> Array:
    """2^tile in place, where `lowest` bounds the exponents of the training rows."""
    if _COMPILING and _is_large(*tile.shape) and tile.strides[1] == tile.itemsize:
        load_numba()
        from .powers import raise_two_in

        raise_two_in(tile.dtype)(tile)
        return tile
    if lowest < (least := LEAST_EXPONENTS[8 * tile.itemsize]):
        tile.clip(least, 1, out=tile)
    return np.exp2(tile, out=tile)


@dataclass(frozen=True)
class Fused:
    """The same tile as `plain`, which is of one of those kinds."""

    plain: Tile
    kind: int
    terms: float

    @staticmethod
    def of(plain: Tile, width: int, terms: float, kind: int) -> Tile:
        """The faster for rows of this width with `terms` nonzeros. BLAS is faster per term, but cannot skip any."""
        faster = kind == DECAYS or 2.3 * terms < width + (85 if kind == POWERS else -16)
        return Fused(plain, kind, min(terms, width)) if faster and _COMPILING else plain

    def suits(self, a: Points, b: Points) -> bool:
        return _is_large(a.shape[0], b.shape[0])

    def __call__(self, a: Points, b: Points, out: Array) -> None:
        if self.suits(a, b) and isinstance(a, np.ndarray) and out.strides[1] == out.itemsize:
            _, empty, no_sums = _NOTHING[out.dtype]
            self._sweep(a, b, out, empty, no_sums, empty, no_sums)
        else:
            self.plain(a, b, out)

    def add_products(self, a: Array, b: Array, v: Array, sums: Array, *mirror: Array) -> None:
        """sums += tile·v without storing the tile. Given `mirror` = (u, others), also others += u·tile."""
        nowhere, *nothing = _NOTHING[v.dtype]
        if not mirror and len(a) >= _TALL and a.shape[1] <= _NARROW:
            self._sweep(b, a, nowhere, *nothing, v, sums)
        else:
            self._sweep(a, b, nowhere, v, sums, *(mirror or nothing))

    def _sweep(self, a: Array, b: Array, out: Array, v: Array, sums: Array, *mirror: Array) -> None:
        assert a.dtype == b.dtype == out.dtype and a.shape[1] == b.shape[1]
        team_for, sweep = _compiled(out.dtype)
        _, parts, _ = team = team_for(len(a) * len(b) * a.itemsize * (25 + self.terms) / 200)
        each = np.zeros((parts, len(sums)))
        sweep(team, a, b, self.kind, out, v, each.ravel(), *mirror)
        if len(sums):
            sums += each.sum(axis=0)


@cache
def _compiled(dtype: np.dtype) -> tuple[Any, Any]:
    load_numba()
    from ..crew import team_for
    from .sweep import sweep_in

    return team_for, sweep_in(dtype)
