"""Many small SVMs in one compiled call, each as a single block of pairwise moves."""

import numpy as np

from .. import parallel
from ..arrays import Array, spans
from ..compiled import compiled
from ..crew import ALONE
from ..objective import Risk
from ..pairs import Pairs
from .moves import SPARE_COLUMNS, optimize
from .reading import gather
from .survey import survey

_MOST_MOVES = 100  # per row; a problem that needs more is left to the other engines
_REDUCTION = 1e-4  # of the violation in one round, which float32 can still resolve
_TASK = 600  # entries that a thread takes at once


def multipliers(K: Array, pairs: Pairs, risk: Risk, goal: float) -> Array:
    """α for each entry, with each pair's estimated relative gap within `goal` unless it stalls."""
    height, beta, wanted = int(pairs.sizes.max()) + 1, np.zeros(len(pairs.row)), risk.sign * risk.target
    lower, upper = risk.signed_box

    def solve(part: slice) -> None:
        block = np.empty((height, height + SPARE_COLUMNS), np.float32)
        _solve_each(K, pairs.row, pairs.bounds[part.start : part.stop + 1], wanted, lower, upper, goal, block, beta)

    parallel.run(solve, spans(len(pairs.sizes), 1 + _TASK * len(pairs.sizes) // len(beta)))
    return risk.sign * beta


@compiled
def _solve_each(
    K: Array, rows: Array, bounds: Array, wanted: Array, lower: Array, upper: Array, goal: float,
    block: Array, beta: Array,
) -> None:  # fmt: skip
    for pair in range(len(bounds) - 1):
        before, size = bounds[pair] - 1, bounds[pair + 1] - bounds[pair] + 1  # with the phantom, which cannot move
        homes, slots, pull = np.empty(size, np.int64), np.empty(size - 1, np.int64), np.empty(size, np.float32)
        vectors = np.empty((5, size))
        gradient, moved, least, most, zeros = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
        homes[0], pull[0], moved[0], least[0], most[0], zeros[0] = 0, 0, 0, 0, 0, 0
        for k in range(1, size):
            homes[k], slots[k - 1], moved[k], zeros[k] = rows[before + k], k, 0, 0
            gradient[k - 1], least[k], most[k] = wanted[before + k], lower[before + k], upper[before + k]
        gather(ALONE, K, homes, homes, block)
        for k in range(size):
            block[k, 0], block[0, k] = 0, 0

        b, aim, allowed = 0.0, 2 * _REDUCTION, _MOST_MOVES * size
        while allowed > 0 and aim > 1e-16:
            for k in range(1, size):
                pull[k] = gradient[k - 1] - b
            allowed -= size + optimize(block, pull, moved, least, most, 0.0, zeros, aim, allowed)
            for k in range(1, size):  # in float64, which corrects the block's rounding
                step, beta[before + k] = moved[k] - beta[before + k], moved[k]
                for j in range(size - 1 if step else 0):
                    gradient[j] -= step * K[homes[k], np.uint64(homes[j + 1])]
            value = 0.0
            for k in range(1, size):
                value += moved[k] * (wanted[before + k] + gradient[k - 1]) / 2
            _, _, b, violation, _, gap = survey(
                slots, gradient, moved, least, most, zeros, 0.0, np.bool_(True), value, 0.0
            )
            aim = violation * min(0.3, max(goal / gap / 2, _REDUCTION)) if gap > goal else 0.0
