"""A Gram matrix that keeps the rows which are costly to compute and will be needed again."""

from functools import cached_property

import numpy as np

from ..arrays import Array, Points, typical
from ..crew import team_for
from ..kernels.fused import Fused
from ..spaces.gram import Gram
from ..spaces.triangle import Triangle
from .reading import combined, gather

_WORTH_KEEPING = 12  # the cost of an entry, in reads from memory


class CachedGram(Gram):
    """Rows marked as `recurring` are kept once they have cost as much to recompute as keeping them would."""

    def __init__(self, gram: Gram, memory: float) -> None:
        super().__init__(gram.evaluator, gram.X, gram.lean)
        dtype, self.cost = np.dtype(self.evaluator.dtype), self.evaluator.cost
        capacity = int(min(self.size, memory / self.size / dtype.itemsize)) * (
            self.keeps_all or (self.cost >= _WORTH_KEEPING and not gram.linear)
        )
        self.store, self.count = np.empty((capacity, self.size), dtype), 0
        self.slots = np.full(self.size, -1)
        self.recurring, self.spent = np.zeros(self.size, bool), np.zeros(self.size)
        self.source: Triangle | None = None  # the same matrix with more digits, if all of that is kept

    def combine(self, columns: Array, weights: Array, rows: Array) -> Array:
        due = self.slots[columns] < 0
        if not self.keeps_all:
            if not len(self.store) or len(rows) * self.cost < self.size:
                return super().combine(columns, weights, rows)
            self.spent[columns] += len(rows)
            due &= self.recurring[columns] & (self.spent[columns] >= self.size)
        self.keep(columns[due][: len(self.store) - self.count])
        slots = self.slots[columns]
        kept = slots >= 0
        out = combined(self.store, slots[kept], weights[kept], self.size)
        return out[rows] + (np.float64(0) if kept.all() else super().combine(columns[~kept], weights[~kept], rows))

    @cached_property
    def typical_error(self) -> float:
        """Of an entry, per unit of its column's noise."""
        return self.eps * float(typical(self.noise, 64))

    @cached_property
    def _all_right(self) -> Points:
        right = self.right(None)
        return np.asfortranarray(right) if isinstance(self.evaluator.tile, Fused) else right  # spares a transposition

    def keep(self, rows: Array) -> None:
        if len(rows):
            end, right = self.count + len(rows), self._all_right  # first, since that prepares every left row too
            whole = np.array_equal(rows, np.arange(self.size))
            self.evaluator.matrix(self.left_of(None if whole else rows), right, self.store[self.count : end], whole)
            self.slots[rows], self.count = np.arange(self.count, end), end

    def fill(self, out: Array, rows: Array, columns: Array) -> None:
        if self.source and rows is columns and np.array_equal(rows, np.arange(self.size)):
            return self.source.copy_to(out)
        kept = self.slots[rows] >= 0
        if np.count_nonzero(kept) < 0.6 * len(rows):
            return super().fill(out, rows, columns)
        gather(team_for(out.size), self.store, self.slots[rows], columns, out)
        if not kept.all():
            out[~kept] = self.block(rows[~kept], columns)
        return None
