"""Compiled loops that move the multipliers and assess them."""

from typing import Any, TypeAlias

import numba
import numpy as np

from ..arrays import Array
from ..compiled import compiled

Survey: TypeAlias = tuple[Array, Array, float, float, float, float]

LARGEST_BLOCK = 2**14
_INDEX = LARGEST_BLOCK - 1


@numba.njit(inline="always")
def _key(value: float, index: int) -> np.int32:
    """An integer that sorts like a `value` ≥ 0 and carries `index`: a maximum vectorizes, an argmax does not."""
    return np.int32((np.float32(value).view(np.int32) & np.int32(~_INDEX)) | np.int32(index))


@numba.njit(inline="always")
def _tolls(beta: float, lower: float, upper: float, epsilon: float, paid: float) -> tuple[float, float]:
    """What to add to a gradient for the gain from raising β, and for the loss from lowering it."""
    up = (-epsilon if beta >= 0 else epsilon) + (-np.inf if beta >= upper else 0.0)  # sums compile without branches
    down = (-epsilon if beta > 0 else epsilon) + (np.inf if beta <= lower else 0.0)
    return up + paid, down + paid


@compiled
def _extremes(gradient: Array, up: Array, down: Array) -> tuple[float, float]:
    floor, ceiling = np.inf, -np.inf
    for k in range(len(gradient)):
        floor, ceiling = min(floor, gradient[k] + down[k]), max(ceiling, gradient[k] + up[k])
    return floor, ceiling


@compiled
def optimize(
    K: Array,
    gradient: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    epsilon: float,
    paid: Array,
    goal: float,
    most: int,
) -> int:
    """Raise gradient·Δ − ½ΔᵀKΔ − epsilon·‖β + Δ‖₁ with ΣΔ = 0, until no pair violates optimality by `goal`.

    Entry 0 is the phantom, which pays no epsilon. K may be larger than the vectors. Updates `beta` and `gradient`,
    which has K's type, and returns the number of moves, at most `most`. Pairs are chosen in float32, in units set
    by `goal` and by K's largest entry.
    """
    size, real = len(beta), K.dtype.type
    up, down, diagonal = np.empty(size, K.dtype), np.empty(size, K.dtype), np.empty(size, np.float32)
    largest, floor = 1e-300, np.inf
    for k in range(size):
        up[k], down[k] = _tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
        largest, floor = max(largest, K[k, k]), min(floor, gradient[k] + down[k])
    for k in range(size):
        diagonal[k] = K[k, k] / largest + 1e-12
    per_goal, twice_per_unit = real(1e-9 / goal), real(2 / largest)
    i, j, step = 0, 0, 0.0
    for move in range(most + 1):
        row_i, row_j, length, level, first = K[i], K[j], real(step), real(floor), np.int32(-1)
        for k in range(size):
            gradient[k] -= length * (row_i[k] - row_j[k])
            first = max(first, _key((gradient[k] + up[k] - level) * per_goal, k))
        if move == most:
            break
        if first < 0:  # the move has taken every candidate under the last floor, so find the new one
            (floor, ceiling), step = _extremes(gradient, up, down), 0.0
            if ceiling - floor <= goal:
                break
            continue
        # The partner is the one with which the steepest riser gains most.
        i = int(first & _INDEX)
        row_i, top, own = K[i], gradient[i] + up[i], diagonal[i]
        partner, lowest = np.int32(-1), np.int32(-1)
        for k in range(size):
            violation = np.float32((top - gradient[k] - down[k]) * per_goal)
            both = own + diagonal[k]
            curvature = max(both - np.float32(twice_per_unit * row_i[k]), np.float32(1e-7) * both)
            partner = max(partner, _key(violation * abs(violation) / curvature, k))
            lowest = max(lowest, _key(violation, k))
        bottom = int(lowest & _INDEX) if lowest >= 0 else 0
        floor = gradient[bottom] + down[bottom]
        if lowest < 0 or top - floor <= goal:
            if step == 0:
                break
            floor, step = (
                _extremes(gradient, up, down)[0],
                0.0,
            )  # look again from the true floor, to be sure of the riser
            continue
        j = int(partner & _INDEX)
        highest = 0.0 if epsilon and i and beta[i] < 0 else upper[i]
        least = 0.0 if epsilon and j and beta[j] > 0 else lower[j]
        lengths = np.float64(K[i, i]) + K[j, j] + 1e-24 * largest
        exact_curvature = max(lengths - 2.0 * K[i, j], 1e-24 * largest)
        # Overshooting saves a third of the moves, and the more alike the two rows are, the more of it pays.
        overshoot = 1.75 - 0.65 * min(1.0, exact_curvature / lengths)
        step = min(overshoot * (top - gradient[j] - down[j]) / exact_curvature, highest - beta[i], beta[j] - least)
        beta[i] = highest if step == highest - beta[i] else beta[i] + step
        beta[j] = least if step == beta[j] - least else beta[j] - step
        for k in (i, j):
            up[k], down[k] = _tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
    return move


