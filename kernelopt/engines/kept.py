"""Rounds for a problem small enough to keep every kernel row that it touches, with all its rows in play.

Many rounds make one compiled call, which holds no GIL. A round's block is in float32 and its scores are updated from
the kept rows, so each round also corrects the rounding of the last.
"""

import numpy as np

from .. import parallel
from ..arrays import Array
from ..kernels.sweep import prepare
from ..spaces import Gram
from .blocks import Effort
from .cache import CachedGram
from .dual import Dual
from .members import choose
from .rounds import BAND, rounds

AT_ONCE = 300  # rows, up to which the first round takes them all
_LEAST_NEW, _ROUND = 48, 3.5e5  # new rows in a round: at least so many, and as costly as the round itself
_OWN_ROW, _LEAST_OWN = 2e4, 24  # the cost of a row up to which the compiled rounds compute it, and their least
_PAUSE = 1e-4  # by how much the gap falls in one call


class KeptGram(CachedGram):
    """It also keeps the last block, whose row 0 is the phantom of `Blocks` and whose others belong to `members`."""

    keeps_all = True

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram, np.inf)
        prepare(self.store.dtype)
        self.last, self.members = np.empty((0, 0), np.float32), np.arange(0)
        self.own = self.size > AT_ONCE and self.size * self.cost < _OWN_ROW and self.evaluator.fused(self.X, self.X)
        self.least = _LEAST_OWN if self.own else max(_LEAST_NEW, int(_ROUND / self.size / self.cost))

    def advance(self, dual: Dual, goal: float, blur: float, effort: Effort) -> bool:
        """Some rounds toward a relative gap of `goal`. False if the problem needs Newton steps or more digits."""
        risk, least = dual.risk, self.size if self.size <= AT_ONCE else self.least
        active, new, *counts = choose(dual.up, dual.down, dual.b, BAND * dual.violation, self.slots, dual.beta, least)
        self.keep(new)
        nothing: Array = np.empty((0, 0), self.store.dtype)
        operands = (self.left, self._all_right.T) if self.own else (nothing, nothing)
        with parallel.aside():
            self.count, self.last, self.members, moving, work, *progress = rounds(
            *operands, self.store, self.slots, self.count, self.noise, self.last, self.members, active, *counts,
            dual.rows, dual.gradient, dual.beta, dual.lower, dual.upper, risk.stiffness, risk.epsilon, dual.intercept,
            dual.margin, dual.b, dual.violation, dual.relative_gap, dual.value, dual.mass,
            goal, max(goal, _PAUSE * dual.relative_gap), blur, least,
        )  # fmt: skip
        effort.spend(work, dual)
        dual.account(*progress)
        return moving
