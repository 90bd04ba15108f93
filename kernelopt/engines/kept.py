"""Rounds for a problem small enough to keep every kernel row that it touches, with all its rows in play.

Many rounds make one compiled call, which holds no GIL. A round's block is in float32 and its scores are updated from
the kept rows, so each round also corrects the rounding of the last.
"""

import numpy as np

from .. import parallel
from ..arrays import Array
from ..crew import team_for
from ..kernels.fused import POWERS, Fused
from ..kernels.sweep import sweep_address
from ..spaces import Gram
from .blocks import Effort
from .cache import CachedGram
from .dual import Dual
from .rounds import rounds

_LEAST_NEW, _ROUND = 48, 3.5e5  # new rows in a round: at least so many, and as costly as a return to Python
_OWN_ROW, _LEAST_OWN = 2e4, 20  # the cost of a Gaussian row up to which the rounds compute it themselves; how many
_MOST_ROUNDS = 32  # in one call


class KeptGram(CachedGram):
    """It also keeps the last block, whose row 0 is the phantom of `Blocks` and whose others belong to `members`."""

    keeps_all = True

    def __init__(self, gram: Gram, memory: float = np.inf, least: int = 0) -> None:
        """Where few rows will be needed, give the `least` to take in a round."""
        super().__init__(gram, memory)
        self.last, self.members = np.empty((0, 0), np.float32), np.arange(0)
        gaussian = isinstance(tile := self.evaluator.tile, Fused) and tile.kind == POWERS
        self.own = gaussian and (least > 0 or self.size * self.cost < _OWN_ROW)
        self.least = least or (_LEAST_OWN if self.own else max(_LEAST_NEW, int(_ROUND / self.size / self.cost)))
        self.wanted = np.arange(0)

    def advance(self, dual: Dual, goal: float, blur: float, effort: Effort, most: float) -> tuple[bool, Array]:
        """At `most` so many rounds toward a relative gap of `goal`, and the primal value and the gap after each.

        False if the problem needs Newton steps, more digits or more memory.
        """
        risk, estimates, made = dual.risk, np.empty((int(min(most, _MOST_ROUNDS)), 2)), 0
        team, none = team_for(self.size**2 / 5, most=2), self.store[:0]
        operands = (sweep_address(none.dtype), self.left, self._all_right.T) if self.own else (0, none, none)
        while not made:
            if self.count + len(supplied := self.wanted[self.slots[self.wanted] < 0]) > len(self.store):
                return False, estimates[:0]
            self.keep(supplied)
            with parallel.aside():
                made, moving, work, self.wanted, self.count, self.last, self.members, *progress = rounds(
                    team, *operands, self.store, self.slots, self.count, self.noise, self.last, self.members,
                    dual.rows, dual.gradient, dual.beta, dual.lower, dual.upper, risk.stiffness, risk.epsilon,
                    dual.intercept, dual.margin, dual.value, dual.mass,
                    goal, blur, self.least, len(supplied) > 0, estimates,
                )  # fmt: skip
        effort.spend(work, dual)
        dual.account(*progress)
        return moving, estimates[:made]
