"""The same step as in steps.py by conjugate gradients, for a Gram matrix too large to factor."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array
from ..spaces import Space
from .gradients import Gradients
from .preconditioner import Preconditioner
from .products import Products
from .protocol import Job
from .steps import DenseSteps, Solve, Step, Steps

_MOST_ITERATIONS = 100
_GRACE = 10  # iterations past the time limit. On a stored K they take no longer than a resumed solve takes to start


class _System(NamedTuple):
    h: Array
    gradients: Gradients
    rank: int  # of its preconditioner
    may_grow: bool


class IterativeSteps(Steps):
    """A step shrinks its residual by `accuracy`. `stiffest` is a bound on h, if the method has one."""

    def __init__(self, space: Space, job: Job, accuracy: float, stiffest: float = np.inf) -> None:
        self.space, self.job, self.accuracy = space, job, accuracy
        self.gram = gram = space.gram
        self.intercept, self.width, self.diagonal = space.objective.intercept, gram.size, gram.diagonal
        self.softest = 8 * EPS * np.sqrt(gram.size) * gram.noise**2 + 1e-300
        # What a product costs per row, in units in which the factor's rank r costs r²/2.
        self.product_cost = gram.X.size / gram.size * 8 if gram.linear else gram.size
        cost = space.objective.risk.cost
        self._products = partial(Products, gram, job.memory, stiffest, stiffest * cost.mean() / cost.max())
        self.K = self._products()
        self._factored: _System | None = None
        self._grace = _GRACE if gram.size**2 <= 0.25 * job.memory else 1
        self._unfinished = 0  # iterations since the last solve that reached its goal and led to another system

    def scores(self, v: Array) -> Array:
        if not v.any():
            return 0 * v
        if exact := self.K.exact:
            return exact.dot(v)
        return self.space.screened(self.space.lift(v), np.ones(len(v), bool))[0]  # known, if v has just been judged

    def sharper_scores(self, change: Array, h: Array, primal: float, gap: float) -> Array | None:
        return self.K.sharper(change, h, self.job.tol * primal / 4, gap / primal) if primal > 0 else None

    @cached_property
    def _dense(self) -> DenseSteps:
        return DenseSteps(self.gram.matrix, self.intercept)

    def factor(self, h: Array) -> Solve:
        size = self.gram.size
        whole = 30 + size**2 / 25 / (self.product_cost + 4 * self.K.rank)  # iterations that cost as much as K's factor
        if self.K.bounded and self._unfinished > whole and 48 * size**2 <= self.job.memory:  # beside self.K
            self.direct = True
            return self._dense.factor(h)
        # The rounding of identical rows adds up, which can be too much for float32 after all.
        if self._factored and self._factored.gradients.indefinite and self.K.rounds:
            self._factored, self.K = None, self._products(rough=False)
        K, last = self.K, self._factored
        repeated, full = bool(last and np.array_equal(h, last.h)), K.prepare(h)
        if not (last and repeated and last.rank == len(K.low_rank.F)):
            gradients = Gradients(np.sqrt(h), K.dot, Preconditioner(K, h), self.intercept)
            may_grow = K.bounded and full and K.rank < K.largest_rank
            last = self._factored = _System(h, gradients, len(K.low_rank.F), may_grow)
        return partial(self._solve, last, repeated)

    def _solve(self, system: _System, repeated: bool, u: Array, e: Array, v: Array, beta: Array) -> Step:
        K, root, delta = self.K, system.gradients.root, beta - v + e
        # So many passes cost about as much as twice the rank would. A Newton step stops there, to go on with that rank.
        worth = (20 if self.gram.linear else 12) + system.rank**2 / self.product_cost
        most = min(_MOST_ITERATIONS, int(worth) + 2) if system.may_grow else _MOST_ITERATIONS
        x = -(beta.sum() + e.sum()) * system.gradients.across
        scores = K.dot(start) if (start := delta + root * x).any() else start
        goal = self.accuracy**2 * (system.h @ u**2 + np.abs(e) @ (np.abs(e) * self.diagonal))
        goal *= 1e-4 if repeated else 1  # the loss is then quadratic here, and there is no reason to stop early
        state, iterations = system.gradients.run(
            np.concatenate([root * (u - scores) - x, x, scores, [0]]),
            max(goal, 2 * self.enough, K.floor),
            goal < 2 * self.enough or not K.bounded,
            lambda iteration: iteration >= most or (iteration >= self._grace and self.job.overdue),
        )
        self._unfinished = self._unfinished + iterations if iterations >= most or repeated else 0
        if iterations > min(worth, _MOST_ITERATIONS - 1):
            K.rank = min(max(2 * K.rank, 32), K.largest_rank)
        _, x, scores = state[:-1].reshape(3, -1)
        return Step(delta + root * x, state[-1], e + root * x, scores)
