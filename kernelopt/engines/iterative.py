"""The same step as in steps.py by conjugate gradients, for a Gram matrix too large to factor."""

import numpy as np
from scipy import linalg

from .. import parallel
from ..arrays import EPS, Array, spans
from ..spaces.gram import Gram, Triangle
from .protocol import Job
from .steps import Solve, Step, Steps

_PIVOTS_AT_ONCE = 96
_MOST_ITERATIONS = 100


class LowRank:
    """K ≈ FᵀF by randomly pivoted Cholesky: rows are drawn in proportion to what is left of the diagonal."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.random = gram, np.random.default_rng(0)
        self.F = np.empty((0, gram.size))
        self.left_over = np.abs(gram.diagonal)
        self.floor = 1e3 * EPS * gram.noise**2

    def grow(self, rank: int, h: Array) -> None:
        """Add pivots, up to `rank`, while that makes a difference to I + √h·K·√h."""
        size = len(self.F)
        F = np.empty((max(rank, size), self.gram.size))
        F[:size] = self.F
        while size < rank:
            chances = h * self.left_over * (self.left_over > self.floor)
            if not chances.sum() > 1:
                break
            pivots = np.unique(self.random.choice(len(h), min(_PIVOTS_AT_ONCE, rank - size), p=chances / chances.sum()))
            known = F[:size, pivots]
            core = self.gram.block(pivots, pivots) - known.T @ known
            tolerance = max(self.floor[pivots].max(), 1e-6 * core.diagonal().max())
            R, order, count, _ = linalg.lapack.dpstrf(core, tol=tolerance)
            if not count:
                break
            self._append(F, size, pivots[order[:count] - 1], linalg.lapack.dtrtri(np.triu(R[:count, :count]))[0].T)
            size += count
        self.F = F[:size]

    def _append(self, F: Array, size: int, pivots: Array, whitening: Array) -> None:
        evaluator, right, known = self.gram.evaluator, self.gram.right(pivots), F[:size, pivots]

        def extend(rows: slice) -> None:
            columns = evaluator.matrix(self.gram.left[rows], right) - F[:size, rows].T @ known
            F[size : size + len(pivots), rows] = added = whitening @ columns.T
            self.left_over[rows] = np.maximum(self.left_over[rows] - np.einsum("ij,ij->j", added, added), 0)

        parallel.run(extend, spans(self.gram.size, 256), evaluator.threaded)


class IterativeSteps(Steps):
    def __init__(self, gram: Gram, intercept: bool, job: Job, accuracy: float, may_approximate: bool = False) -> None:
        self.may_approximate = may_approximate  # a step's scores, which the method then has to recompute
        self.intercept, self.job, self.width, self.diagonal = intercept, job, gram.size, gram.diagonal
        # Growing the factor briefly holds it twice.
        self.largest_rank = int(min(gram.size, job.memory / 4 / (8 * gram.size), 4000))
        self.rank = min(int(4 * np.sqrt(gram.size)), self.largest_rank)
        self.triangle, self.low_rank = Triangle(gram, 0.45 * job.memory), LowRank(gram)
        self.softest = 8 * EPS * np.sqrt(gram.size) * gram.noise**2 + 1e-300
        self.accuracy = accuracy  # by how much a step is to shrink its residual

    def scores(self, v: Array) -> Array:
        return self.triangle.dot(v) if v.any() else np.zeros_like(v)

    def factor(self, h: Array) -> Solve:
        if len(self.low_rank.F) < self.rank:
            self.low_rank.grow(self.rank, h)
        F, root = self.low_rank.F, np.sqrt(h)
        # The preconditioner is D + √h·FᵀF·√h, with the diagonal D ≥ 1 making up what F leaves out.
        D = 1 + h * self.low_rank.left_over
        weight = root / np.sqrt(D)
        suffices = self.may_approximate and len(F) < self.rank  # the factor stopped growing with room to spare

        def square(lane: int) -> Array:
            blocks = (F[:, rows] * weight[rows] for rows in list(spans(len(h), 512))[lane::4])
            return sum((A @ A.T for A in blocks), np.zeros(()))

        core = linalg.cho_factor(sum(parallel.run(square, range(4)), np.eye(len(F))), check_finite=False)

        def precondition(r: Array) -> Array:
            return (r - root * (linalg.cho_solve(core, F @ (root * r / D), check_finite=False) @ F)) / D

        # With an intercept the search stays in the plane where Σβ is right, and Δb is its multiplier.
        across = precondition(root) if self.intercept else np.zeros_like(h)
        across /= root @ across or 1

        def product(v: Array) -> Array:
            return (F @ v) @ F if suffices else self.scores(v)

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            delta = beta - v + e
            x = -(beta.sum() + e.sum()) * across
            scores = product(delta + root * x)
            r, b = root * (u - scores) - x, 0.0
            goal = self.accuracy**2 * (h @ u**2 + np.abs(e) @ (np.abs(e) * self.diagonal))
            direction, previous = np.zeros_like(h), np.inf
            for iteration in range(_MOST_ITERATIONS):
                b += (shift := across @ r)
                r -= shift * root
                if (iteration and r @ r <= goal) or self.job.overdue:
                    break
                z = precondition(r)
                direction = z + ((fit := r @ z) / previous) * direction
                image = product(root * direction)
                curvature = direction @ (pushed := direction + root * image)
                if not (curvature > 0 and fit > 0):
                    break
                x += (length := fit / curvature) * direction
                scores += length * image
                r -= length * pushed
                previous = fit
            if 7 * (iteration - 2) * len(h) > len(F) ** 2:  # those passes cost more than twice the rank would
                self.rank = min(2 * self.rank, self.largest_rank)
            return Step(delta + root * x, b, e + root * x, scores)

        return solve
