"""The compiled loop over the rounds of kept.py."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled import compiled
from ..kernels.sweep import sweep
from .members import admit, choose
from .moves import move_members, newton_moves, survey

BAND = 0.05  # a row joins a block if it is within this share of the worst violation of being a violator
_ROUGH, _FINE = 0.1, 0.01  # by how much a round cuts the violation, while many rows leave their bounds and after
_LONGEST = 2e6  # nominal nanoseconds of moves in one call


@compiled
def rounds(
    left: Array, right: Array, K: Array, slots: Array, count: int, noise: Array, block: Array, members: Array,
    active: Array, free: int, violators: int,
    rows: Array, gradient: Array, beta: Array, lower: Array, upper: Array, stiffness: Array, epsilon: float,
    intercept: bool, margin: float, b: float, violation: float, relative_gap: float, value: float, mass: float,
    goal: float, pause: float, blur: float, least: int,
) -> tuple[Any, ...]:  # fmt: skip
    """Aim at a relative gap of `goal` and stop at `pause`, or sooner for a new row if there are no Gaussian operands.

    Returns the count of kept rows, the block, its members, whether they still move, the work done, and the arguments
    of `Dual.account`.
    """
    work, gain, growth, length = 0.0, 0.0, 0.0, 0.0
    while True:
        block, members = admit(K, slots, stiffness, active, block, members)
        size = len(members) + 1
        crowded = violators > 0.1 * size and least < len(rows)
        aim = max(violation * (_ROUGH if crowded else max(_FINE, min(goal / relative_gap / 2, _ROUGH))), blur)
        allowed = newton_moves(size, max(free, size // 2))
        made, drift, more_gain, more_growth, more_length = move_members(
            K,
            slots,
            noise,
            block,
            members,
            gradient,
            beta,
            lower,
            upper,
            stiffness,
            epsilon,
            intercept,
            b,
            aim,
            allowed,
        )
        work, moving = work + made * size / 2, 0 < made < allowed and drift < violation / 4
        gain, growth, length = gain + more_gain, growth + more_growth, length + more_length
        if not moving or work > _LONGEST:
            break
        up, down, b, violation, _, relative_gap = survey(
            rows, gradient, beta, lower, upper, stiffness, epsilon, intercept,
            value + gain - epsilon * growth, (mass + growth) / margin,
        )  # fmt: skip
        if relative_gap <= pause or violation <= 2 * blur:
            break
        active, new, free, violators = choose(up, down, b, BAND * violation, slots, beta, least)
        if len(new):
            if not len(left):
                break
            chosen = np.empty((len(new), left.shape[1]), left.dtype)
            for k in range(len(new)):
                slots[new[k]] = count + k
                for feature in range(left.shape[1]):
                    chosen[k, feature] = left[new[k], feature]
            sweep(chosen, right.T, True, K[count : count + len(new)], left[0][:0], beta[:0], left[0][:0], beta[:0])
            count += len(new)
    return count, block, members, moving, work, gain, growth, np.sqrt(length)
