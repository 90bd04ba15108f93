"""Rows on this machine, and what any source of rows provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import inputs, parallel
from ..arrays import Array, Points, spans

_WAVE = 8  # blocks between reductions; fixed, so that a sum does not depend on the number of threads
_SHORTEST = 1024  # rows


class Block(NamedTuple):
    """Some rows as the caller gave them. `start` is the number of the first."""

    X: Points
    y: Array
    weights: Array
    start: int


class Rows(ABC):
    count: int
    local: bool

    @abstractmethod
    def total[Result](
        self,
        function: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result],
        height: int,
        stride: int = 1,
    ) -> Result:
        """`function` of each block of at most `height` rows, combined. A `stride` takes every so many rows."""

    @abstractmethod
    def each(self, function: Callable[[Block], Array]) -> Any:
        """A number for each row, in a NumPy array, or lazily in a Dask array if the rows are."""

    @abstractmethod
    def gather(self) -> Block: ...


class LocalRows(Rows):
    local = True

    def __init__(self, X: Points, y: Any, weights: Any, start: int = 0, threaded: bool = True) -> None:
        self.X, self.count, self.start, self.threaded = X, X.shape[0], start, threaded
        self.y = inputs.per_row("y", np.asarray(y), self.count)
        self.weights = inputs.per_row(
            "sample_weight", np.broadcast_to(1.0, self.count) if weights is None else np.asarray(weights), self.count
        )

    def _block(self, rows: slice) -> Block:
        return Block(self.X[rows], self.y[rows], self.weights[rows], self.start + rows.start)

    def total[Result](
        self,
        function: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result],
        height: int,
        stride: int = 1,
    ) -> Result:
        first = -self.start % stride
        count = -(-self.count // stride)
        blocks = next(blocks for blocks in (_WAVE, 4, 2, 1) if count >= _SHORTEST * blocks or blocks == 1)
        step = stride * min(height, max(1, -(-count // blocks)))
        parts = [slice(start, start + step, stride) for start in range(first, self.count, step)] or [slice(0, 0)]
        results: list[Result] = []
        for wave in spans(len(parts), _WAVE):
            results += parallel.run(lambda rows: function(self._block(rows)), parts[wave], self.threaded)
            results = [reduce(combine, results)]
        return results[0]

    def each(self, function: Callable[[Block], Array]) -> Array:
        return np.concatenate([np.empty(0), *(function(self._block(rows)) for rows in spans(self.count, 2**16))])

    def gather(self) -> Block:
        return self._block(slice(0, None))
