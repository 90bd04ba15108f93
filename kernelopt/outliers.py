"""Targets so far out that their losses swamp the objective, and a relative gap would say nothing of the other rows.

Where a loss is linear, moving a target toward the function changes the objective by a constant and the optimum not at
all. So such targets can be drawn in, and the gap made small beside what is left.
"""

from dataclasses import replace

import numpy as np

from .arrays import Array, quantile, ranked
from .losses import Loss, Piecewise
from .objective import Objective

_FAR = 100  # times a usual target's size, before which none is an outlier
_BEYOND = 4  # and times the function's largest score
_NEAREST, _BULK = 0.25, 1e3  # the bulk is within so many times the distance of that share of the targets
SWAMPED = 3  # by how much drawing them in must shrink the targets' sum to be worth it


def least_reach(loss: Loss, targets: Array, weights: Array, cost: float, usual_share: float = 0.5) -> float:
    """For a loss with linear tails. The targets are measured from a usual one, and this share of the bulk are usual.

    It is no less than one row of this `cost` can move a score, since nearer targets would be all but interpolated.
    """
    assert isinstance(loss, Piecewise)
    (sizes, weights), slopes = ranked(np.abs(targets), weights), loss.upper - loss.lower
    nearest = quantile(sizes, weights * (sizes > 0), _NEAREST)
    usual = quantile(sizes, weights * (sizes <= _BULK * nearest), usual_share)
    return float(max(_FAR * (usual + loss.epsilon + loss.q * slopes), cost * slopes))


def reach_for(objective: Objective, scores: Array | None = None) -> float:
    """The least, or that which also leaves the targets well clear of these scores."""
    risk = objective.risk
    if risk.loss._quantile is None:
        return np.inf
    least = least_reach(risk.loss, risk.target, objective.data.weights[objective.rows], risk.cost.mean())
    return least if scores is None else max(least, _BEYOND * float(np.abs(scores).max()))


def share_within(objective: Objective, reach: float) -> float:
    """Of the targets' weighted sum, if they are drawn in to this reach."""
    risk = objective.risk
    if reach == np.inf or risk.scale <= reach:
        return 1.0
    sizes = np.abs(risk.target)
    share = float(risk.cost @ np.minimum(sizes, reach)) / (float(risk.cost @ sizes) or np.nan)
    return share if share >= 0 else 1.0  # the targets may all be zero, or their sum overflow


def drawn_in(objective: Objective, reach: float) -> Objective:
    """With no target farther from the usual one than `reach`, or the same objective if that would change little."""
    if share_within(objective, reach) > 1 / SWAMPED:
        return objective
    y = objective.data.y.clip(objective.offset - reach, objective.offset + reach)
    return replace(objective, data=replace(objective.data, y=y))
