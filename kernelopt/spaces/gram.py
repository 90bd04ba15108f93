"""The training Gram matrix as an operator, never held whole unless asked for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import isqrt

import numpy as np

from .. import parallel, tall
from ..arrays import Array, Points, spans, take
from ..kernels.operands import Lazy
from ..kernels.tiles import Evaluator, scratch

_MIRRORED = 5e6  # the cost of a square block from which computing only one triangle pays
_FEW = 500  # rows, which take no longer to prepare than some of them
_COSTLY = 10  # the cost of an entry from which keeping that triangle for one more product pays


class Gram:
    """Rows and columns are given as index arrays, or None for all."""

    keeps_all = False  # whether every row that a product needs stays in memory

    def __init__(self, evaluator: Evaluator, X: Points, linear: bool = False) -> None:
        self.linear = linear  # K = X·Xᵀ, so that a product can go through w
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

    def fill(self, out: Array, rows: Array, columns: Array) -> None:
        left = self.left_of(rows)
        right = self.evaluator.mirror(left) if rows is columns else self.right(columns)
        self.evaluator.matrix(left, right, out, symmetric=rows is columns)

    def dot(self, v: Array, rows: Array | None = None) -> Array:
        """K[rows, :]·v for sorted `rows`, at the cost of v's nonzero entries."""
        columns = np.flatnonzero(v != 0)
        return self.combine(columns, v[columns], np.arange(self.size) if rows is None else rows)

    def combine(self, columns: Array, weights: Array, rows: Array) -> Array:
        """K[rows, columns]·weights. Where the rows and the columns overlap, only one triangle is computed."""
        if self.linear:
            few = 3 * len(columns) < self.size
            w = weights @ take(self.X, columns) if few else np.bincount(columns, weights, self.size) @ self.X
            return take(self.X, rows) @ w if 3 * len(rows) < self.size else tall.times(self.X, w)[rows]
        (square, triangle), cost = self._square, self.evaluator.cost
        if len(columns) ** 2 * cost < _MIRRORED or not len(rows):
            return self._plain(columns, weights, rows)
        v, out = np.zeros(self.size), np.zeros(self.size)
        v[columns] = weights
        if not (triangle and np.count_nonzero(v[square]) * min(len(rows), len(square)) * cost > triangle.cost):
            square = rows[v[rows] != 0]
            if len(square) ** 2 * cost < _MIRRORED or len(square) < len(rows) // 8:
                return self._plain(columns, weights, rows)
            square = rows if len(square) > 0.75 * len(rows) else square
            triangle = Triangle(self, self.memory * (cost > _COSTLY), square)
            self._square = square, triangle if triangle.kept_panels else None
        out[square] = triangle.dot(v[square])
        outside, rest = np.setdiff1d(rows, square, assume_unique=True), ~np.isin(columns, square, kind="table")
        out[outside] = self._plain(columns, weights, outside)
        out[square] += self._plain(columns[rest], weights[rest], square)
        return out[rows]

    @property
    def held(self) -> Triangle | None:
        """The whole matrix, if it is kept."""
        square, triangle = self._square
        return triangle if triangle and len(square) == self.size and triangle.complete else None

    def hold(self) -> None:
        """Keep the whole matrix once it has been computed, if it fits."""
        if not self.held and (triangle := Triangle(self, self.memory)).complete:
            self._square = np.arange(self.size), triangle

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


class Triangle:
    """K·v from the tiles of one triangle, of which as many are kept as fit in `memory` bytes."""

    _WAVE = 16  # panels between reductions; fixed, so that the sum does not depend on the number of threads

    def __init__(self, gram: Gram, memory: float, rows: Array | None = None) -> None:
        self.evaluator, self.left = gram.evaluator, gram.left_of(rows)
        self.right = self.evaluator.mirror(self.left)
        self.panels = list(spans(self.left.shape[0], isqrt(self.evaluator.tile_area(self.left))))
        areas = np.cumsum([(panel.stop - panel.start) * panel.stop for panel in self.panels])
        self.kept_panels = np.searchsorted(areas * np.dtype(self.evaluator.dtype).itemsize, memory, side="right")
        self.kept: dict[int, Array] = {}
        self.complete = self.kept_panels == len(self.panels)
        # Of a product, once the tiles are kept. It counts double, since a smaller square is a triangle too.
        self.cost = 2 * (areas[-1] + (areas[-1] - np.append(0, areas)[self.kept_panels]) * self.evaluator.cost / 4)

    def copy_to(self, out: Array) -> None:
        def panel(index: int) -> None:
            rows = self.panels[index]
            for columns, tile in self._tiles(index):
                out[rows, columns] = tile
                out[columns, rows] = tile.T

        parallel.run(panel, range(len(self.panels))[::-1], self.evaluator.threaded)

    def dot(self, v: Array) -> Array:
        out = np.zeros(len(v))
        v = v.astype(self.evaluator.dtype, copy=False)
        longest_first = range(len(self.panels))[::-1]
        for wave in spans(len(self.panels), self._WAVE):
            for part in parallel.run(lambda index: self._panel(index, v), longest_first[wave], self.evaluator.threaded):
                out[: len(part)] += part
        return out

    def _panel(self, index: int, v: Array) -> Array:
        """What the tiles left of and on the diagonal in one panel of rows, and their mirror images, add to K·v."""
        rows = self.panels[index]
        out = np.zeros(rows.stop)
        if index >= self.kept_panels and (fused := self.evaluator.fused(self.left, self.right)):
            before = slice(rows.start)
            fused.add_products(self.left[rows], self.right[before], v[before], out[rows], v[rows], out[before])
            fused.add_products(self.left[rows], self.right[rows], v[rows], out[rows])
            return out
        for columns, tile in self._tiles(index):
            out[rows] += tile @ v[columns]
            if columns is not rows:
                out[columns] += v[rows] @ tile
        return out

    def _tiles(self, index: int) -> Iterator[tuple[slice, Array]]:
        rows, dtype = self.panels[index], self.evaluator.dtype
        height, known = rows.stop - rows.start, index in self.kept
        store = self.kept[index] if known else np.empty(height * rows.stop * (index < self.kept_panels), dtype)
        for columns in self.panels[: index + 1]:
            with scratch(height, columns.stop - columns.start, dtype) as tile:
                if len(store):
                    tile = store[height * columns.start : height * columns.stop].reshape(tile.shape)
                if not known:
                    self.evaluator.tile(self.left[rows], self.right[columns], tile)
                yield columns, tile
        if len(store):
            self.kept[index] = store
