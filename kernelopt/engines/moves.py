"""Compiled loops that move the multipliers of a block: pairs at a time, with a leap along their trend now and then."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled import compiled, inlined
from ..kernels.lines import LINE, challenge, line, no_leaders, per_line, put, sizes, streamed, winner

SPARE_COLUMNS = LINE // 4  # of a block, since its rows are read in whole lines
_LEAST_MOVES, _MOVES_PER_FREE = 64, 0.3  # between leaps
_MOST_PINS = 0.1  # per move since the last leap; with more the bounds are still settling, and there is no trend
_LONGEST_LEAP = 8.0


@compiled
def tolls(beta: float, lower: float, upper: float, epsilon: float, paid: float) -> tuple[float, float]:
    """What to add to a gradient for the gain from raising β, and for the loss from lowering it."""
    up = (-epsilon if beta >= 0 else epsilon) + (-np.inf if beta >= upper else 0.0)  # sums compile without branches
    down = (-epsilon if beta > 0 else epsilon) + (np.inf if beta <= lower else 0.0)
    return up + paid, down + paid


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

    Entry 0 is the phantom, which pays no epsilon. K may be larger than the vectors, and has spare columns. Updates
    `beta` and `gradient`, which has K's type, and returns the number of moves, at most `most`.
    """
    size, lanes, stride = len(beta), per_line(K), K.shape[1]
    padded = -(-size // lanes) * lanes
    assert padded <= stride
    vectors, marks = np.empty((6, padded), K.dtype), np.empty((2, size))
    pull, up, down, diagonal, marked_pulls = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4:]
    largest, uniform = 1e-300, True
    for k in range(size):
        up[k], down[k] = tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
        pull[k], largest, uniform = (
            gradient[k],
            max(largest, K[k, k]),
            uniform & (abs(K[k, k] / K[1, 1] - 1) < 1e-5 or k == 0),
        )
        for spare in range(size, padded):
            K[k, spare] = 0
    for k in range(padded):
        diagonal[k] = (K[k, k] / largest if k < size else 1.0) * (1 + 1e-7) + 1e-12
        if k >= size:
            pull[k], up[k], down[k] = 0, -np.inf, np.inf
    known = lanes if uniform else padded  # a large block is slowed by each vector that it reads
    per_goal, twice_per_unit = 1e-9 / goal, 2 / largest  # units in which float32 neither over- nor underflows

    i, j, step, leaps, interval, due = 0, 0, 0.0, 0, 0, 0
    for move in range(most + 1):
        # Finish the last move, and find the steepest riser.
        risers = no_leaders(K)
        for k in range(0, padded, lanes):
            pulled = line(pull, k) - step * (streamed(K, i * stride + k) - streamed(K, j * stride + k))
            put(pull, k, pulled)
            risers = challenge(risers, pulled + line(up, k), k)
        if move == most:
            break
        if move == due:
            mark, marked_pull = marks[leaps % 2], marked_pulls[leaps % 2]
            leapt = leaps > 1 and _leap(
                K, pull, up, down, beta, lower, upper, epsilon, paid, mark, marked_pull, _MOST_PINS * interval
            )
            free = 0
            for k in range(size):
                mark[k], marked_pull[k], free = beta[k], pull[k], free + (up[k] == down[k])
            interval = max(_LEAST_MOVES, int(_MOVES_PER_FREE * free))
            leaps, due = leaps + 1, move + interval
            if leapt:
                step = 0.0
                continue

        # Its partner is the one with which it gains most.
        top, i = winner(risers)
        partners, violators, own = no_leaders(K), no_leaders(K), diagonal[i]
        for k in range(0, padded, lanes):
            violation = (top - line(pull, k) - line(down, k)) * per_goal
            curvature = own + line(diagonal, min(k, known)) - twice_per_unit * streamed(K, i * stride + k)
            partners = challenge(partners, violation * sizes(violation / curvature), k)
            violators = challenge(violators, violation, k)
        if not winner(violators)[0] > 1e-9:
            break
        j = winner(partners)[1]

        highest = 0.0 if epsilon and i and beta[i] < 0 else upper[i]
        least = 0.0 if epsilon and j and beta[j] > 0 else lower[j]
        lengths = np.float64(K[i, i]) + K[j, j] + 1e-24 * largest
        exact_curvature = max(lengths - 2.0 * K[i, j], 1e-24 * largest)
        # Overshooting saves a third of the moves, and the more alike the two rows are, the more of it pays.
        overshoot = 1.75 - 0.65 * min(1.0, exact_curvature / lengths)
        step = min(overshoot * (top - pull[j] - down[j]) / exact_curvature, highest - beta[i], beta[j] - least)
        beta[i] = highest if step == highest - beta[i] else beta[i] + step
        beta[j] = least if step == beta[j] - least else beta[j] - step
        for k in (i, j):
            up[k], down[k] = tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
    for k in range(size):
        gradient[k] = pull[k]
    return move


