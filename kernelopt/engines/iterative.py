"""The same step as in steps.py by conjugate gradients, for a Gram matrix too large to factor."""

import numpy as np
from scipy import linalg

from .. import tall
from ..arrays import EPS, Array
from ..spaces.coarse import CoarseTriangle, resolution
from ..spaces.gram import Gram
from ..spaces.low_rank import LowRank
from ..spaces.triangle import Triangle
from .gradients import Gradients
from .protocol import Job
from .steps import Solve, Step, Steps

_MOST_ITERATIONS = 100
_ONCE = 7  # the cost of an entry from which the search reads the certificate's values rather than compute its own
_LARGEST_RANK = 4_000
_COARSE = 1_500  # rows, from which K is read faster in 16 bits


class IterativeSteps(Steps):
    """A step shrinks its residual by `accuracy`. `stiffest` is a bound on h, if the method has one.

    With a moderate bound, steps are found in float32. Without one, they may be found on the low-rank factor alone.
    Either way, `scores` corrects for that.
    """

    def __init__(self, gram: Gram, intercept: bool, job: Job, accuracy: float, stiffest: float = np.inf) -> None:
        self.intercept, self.job, self.width, self.diagonal = intercept, job, gram.size, gram.diagonal
        self.gram, self.accuracy, self.bounded = gram, accuracy, stiffest < np.inf
        self.softest = 8 * EPS * np.sqrt(gram.size) * gram.noise**2 + 1e-300
        rough = gram.rough or gram
        blur = stiffest * rough.eps * (rough.noise @ rough.noise)  # float32's worst effect on I + √h·K·√h
        # What a product costs per row, in units in which the factor's rank r costs r²/2.
        self.product_cost = gram.X.size / gram.size * 8 if gram.linear else gram.size
        self._repeated = False
        coarse = gram.size > _COARSE and 0 < stiffest * resolution(gram) * np.sqrt(gram.size) < 0.1
        self._use(*(rough if blur < limit else gram for limit in (0.1 * np.sqrt(gram.size), 3)), coarse)

    def _use(self, searched: Gram, factored: Gram, coarse: bool = False) -> None:
        gram, memory = self.gram, self.job.memory
        row = gram.size * np.dtype(factored.evaluator.dtype).itemsize
        self.largest_rank = int(min(gram.size, 0.3 * memory / row, np.sqrt(memory / 400), _LARGEST_RANK))
        self.rank = 0 if gram.linear and self.bounded else min(int(3 * np.sqrt(gram.size)), self.largest_rank)
        held = self.bounded and not gram.linear and gram.evaluator.cost > _ONCE and gram.hold(0.15 * memory)
        self.sharp, self.coarse = gram if held else searched, coarse and not gram.linear
        if self.coarse:
            self.K: Gram | Triangle = CoarseTriangle(self.sharp, 0.5 * memory)
        else:
            self.K = gram if gram.linear else held or searched.triangle(0.5 * memory)
        self._exact = self.K.evaluator is gram.evaluator and not self.coarse
        self.low_rank = LowRank(factored, self.largest_rank)
        self._factored: tuple[Array, Solve] | None = None

    def scores(self, v: Array) -> Array:
        return self.K.dot(v) if self._exact and v.any() else self.gram.dot(v)

    def blur(self, change: Array, h: Array) -> float:
        return h.sum() * (change @ change) * resolution(self.gram) ** 2 / 24 if self.coarse else 0.0

    def sharper_scores(self, change: Array) -> Array:
        return self.sharp.dot(change)

    def factor(self, h: Array) -> Solve:
        # The rounding of identical rows adds up, which can be too much for float32 after all.
        if self._factored and self._gradients.indefinite and not (self.low_rank.gram is self.gram and self._exact):
            del self.K, self.low_rank, self._factored, self._gradients
            self._use(self.gram, self.gram)
        rank, self._repeated = len(self.low_rank.F), bool(self._factored and np.array_equal(h, self._factored[0]))
        full = self.low_rank.grow(self.rank, h, enough=1, nearly=0.85)
        if not (self._factored and self._repeated and rank == len(self.low_rank.F)):
            self._factored = h, self._factor(h, full)
        return self._factored[1]

    def _factor(self, h: Array, full: bool) -> Solve:
        A, root = self.low_rank.F.T, np.sqrt(h)
        # The preconditioner is D + √h·A·Aᵀ·√h, with the diagonal D ≥ 1 standing for what A leaves out. The less that
        # is, the more correlated it is, and the further most of its eigenvalues lie below its diagonal.
        left_out = h * self.low_rank.left_over
        share = left_out.sum() / (h @ self.diagonal + 1e-300) if self.bounded else 1
        D = 1 + left_out * (1 + 7 * share**3) / 8
        rank = A.shape[1]
        suffices = not (self.bounded or full)  # the factor stopped growing with room to spare
        core = tall.square(A, h / D)
        core.flat[:: rank + 1] = 1 + core.diagonal() * (1 + 4 * self.low_rank.gram.eps)
        L, root_per_D = linalg.cho_factor(core.T, lower=True, overwrite_a=True, check_finite=False)[0], root / D

        # So many passes cost about as much as twice the rank would. A Newton step stops there, to go on with that rank.
        worth = (20 if self.gram.linear else 12) + rank**2 / self.product_cost
        grows = self.bounded and full and self.rank < self.largest_rank
        most = min(_MOST_ITERATIONS, int(max(worth, 6)) + 2) if grows else _MOST_ITERATIONS

        def precondition(r: Array) -> Array:
            inside = linalg.lapack.dpotrs(L, tall.combination(root_per_D * r, A), lower=True)[0] if rank else r[:0]
            return r / D - root_per_D * tall.times(A, inside)

        def product(v: Array) -> Array:
            return tall.times(A, tall.combination(v, A)) if suffices else self.K.dot(v) if v.any() else 0 * v

        gradients = self._gradients = Gradients(root, product, precondition, self.intercept)

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            delta = beta - v + e
            x = -(beta.sum() + e.sum()) * gradients.across
            scores = product(delta + root * x)
            goal = self.accuracy**2 * (h @ u**2 + np.abs(e) @ (np.abs(e) * self.diagonal))
            # If h stays the same the loss is quadratic here, and there is no reason to stop early.
            goal *= 1e-4 if self._repeated else 1
            state, iterations = gradients.run(
                np.concatenate([root * (u - scores) - x, x, scores, [0]]),
                max(goal, 2 * self.enough),
                goal < 2 * self.enough or not self.bounded,
                lambda iteration: iteration >= most or self.job.overdue,
            )
            if iterations > worth:
                self.rank = min(max(2 * self.rank, 32), self.largest_rank)
            _, x, scores = state[:-1].reshape(3, -1)
            return Step(delta + root * x, state[-1], e + root * x, scores)

        return solve
