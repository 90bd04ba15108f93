"""One Gram matrix, computed or made ready once for many problems on its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from . import memory, parallel
from .arrays import Array, Points, take
from .kernels import Kernel
from .kernels.base import recentered_on
from .kernels.tiles import Evaluator

_COSTLY = 20  # the cost of an entry from which looking it up is faster than computing it again


@dataclass(frozen=True, eq=False)
class Stored:
    """`index` says which of the matrix's rows a problem has."""

    evaluator: Evaluator
    index: Array

    @staticmethod
    def of(kernel: Kernel, X: Points) -> Stored | None:
        """The matrix if it is costly and fits, or else the rows made ready for it. None if neither would help."""
        count = X.shape[0]
        if kernel.feature_map(X):
            return None
        with parallel.numerics():
            base = kernel.evaluator(X, "fast")
            if base.constant:
                return None
            if base.cost < _COSTLY:
                central = recentered_on(kernel, X) is kernel
                return Stored(_prepared(base, X), np.arange(count)[:, None]) if central else None
            if 8 * count**2 > memory.budget() / 2:
                return None
            left = base.left(X)
            return Stored.holding(base.matrix(left, base.mirror(left), symmetric=True), base.noise(X))

    @staticmethod
    def holding(K: Array, noise: Array) -> Stored:
        def tile(a: Array, b: Array, out: Array) -> None:
            K.reshape(-1).take(len(K) * a + b.T, out=out, mode="clip")

        evaluator = Evaluator(tile, lambda P: K.diagonal()[P[:, 0]], lambda P: noise[P[:, 0]], cost=8)
        return Stored(evaluator, np.arange(len(K))[:, None])

    def take(self, rows: Array) -> Stored:
        return replace(self, index=self.index[rows])


def _prepared(base: Evaluator, X: Points) -> Evaluator:
    """The same evaluator on row numbers."""

    def looked_up(function: Callable[[Points], Points]) -> Callable[[Array], Points]:
        whole = cache(lambda: function(X))
        return lambda P: take(whole(), P[:, 0])

    parts: dict[str, Any] = {name: looked_up(getattr(base, name)) for name in ("left", "diagonal", "noise")}
    return replace(base, **parts, rough=base.rough and _prepared(base.rough, X))
