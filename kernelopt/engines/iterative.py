"""The same step as in steps.py by conjugate gradients, for a Gram matrix too large to factor."""

import numpy as np
from scipy import linalg

from .. import tall
from ..arrays import EPS, Array
from ..spaces import Space
from .gradients import Gradients
from .products import Products
from .protocol import Job
from .steps import DenseSteps, Solve, Step, Steps

_MOST_ITERATIONS = 100


class IterativeSteps(Steps):
    """A step shrinks its residual by `accuracy`. `stiffest` is a bound on h, if the method has one."""

    def __init__(self, space: Space, job: Job, accuracy: float, stiffest: float = np.inf) -> None:
        self.space, self.job, self.accuracy, self.stiffest = space, job, accuracy, stiffest
        self.gram = gram = space.gram
        self.intercept, self.width, self.diagonal = space.objective.intercept, gram.size, gram.diagonal
        self.softest = 8 * EPS * np.sqrt(gram.size) * gram.noise**2 + 1e-300
        # What a product costs per row, in units in which the factor's rank r costs r²/2.
        self.product_cost = gram.X.size / gram.size * 8 if gram.linear else gram.size
        self.K, self._repeated = Products(gram, job.memory, stiffest), False
        self._factored: tuple[Array, Solve, Gradients] | None = None
        self._unfinished = 0  # iterations since the last solve that reached its goal

    def scores(self, v: Array) -> Array:
        if not v.any():
            return 0 * v
        if exact := self.K.exact:
            return exact.dot(v)
        return self.space.screened(self.space.lift(v), np.ones(len(v), bool))[0]  # known, if v has just been judged

    def sharper_scores(self, change: Array, h: Array, primal: float, gap: float) -> Array | None:
        return self.K.sharper(change, h, self.job.tol * primal / 4, gap / primal) if primal > 0 else None

    def factor(self, h: Array) -> Solve:
        size = self.gram.size
        whole = 30 + size**2 / 25 / (self.product_cost + 4 * self.K.rank)  # iterations that cost as much as K's factor
        if self.K.bounded and self._unfinished > whole and 48 * size**2 <= self.job.memory:  # beside self.K
            return DenseSteps(self.gram.matrix, self.intercept).factor(h)
        # The rounding of identical rows adds up, which can be too much for float32 after all.
        if self._factored and self._factored[2].indefinite and self.K.rounds:
            self._factored, self.K = None, Products(self.gram, self.job.memory, self.stiffest, rough=False)
        rank, self._repeated = len(self.K.low_rank.F), bool(self._factored and np.array_equal(h, self._factored[0]))
        full = self.K.prepare(h)
        if not (self._factored and self._repeated and rank == len(self.K.low_rank.F)):
            self._factored = h, *self._factor(h, full)
        return self._factored[1]

    def _factor(self, h: Array, full: bool) -> tuple[Solve, Gradients]:
        K, A, root = self.K, self.K.low_rank.F.T, np.sqrt(h)
        # The preconditioner is D + √h·A·Aᵀ·√h, with the diagonal D ≥ 1 standing for what A leaves out. The less that
        # is, the more correlated it is, and the further most of its eigenvalues lie below its diagonal.
        left_out = h * K.low_rank.left_over
        share = left_out.sum() / (h @ self.diagonal + 1e-300) if K.bounded else 1
        D = 1 + left_out * (1 if K.by_factor else (1 + 7 * share**3) / 8)
        rank = A.shape[1]
        core = tall.square(A, h / D)
        core.flat[:: rank + 1] = 1 + core.diagonal() * (1 + 4 * K.low_rank.gram.eps)
        L, root_per_D = linalg.cho_factor(core.T, lower=True, overwrite_a=True, check_finite=False)[0], root / D

        # So many passes cost about as much as twice the rank would. A Newton step stops there, to go on with that rank.
        worth = (20 if self.gram.linear else 12) + rank**2 / self.product_cost
        grows = K.bounded and full and K.rank < K.largest_rank
        most = min(_MOST_ITERATIONS, int(max(worth, 6)) + 2) if grows else _MOST_ITERATIONS

        def precondition(r: Array) -> Array:
            inside = linalg.lapack.dpotrs(L, tall.combination(root_per_D * r, A), lower=True)[0] if rank else r[:0]
            return r / D - root_per_D * tall.times(A, inside)

        gradients = Gradients(root, K.dot, precondition, self.intercept)

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            delta = beta - v + e
            x = -(beta.sum() + e.sum()) * gradients.across
            scores = K.dot(delta + root * x)
            goal = self.accuracy**2 * (h @ u**2 + np.abs(e) @ (np.abs(e) * self.diagonal))
            # If h stays the same the loss is quadratic here, and there is no reason to stop early.
            goal *= 1e-4 if self._repeated else 1
            state, iterations = gradients.run(
                np.concatenate([root * (u - scores) - x, x, scores, [0]]),
                max(goal, 2 * self.enough, K.floor),
                goal < 2 * self.enough or not K.bounded,
                lambda iteration: iteration >= most or self.job.overdue,
            )
            self._unfinished = self._unfinished + iterations if iterations >= most else 0
            if iterations > min(worth, _MOST_ITERATIONS - 1):
                K.rank = min(max(2 * K.rank, 32), K.largest_rank)
            _, x, scores = state[:-1].reshape(3, -1)
            return Step(delta + root * x, state[-1], e + root * x, scores)

        return solve, gradients
