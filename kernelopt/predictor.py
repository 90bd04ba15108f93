"""All that a trained model needs to score new rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import inputs
from .arrays import Array, Points, is_dask, spans
from .kernels import Kernel, domains
from .kernels.base import finite
from .losses import Loss
from .spaces import Function


@dataclass(frozen=True, eq=False)
class Predictor:
    """f(x) = function(x) + b + offset. `template` has no rows, and the form that new ones must have."""

    kernel: Kernel
    loss: Loss
    classes: Array | None
    columns: inputs.Columns
    template: Points
    function: Function
    b: float
    b_interval: tuple[float, float]
    offset: float
    penalty_weight: float

    def read(self, X: Any) -> Points:
        return domains.read(self.kernel.domain, "X", X, self.template, self.columns)

    @np.errstate(all="ignore")
    def scores(self, X: Any) -> Array:
        if isinstance(X, np.memmap) and len(X):
            return np.concatenate([self.scores(np.asarray(X[rows])) for rows in spans(len(X), 2**16)])
        points = self.read(X)
        return finite(self.function(points) + self.b + self.offset, self.kernel) if points.shape[0] else np.empty(0)

    def labels(self, X: Any) -> Array:
        scores = self.scores(X)
        return scores if self.classes is None else self.classes[(scores > 0).astype(int)]

    def probabilities(self, X: Any) -> Array:
        scores = self.scores(X)
        return self.loss.probability(np.column_stack([-scores, scores]))

    def apply(self, method: Any, X: Any) -> Any:
        """One of the three methods above: at once, or lazily on each chunk if X is in Dask."""
        if not is_dask(X):
            return method(self, X)
        from .rows.distributed import as_array

        order, X = inputs.column_order(inputs.column_names(X), self.columns), as_array(X)
        X = X if order is None else X[:, order]
        empty = method(self, np.empty((0, *X.shape[1:])))
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return X.map_blocks(partial(method, self), meta=empty, dtype=empty.dtype, **shape)
