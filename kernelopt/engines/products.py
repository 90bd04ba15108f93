"""The products with K that conjugate gradients search by, each as rough as the problem allows."""

from functools import cached_property

import numpy as np

from .. import tall
from ..arrays import Array
from ..spaces.coarse import CoarseTriangle, resolution
from ..spaces.gram import Gram
from ..spaces.low_rank import LowRank
from ..spaces.triangle import Triangle

_ONCE = 8  # the cost of an entry from which the search reads the certificate's values rather than compute its own
_LARGE = 1.25e7  # bytes of a triangle, from which the time of a product is that of reading it from memory
_RANK, _LARGEST_RANK = 3, 4_000  # at first, as a multiple of √rows; and at most
_NEARLY_ALL, _WITHIN_REACH = 10, 150  # the trace of h·K that a factor leaves out, if it is to stand for K


class Products:
    """They come from the low-rank factor if that is nearly all of K, or else from a triangle in 16, 32 or 64 bits.

    `stiffest` bounds h in I + √h·K·√h, and so what rounding does to it. `usual` is the mean of each row's own bound.
    Unless `rough`, all is in float64.
    """

    def __init__(self, gram: Gram, memory: float, stiffest: float, usual: float, rough: bool = True) -> None:
        self._usual = usual
        single, root = gram.rough if rough and gram.rough else gram, np.sqrt(gram.size)
        worst = stiffest * single.eps * (single.noise @ single.noise)
        searched, factored = (single if worst < limit else gram for limit in (0.1 * root, 3))
        self.gram, self.memory, self.bounded = gram, memory, stiffest < np.inf
        row = gram.size * np.dtype(factored.evaluator.dtype).itemsize
        self.largest_rank = int(min(gram.size, 0.3 * memory / row, np.sqrt(memory / 400), _LARGEST_RANK))
        self.rank = 0 if gram.linear and self.bounded else min(int(_RANK * root), self.largest_rank)
        self.low_rank = LowRank(factored, self.largest_rank)
        costly = self.bounded and not gram.linear and gram.evaluator.cost > _ONCE
        self._sharp = gram if costly and gram.hold(0.15 * memory) else searched
        large = gram.size**2 / 2 * (8 if self._sharp.held else 4) > _LARGE
        self._may_approximate = rough and self.bounded and large and not gram.linear
        self._coarse = self._may_approximate and 0 < stiffest * resolution(gram) * root < 0.1
        self.by_factor, self._last_change = False, np.inf  # the squared length of the last one corrected
        self.floor = 0.0  # the gap below which a search is in vain until the scores have been corrected

    @cached_property
    def _stored(self) -> Gram | Triangle:
        if self._coarse:
            return CoarseTriangle(self._sharp, 0.5 * self.memory)
        return self.gram if self.gram.linear else self._sharp.held or self._sharp.triangle(0.5 * self.memory)

    @property
    def rounds(self) -> bool:
        """Whether anything has fewer digits than it could."""
        return self._may_approximate or not (self._sharp is self.gram is self.low_rank.gram)

    def prepare(self, h: Array) -> bool:
        """Grow the factor for these weights. True if it has reached `rank`, rather than stopped with room to spare."""
        low_rank, first = self.low_rank, not len(self.low_rank.F)
        enough = 1.0
        if first and self._may_approximate:  # a row with h = 0 needs a score too, and no factor at all stands for no K
            h = np.maximum(h, self._usual)
            enough = min(enough, 0.9 * float(h @ low_rank.left_over))
        full = low_rank.grow(self.rank, h, enough, nearly=0.85)
        if not self.bounded:
            self.by_factor = not full
        elif first and self._may_approximate:
            if _NEARLY_ALL < h @ low_rank.left_over < _WITHIN_REACH:
                low_rank.grow(min(int(1.7 * self.rank), self.largest_rank), h, enough=_NEARLY_ALL / 2, nearly=0.9)
                self.rank = max(self.rank, len(low_rank.F))
            self.by_factor = bool(h @ low_rank.left_over < _NEARLY_ALL)
        return full

    def dot(self, v: Array) -> Array:
        if not self.by_factor:
            return self._stored.dot(v)
        A = self.low_rank.F.T
        return tall.times(A, tall.combination(v, A)) + self.bounded * self.low_rank.left_over * v

    def sharper(self, change: Array, h: Array, allowed: float, relative_gap: float) -> Array | None:
        """K·change, if the error of dot(change) may hide a gap of more than is `allowed`.

        That waits for a small gap, when the steps still to come are too short to add much error.
        """
        if self.by_factor and self.bounded:
            left_over = self.low_rank.left_over  # the change after a correction lies where the factor is worst
            hidden = 3 * (h @ left_over) * (left_over @ change**2) if self._last_change < np.inf else np.inf
            due = relative_gap < 1e-3
        else:
            hidden = h.sum() * (change @ change) * resolution(self.gram) ** 2 / 24 * self._coarse
            due = relative_gap < 0.03
            self.floor = 10 * hidden * (hidden > allowed and not due)
        if not (due and hidden > allowed):
            return None
        self.by_factor &= bool(change @ change < self._last_change / 10)  # or storing K costs fewer passes
        self._last_change = float(change @ change)
        return self._sharp.dot(change)

    @property
    def exact(self) -> Gram | Triangle | None:
        """The stored matrix, if it has all its digits."""
        return self._stored if self._sharp is self.gram and not self._may_approximate else None
