"""The training Gram matrix as an operator, never held whole unless asked for."""

from __future__ import annotations

from functools import cached_property
from math import isqrt

import numpy as np

from .. import parallel
from ..arrays import Array, Points, spans
from ..kernels.tiles import Evaluator, scratch

_MIRRORED = 1_200  # rows from which computing only one triangle pays


class Gram:
    """Rows and columns are given as sorted index arrays, or None for all."""

    def __init__(self, evaluator: Evaluator, X: Points) -> None:
        self.evaluator, self.X, self.size = evaluator, X, X.shape[0]
        self.eps = float(np.finfo(evaluator.dtype).eps)

    @cached_property
    def rough(self) -> Gram | None:
        """The same matrix in float32, if the kernel offers that."""
        return Gram(self.evaluator.rough, self.X) if self.evaluator.rough else None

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
        if rows is None or len(rows) == self.size:
            return self.left
        return self.left[rows] if "left" in vars(self) else self.evaluator.left(self.X[rows])

    def right(self, columns: Array | None) -> Points:
        return self.evaluator.mirror(self.left_of(columns))

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        return self.evaluator.matrix(self.left_of(rows), self.right(columns), symmetric=rows is columns)

    def dot(self, v: Array, rows: Array | None = None) -> Array:
        """K[rows, :]·v, at the cost of v's nonzero entries."""
        rows = np.arange(self.size) if rows is None else rows
        shared = v[rows] != 0
        if np.count_nonzero(shared) < max(_MIRRORED, len(rows) // 4):
            return self._plain_dot(v, rows)
        square, rest = rows[shared], v.copy()
        rest[square] = 0
        out = np.empty(len(rows))
        out[~shared] = self._plain_dot(v, rows[~shared])
        out[shared] = Triangle(self, 0, square).dot(v[square]) + self._plain_dot(rest, square)
        return out

    def _plain_dot(self, v: Array, rows: Array) -> Array:
        columns = np.flatnonzero(v)
        if not (len(columns) and len(rows)):
            return np.zeros(len(rows))
        return self.evaluator.product(self.left_of(rows), self.right(columns), v[columns])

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
        height, out = rows.stop - rows.start, np.zeros(rows.stop)
        known = index in self.kept
        if not known and index < self.kept_panels:
            self.kept[index] = np.empty(height * rows.stop, self.evaluator.dtype)
        store = self.kept.get(index)
        for columns in self.panels[: index + 1]:
            with scratch(height, columns.stop - columns.start, self.evaluator.dtype) as tile:
                if store is not None:
                    tile = store[height * columns.start : height * columns.stop].reshape(tile.shape)
                if not known:
                    self.evaluator.tile(self.left[rows], self.right[columns], tile)
                out[rows] += tile @ v[columns]
                if columns is not rows:
                    out[columns] += v[rows] @ tile
        return out
