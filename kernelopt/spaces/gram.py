"""The training Gram matrix as an operator, never held whole unless asked for."""

from functools import cached_property

import numpy as np

from .. import parallel
from ..arrays import Array, Points, spans
from ..kernels.tiles import Evaluator, scratch, tile_size


class Gram:
    def __init__(self, evaluator: Evaluator, X: Points) -> None:
        self.evaluator, self.X, self.size = evaluator, X, X.shape[0]

    @cached_property
    def left(self) -> Points:
        return self.evaluator.left(self.X)

    @cached_property
    def diagonal(self) -> Array:
        return self.evaluator.diagonal(self.X)

    @cached_property
    def noise(self) -> Array:
        return self.evaluator.noise(self.X)

    def right(self, columns: Array | None) -> Points:
        return self.evaluator.right(self.X if columns is None else self.X[columns])

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        """K[rows, columns], where None means all."""
        return self.evaluator.matrix(self.left if rows is None else self.left[rows], self.right(columns))

    def dot(self, v: Array, rows: Array | None = None) -> Array:
        """K[rows, :]·v, at the cost of v's nonzero entries."""
        columns = np.flatnonzero(v)
        if not len(columns):
            return np.zeros(self.size if rows is None else len(rows))
        if rows is None and len(columns) > 0.7 * self.size and self.size > 1500:
            return Triangle(self, memory=0).dot(v)
        left = self.left if rows is None else self.left[rows]
        return self.evaluator.product(left, self.right(columns), v[columns])


class Triangle:
    """K·v from the tiles of one triangle, of which as many are kept as fit in `memory` bytes."""

    _WAVE = 16  # panels between reductions; fixed, so that the sum does not depend on the number of threads

    def __init__(self, gram: Gram, memory: float) -> None:
        self.evaluator, self.left, self.right = gram.evaluator, gram.left, gram.right(None)
        self.panels = list(spans(gram.size, tile_size(self.left) * 3 // 2))
        areas = np.cumsum([(rows.stop - rows.start) * rows.stop for rows in self.panels])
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
