"""Functions held as weights on explicit features, which keeps the digits that a Gram matrix squares away."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from .. import memory, tall
from ..arrays import EPS, Array, Points, dense, row_blocks, typical, with_values
from ..kernels import Linear
from ..kernels.base import finite
from ..objective import Objective
from .base import Space, Span
from .bases import Basis
from .functions import Function, Hyperplane
from .gram import Gram


class FeatureSpace(Space):
    def __init__(self, objective: Objective, basis: Basis | None = None) -> None:
        super().__init__(objective)
        X, kernel = objective.X, objective.kernel
        self.basis = basis or Basis(kernel)
        first = self.basis(X[:1])
        if sparse.issparse(first):
            self.matrix = self.basis(X)
            return
        self.matrix = np.empty((objective.size, first.shape[1]))
        for rows in row_blocks(self.matrix):
            self.matrix[rows] = self.basis(X[rows])
        finite(1e8 * np.vdot(self.matrix, self.matrix), kernel)
        if basis is None and objective.intercept:  # the intercept makes the origin of φ a free choice
            self.basis = Basis(kernel, typical(self.matrix))  # a constant column becomes exactly zero
            self.matrix -= self.basis.origin

    def scores(self, v: Array) -> Array:
        return tall.times(self.matrix, v)

    def noise(self, v: Array) -> Array:
        return 2 * EPS * np.concatenate([sizes @ np.abs(v) for _, sizes in self._sizes_by_block()])

    def lift_noise(self, coef: Array) -> Array:
        """How far rounding may have moved each entry of lift(coef)."""
        parts = (np.abs(coef[rows]) @ sizes for rows, sizes in self._sizes_by_block())
        return 2 * EPS * sum(parts, np.zeros(self.matrix.shape[1]))

    def _sizes_by_block(self) -> Iterable[tuple[slice, Points]]:
        if sparse.issparse(self.matrix):  # slicing would cost more than the products
            return [(slice(None), with_values(self.matrix, np.abs(self.matrix.data)))]
        return ((rows, self._sizes(rows)) for rows in row_blocks(self.matrix))

    def _sizes(self, rows: slice) -> Points:
        return self.basis.magnitudes(self.objective.X[rows], self.matrix[rows])

    def squared_norm(self, v: Array, scores: Array) -> float:
        return float(v @ v)

    def lift(self, coef: Array) -> Array:
        return coef @ self.matrix

    def from_kernel(self, coef: Array) -> Array:
        return self.lift(coef) + (0 if self.basis.origin is None else coef.sum() * self.basis.origin)

    def distance(self, v: Array, coef: Array, negligible: float) -> float:
        return float(np.linalg.norm(np.abs(v - self.lift(coef)) + self.lift_noise(coef)))

    @cached_property
    def gram(self) -> Gram:
        return Gram(Linear().evaluator(self.matrix, "fast"), self.matrix, linear=True)

    @cached_property
    def span(self) -> Span:
        memory.require_fit(
            "Without a penalty, the factors of φ(X)", 4 * self.objective.size, self.matrix.shape[1], "Give lam > 0."
        )
        columns = dense(self.matrix)
        sizes = np.sqrt(np.sum(dense(self._sizes(slice(None))) ** 2, axis=0))
        sizes[sizes == 0] = 1
        if self.objective.intercept:
            columns = columns - columns.mean(axis=0)
        basis, values, directions = linalg.svd(columns / sizes, full_matrices=False)
        kept = values > 16 * EPS * np.sqrt(len(sizes))
        return Span(basis[:, kept], directions[kept].T / values[kept] / sizes[:, None])

    def function(self, v: Array) -> Function:
        return Hyperplane(self.basis, v)
