"""Solving for one block of multipliers while the others are held fixed."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, spans, where_true
from .cache import CachedGram
from .dual import Dual
from .face import Box, newton_step
from .moves import SPARE_COLUMNS, newton_moves, optimize
from .protocol import Job
from .reading import combined

_LARGEST = 21_000  # rows of a block, whose moves then answer Ctrl-C in about a second
_HASTE = 4  # by how much the moves between Newton steps are cut, once one has been needed
_ROUNDS = 20  # of pairwise moves and a Newton step, before a block counts as stalled
_SCATTER, _IDLE = 8, 8  # in units of Evaluator.cost
_FULL_ROUND = 1e7  # nanoseconds; a cheaper round, as with few free rows, counts for less


@dataclass
class Effort:
    """The work left before another method would be the better bet, counted in nominal nanoseconds."""

    left: float

    def spend(self, work: float, dual: Dual) -> None:
        self.left -= work * (1 if dual.relative_gap > 1e-4 else 0.4)  # nearly there, it is better to go on

    @property
    def exhausted(self) -> bool:
        return self.left < 0


class Blocks:
    """Blocks solved by pairwise moves. Successive blocks share their free rows, so K is updated in place.

    Slot 0 is a phantom row of zeros. Without an intercept it has no bounds, so pairing with it frees Σβ.
    """

    def __init__(self, gram: CachedGram, stiffness: Array, memory: float, effort: Effort) -> None:
        self.gram, self.stiffness, self.memory, self.effort = gram, stiffness, memory, effort
        self.largest = self.room(gram, memory / 2)  # with room beside it for a Newton step on all its rows
        self.holds_all = gram.size <= self.room(gram, memory)
        self.K: Array = np.zeros((1, 1 + SPARE_COLUMNS), gram.evaluator.dtype)
        self.residents = np.arange(0)  # the row in each slot from 1
        self.slots = np.zeros(gram.size, int)  # each row's slot, or 0
        self.slow = False  # pairwise moves have had their turn already
        self.haste, self.waited = 1, 0  # the second counts the nanoseconds of turns that ran out

    @staticmethod
    def room(gram: CachedGram, memory: float) -> int:
        """The rows of the largest block in so many bytes."""
        return min(_LARGEST, int(np.sqrt(memory / np.dtype(gram.evaluator.dtype).itemsize)) - SPARE_COLUMNS)

    def _load(self, rows: Array) -> Array:
        """Make room for `rows` and return their slots."""
        slots = self.slots[rows]
        new = rows[slots == 0]
        # An entry put in place costs a scattered write, and each idle resident slows every move.
        cost = self.gram.evaluator.cost
        updating = len(new) * (cost + _SCATTER) + max(len(self.residents) - len(rows), 0) * _IDLE
        if updating > len(rows) * cost / 2 or len(rows) >= len(self.K):
            self._build(rows)
        elif len(new):
            vacant = np.ones(max(len(rows), len(self.residents)) + 1, bool)
            vacant[0] = vacant[slots] = False
            places = where_true(vacant)[: len(new)]
            self.slots[self.residents] = 0
            self.residents = np.resize(self.residents, len(vacant) - 1)
            self.residents[places - 1] = new
            self.slots[self.residents] = np.arange(1, len(vacant))
            self.K[places, 1 : len(vacant)] = values = self.gram.block(new, self.residents)
            for part in spans(len(self.residents), 64):  # a few rows at a time, which stay in the cache
                self.K[part.start + 1 : part.stop + 1, places] = values[:, part].T
            self.K[places, places] += self.stiffness[new]
        return self.slots[rows]

    def _build(self, rows: Array) -> None:
        size = len(rows)
        if size >= len(self.K):
            del self.K
            height = max(size, min(int(1.25 * size), self.largest, self.gram.size)) + 1
            self.K = np.empty((height, height + SPARE_COLUMNS), self.gram.evaluator.dtype)
            self.K[0] = 0
        self.slots[self.residents] = 0
        self.residents, self.slots[rows] = rows.copy(), (slots := np.arange(1, size + 1))
        self.gram.fill(self.K[1 : size + 1, 1 : size + 1], rows, rows)
        self.K[slots, slots] += self.stiffness[rows]

    def solve(self, dual: Dual, chosen: Array, goal: float, job: Job, inexact: bool) -> bool:
        """Move the chosen rows until no pair violates optimality by `goal`, and say whether that was reached.

        An `inexact` solve stops after a few moves per row, since the rows outside the block will undo the rest.
        """
        rows = dual.rows[chosen]
        slots = self._load(rows)
        size = len(self.residents) + 1
        self.K[:size, 0] = 0
        gradient, beta, lower, upper = np.zeros(size, self.K.dtype), *np.zeros((3, size))  # other slots cannot move
        beta[slots] = dual.beta[rows]
        paid = dual.risk.epsilon * np.sign(beta)
        gradient[slots] = dual.gradient[chosen] - dual.b - paid[slots]
        lower[slots], upper[slots] = dual.lower[rows], dual.upper[rows]
        box = Box(beta, lower, upper, dual.risk.epsilon, paid)
        if not dual.intercept:
            lower[0], upper[0] = -np.inf, np.inf
        if self.slow:
            self.slow = False
            self._newton_step(gradient, box, job)
        rounds = _ROUNDS if self.K.dtype == np.float64 else _ROUNDS / 2
        while rounds > 0:
            moves = 3 * size if inexact else self._turn(box)
            made = optimize(self.K, gradient, *box, goal, moves)
            solved, rounds = made < moves or inexact, rounds - min(1, max(moves * size / _FULL_ROUND, 0.1))
            self.effort.spend(made * size * (0.5 if solved else 1), dual)
            if solved or job.overdue or self.effort.exhausted:
                break
            self.waited += made * size
            # Many more may have come free meanwhile.
            if 2 * made > self._turn(box) and self._newton_step(gradient, box, job):
                self.effort.spend(made * size, dual)
        # The loop's own gradient has gathered the rounding of every move.
        change = np.zeros(size, self.K.dtype)
        change[slots] = beta[slots] - dual.beta[rows]
        pushed = combined(self.K, moved := where_true(change), change[moved], size)
        dual.move(chosen, beta[slots], dual.gradient[chosen] - pushed[slots])
        return solved

    def _turn(self, box: Box) -> int:
        """Pairwise moves find which multipliers are free. At first they get as long as the Newton step would take."""
        return max(newton_moves(len(box.beta), np.count_nonzero(box.free)) // self.haste, 3 * len(box.beta) // 2)

    def _newton_step(self, gradient: Array, box: Box, job: Job) -> bool:
        """Unless it does not fit, or would take longer than all the moves so far, as one that outlasts a turn may."""
        free = np.count_nonzero(box.free[1:])
        if free**3 / 240 > max(self.waited, 1e9) or self.K.nbytes + free**2 * self.K.itemsize > self.memory:
            return False
        newton_step(self.K, gradient, box, lambda: job.overdue)
        self.haste = _HASTE
        return True
