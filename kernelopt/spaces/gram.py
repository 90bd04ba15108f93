"""The training Gram matrix as an operator, never held whole unless asked for."""

from functools import cached_property

import numpy as np

from .. import tall
from ..arrays import Array, Points, take, where_true
from ..kernels.operands import Lazy
from ..kernels.tiles import Evaluator
from .triangle import Triangle

_MIRRORED = 2e6  # the cost of a square block from which computing only one triangle pays
_FEW = 500  # rows, which take no longer to prepare than some of them
_SHORT = 100  # rows, whose product takes less time than preparing its columns, and so borrows the last triangle's
_COSTLY = 10  # the cost of an entry from which keeping that triangle for one more product pays


class Gram:
    """Rows and columns are given as index arrays, or None for all."""

    keeps_all = False  # whether every row that a product needs stays in memory

    def __init__(self, evaluator: Evaluator, X: Points, lean: Points | None = None) -> None:
        """Given `lean`, which is X in the form that is fastest to read, K = X·Xᵀ and a product goes through w."""
        self.lean, self.linear = lean, lean is not None
        self.evaluator, self.X, self.size = evaluator, X, X.shape[0]
        self.eps = float(np.finfo(evaluator.dtype).eps)
        self.memory = 0.0  # bytes that may be spent on keeping the last triangle
        self._square: tuple[Array, Triangle | None] = np.arange(0), None

    @cached_property
    def rough(self) -> Gram | None:
        """The same matrix for searching: in float32, if the kernel offers that. An engine may supply its own."""
        fits = self.evaluator.rough and not self.linear and 1e-12 < self.diagonal.max() < 1e20
        return Gram(self.evaluator.rough, self.X) if fits and self.evaluator.rough else None

    @cached_property
    def left(self) -> Points:
        return self.evaluator.left(self.X)

    @cached_property
    def diagonal(self) -> Array:
        return self.evaluator.diagonal(self.X)

    @cached_property
    def noise(self) -> Array:
        return self.evaluator.noise(self.X)

    def left_of(self, rows: Array | None) -> Points:
        return (
            self.left
            if rows is None
            else take(self.left, rows)
            if self._whole
            else self.evaluator.left(take(self.X, rows))
        )

    @property
    def _whole(self) -> bool:
        """Whether to prepare all rows once. If a rough twin does the searching, only a few are ever wanted here."""
        return "left" in vars(self) or not self.evaluator.rough or self.size <= _FEW

    def right(self, columns: Array | None) -> Points:
        return self.evaluator.mirror(self.left_of(columns))

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        everything = np.arange(self.size)
        rows, columns = (everything if index is None else index for index in (rows, columns))
        out: Array = np.empty((len(rows), len(columns)), self.evaluator.dtype)
        self.fill(out, rows, columns)
        return out

    @cached_property
    def matrix(self) -> Array:
        """All of it, which later products then read. Were it marked read-only, numba would compile for it anew."""
        return self.evaluator.matrix(self.left, self.evaluator.mirror(self.left), symmetric=True)

    @property
    def has_matrix(self) -> bool:
        return "matrix" in vars(self)

    def fill(self, out: Array, rows: Array, columns: Array) -> None:
        left = self.left_of(rows)
        right = self.evaluator.mirror(left) if rows is columns else self.right(columns)
        self.evaluator.matrix(left, right, out, symmetric=rows is columns)

    def dot(self, v: Array, rows: Array | None = None) -> Array:
        """K[rows, :]·v for sorted `rows`, at the cost of v's nonzero entries."""
        if self.has_matrix and not self.linear:
            return (self.matrix @ v)[slice(None) if rows is None else rows].astype(np.float64, copy=False)
        columns = where_true(v != 0)
        return self.combine(columns, v[columns], np.arange(self.size) if rows is None else rows)

    def combine(self, columns: Array, weights: Array, rows: Array) -> Array:
        """K[rows, columns]·weights. Where the rows and the columns overlap, only one triangle is computed."""
        if not (len(columns) and len(rows)):
            return np.zeros(len(rows))
        if self.linear:
            return self._through_w(columns, weights, rows)
        (square, triangle), cost = self._square, self.evaluator.cost
        if len(columns) ** 2 * cost < _MIRRORED:
            return self._plain(columns, weights, rows)
        v, out = np.zeros(self.size), np.zeros(self.size)
        v[columns] = weights
        known = np.count_nonzero(v[square])
        if triangle and len(rows) < _SHORT and 2 * known > len(square):
            out = self.evaluator.product(self.left_of(rows), triangle.right, v[square])
            v[square] = 0
            return out + self._plain(rest := where_true(v), v[rest], rows)
        if not (triangle and triangle.kept_panels and known * min(len(rows), len(square)) * cost > triangle.cost):
            square = rows[v[rows] != 0]
            if len(square) ** 2 * cost < _MIRRORED or len(square) < len(rows) // 8:
                return self._plain(columns, weights, rows)
            square = rows if len(square) > 0.75 * len(rows) else square
            triangle = self.triangle(self.memory * (cost > _COSTLY), square)
            self._square = square, triangle
        out[square] = triangle.dot(v[square])
        beyond = np.ones(self.size, bool)
        beyond[square] = False
        outside, rest = rows[beyond[rows]], beyond[columns]
        out[outside] = self._plain(columns, weights, outside)
        out[square] += self._plain(columns[rest], weights[rest], square)
        return out[rows]

    def _through_w(self, columns: Array, weights: Array, rows: Array) -> Array:
        X, lean = self.X, self.lean
        assert lean is not None
        few = self.size * lean.size / max(X.size, 1) / 3  # rows, which are copied sooner than all are read
        w = weights @ take(X, columns) if len(columns) < few else np.bincount(columns, weights, self.size) @ lean
        return take(X, rows) @ w if len(rows) < few else tall.times(lean, w)[rows]

    def triangle(self, memory: float, rows: Array | None = None) -> Triangle:
        return Triangle(self.evaluator, left := self.left_of(rows), self.evaluator.mirror(left), memory)

    @property
    def held(self) -> Triangle | None:
        """The whole matrix, if it is kept."""
        square, triangle = self._square
        return triangle if triangle and len(square) == self.size and triangle.complete else None

    def hold(self, memory: float) -> Triangle | None:
        """Keep the whole matrix once it has been computed, if it fits in so many bytes."""
        if not self.held and (triangle := self.triangle(memory)).complete:
            self._square = np.arange(self.size), triangle
        return self.held

    def _plain(self, columns: Array, weights: Array, rows: Array) -> Array:
        if not (len(columns) and len(rows)):
            return np.zeros(len(rows))
        whole = self._whole and len(rows) == self.size
        return self.evaluator.product(
            self.left if whole else Lazy(len(rows), lambda part: self.left_of(rows[part])), self.right(columns), weights
        )

    def error(self, v: Array) -> Array:
        """How far rounding may move each entry of K·v."""
        return self.eps * (np.abs(v) @ self.noise) * self.noise
