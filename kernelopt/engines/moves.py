"""The compiled loop that moves the multipliers of a block, a pair at a time."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled import compiled
from ..kernels.lines import LINE, challenge, line, no_leaders, per_line, put, sizes, streamed, winner
from .leaps import leap
from .survey import tolls

SPARE_COLUMNS = LINE // 4  # of a block, since its rows are read in whole lines
_LEAST_MOVES, _MOVES_PER_FREE = 64, 0.3  # between leaps
_MOST_PINS = 0.1  # in a leap, per move since the last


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
    largest, smallest = 1e-300, np.inf
    for k in range(size):
        pull[k], diagonal[k] = gradient[k], K[k, k]
        up[k], down[k] = tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
        largest, smallest = max(largest, K[k, k]), min(smallest, K[k, k] if k else np.inf)
        for spare in range(size, padded):
            K[k, spare] = 0
    for k in range(size, padded):
        pull[k], diagonal[k], up[k], down[k] = 0, 0, -np.inf, np.inf
    # Each vector that it reads slows a large block, so one line stands for the rest of a constant diagonal.
    last_read = lanes if smallest > (1 - 1e-5) * largest else padded
    per_goal = 1e-9 / goal  # a unit in which a violation's square stays within float32
    for k in range(size):
        diagonal[k] /= largest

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
            mark, marked_pull, free = marks[leaps % 2], marked_pulls[leaps % 2], 0
            if leaps > 1:
                most_pins, flat = _MOST_PINS * interval, 1e-12 * largest
                leap(K, pull, up, down, beta, lower, upper, epsilon, paid, mark, marked_pull, most_pins, flat)
            for k in range(size):
                mark[k], marked_pull[k], free = beta[k], pull[k], free + (up[k] == down[k])
            interval = max(_LEAST_MOVES, int(_MOVES_PER_FREE * free))
            leaps, due, step = leaps + 1, move + interval, 0.0
            if leaps > 2:
                continue

        # Its partner is the one with which it gains most.
        top, i = winner(risers)
        partners, violators, own, flattest = no_leaders(K), no_leaders(K), diagonal[i], 2e-7 * diagonal[i] + 1e-12
        for k in range(0, padded, lanes):
            violation = (top - (line(pull, k) + line(down, k))) * per_goal
            curvature = own + line(diagonal, min(k, last_read)) - 2 / largest * streamed(K, i * stride + k)
            partners = challenge(partners, violation * sizes(violation) / (sizes(curvature) + flattest), k)
            violators = challenge(violators, violation, k)
        if not winner(violators)[0] > goal * per_goal:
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


def newton_moves(size: int, free: Any) -> int:
    """How many moves on a block of this size take as long as a Newton step on its free rows."""
    return int(max(3.0 * size, min(1e9, 1e6 + free * free * (12 + free / 40)) / size))
