"""The step of steps.py in w by conjugate gradients, for sparse features and a bounded h."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..arrays import Array, Points, squares
from .steps import Solve, Step, Steps

_ACCURACY = 0.01  # by how much a step shrinks its residual
_MOST_ITERATIONS = 150


class SparseSteps(Steps):
    """The preconditioner is the diagonal, which undoes the columns' unequal sizes but not their correlation."""

    expands = False

    def __init__(self, features: Points, intercept: bool) -> None:
        self.features, self.intercept, self.width = features, intercept, features.shape[1]
        self._squares = squares(features)
        self.diagonal = self._squares @ np.ones(self.width)
        self._ridge, self._columns = np.append(np.ones(self.width), 0), features.T

    def scores(self, v: Array) -> Array:
        return self.features @ v

    def _lift(self, beta: Array) -> Array:
        return np.append(self._columns @ beta, beta.sum() * self.intercept)

    def factor(self, h: Array) -> Solve:
        shape, ridge = (self.width + 1,) * 2, self._ridge
        system = LinearOperator(shape, lambda x: ridge * x + self._lift(h * (self.scores(x[:-1]) + x[-1])), dtype=float)
        diagonal = np.append(1 + self._squares.T @ h, h.sum())
        preconditioner = LinearOperator(shape, lambda r: r / diagonal, dtype=float)

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            wanted = self._lift(beta + e + h * u) - np.append(v, 0)
            atol = np.sqrt(2 * self.enough)
            x, unfinished = cg(system, wanted, rtol=_ACCURACY, atol=atol, maxiter=_MOST_ITERATIONS, M=preconditioner)
            if unfinished:
                raise np.linalg.LinAlgError("the columns are too correlated for this preconditioner")
            scores = self.scores(x[:-1])
            change = e + h * (u - scores - x[-1])
            return Step(
                x[:-1], x[-1], change, scores, float(np.sum((self._lift(beta + change)[:-1] - v - x[:-1]) ** 2))
            )

        return solve
