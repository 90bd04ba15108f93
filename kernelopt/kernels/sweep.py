"""Inner products that skip zeros, with the exponential and the sums over them taken while they are in registers.

The right rows are taken a strip at a time, one to a lane, and transposed into a buffer that stays in the L1 cache.
Each left row then adds up the strip's features in which it is nonzero. A city-block distance takes the same
path, but can skip nothing.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..arrays import Array
from ..compiled import address_of, compiled
from ..crew import ALONE, Team, handed_out, portion
from .fused import DECAYS, PRODUCTS
from .lanes import BYTES, add_distance, dot, exp2, load, multiply_add, spread, store

_DEPTH = 128  # features of a strip that fit in the L1 cache
_RUN = 64  # terms that are added up in the lanes' own precision


@cache
def sweep_in(dtype: np.dtype) -> Any:
    """`sweep` for arrays of this type in any layout, where numba would compile it anew for each layout of each."""
    tile, sums = (real := numba.from_dtype(dtype))[:, :], numba.float64[::1]
    return sweep.compile((numba.typeof(ALONE), tile, tile, numba.int64, tile, real[:], sums, real[:], sums))


@cache
def sweep_address(dtype: np.dtype) -> int:
    return address_of(sweep, sweep_in(dtype))


@compiled
def sweep(
    team: Team, a: Array, b: Array, kind: int, out: Array, v: Array, sums: Array, u: Array, mirrored: Array
) -> None:
    """For the tile T of this `kind`: out = T, sums += T·v and mirrored += u·T. An empty one is skipped.

    The rows of `out` must be contiguous. `sums` holds a vector for each of the team's parts, end to end.
    """
    if handed_out(team):
        return
    width, lanes, real = a.shape[1], BYTES // a.itemsize, a.dtype.type
    by_rows = len(a) >= len(b) and not len(u)  # each part prepares all of the side that is not divided
    top, bottom = portion(team if by_rows else ALONE, len(a))
    begin, end = portion(ALONE if by_rows else team, -(-len(b) // lanes))
    height = bottom - top
    layers = -(-width // _DEPTH)
    depth = -(-width // layers)
    values, places = np.empty(height * width + 1, a.dtype), np.empty(height * width + 1, np.uint16)
    ends, count = np.empty(layers * height + 1, np.int64), 0
    ends[0] = 0
    for layer in range(layers):
        for i in range(height):
            for k in range(min(depth, width - layer * depth)):
                value = a[top + i, layer * depth + k]
                values[count], places[count] = value, k * lanes
                count += (value != 0) | (kind == DECAYS)
            ends[layer * height + i + 1] = count

    # The strip, its weights, a row's last values, and each row's sums over the layers so far.
    buffer = np.empty((depth + 3 + height * (layers > 1)) * lanes, a.dtype)
    strip = (BYTES - np.int64(buffer.ctypes.data) % BYTES) // a.itemsize % lanes
    weights, spare, partial = strip + depth * lanes, strip + (depth + 1) * lanes, strip + (depth + 2) * lanes
    zero, transposed = spread(real(0)), b.strides[0] == b.itemsize
    for first in range(begin * lanes, end * lanes, lanes):
        used, columns = min(lanes, len(b) - first), zero
        store(buffer, weights, zero)
        for j in range(used if len(v) else 0):
            buffer[weights + j] = v[first + j]
        for layer in range(layers):
            start, features = layer * depth, min(depth, width - layer * depth)
            for k in range(features if transposed or used < lanes else 0):
                at = first + (start + k) * (b.strides[1] // b.itemsize)
                # Unused lanes repeat a row, since zeros would turn an infinite distance into NaN.
                store(buffer, strip + k * lanes, load(b, at) if used == lanes else spread(b[first, start + k]))
            for j in range(0 if transposed and used == lanes else used):
                for k in range(features):
                    buffer[strip + k * lanes + j] = b[first + j, start + k]
            for i in range(height):
                total, row = load(buffer, partial + i * lanes) if layer else zero, layer * height + i
                for term in range(ends[row], ends[row + 1]):
                    feature = load(buffer, strip + places[term])
                    own = spread(values[term])
                    total = add_distance(own, feature, total) if kind == DECAYS else multiply_add(own, feature, total)
                if layer < layers - 1:
                    store(buffer, partial + i * lanes, total)
                    continue
                total = multiply_add(spread(real(-np.log2(np.e))), total, zero) if kind == DECAYS else total
                total = total if kind == PRODUCTS else exp2(total)
                if len(v):
                    sums[team[0] * len(a) + top + i] += dot(total, load(buffer, weights))
                if len(u):
                    columns = multiply_add(spread(u[i]), total, columns)
                    if i % _RUN == _RUN - 1 or i == height - 1:
                        store(buffer, spare, columns)
                        for j in range(used):
                            mirrored[first + j] += buffer[spare + j]
                        columns = zero
                if len(out) and used == lanes:
                    store(out, (top + i) * (out.strides[0] // out.itemsize) + first, total)
                elif len(out):
                    store(buffer, spare, total)
                    for j in range(used):
                        out[top + i, first + j] = buffer[spare + j]
