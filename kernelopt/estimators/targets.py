"""Ridge regression on many targets, which share one Cholesky factor."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .. import cholesky, memory, tall
from ..arrays import Array, take, typical
from ..certificate.ridge import relative_gaps, relative_gaps_in_w
from ..kernels import Linear
from ..kernels.centers import Centers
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
        y -= (offsets := typical(y if cost.all() else y[cost > 0]) * whole.intercept)
        b, gaps = self._in_w(cost, y) if in_w else self._on_gram(common.gram, cost, y)
        self.shifts, self.certified = b + offsets, bool((gaps <= 0.9 * tol).all())
        self.intercepts = self.shifts + self.layer.shift

    @staticmethod
    def of(common: Common, problems: Sequence[Subproblem], tol: float) -> Targets | None:
        """None if the targets are better solved apart, or need more digits than this gives."""
        whole, count, targets, C = common.whole, len(problems[0].y), len(problems), problems[0].C
        if targets < 2 or not all(problem.C == C < np.inf for problem in problems) or has_user_code(whole.kernel):
            return None
        phi = whole.kernel.feature_map(X := whole.data.points)
        in_w = type(whole.kernel) is Linear and isinstance(X, np.ndarray) and X.shape[1] <= min(count, WIDEST)
        in_w |= isinstance(whole.kernel, Centers)
        narrow = phi is not None and count > phi.size and count**3 > _CUBE_PER_TARGET * targets
        most = _ROWS_PER_TARGET * np.clip(C * whole.data.y.mean(), 1, 1e4) ** 0.125 * targets
        if sparse.issparse(X) and type(whole.kernel) is Linear:
            most = np.cbrt(_CUBE_PER_NONZERO * X.nnz * targets)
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
        X, b = Basis(whole.kernel)(whole.data.points), shares @ y * whole.intercept
        origin = None
        if whole.intercept:
            X = X - (origin := shares @ X)
        self.coef = y - b
        w = _solved(tall.square(X, cost), X.T @ (scratch := cost[:, None] * self.coef))
        self.coef -= np.matmul(w.T, X.T, out=scratch.T).T
        if whole.intercept:
            self.coef -= shares @ self.coef
        self.coef *= cost[:, None]
        self.layer = Hyperplane(Basis(whole.kernel, origin), w)
        return b, relative_gaps_in_w(X, w, cost, y, self.coef, b if whole.intercept else None)

    def __call__(self, index: int) -> Solution:
        if isinstance(self.common.whole.kernel, Centers):
            return self._all[index]
        return self._judged(self.problems[index], self.coef[:, index], "newton")

    @cached_property
    def _all(self) -> list[Solution]:
        """At once, so that a hidden layer is computed once and then freed."""
        shared: dict[str, Any] = {}
        return [self._judged(*parts, "newton", shared) for parts in zip(self.problems, self.coef.T, strict=True)]


def _solved(M: Array, right: Array) -> Array:
    """(I + M)⁻¹·right, or NaN if there is no factor. M is overwritten."""
    M.flat[:: len(M) + 1] += 1
    return linalg.cho_solve((M.T, True), right, check_finite=False) if cholesky.factor(M.T) else np.nan * right
