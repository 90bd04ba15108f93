"""Randomly pivoted Cholesky: K ≈ FᵀF, from rows drawn in proportion to what is left of the diagonal."""

import numpy as np
from scipy import linalg

from .. import parallel
from ..arrays import Array, spans
from .gram import Gram

_PART = 1_300  # rows that are extended at once


class LowRank:
    def __init__(self, gram: Gram, capacity: int, seed: int = 0, at_once: int = 128) -> None:
        self.gram, self.random, self.pivots = gram, np.random.default_rng(seed), np.arange(0)
        self._store: Array = np.empty((capacity, gram.size), gram.evaluator.dtype)  # untouched rows cost nothing
        self.left_over, self.at_once = np.abs(gram.diagonal), at_once
        self.floor = 100 * gram.eps * gram.noise**2

    @property
    def F(self) -> Array:
        return self._store[: len(self.pivots)]

    def grow(self, rank: int, weights: Array, enough: float, nearly: float = 1) -> bool:
        """Add pivots until the weighted sum of what is left over is down to `enough`.

        It also stops at `rank`, or at that share of it which is `nearly` as good, and then returns True.
        """
        while len(self.pivots) < nearly * rank:
            room = min(rank - len(self.pivots), self.at_once)
            chances = np.cumsum(weights * self.left_over * (self.left_over > self.floor))
            if not chances[-1] > enough:
                return False
            drawn = np.unique(chances[:-1].searchsorted(self.random.random(room) * chances[-1], "right"))
            known = self.F[:, drawn].astype(np.float64)
            core = self.gram.block(drawn, drawn) - known.T @ known
            tolerance = max(self.floor[drawn].max(), np.sqrt(self.gram.eps) * core.diagonal().max())
            R, order, count, _ = linalg.lapack.dpstrf(core, tol=tolerance)
            if not count:
                return False
            self._append(drawn[order[:count] - 1], linalg.lapack.dtrtri(np.triu(R[:count, :count]))[0].T)
        return True

    def _append(self, pivots: Array, whitening: Array) -> None:
        evaluator, F, right = self.gram.evaluator, self.F, self.gram.right(pivots)
        known, whitening, left = F[:, pivots], whitening.astype(F.dtype), self.gram.left

        def extend(rows: slice) -> None:
            columns = evaluator.matrix(left[rows], right)
            if len(F):
                columns -= F[:, rows].T @ known
            added = np.matmul(whitening, columns.T, out=self._store[len(F) : len(F) + len(pivots), rows])
            self.left_over[rows] = np.maximum(self.left_over[rows] - np.einsum("ij,ij->j", added, added), 0)

        size = self.gram.size
        parts = 1 if size <= _PART else 2 * -(-size // (2 * _PART))  # an even number, so that two threads end together
        parallel.run(extend, spans(size, -(-size // parts)), evaluator.threaded)
        self.pivots = np.append(self.pivots, pivots)
