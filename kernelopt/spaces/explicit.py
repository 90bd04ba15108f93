"""Functions held as weights on explicit features, which keeps the digits that a Gram matrix squares away."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from .. import memory, parallel, tall
from ..arrays import EPS, Array, Points, dense, length, row_blocks, squared_norms, typical, with_values
from ..kernels import Linear
from ..kernels.base import finite
from ..kernels.features import LINEAR
from ..kernels.rank import graded_qr, has_plain_rank
from ..objective import Objective
from .base import Space
from .bases import Basis
from .functions import Function, Hyperplane
from .gram import Gram
from .span import WIDEST, Span
from .wide import wide_span


def _is_central(sample: Array, median: Array) -> bool:
    """Whether the origin is so near the rows that moving it would save no digit, and is not worth a copy."""
    return bool(np.abs(median).max() <= typical(np.abs(sample - median).max(axis=0)))


class FeatureSpace(Space):
    def __init__(self, objective: Objective, basis: Basis | None = None) -> None:
        super().__init__(objective)
        X, kernel = objective.X, objective.kernel
        self.basis = basis or Basis(kernel)
        linear = basis is None and kernel.finite_map(X).series == LINEAR
        sample = X if linear and sparse.issparse(X) else self.basis(X[:: 1 + objective.size // 40])
        if sparse.issparse(sample):
            self.matrix = self.basis(X)
            self.squared_lengths = squared_norms(self.matrix)
            return
        # The intercept makes the origin of φ a free choice. At the median, a constant column becomes exactly zero.
        median = typical(sample)
        if basis is None and objective.intercept and not (linear and _is_central(sample, median)):
            self.basis, linear = Basis(kernel, median.copy()), False
        self.matrix = X if linear else np.empty((objective.size, sample.shape[1]))

        def fill(rows: slice) -> Array:
            if not linear:
                self.matrix[rows] = self.basis(X[rows])
            return squared_norms(self.matrix[rows])

        self.squared_lengths = np.concatenate(parallel.by_rows(fill, self.matrix, threaded=isinstance(kernel, Linear)))
        finite(1e8 * self.squared_lengths.sum(), kernel)

    @staticmethod
    def of(objective: Objective) -> FeatureSpace:
        """On the features that an earlier solve has left, if there are any."""
        if (shared := objective.grams) is None:
            return FeatureSpace(objective)
        space = copy(shared.get("features") or shared.setdefault("features", FeatureSpace(objective)))
        space.objective = objective
        return space

    @cached_property
    def lean(self) -> Points:
        return tall.without_zeros(self.matrix)

    @property
    def wide(self) -> bool:
        return self.matrix.shape[1] > max(WIDEST, self.objective.size)

    def simplified(self, v: Array) -> Array:
        """With no penalty the rows leave part of w free. Without that part it is a combination of them."""
        if self.objective.penalized or self.wide or (span := self.span).weights.shape[1] == len(v):
            return v
        least = self._row_space @ (v @ self._row_space)
        least += span.weights @ (self.scores(v - least) @ span.basis)  # what rounding took from the scores
        # Features of very different sizes can leave it too few digits.
        return least if self.noise(least).max() <= 10 * self.noise(v).max() + 1e-11 * self.objective.risk.scale else v

    @cached_property
    def _row_space(self) -> Array:
        """Orthonormal columns."""
        features = dense(self.matrix)
        spanning = (features - features.mean(axis=0) * self.objective.intercept).T @ self.span.basis
        return graded_qr(spanning)[0]

    def scores(self, v: Array) -> Array:
        return tall.times(self.lean, v)

    def noise(self, v: Array) -> Array:
        if self._lengths is not None and self.objective.loss.differentiable:
            bound = 2 * EPS * length(v) * self._lengths
            if length(bound) < 5e-14 * self.objective.risk.scale * np.sqrt(len(bound)):  # it adds next to nothing
                return bound
        return 2 * EPS * np.concatenate([sizes @ np.abs(v) for _, sizes in self._sizes_by_block()])

    @cached_property
    def _lengths(self) -> Array | None:
        """The rows' lengths, if they bound the rounding. That spares a pass over the rows."""
        plain = type(self.basis) is Basis and not self.objective.kernel.finite_map(self.objective.X).rounds
        return np.sqrt(self.squared_lengths) if plain else None

    def lift_noise(self, coef: Array) -> Array:
        """How far rounding may have moved each entry of lift(coef)."""
        parts = (np.abs(coef[rows]) @ sizes for rows, sizes in self._sizes_by_block())
        return 2 * EPS * sum(parts, np.zeros(self.matrix.shape[1]))

    def _sizes_by_block(self) -> Iterable[tuple[slice, Points]]:
        rows = self.matrix if self._lengths is None else self.lean
        if sparse.issparse(rows):  # slicing would cost more than the products
            return [(slice(None), with_values(rows, np.abs(rows.data)))]
        return ((rows, self._sizes(rows)) for rows in row_blocks(self.matrix))

    def _sizes(self, rows: slice) -> Points:
        return self.basis.magnitudes(self.objective.X[rows], self.matrix[rows])

    def squared_norm(self, v: Array, scores: Array) -> float:
        return float(v @ v)

    def lift(self, coef: Array) -> Array:
        return tall.combination(coef, self.lean)

    def from_kernel(self, coef: Array) -> Array:
        return self.lift(coef) + (0 if self.basis.origin is None else coef.sum() * self.basis.origin)

    def distance(self, v: Array, coef: Array, negligible: float) -> float:
        apart = np.abs(v - self.lift(coef))
        if self._lengths is not None and (blur := 2 * EPS * (np.abs(coef) @ self._lengths)) < negligible:
            return length(apart) + blur
        return length(apart + self.lift_noise(coef))

    @cached_property
    def gram(self) -> Gram:
        return Gram(Linear().evaluator(self.matrix, "fast"), self.matrix, self.lean)

    @cached_property
    def span(self) -> Span:
        if self.wide:
            return wide_span(self.matrix, self.objective.intercept)
        memory.require_fit(
            "Without a penalty, the factors of φ(X)", 4 * self.objective.size, self.matrix.shape[1], "Give lam > 0."
        )
        columns = dense(self.matrix)
        sizes = np.sqrt(np.sum(dense(self._sizes(slice(None))) ** 2, axis=0))
        sizes[sizes == 0] = 1
        varied = (columns != columns[0] * self.objective.intercept).any(axis=0)
        if self.objective.intercept:
            columns = columns - columns.mean(axis=0)
        basis, values, directions = linalg.svd(columns / sizes, full_matrices=False)
        kept = values > 16 * EPS * np.sqrt(len(sizes))
        dropped = kept.sum() < min(np.count_nonzero(varied), len(columns) - self.objective.intercept)
        plain = not self.objective.kernel.finite_map(self.objective.X).rounds or has_plain_rank(values[kept], dropped)
        return Span(basis[:, kept], directions[kept].T / values[kept] / sizes[:, None], plain)

    def function(self, v: Array) -> Function:
        return Hyperplane(self.basis, v)
