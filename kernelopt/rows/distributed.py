"""Rows in a Dask array or frame. Each chunk is handled on its worker, by the same routine as local rows."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import inputs
from ..arrays import Array, is_dask
from ..errors import InputError
from .local import Block, LocalRows, Rows

_FAN_IN = 8


def as_array(values: Any) -> Any:
    """A Dask array with known chunk sizes and whole rows in each chunk."""
    if not isinstance(values, da.Array):
        plain = values.ndim == 2 or isinstance(values.dtype, np.dtype)  # text and categories are pandas' own types
        values = (values if plain else values.astype(object)).to_dask_array()
    if any(dask.utils.key_split(key) == "diskshuffle" for key in values.dask):
        raise InputError(
            "These rows come from a sort, merge or other shuffle on disk, which Dask orders differently each time it "
            "runs, so they would not line up with their labels. Call .persist() on the frame before you take its "
            "columns, or write it with .to_parquet() and read it back."
        )
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    return values.rechunk({1: -1}) if values.ndim == 2 else values


class DaskRows(Rows):
    local = False

    def __init__(self, X: Any, y: Any, weights: Any) -> None:
        X = as_array(X)
        inputs.require_table("X", X.shape)
        self.count, self.heights = X.shape[0], X.chunks[0]

        def aligned(name: str, values: Any) -> Any:
            values = inputs.per_row(name, as_array(values) if is_dask(values) else np.asarray(values), self.count)
            return values.rechunk([self.heights]) if is_dask(values) else da.from_array(values, [self.heights])

        weights = da.ones(self.count, chunks=[self.heights]) if weights is None else aligned("sample_weight", weights)
        self.arrays = X, aligned("y", y), weights

    def _chunks(self) -> list[Any]:
        parts = (array.to_delayed(optimize_graph=False).ravel() for array in self.arrays)
        starts = np.cumsum([0, *self.heights[:-1]]).tolist()
        return [dask.delayed(LocalRows)(*chunk) for chunk in zip(*parts, starts, strict=True)]

    def total[Result](
        self,
        function: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result],
        height: int,
        stride: int = 1,
    ) -> Result:
        shared = dask.delayed(function, traverse=False)  # one copy in the graph, not one per chunk
        results = [dask.delayed(LocalRows.total)(chunk, shared, combine, height, stride) for chunk in self._chunks()]
        while len(results) > 1:
            results = [dask.delayed(reduce)(combine, results[k : k + _FAN_IN]) for k in range(0, len(results), _FAN_IN)]
        return results[0].compute()

    def each(self, function: Callable[[Block], Array]) -> Any:
        shared = dask.delayed(function, traverse=False)
        parts = (dask.delayed(LocalRows.each)(chunk, shared) for chunk in self._chunks())
        return da.concatenate(
            [da.from_delayed(part, (height,), float) for part, height in zip(parts, self.heights, strict=True)]
        )

    def gather(self) -> Block:
        X, y, weights = dask.compute(*self.arrays)
        return Block(X, y, weights, 0)
