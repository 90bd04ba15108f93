"""The product of a stored symmetric matrix and a vector, which reads each entry of one triangle once."""

import numpy as np

from ..arrays import Array
from ..compiled import compiled
from ..crew import Team, handed_out, portion
from .lines import line, per_line, put, streamed, total, zeros


@compiled
def panels_product(team: Team, store: Array, ends: Array, height: int, v: Array, shares: Array) -> None:
    """Add to `shares`, which has a row for each of the team's parts, what the store and its mirror image add to K·v.

    It holds panels of rows that reach to the end of their diagonal block, between these `ends`. Their `height` is a
    whole number of lines.
    """
    if handed_out(team):
        return
    low, high = portion(team, 2 * len(store))
    first, last = 0, 0
    for panel in range(len(ends) - 1):  # each belongs to the part that holds its middle
        first, last = first + (ends[panel] + ends[panel + 1] < low), last + (ends[panel] + ends[panel + 1] < high)
    at, first, last = ends[first], first * height, min(last * height, len(v))
    out, mirrored, lanes = shares[team[0]], np.empty(last, v.dtype), per_line(v)
    for k in range(last):
        mirrored[k] = 0
    for start in range(first, last, height):
        stop = min(start + height, last)
        for a in range(start, stop, 4):  # a last, short group repeats a row, with no weight
            b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
            p, q, r, s = v[a], v[b] * (b > a), v[c] * (c > b), v[d] * (d > c)
            sum_a = sum_b = sum_c = sum_d = zeros(v)
            for k in range(0, stop - lanes + 1, lanes):
                place, x = at - start * stop + k, line(v, k)
                A, B = streamed(store, place + a * stop), streamed(store, place + b * stop)
                C, D = streamed(store, place + c * stop), streamed(store, place + d * stop)
                sum_a, sum_b, sum_c, sum_d = sum_a + A * x, sum_b + B * x, sum_c + C * x, sum_d + D * x
                if k < start:
                    put(mirrored, k, line(mirrored, k) + (p * A + q * B + r * C + s * D))
            out[a], out[b], out[c], out[d] = total(sum_a), total(sum_b), total(sum_c), total(sum_d)
        for k in range(stop // lanes * lanes, stop):
            for row in range(start, stop):
                out[row] += store[at + (row - start) * stop + k] * v[k]
        for k in range(start):
            out[k], mirrored[k] = out[k] + mirrored[k], 0
        at += (stop - start) * stop


@compiled
def round_to_levels(values: Array, least: float, per_unit: float, out: Array, start: int) -> None:
    """The columns of `out` from `start` on get the nearest number of units by which `values` exceed `least`."""
    scale, shift, most = np.float32(per_unit), np.float32(0.5 - least * per_unit), np.float32(2**16 - 1)
    for i in range(len(values)):
        source, target = values[i], out[i][start:]
        for j in range(len(source)):
            target[j] = np.int32(min(max(np.float32(source[j]) * scale + shift, np.float32(0)), most))
