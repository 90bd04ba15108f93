"""A symmetric matrix of kernel values, of which only one triangle is computed."""

from math import isqrt
from typing import Any

import numpy as np

from .. import parallel
from ..arrays import Array, Points, spans
from ..interrupts import load_numba
from ..kernels.tiles import Evaluator

_PANELS, _LEAST_HEIGHT = 16, 128  # many panels waste little above the diagonal, but a low one is slow to compute
_WAVE = 32  # panels between reductions; fixed, so that the sum does not depend on the number of threads


class Triangle:
    """Panels of rows, each up to the diagonal. As many are kept as fit in `memory` bytes."""

    def __init__(self, evaluator: Evaluator, left: Points, right: Points, memory: float, dtype: Any = None) -> None:
        self.evaluator, self.left, self.right = evaluator, left, right
        count, self.area, dtype = left.shape[0], evaluator.tile_area(left), dtype or evaluator.dtype
        self.height = max(min(isqrt(self.area), count // _PANELS) // 64 * 64, _LEAST_HEIGHT)
        self.panels = list(spans(count, self.height))
        self.ends = np.cumsum([0, *((panel.stop - panel.start) * panel.stop for panel in self.panels)])
        self.kept_panels = int(self.ends.searchsorted(memory / np.dtype(dtype).itemsize, side="right")) - 1
        self.complete = self.kept_panels == len(self.panels)
        self.store: Array = np.empty(self.ends[self.kept_panels], dtype)
        self._unknown, self._threaded = set(range(self.kept_panels)), evaluator.worth_threads(left, right)
        # Of a product, once the panels are kept. It counts double, since a smaller square is a triangle too.
        self.cost = 2 * (self.ends[-1] + (self.ends[-1] - len(self.store)) * evaluator.cost / 4)

    def copy_to(self, out: Array) -> None:
        """The whole matrix, which must be `complete`."""

        def copy(index: int) -> None:
            rows = self.panels[index]
            out[rows, : rows.stop] = self.kept(index)
            out[: rows.start, rows] = out[rows, : rows.start].T  # a panel's own rows would collide in the cache

        parallel.run(copy, range(len(self.panels))[::-1], self.evaluator.threaded)

    def dot(self, v: Array) -> Array:
        v = np.ascontiguousarray(v, self.evaluator.dtype)
        if self._unknown:
            parallel.run(self.kept, sorted(self._unknown, reverse=True), self._threaded)
        out, longest_first = self._kept_product(v), self.panels[self.kept_panels :][::-1]
        for wave in spans(len(longest_first), _WAVE):
            for part in parallel.run(lambda rows: self._computed(rows, v), longest_first[wave], self._threaded):
                out[: len(part)] += part
        return out

    def kept(self, index: int) -> Array:
        rows = self.panels[index]
        values = self.store[self.ends[index] : self.ends[index + 1]].reshape(-1, rows.stop)
        if index in self._unknown:
            self._fill(index, values)
            self._unknown.discard(index)
        return values

    def _fill(self, index: int, out: Array) -> None:
        self.evaluator.matrix(self.left[self.panels[index]], self.right[: out.shape[1]], out)

    def _kept_product(self, v: Array) -> Array:
        if not self.kept_panels:
            return np.zeros(len(v))
        load_numba()
        from ..crew import team_for
        from ..kernels.symmetric import panels_product

        _, parts, _ = team = team_for(self.store.nbytes / 15)
        shares = np.zeros((parts, len(v)))
        panels_product(team, self.store, self.ends[: self.kept_panels + 1], self.height, v, shares)
        return shares.sum(axis=0)

    def _computed(self, rows: slice, v: Array) -> Array:
        """What a panel that is not kept, and its mirror image, add to K·v."""
        out, own, reach = np.zeros(rows.stop), np.zeros(rows.stop - rows.start), slice(rows.stop)
        self.evaluator.add_products(self.left[rows], self.right[reach], v[reach], own, v[rows], out)
        out[rows] = own  # the diagonal block is its own mirror image
        return out