@inlined
def _leap(
    K: Array, pull: Array, up: Array, down: Array, beta: Array, lower: Array, upper: Array, epsilon: float, paid: Array,
    way: Array, image: Array, most_pins: float,
) -> bool:  # fmt: skip
    """Go on along the way that β has come since an earlier β and its pull, which become that `way` and K·way.

    Pairs zigzag down a narrow valley. Taken from two leaps ago, this is the method of parallel tangents, which
    turns such descent into conjugate gradients.
    """
    size, count = len(beta), 0
    numbers, ends, cuts = np.empty((2, size + 1), np.int64), np.empty((2, size)), np.empty(size + 1, K.dtype)
    rows, pins, floor, ceiling = numbers[0], numbers[1], ends[0], ends[1]
    for k in range(size):
        way[k], image[k] = beta[k] - way[k], image[k] - pull[k]
    for k in range(size):
        rows[count] = k
        count += way[k] != 0
    roomiest, room = 0, 0.0
    for k in rows[:count]:
        kink = (epsilon > 0) & (k > 0)
        floor[k], ceiling[k] = 0.0 if kink & (beta[k] >= 0) else lower[k], 0.0 if kink & (beta[k] <= 0) else upper[k]
        if min(beta[k] - floor[k], ceiling[k] - beta[k]) > room:
            roomiest, room = k, min(beta[k] - floor[k], ceiling[k] - beta[k])

    # A row that would leave its range is pinned to the end of it, and the roomiest makes up the sum. First come the
    # rows that any leap would take out, and then those that the best leap without them would.
    length = 1e-30
    for attempt in range(2):
        pinned, excess, slope, bend = 0, 0.0, 0.0, 0.0
        for k in rows[:count]:
            allowed = min(max(length * way[k], floor[k] - beta[k]), ceiling[k] - beta[k])
            if allowed != length * way[k]:
                cut = allowed / length - way[k]
                pins[pinned], cuts[pinned], way[k], excess = k, cut, allowed / length, excess - cut
                pinned += 1
        if pinned > most_pins or not room:
            length = 0.0
            break
        if attempt and not pinned:
            break
        pins[pinned], cuts[pinned], way[roomiest] = roomiest, excess, way[roomiest] + excess
        add_rows(K, pins[: pinned + (pinned > 0)], cuts, image[:size], np.int64(0))
        for k in rows[:count]:
            slope, bend = slope + (way[k] * (pull[k] + up[k]) if way[k] else 0.0), bend + way[k] * image[k]
        best = min(slope / max(bend, 1e-300), _LONGEST_LEAP)
        length = length if attempt and best > 0.6 * length else min(best, length) if attempt else best
        if not length > 0:
            break
    if not (length > 0 and floor[roomiest] <= beta[roomiest] + length * way[roomiest] <= ceiling[roomiest]):
        return False
    for k in rows[:count]:
        beyond = beta[k] + length * way[k] * (1 + 1e-14)  # so that a pinned row lands on its bound exactly
        beta[k] = ceiling[k] if beyond >= ceiling[k] else floor[k] if beyond <= floor[k] else beta[k] + length * way[k]
        up[k], down[k] = tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
    for k in range(size):
        pull[k] -= K.dtype.type(length) * image[k]
    return True


def newton_moves(size: int, free: Any) -> int:
    """How many moves on a block of this size take as long as a Newton step on its free rows."""
    return int(max(3.0 * size, min(1e9, 1e6 + free * free * (12 + free / 40)) / size))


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
