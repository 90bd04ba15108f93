"""What a kernel takes as input: vectors, arbitrary objects, or rows of a precomputed matrix."""

import copy
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Array, Points, dense
from ..errors import InputError


class Domain(IntEnum):
    """A combination of kernels takes the most demanding domain among its parts."""

    NONE = 0
    OBJECTS = 1
    VECTORS = 2
    PRECOMPUTED = 3


class PrecomputedRows:
    """Some rows of a precomputed matrix. A training point's row number is also its column."""

    def __init__(self, values: Array, index: Array) -> None:
        self.values, self.index = values, index
        self.shape = (len(index), values.shape[1])
        self.size = len(index)

    def __getitem__(self, rows: int | slice | Array) -> Any:
        index = self.index[rows]
        return PrecomputedRows(self.values, index) if index.ndim else self.values[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.values[self.index]


def read(domain: Domain, name: str, X: Any, trained: Points = None, columns: inputs.Columns = None) -> Points:
    """A checked private copy of X. With `trained`, it must match those points and their `columns`."""
    if isinstance(X, PrecomputedRows):
        return X
    order = inputs.column_order(inputs.column_names(X), columns)
    as_objects = domain <= Domain.OBJECTS and not (_is_numeric_table(X) if trained is None else trained.dtype != object)
    points = _objects(name, X) if as_objects else inputs.matrix(name, X)
    if order is not None:
        points = points[:, order]
    if trained is not None and points.shape[1:] != trained.shape[1:]:
        unit = "one per training row" if domain is Domain.PRECOMPUTED else "the same features in the same order"
        raise InputError(f"{name} has shape {points.shape}, but {trained.shape[-1]} columns are expected. Give {unit}.")
    if domain is Domain.PRECOMPUTED:
        if trained is None and points.shape[0] != points.shape[1]:
            raise InputError(
                f"A precomputed kernel needs the square Gram matrix of the training rows, but {name} has shape "
                f"{points.shape}. Pass k(X, X) to train and k(X_new, X) to predict."
            )
        return PrecomputedRows(dense(points), np.arange(points.shape[0]))
    return sparse.csr_array(points) if sparse.issparse(trained) else points


def _is_numeric_table(X: Any) -> bool:
    with suppress(ValueError):  # ragged
        array = X if sparse.issparse(X) else np.asarray(X)
        if array.ndim == 2 and array.dtype == object:
            array = np.array(array.tolist())
        return array.ndim == 2 and array.dtype.kind in "biufc"
    return False


def as_array(X: Any, loose: bool) -> Any:
    """A list of samples as an array, in which NumPy has not turned numbers into text.

    It is a table if they are rows of one length, unless they are to stay `loose`.
    """
    if not (isinstance(X, list | tuple) or np.ndim(X) > 2 or (loose and np.ndim(X) < 2)):
        return X
    with suppress(ValueError):  # ragged
        if not loose and (table := np.array(X, dtype=object)).ndim == 2:
            return X if _is_numeric_table(X) else table
    return _objects("X", [*X] if isinstance(X, np.ndarray) else X)


def _objects(name: str, X: Any) -> Array:
    if hasattr(X, "columns") or (isinstance(X, np.ndarray) and X.ndim == 2):
        return np.array(X, dtype=object)
    if isinstance(X, str | bytes | set | dict) or not np.iterable(X):
        raise InputError(f"{name} is one {type(X).__name__}, not a sequence of samples. Wrap it in a list.")
    # Other objects are kept as they are, because a copy need not equal its original.
    items = (copy.copy(item) if isinstance(item, list | set | dict | np.ndarray) else item for item in X)
    return np.fromiter(items, dtype=object)