def newton_moves(size: int, free: Any) -> int:
    """How many moves on a block of this size take as long as a Newton step on its free rows."""
    return int(max(3.0 * size, min(1e9, 1e6 + free * free * (12 + free / 40)) / size))


@compiled
def survey(
    rows: Array,
    gradient: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    stiffness: Array,
    epsilon: float,
    intercept: bool,
    value: float,
    stretch_price: float,
) -> Survey:
    """For `rows`, with this gradient and dual `value`: the gain up, the loss down, an intercept, the worst violation,
    a gap, and that gap as a share.

    The gap adds what each row would gain by moving to its next bound with the scores held fixed. Missed margins
    may instead be cleared by scaling the function up, at `stretch_price` per unit if that is positive.
    """
    up, down = np.empty(len(rows)), np.empty(len(rows))
    top, bottom, total, free, largest = -np.inf, np.inf, 0.0, 0, 0.0
    for k in range(len(rows)):
        at = np.uint64(rows[k])
        rise, fall = _tolls(beta[at], lower[at], upper[at], epsilon, 0.0)
        up[k], down[k], largest = gradient[k] + rise, gradient[k] + fall, max(largest, abs(beta[at]))
    for k in range(len(rows)):
        top, bottom = max(top, up[k]), min(bottom, down[k])
        if up[k] == down[k]:
            total, free = total + up[k], free + 1
    b = total / free if free else top if bottom == np.inf else bottom if top == -np.inf else (top + bottom) / 2
    if not intercept:
        top, bottom, b = max(top, 0.0), min(bottom, 0.0), 0.0
    shrinking, growing, miss = 0.0, 0.0, 0.0
    for k, row in enumerate(rows):
        violation = max(up[k] - b, b - down[k])
        if violation > 0:
            rising, bend = up[k] > b, stiffness[row]
            grows = beta[row] >= 0 if rising else beta[row] <= 0
            room = abs(beta[row]) if epsilon and not grows else abs((upper[row] if rising else lower[row]) - beta[row])
            room = min(room, violation / bend) if bend else largest if room == np.inf else room
            gain = room * (violation - bend * room / 2)
            if grows:
                growing, miss = growing + gain, max(miss, violation)
            else:
                shrinking += gain
    if 0 < miss < 1e-2 and stretch_price > 0:
        growing = min(growing, miss * stretch_price)
    gap = shrinking + growing
    return up, down, b, top - bottom, gap, gap / (value + gap) if value > 0 and gap < np.inf else 1.0


@compiled
def add_rows(matrix: Array, rows: Array, weights: Array, out: Array, start: int) -> None:
    """out += weights·matrix[rows, start : start + len(out)], without the copy that NumPy would make."""
    whole = len(rows) // 4 * 4
    for k in range(0, whole, 4):  # reading several rows at once keeps more of the memory bus busy
        a, b = matrix[rows[k]][start:], matrix[rows[k + 1]][start:]
        c, d = matrix[rows[k + 2]][start:], matrix[rows[k + 3]][start:]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(out)):
            out[j] += p * a[j] + q * b[j] + (r * c[j] + s * d[j])
    for k in range(whole, len(rows)):
        a, p = matrix[rows[k]][start:], weights[k]
        for j in range(len(out)):
            out[j] += p * a[j]
