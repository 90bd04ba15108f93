"""One Gram matrix, computed once for many problems on its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from . import memory, parallel
from .arrays import Array, Points
from .kernels import Kernel
from .kernels.tiles import Evaluator

_COSTLY = 20  # the cost of an entry from which looking it up is faster than computing it again


@dataclass(frozen=True, eq=False)
class Stored:
    """`index` says which of the matrix's rows a problem has."""

    evaluator: Evaluator
    index: Array

    @staticmethod
    def of(kernel: Kernel, X: Points) -> Stored | None:
        """None if the kernel is cheap, the matrix would not fit, or the kernel is better served without it."""
        count = X.shape[0]
        if 8 * count**2 > memory.budget() / 2 or kernel.feature_map(X):
            return None
        with parallel.numerics():
            base = kernel.evaluator(X, "fast")
            if base.cost < _COSTLY or base.constant:
                return None
            left = base.left(X)
            K, noise = base.matrix(left, base.mirror(left), symmetric=True), base.noise(X)

        def tile(a: Array, b: Array, out: Array) -> None:
            K.reshape(-1).take(count * a + b.T, out=out, mode="clip")

        evaluator = Evaluator(tile, lambda P: K.diagonal()[P[:, 0]], lambda P: noise[P[:, 0]], cost=8)
        return Stored(evaluator, np.arange(count)[:, None])

    def take(self, rows: Array) -> Stored:
        return replace(self, index=self.index[rows])
