"""Solving for one block of multipliers while the others are held fixed."""

from dataclasses import dataclass

import numpy as np

from .. import parallel
from ..arrays import Array, spans
from ..spaces import Gram
from .dual import Dual
from .face import Box, newton_step
from .protocol import Job

_ROUNDS = 10  # of pairwise moves and a Newton step, before a block counts as stalled


@dataclass
class Effort:
    """The work left before another method would be the better bet, counted in nominal nanoseconds."""

    left: float

    @property
    def exhausted(self) -> bool:
        return self.left < 0


class PairwiseBlocks:
    """Blocks solved by pairwise moves. Successive blocks share their free rows, so K is updated in place.

    Slot 0 is a phantom row of zeros. Without an intercept it has no bounds, so pairing with it frees Σβ.
    """

    def __init__(self, gram: Gram, stiffness: Array, memory: float, effort: Effort) -> None:
        from .pairwise import LARGEST_BLOCK

        self.gram, self.stiffness, self.effort = gram, stiffness, effort
        self.largest = min(LARGEST_BLOCK, int(np.sqrt(0.45 * memory / np.dtype(gram.evaluator.dtype).itemsize))) - 1
        self.K: Array = np.zeros((1, 1), gram.evaluator.dtype)
        self.residents = np.arange(0)  # the row in each slot from 1

    def _load(self, rows: Array) -> Array:
        """Make room for `rows` and return their slots."""
        stays = np.isin(self.residents, rows, kind="table")
        if np.count_nonzero(stays) < 0.6 * max(len(rows), len(self.residents)) or len(rows) >= len(self.K):
            self._build(rows)
            return np.arange(1, len(rows) + 1)
        new = np.setdiff1d(rows, self.residents, assume_unique=True)
        places = np.append(np.flatnonzero(~stays), np.arange(len(stays), len(rows)))[: len(new)]
        self.residents = np.append(self.residents, new[: max(0, len(rows) - len(stays))])
        self.residents[places] = new
        if len(new):
            evaluator, left, end = self.gram.evaluator, self.gram.left, len(self.residents) + 1
            self.K[places + 1, 1:end] = values = evaluator.matrix(left[new], evaluator.mirror(left[self.residents]))
            for part in spans(end - 1, 64):  # a few rows at a time, which stay in the cache
                self.K[part.start + 1 : part.stop + 1, places + 1] = values[:, part].T
            self.K[places + 1, places + 1] += self.stiffness[new]
        order = np.argsort(self.residents)
        return order[np.searchsorted(self.residents, rows, sorter=order)] + 1

    def _build(self, rows: Array) -> None:
        evaluator, size = self.gram.evaluator, len(rows)
        if size >= len(self.K):
            del self.K
            self.K = np.empty((min(int(1.25 * size), self.largest, self.gram.size) + 1,) * 2, evaluator.dtype)
            self.K[0] = 0
        self.residents, K = rows.copy(), self.K[1 : size + 1, 1 : size + 1]
        left = self.gram.left[rows]
        right = evaluator.mirror(left)
        evaluator.matrix(left, right, out=K, symmetric=True)
        K[np.diag_indices(size)] += self.stiffness[rows]

    def solve(self, dual: Dual, chosen: Array, goal: float, job: Job) -> tuple[Array, Array, bool]:
        """The block's new β, the change in its scores, and whether no pair violates optimality by `goal` now."""
        from .pairwise import optimize

        rows = dual.rows[chosen]
        slots = self._load(rows)
        size = len(self.residents) + 1
        self.K[:size, 0] = 0
        gradient, beta, lower, upper = np.zeros(size, self.K.dtype), *np.zeros((3, size))  # other slots cannot move
        gradient[slots], beta[slots] = dual.gradient[chosen] - dual.b, dual.beta[rows]
        lower[slots], upper[slots] = dual.lower[rows], dual.upper[rows]
        box = Box(beta, lower, upper, dual.risk.epsilon)
        if not dual.intercept:
            lower[0], upper[0] = -np.inf, np.inf
        for _ in range(_ROUNDS):
            # Pairwise moves find which multipliers are free. They get as long as the Newton step would take.
            free = np.count_nonzero(box.free)
            moves = int(max(3 * size, min(6e8, 1e6 + free**2 * (12 + free / 120)) / size))
            made = optimize(self.K, gradient, *box, goal, moves)
            solved = made < moves
            self.effort.left -= made * size * (0.5 if solved else 1)
            if solved or job.overdue or self.effort.exhausted:
                break
            newton_step(self.K[:size, :size], gradient, box)
        change = np.zeros(size, self.K.dtype)
        change[slots] = beta[slots] - dual.beta[rows]
        pushed = np.concatenate(parallel.run(lambda part: self.K[part, :size] @ change, spans(size, 2**20 // size + 1)))
        return beta[slots], pushed[slots] - self.stiffness[rows] * change[slots], solved
