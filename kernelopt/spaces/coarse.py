"""A triangle kept in 16 bits an entry, since a product with it takes as long as reading it."""

import numpy as np

from ..arrays import Array, spans
from ..interrupts import load_numba
from ..kernels.tiles import scratch
from .gram import Gram
from .triangle import Triangle

_LEVELS = 2**16 - 1


def resolution(gram: Gram) -> float:
    """The distance between two levels. No entry of a Gram matrix is larger in size than its whole diagonal."""
    return float(gram.diagonal.max()) * (1 if gram.evaluator.positive else 2) / _LEVELS


class CoarseTriangle(Triangle):
    """Its kept entries are whole steps of `unit` up from `least`. If the Gram matrix is held, they are read there."""

    def __init__(self, gram: Gram, memory: float) -> None:
        self.unit, self.source = resolution(gram), gram.held
        right = self.source.right if self.source else gram.right(None)
        super().__init__(gram.evaluator, gram.left, right, memory, np.uint16)
        self.least = gram.diagonal.max() - _LEVELS * self.unit

    def _fill(self, index: int, out: Array) -> None:
        load_numba()
        from ..kernels.symmetric import round_to_levels

        if self.source:
            round_to_levels(self.source.kept(index), self.least, 1 / self.unit, out, 0)
            return
        left = self.left[self.panels[index]]
        for columns in spans(out.shape[1], self.area // 2 // len(out) // 64 * 64):
            with scratch(len(out), columns.stop - columns.start, self.evaluator.dtype) as tile:
                self.evaluator.tile(left, self.right[columns], tile)
                round_to_levels(tile, self.least, 1 / self.unit, out, columns.start)

    def _kept_product(self, v: Array) -> Array:
        size, end = np.abs(v).max() or 1, min(self.kept_panels * self.height, len(v))
        out = super()._kept_product((v / size).astype(np.float32)) * (size * self.unit)
        out[:end] += self.least * v[:end].sum()
        return out
