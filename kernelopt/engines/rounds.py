"""The compiled loop over the rounds of kept.py."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled import call_at, compiled, inlined
from ..crew import Team
from ..kernels.fused import POWERS
from .members import admit, choose, move_members
from .moves import newton_moves
from .survey import survey

_BAND = 0.05  # a row joins a block if it is within this share of the worst violation of being a violator
_ROUGH, _FINE = 0.1, 0.01  # by how much a round cuts the violation, while many rows leave their bounds and after
_LONGEST = 2e6  # nominal nanoseconds of moves in one call

_newton_moves = inlined(newton_moves)


@compiled
def rounds(
    team: Team, sweep: int, left: Array, right: Array, K: Array, slots: Array, count: int, noise: Array,
    block: Array, members: Array,
    rows: Array, gradient: Array, beta: Array, lower: Array, upper: Array, stiffness: Array, epsilon: float,
    intercept: bool, margin: float, value: float, mass: float,
    goal: float, blur: float, least: int, supplied: bool, estimates: Array,
) -> tuple[Any, ...]:  # fmt: skip
    """Rounds toward a relative gap of `goal`, at most one for each row of `estimates`.

    Given the address of `sweep` in K's type, and a Gaussian's `left` and transposed `right` operands, it computes its
    own rows while K has room. Otherwise it returns for the new rows that it wants, and starts without more once they
    are `supplied`. Returns the number of rounds, whether the last made headway, their work, the rows wanted, the count
    of those kept, the block, its members, and the arguments of `Dual.account`.
    """
    made, moving, work, gain, growth, length, wanted = 0, True, 0.0, 0.0, 0.0, 0.0, rows[:0]
    while True:
        reached = value + gain - epsilon * growth
        up, down, b, violation, gap, relative_gap = surveyed = survey(
            rows, gradient, beta, lower, upper, stiffness, epsilon, intercept, reached, (mass + growth) / margin
        )
        if made:
            estimates[made - 1, 0], estimates[made - 1, 1] = reached + gap, gap
            if relative_gap <= goal or violation <= 2 * blur or not moving or work > _LONGEST or made == len(estimates):
                break
        active, new, free, violators = choose(
            up, down, b, _BAND * violation, slots, beta, 0 if supplied and not made else least
        )
        if len(new):
            if not sweep or count + len(new) > len(K):
                wanted = new
                break
            _keep(team, sweep, left, right, new, K, slots, count)
            count += len(new)
        block, members = admit(team, K, slots, stiffness, active, block, members)
        size = len(members) + 1
        crowded = violators > 0.1 * size
        aim = max(violation * (_ROUGH if crowded else max(_FINE, min(goal / relative_gap / 2, _ROUGH))), blur)
        allowed = _newton_moves(size, max(free, size // 2))
        moves, drift, more_gain, more_growth, more_length = move_members(
            team, K, slots, noise, block, members,
            gradient, beta, lower, upper, stiffness, epsilon, intercept, b, aim, allowed,
        )  # fmt: skip
        made, moving, work = made + 1, 0 < moves < allowed and drift < violation / 4, work + moves * size / 2
        gain, growth, length = gain + more_gain, growth + more_growth, length + more_length
    return made, moving, work, wanted, count, block, members, gain, growth, np.sqrt(length), surveyed


@inlined
def _keep(team: Team, sweep: int, left: Array, right: Array, new: Array, K: Array, slots: Array, count: int) -> None:
    """Compute the new rows of K, after the `count` that it has."""
    chosen, nothing, no_sums = np.empty((len(new), left.shape[1]), K.dtype), np.empty(0, K.dtype), np.empty(0)
    for k in range(len(new)):
        slots[new[k]] = count + k
        for feature in range(left.shape[1]):
            chosen[k, feature] = left[new[k], feature]
    call_at(sweep, (team, chosen, right.T, np.int64(POWERS), K[count:], nothing, no_sums, nothing, no_sums))
