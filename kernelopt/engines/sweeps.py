"""The compiled loop of coordinates.py.

The rows come as a CSR matrix's `values`, `places` and `ends`, and a `table` with the columns named below.
"""

import numpy as np

from ..arrays import Array
from ..compiled import compiled, inlined

_WANTED, _LOWER, _UPPER, _STIFFNESS, _CURVATURE = range(5)
_RUN = 8  # rows that are visited in a row, so that memory is read ahead
_LONGEST = 20.0  # a leap, as a multiple of the way so far


@compiled
def sweeps(
    values: Array, places: Array, ends: Array, table: Array, rows: Array, w: Array, beta: Array, epsilon: float,
    spring: float, b: float, total: float, goal: float, most: int, interval: int, seed: int,
) -> tuple[float, int, int]:  # fmt: skip
    """Move the β of each of these `rows` in turn, in a new order each time, until none violates optimality by `goal`.

    The `total` of all the β costs b·total + spring·total²/2, and each sweep moves b to its slope. Updates w and β, and
    returns b, the number of sweeps, at most `most`, and the next seed.
    """
    count = len(rows)
    order, marks, image = np.empty(-(-count // _RUN), np.int64), np.empty((2, count)), np.empty(len(w))
    for sweep in range(most):
        for k in range(len(order)):  # a shuffle that depends on the seed alone
            seed = seed * 6364136223846793005 + 1442695040888963407
            other = ((seed >> 32) & 0xFFFFFFFF) * (k + 1) >> 32
            order[k] = order[other]
            order[other] = k * _RUN
        worst = 0.0
        for first in order:
            for k in range(first, min(int(first) + _RUN, count)):
                row = rows[k]
                score = _score(values, places, ends[row], ends[row + 1], w) + b + spring * total
                gradient = table[row, _WANTED] - score - table[row, _STIFFNESS] * beta[row]
                ease = 1 / (table[row, _CURVATURE] + spring)
                moved, toll = beta[row] + gradient * ease, epsilon * ease
                moved = min(max(moved - min(max(moved, -toll), toll), table[row, _LOWER]), table[row, _UPPER])
                step = moved - beta[row]
                if step != 0:
                    beta[row], total, worst = moved, total + step, max(worst, abs(step) / ease)
                    _add_row(values, places, ends[row], ends[row + 1], step, w)
        b += spring * total
        if max(worst, abs(spring * total)) <= goal:
            break
        if sweep % interval == 0:
            way = marks[sweep // interval % 2]
            if sweep >= 2 * interval:
                price = b + spring * total
                total += _leap(values, places, ends, table, rows, w, beta, epsilon, spring, price, way, image)
            for k in range(count):
                way[k] = beta[rows[k]]
    return b, sweep + 1, seed


@compiled
def _score(values: Array, places: Array, start: int, stop: int, w: Array) -> float:
    one, two = 0.0, 0.0  # neither sum waits for the other
    for at in range(start, stop - 1, 2):
        one, two = one + values[at] * w[places[at]], two + values[at + 1] * w[places[at + 1]]
    return one + two + (values[stop - 1] * w[places[stop - 1]] if (stop - start) % 2 else 0.0)


@compiled
def _add_row(values: Array, places: Array, start: int, stop: int, factor: float, out: Array) -> None:
    for at in range(start, stop):
        out[places[at]] += factor * values[at]


@inlined
def _leap(
    values: Array, places: Array, ends: Array, table: Array, rows: Array, w: Array, beta: Array, epsilon: float,
    spring: float, b: float, way: Array, image: Array,
) -> float:  # fmt: skip
    """Go on from the earlier β that `way` comes as, and return the change in the total.

    The first search finds which rows would leave their range, and the second has them land on its end.
    """
    for j in range(len(w)):
        image[j] = 0
    length = 0.0
    for second in range(2):
        slope, bend, change = 0.0, 0.0, 0.0
        for k, row in enumerate(rows):
            floor = 0.0 if epsilon and beta[row] >= 0 else table[row, _LOWER]
            ceiling = 0.0 if epsilon and beta[row] <= 0 else table[row, _UPPER]
            known = way[k] * second
            step = known if second else beta[row] - way[k]
            if not floor < beta[row] < ceiling:
                step = 0.0
            elif not floor <= beta[row] + length * step <= ceiling:
                step = ((ceiling if step > 0 else floor) - beta[row]) / length
            if step != known:
                _add_row(values, places, ends[row], ends[row + 1], step - known, image)
            stiffness, paid = table[row, _STIFFNESS], epsilon if beta[row] > 0 else -epsilon
            slope += step * (table[row, _WANTED] - stiffness * beta[row] - paid)
            way[k], change, bend = step, change + step, bend + stiffness * step * step
        for j in range(len(w)):
            slope, bend = slope - w[j] * image[j], bend + image[j] * image[j]
        slope, bend = slope - b * change, bend + spring * change * change
        if not (slope > 0 and bend > 0):
            return 0.0
        if not second or slope / bend < 0.6 * length:
            length = min(slope / bend, _LONGEST)
    for k, row in enumerate(rows):
        beta[row] = min(max(beta[row] + length * way[k], table[row, _LOWER]), table[row, _UPPER])
    for j in range(len(w)):
        w[j] += length * image[j]
    return length * change
