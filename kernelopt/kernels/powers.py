"""The compiled 2ˣ of a stored tile. Without AVX-512, NumPy's takes longer than the tile's matrix product."""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..arrays import Array
from ..compiled import compiled
from .lanes import exp2
from .lines import line, per_line, put


@cache
def raise_two_in(dtype: np.dtype) -> Any:
    """`raise_two` for this type, compiled once for whole arrays and their parts."""
    return raise_two.compile((numba.from_dtype(dtype)[:, :],))


@compiled
def raise_two(tile: Array) -> None:
    """tile = 2^tile, as `lanes.exp2` gives it. Each row must be contiguous."""
    lanes, width = per_line(tile), tile.shape[1]
    whole, rest = width // lanes * lanes, np.empty(lanes, tile.dtype)
    for j in range(lanes):
        rest[j] = 0
    for i in range(len(tile)):
        start = i * (tile.strides[0] // tile.itemsize)
        for j in range(start, start + whole, lanes):
            put(tile, j, exp2(line(tile, j)))
        if whole < width:
            for j in range(whole, width):
                rest[j - whole] = tile[i, j]
            put(rest, 0, exp2(line(rest, 0)))
            for j in range(whole, width):
                tile[i, j] = rest[j - whole]
