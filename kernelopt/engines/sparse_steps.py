"""The step of steps.py in w by conjugate gradients, for sparse features and a bounded h."""

from collections.abc import Callable

import numpy as np

from .. import parallel
from ..arrays import Array, Points, row_span, spans, with_values
from ..spaces import FeatureSpace
from .protocol import Job
from .steps import Solve, Step, Steps

_ACCURACY = 0.01  # by how much a step shrinks its residual
_MOST_ITERATIONS = 150
_SHARED = 2**18  # nonzeros, from which a second thread repays its waking


class SparseSteps(Steps):
    """The preconditioner is the diagonal, which undoes the columns' unequal sizes but not their correlation."""

    expands = False

    def __init__(self, space: FeatureSpace, job: Job) -> None:
        X, self.risk, self.tol = space.matrix, space.objective.risk, job.tol
        self.intercept, self.width, self.diagonal = space.objective.intercept, X.shape[1], space.squared_lengths
        halves = spans(X.shape[0], -(-X.shape[0] // (2 if X.nnz > _SHARED else 1)))
        self._parts = [(rows, part := row_span(X, rows), part.T) for rows in halves]
        self._ridge = np.append(np.ones(self.width), 0)

    def scores(self, v: Array) -> Array:
        return np.concatenate(parallel.run(lambda part: part[1] @ v, self._parts))

    def _lift(self, coef: Callable[[slice, Points], Array]) -> Array:
        """Σ coefᵢ·(xᵢ, 1), with the coefficients of some rows given as a function of them."""

        def lift(part: tuple[slice, Points, Points]) -> Array:
            own = coef(*part[:2])
            return np.append(part[2] @ own, own.sum() * self.intercept)

        return np.add.reduce(parallel.run(lift, self._parts))

    def factor(self, h: Array) -> Solve:
        columns = parallel.run(lambda part: with_values(part[2], part[2].data ** 2) @ h[part[0]], self._parts)
        diagonal = np.append(1 + np.add.reduce(columns), h.sum())

        def product(d: Array) -> Array:
            return self._ridge * d + self._lift(lambda rows, X: h[rows] * (X @ d[:-1] + d[-1]))

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            start = e + h * u
            r = self._lift(lambda rows, _: beta[rows] + start[rows]) - np.append(v, 0)
            goal = max(_ACCURACY**2 * (r @ r), 2 * self.enough)
            if self.risk.loss.quadratic:  # one step will do, unless the optimum is far below the loss at zero
                goal = min(goal, 2 * (self.enough or self.tol * self.risk.total(self.risk.target) / 20))
            x, direction, previous = np.zeros(len(r)), np.zeros(len(r)), np.inf
            for _ in range(_MOST_ITERATIONS):
                if r @ r <= goal:
                    scores = self.scores(x[:-1])
                    return Step(x[:-1], x[-1], start - h * (scores + x[-1]), scores, float(r[:-1] @ r[:-1]))
                direction = (z := r / diagonal) + (fit := r @ z) / previous * direction
                x += (length := fit / (direction @ (pushed := product(direction)))) * direction
                r, previous = r - length * pushed, fit
            raise np.linalg.LinAlgError("the columns are too correlated for this preconditioner")

        return solve
