"""Rounds for a problem small enough to keep every kernel row that it touches, with all its rows in play.

A round is a few compiled calls. Its block is in float32 and its scores are updated from the kept rows, so each
round also corrects the rounding of the last.
"""

import numpy as np

from ..spaces import Gram
from .blocks import Effort
from .cache import CachedGram
from .dual import Dual
from .members import admit, choose
from .moves import move_members, newton_moves

AT_ONCE = 300  # rows, up to which the first round takes them all
_LEAST_NEW, _ROUND = 48, 3.5e5  # new rows in a round: at least so many, and as costly as the round itself
_BAND = 0.05  # a row joins a block if it is within this share of the worst violation of being a violator
_ROUGH, _FINE = 0.1, 0.01  # by how much a round cuts the violation, while many rows leave their bounds and after


class KeptGram(CachedGram):
    """It also keeps the last block, whose row 0 is the phantom of `Blocks` and whose others belong to `members`."""

    keeps_all = True

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram, np.inf)
        self.last, self.members = np.empty((0, 0), np.float32), np.arange(0)

    def advance(self, dual: Dual, goal: float, blur: float, effort: Effort) -> bool:
        """One round toward a relative gap of `goal`. False if the problem needs Newton steps or more digits."""
        risk, violation = dual.risk, dual.violation
        least = max(_LEAST_NEW, int(_ROUND / self.size / self.cost)) if self.size > AT_ONCE else self.size
        active, new, free, violators = choose(
            dual.up, dual.down, dual.b, _BAND * violation, self.slots, dual.beta, least
        )
        self.keep(new)
        self.last, self.members = admit(self.store, self.slots, risk.stiffness, active, self.last, self.members)
        size = len(self.members) + 1
        crowded = violators > 0.1 * size and self.size > AT_ONCE
        reduction = _ROUGH if crowded else max(_FINE, min(goal / dual.relative_gap / 2, _ROUGH))
        aim, allowed = max(reduction * violation, blur), newton_moves(size, max(free, size // 2))
        made, drift, *progress = move_members(
            self.store, self.slots, self.noise, self.last, self.members,
            dual.gradient, dual.beta, dual.lower, dual.upper, risk.stiffness, risk.epsilon, dual.intercept, dual.b,
            aim, allowed,
        )  # fmt: skip
        effort.spend(made * size / 2, dual)
        dual.account(*progress)
        return 0 < made < allowed and drift < violation / 4
