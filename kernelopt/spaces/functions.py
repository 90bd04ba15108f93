"""Trained functions. Each holds only what it needs to be evaluated, so it is light to keep, pickle and save."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..arrays import EPS, Array, Points, dense, length, row_span, spans, squared_norms
from ..borrowing import MayBorrow
from ..errors import InputError
from ..kernels import Kernel
from ..kernels.base import recentered_on
from ..kernels.centers import Centers
from ..kernels.tiles import Evaluator, Precision
from ..objective import Objective
from .bases import Basis

_NEARLY = 2e-3  # by how much of its length the default tol lets w differ from Σ αᵢyᵢφ(xᵢ)


class Function(ABC):
    """A space may move the origin of φ to save digits. Calling the function gives w·φ(x) + `shift`."""

    kernel: Kernel

    @abstractmethod
    def __call__(self, X: Points) -> Array: ...

    @property
    @abstractmethod
    def shift(self) -> float: ...

    @abstractmethod
    def w(self) -> Array:
        """The weights on the kernel's own φ."""

    @abstractmethod
    def coef(self, objective: Objective, guess: Array) -> Array:
        """Coefficients on the objective's rows that give this function, near `guess`."""

    def terms(self) -> tuple[Points, Array] | None:
        """Points and their coefficients, if the function is held that way."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}


@dataclass
class Expansion(MayBorrow, Function):
    """Σ vⱼ·k(pointsⱼ, x). If `anchored`, φ is measured from the first point. `rows` numbers the points."""

    kernel: Kernel
    points: Points
    v: Array
    rows: Array
    precision: Precision
    anchored: bool

    @cached_property
    def _prepared(self) -> tuple[Evaluator, Points]:
        points = self.points
        if self.anchored:
            evaluator = recentered_on(self.kernel, points).evaluator(points, self.precision).anchored(points[:1])
        else:
            evaluator = self.kernel.evaluator(points, self.precision).whole()
        return evaluator, evaluator.right(points)

    def __call__(self, X: Points) -> Array:
        evaluator, right = self._prepared
        return evaluator.product(evaluator.lazy_left(X), right, self.v)

    @cached_property
    def shift(self) -> float:
        if not self.anchored:
            return 0.0
        original, anchor = self.kernel.evaluator(self.points, self.precision), self.points[:1]
        return float(self.v @ (original.diagonal(anchor) - original.against(self.points, anchor)))

    def terms(self) -> tuple[Points, Array]:
        coef, excess = self.v.copy(), self.v.sum()
        if self.anchored and abs(excess) > 16 * EPS * np.abs(coef).sum():
            coef[0] -= excess  # w = Σ vⱼ·(φ(xⱼ) − φ(x₀))
        return self.points, coef

    def w(self) -> Array:
        return dense(self.terms()[1] @ self.kernel.features(self.points))

    def coef(self, objective: Objective, guess: Array) -> Array:
        return np.bincount(self.rows, self.terms()[1], objective.size)


@dataclass
class Hyperplane(Function):
    """v·ψ(x), for the features ψ of a basis."""

    basis: Basis
    v: Array

    @property
    def kernel(self) -> Kernel:  # type: ignore[override]
        return self.basis.kernel

    @cached_property
    def _prepared(self) -> Expansion | None:
        """A network's output weights, which spare each row the product that turns activations into φ."""
        if type(centers := self.basis.kernel) is not Centers:
            return None
        return Expansion(
            centers.kernel, centers.anchors, centers.projection @ self.v, np.arange(0), centers.precision, False
        )

    def __call__(self, X: Points) -> Array:
        if self._prepared:
            return self._prepared(X) + self.shift
        step = X.shape[0] if sparse.issparse(X) and len(self.v) == X.shape[1] else 2**18 // len(self.v)
        return np.concatenate([self.basis(row_span(X, rows)) @ self.v for rows in spans(X.shape[0], max(1, step))])

    @property
    def shift(self) -> float:
        return self.basis.shift(self.v)

    def terms(self) -> tuple[Points, Array] | None:
        centers = self.basis.kernel
        return (centers.anchors, centers.projection @ self.v) if isinstance(centers, Centers) else None

    def w(self) -> Array:
        return self.basis.w(self.v)

    def coef(self, objective: Objective, guess: Array) -> Array:
        """The least change to `guess`, on its own support, that reproduces v."""
        if not objective.penalized:
            self._require_in_span(objective)
            return linalg.lstsq(dense(objective.kernel.features(objective.X)).T, self.w())[0]
        coef, used, size = guess.copy(), np.flatnonzero(guess), length(self.v)
        missing = self.v - guess[used] @ (features := self.basis(objective.X[used])) if len(used) else self.v
        if len(used) and length(missing) > 1e-12 * size:
            features = dense(features)
            features = features - features.mean(axis=0) * objective.intercept
            change = linalg.lstsq(features.T, missing, cond=1e-13)[0]
            coef[used] += change - change.mean() * objective.intercept  # so that they keep summing to zero
            missing = missing - change @ features
        if length(missing) <= _NEARLY * size:
            return coef
        features, w = objective.kernel.features(objective.X), self.w()
        if length(missing) * np.sqrt(squared_norms(features).max()) <= _NEARLY**2 * objective.risk.scale:
            return coef  # w is next to zero
        features = dense(features)  # a candidate from elsewhere may need other rows, or another sum
        coef += linalg.lstsq(features.T, w - coef @ features, cond=1e-13)[0]
        if length(w - coef @ features) > _NEARLY * length(w):
            raise InputError("This w lies outside the span of the rows, so it has no coefficients. Use solution.w.")
        return coef

    def _require_in_span(self, objective: Objective) -> None:
        features = dense(self.basis(objective.X))
        sizes = np.sqrt(squared_norms(features.T)) + 1e-300
        columns, v = (features / sizes).T, self.v / np.maximum(sizes, EPS * sizes.max())
        if length(columns @ linalg.lstsq(columns, v)[0] - v) > _NEARLY * length(v):
            raise InputError(
                "With no penalty and features of such different sizes, float64 cannot write this w as a combination "
                "of the rows. Use solution.w, or standardize the features."
            )
