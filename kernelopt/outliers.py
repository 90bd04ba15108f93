"""Targets so far out that their losses swamp the objective, and a relative gap would say nothing of the other rows.

Where a loss is linear, moving a target toward the function changes the objective by a constant and the optimum not at
all. So such targets can be drawn in, and the gap made small beside what is left.
"""

from dataclasses import replace

import numpy as np

from .arrays import Array
from .losses import Loss, Piecewise
from .objective import Objective

FARTHER = 100  # a reach, in units of the targets' spread, or of the last reach if the function has followed them out
_SWAMPED = 3  # by how much drawing them in must shrink the targets' sum to be worth it


def has_linear_tails(loss: Loss) -> bool:
    return isinstance(loss, Piecewise) and not loss.classifies and loss.upper - loss.lower < np.inf


def first_reach(loss: Loss, targets: Array) -> float:
    """For targets that are measured from a usual one."""
    if not (isinstance(loss, Piecewise) and has_linear_tails(loss)):
        return np.inf
    sizes = np.sort(np.abs(targets[:: 1 + len(targets) // 256]))
    usual = sizes[(len(sizes) - 1) // 2] or sizes[int(0.9 * (len(sizes) - 1))]  # most targets may be the same
    return FARTHER * float(usual + loss.epsilon + loss.q * (loss.upper - loss.lower)) or np.inf


def share_within(objective: Objective, reach: float | None = None) -> float:
    """Of the targets' weighted sum, if they are drawn in to this reach or the first."""
    risk = objective.risk
    reach = first_reach(risk.loss, risk.target) if reach is None else reach
    if risk.hard or reach == np.inf or risk.scale <= reach:
        return 1.0
    sizes = np.abs(risk.target)
    return float(risk.cost @ np.minimum(sizes, reach) / (risk.cost @ sizes))


def drawn_in(objective: Objective, reach: float) -> Objective:
    """With no target farther from the usual one than `reach`, or the same objective if that would change little."""
    if share_within(objective, reach) > 1 / _SWAMPED:
        return objective
    y = objective.data.y.clip(objective.offset - reach, objective.offset + reach)
    return replace(objective, data=replace(objective.data, y=y))
