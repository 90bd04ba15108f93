"""Ridge regression on many targets, which share one Cholesky factor."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from .. import cholesky, memory
from ..arrays import Array, typical
from ..certificate.ridge import relative_gaps
from ..solution import Solution
from ..solution.joint import Layer
from ..spaces.bases import Basis
from ..spaces.functions import Expansion, Hyperplane
from ..storage.codec import has_user_code
from .subproblems import Common, Deferred, Subproblem

_ROWS_PER_TARGET = 300  # up to which the factor takes less time than conjugate gradients on each
_CUBE_PER_TARGET = 2e7  # rows³, up to which it also beats solving each in w


class Targets(Deferred):
    """`coef` is row × target."""

    def __init__(self, common: Common, problems: Sequence[Subproblem], tol: float) -> None:
        self.common, self.problems, self.tol = common._replace(stored=None), problems, tol
        whole, gram = common.whole, common.gram
        cost, y = problems[0].C * whole.data.y, np.column_stack([problem.y for problem in problems])
        offsets = typical(y[cost > 0]) * whole.intercept
        self.coef, b = _solved(gram.matrix, cost, y := y - offsets, whole.intercept)
        gaps = relative_gaps(gram.matrix, gram.noise, cost, y, self.coef, b if whole.intercept else None)
        self.intercepts, self.certified = b + offsets, bool((gaps <= 0.9 * tol).all())

    @staticmethod
    def of(common: Common, problems: Sequence[Subproblem], tol: float) -> Targets | None:
        """None if the targets are better solved apart, or need more digits than this gives."""
        whole, count = common.whole, len(problems[0].y)
        alike = all(problem.C == problems[0].C < np.inf for problem in problems)
        if len(problems) < 2 or not alike or has_user_code(whole.kernel):
            return None
        phi = whole.kernel.feature_map(whole.data.points)
        tall = phi is not None and count > phi.size and count**3 > _CUBE_PER_TARGET * len(problems)
        if tall or count > _ROWS_PER_TARGET * len(problems) or 24 * count**2 > memory.budget():
            return None
        return found if (found := Targets(common, problems, tol)).certified else None

    def layers(self) -> list[Layer]:
        whole, (rows, targets) = self.common.whole, map(np.arange, self.coef.shape)
        points, phi = whole.data.points, whole.kernel.feature_map(whole.data.points)
        if phi and phi.size < len(rows):
            return [(Hyperplane(Basis(whole.kernel), phi.apply(points).T @ self.coef), targets)]
        return [(Expansion(whole.kernel, points, self.coef, rows, "fast", False), targets)]

    def __call__(self, index: int) -> Solution:
        return self._judged(self.problems[index], self.coef[:, index], "newton")


def _solved(K: Array, cost: Array, y: Array, intercept: bool) -> tuple[Array, Array]:
    """The coefficients and the intercepts, which are NaN if there is no factor."""
    root = np.sqrt(cost)[:, None]
    M = K * root
    M *= root.T
    M.flat[:: len(M) + 1] += 1
    if not cholesky.factor(M.T):
        return np.nan * y, np.nan * y[0]
    both = root * linalg.cho_solve((M.T, True), root * np.column_stack([y, np.ones(len(y))]), check_finite=False)
    b = both[:, :-1].sum(axis=0) / both[:, -1].sum() * intercept
    return both[:, :-1] - both[:, -1:] * b, b
