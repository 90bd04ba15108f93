"""When a tile of inner products is computed by the compiled loop of sweep.py, rather than by BLAS and NumPy."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array, Points

Tile: TypeAlias = Callable[[Points, Points, Array], object]

# By the number of bits. Smaller powers of two are negligible, and make later products subnormal, which is very slow.
LEAST_EXPONENTS = {32: -80, 64: -600}

# A smaller tile gains nothing, and so need not wait for numba to load.
_LEAST_ROWS, _LEAST_COLUMNS, _LEAST_AREA = 16, 32, 2**15
_COMPILING = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"  # the vectors of lanes.py exist only in compiled code
_NOTHING = {np.dtype(real): (np.empty((0, 0), real), np.empty(0, real), np.empty(0)) for real in "fd"}


@dataclass(frozen=True)
class Fused:
    """The same tile as `plain`: the inner products of dense rows or, if `exp2`, two to their power."""

    plain: Tile
    exp2: bool

    @staticmethod
    def of(plain: Tile, width: int, terms: float, exp2: bool) -> Tile:
        """The faster for rows of this width with `terms` nonzeros. BLAS is faster per term, but cannot skip any."""
        faster = 2 * terms < width + (56 if exp2 else -16)
        return Fused(plain, exp2) if faster and _COMPILING else plain

    def suits(self, a: Points, b: Points) -> bool:
        return a.shape[0] >= _LEAST_ROWS and b.shape[0] >= max(_LEAST_COLUMNS, _LEAST_AREA / a.shape[0])

    def __call__(self, a: Points, b: Points, out: Array) -> None:
        if self.suits(a, b) and isinstance(a, np.ndarray) and out.strides[1] == out.itemsize:
            _, empty, no_sums = _NOTHING[out.dtype]
            self._sweep(a, b, out, empty, no_sums, empty, no_sums)
        else:
            self.plain(a, b, out)

    def add_products(self, a: Array, b: Array, v: Array, sums: Array, *mirror: Array) -> None:
        """sums += tile·v without storing the tile. Given `mirror` = (u, others), also others += u·tile."""
        nowhere, *nothing = _NOTHING[v.dtype]
        self._sweep(a, b, nowhere, v, sums, *(mirror or nothing))

    def _sweep(self, a: Array, b: Array, out: Array, *vectors: Any) -> None:
        from .sweep import sweep_in  # loads numba

        assert a.dtype == b.dtype == out.dtype
        sweep_in(out.dtype)(a, b, self.exp2, out, *vectors)
