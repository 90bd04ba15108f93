"""Ridge regression on many targets, which share one Cholesky factor."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from .. import cholesky, memory, tall
from ..arrays import Array, take, typical
from ..certificate.ridge import relative_gaps, relative_gaps_in_w
from ..kernels import Linear
from ..solution import Solution
from ..spaces import WIDEST, Gram
from ..spaces.bases import Basis
from ..spaces.functions import Expansion, Function, Hyperplane
from ..storage.codec import has_user_code
from .subproblems import Common, Deferred, Subproblem

_ROWS_PER_TARGET = 300  # up to which the factor takes less time than conjugate gradients on each, at C = 1
_CUBE_PER_NONZERO = 1e4  # rows³ for each target, up to which it beats coordinate ascent
_CUBE_PER_TARGET = 2e7  # rows³, up to which it also beats solving each in w


class Targets(Deferred):
    """`coef` is row × target. The scores are those of the `layer` plus `shifts`."""

    def __init__(self, common: Common, problems: Sequence[Subproblem], tol: float, in_w: bool) -> None:
        self.common, self.problems, self.tol = common._replace(stored=None), problems, tol
        whole = common.whole
        cost, y = problems[0].C * whole.data.y, np.array([problem.y for problem in problems]).T
        offsets = typical(y[cost > 0]) if whole.intercept else 0
        b, gaps = self._in_w(cost, y - offsets) if in_w else self._on_gram(common.gram, cost, y - offsets)
        self.shifts, self.certified = b + offsets, bool((gaps <= 0.9 * tol).all())
        self.intercepts = self.shifts + (self.layer(0 * whole.data.points[:1])[0] if in_w else 0)

    @staticmethod
    def of(common: Common, problems: Sequence[Subproblem], tol: float) -> Targets | None:
        """None if the targets are better solved apart, or need more digits than this gives."""
        whole, count = common.whole, len(problems[0].y)
        alike = all(problem.C == problems[0].C < np.inf for problem in problems)
        if len(problems) < 2 or not alike or has_user_code(whole.kernel):
            return None
        phi = whole.kernel.feature_map(X := whole.data.points)
        in_w = type(whole.kernel) is Linear and isinstance(X, np.ndarray) and X.shape[1] <= min(count, WIDEST)
        narrow = phi is not None and count > phi.size and count**3 > _CUBE_PER_TARGET * len(problems)
        most = _ROWS_PER_TARGET * np.clip(problems[0].C * whole.data.y.mean(), 1, 1e4) ** 0.125 * len(problems)
        if sparse.issparse(X) and type(whole.kernel) is Linear:
            most = np.cbrt(_CUBE_PER_NONZERO * X.nnz * len(problems))
        if not in_w and (narrow or count > most or 24 * count**2 > memory.budget()):
            return None
        return found if (found := Targets(common, problems, tol, in_w)).certified else None

    def _on_gram(self, gram: Gram, cost: Array, y: Array) -> tuple[Array, Array]:
        """The intercepts and the relative gaps."""
        whole, root = self.common.whole, np.sqrt(cost)[:, None]
        M = gram.matrix * root
        M *= root.T
        both = root * _solved(M, root * np.column_stack([y, np.ones(len(y))]))
        b = both[:, :-1].sum(axis=0) / both[:, -1].sum() * whole.intercept
        self.coef, points = both[:, :-1] - both[:, -1:] * b, whole.data.points
        used = np.flatnonzero(cost)
        own = points if len(used) == len(y) else take(points, used)
        self.layer: Function = Expansion(whole.kernel, own, self.coef[used], used, "fast", False)
        if (phi := whole.kernel.feature_map(points)) and phi.size < len(y):
            self.layer = Hyperplane(Basis(whole.kernel), phi.apply(points).T @ self.coef)
        return b, relative_gaps(gram.matrix, gram.noise, cost, y, self.coef, b if whole.intercept else None)

    def _in_w(self, cost: Array, y: Array) -> tuple[Array, Array]:
        whole, shares = self.common.whole, cost / cost.sum()
        basis = Basis(whole.kernel, shares @ whole.data.points if whole.intercept else None)
        X, b = basis(whole.data.points), shares @ y * whole.intercept
        w = _solved(tall.square(X, cost), X.T @ (cost[:, None] * (y - b)))
        self.layer, self.coef = Hyperplane(basis, w), cost[:, None] * (y - b - X @ w)
        if whole.intercept:
            self.coef -= np.outer(shares, self.coef.sum(axis=0))
        return b, relative_gaps_in_w(X, w, cost, y, self.coef, b if whole.intercept else None)

    def __call__(self, index: int) -> Solution:
        return self._judged(self.problems[index], self.coef[:, index], "newton")


def _solved(M: Array, right: Array) -> Array:
    """(I + M)⁻¹·right, or NaN if there is no factor. M is overwritten."""
    M.flat[:: len(M) + 1] += 1
    return linalg.cho_solve((M.T, True), right, check_finite=False) if cholesky.factor(M.T) else np.nan * right
