"""Which rows make up a block that cannot hold all those in play. Rows are given by their positions in play."""

import numpy as np

from ..arrays import Array, where_true
from .dual import Dual


def violators(dual: Dual, size: int, random: np.random.Generator) -> Array:
    """The free rows if they fit, then violators, then those nearest to it.

    Violators are drawn at random, in proportion to their violation. The very worst lie side by side, so
    that moving a few would satisfy the rest and waste the block.
    """
    chosen = dual.free & (np.count_nonzero(dual.free) <= 0.85 * size)
    count = (size - np.count_nonzero(chosen)) // 2
    luck = random.random(len(chosen), np.float32) + 1e-6
    for urgency in (dual.up - dual.b, dual.b - dual.down):
        able = where_true((urgency > -np.inf) & ~chosen)  # many equal keys would slow the partition down
        urgency = np.maximum(urgency / luck, urgency)[able]
        chosen[able[np.argpartition(urgency, -count)[-count:]] if len(able) > count else able] = True
    return where_true(chosen)


def neighbors(dual: Dual, size: int, random: np.random.Generator) -> Array:
    """The rows most like one violator, drawn at random, except those that are content at a bound.

    Under a narrow kernel similar rows can only move together, which scattered blocks seldom let them do.
    """
    urgency, rows = dual.urgency, dual.rows
    seed = np.argmax(np.maximum(urgency, 0) / np.sqrt(random.exponential(size=len(rows))))
    likeness = dual.gram.combine(rows[[seed]], np.ones(1), rows) ** 2 / (dual.gram.diagonal[rows] + 1e-300)
    likeness[urgency < -0.3 * dual.violation] = -1
    return np.sort(np.argpartition(likeness, -size)[-size:])
