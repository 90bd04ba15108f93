"""Array types and the few helpers that treat dense and sparse rows alike."""

import math
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
# Anything with `shape[0]` rows that a slice or an index array can select:
# a dense matrix, a CSR matrix or a vector of objects.
type Points = Any

EPS = float(np.finfo(np.float64).eps)
_JITTER = np.random.default_rng(0).random(256)
BLOCK = 2**17  # entries that stay in the cache


def spans(count: int, step: int) -> Iterator[slice]:
    """Consecutive slices of at most `step` that cover range(count)."""
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def row_blocks(X: Points, entries: int = BLOCK) -> Iterator[slice]:
    """Slices of the rows of X that hold about `entries` numbers each."""
    return spans(X.shape[0], max(1, entries * X.shape[0] // max(1, X.size)))


def take(X: Points, rows: Array) -> Points:
    """X[rows], by the faster call for a dense array."""
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) else X[rows]


def where_true(mask: Array) -> Array:
    """np.flatnonzero of a vector, in a third of its time when that is short."""
    return mask.nonzero()[0]


def length(v: Array) -> float:
    """np.linalg.norm of a vector, likewise."""
    return math.sqrt(v.dot(v))


def sample_rows(count: int, most: int) -> Array | slice:
    """At `most` so many, evenly spread. A plain stride would see only one phase of periodic rows."""
    if (stride := 1 + count // most) == 1:
        return slice(None)
    strata = np.arange(count // stride)
    return strata * stride + (_JITTER.take(strata, mode="wrap") * stride).astype(int)


def typical(values: Array, most: int = 256) -> Any:
    """The lower median of a sample of the rows, which is one of each column's own values."""
    sample = np.sort(values[sample_rows(len(values), most)], axis=0)
    return sample[(len(sample) - 1) // 2]


def ranked(values: Array, weights: Array) -> tuple[Array, Array]:
    """Both in the order of the values, and only a sample of 16,000 if there are more."""
    values, weights = values[rows := sample_rows(len(values), 2**14)], weights[rows]
    return values[order := values.argsort()], weights[order]


def quantile(ascending: Array, weights: Array, share: float) -> float:
    """The least of these `ranked` values with this share of the weight at or below it."""
    below = weights.cumsum()
    return float(ascending[below.searchsorted(share * below[-1])])


def real(values: Any) -> Array:
    """Lists and integers as float64. Other floats keep their type."""
    return array if (array := np.asarray(values)).dtype.kind == "f" else array.astype(np.float64)


def dense(X: Points) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def as_csr(X: Points) -> Points:
    return X if isinstance(X, sparse.csr_array) else sparse.csr_array(X)


def with_values(X: Points, values: Array) -> Points:
    """A CSR matrix with other values in the same places, which it shares."""
    twin = copy(X)
    twin.data = values
    return twin


def row_span(X: Points, rows: slice) -> Points:
    """X[rows], several times as fast for a CSR matrix."""
    if (count := rows.stop - rows.start) == X.shape[0]:
        return X
    if not sparse.issparse(X):
        return X[rows]
    ends = X.indptr[rows.start : rows.stop + 1]
    entries = slice(ends[0], ends[-1])
    return sparse.csr_array((X.data[entries], X.indices[entries], ends - ends[0]), (count, X.shape[1]))


def used_columns(X: Points) -> Points:
    """A CSR matrix without its empty columns."""
    return X[:, np.unique(X.indices)]


def squared_norms(X: Points) -> Array:
    """‖x‖² for each row."""
    if not sparse.issparse(X):
        with np.errstate(all="ignore"):  # callers check for overflow
            return np.vecdot(X, X) if X.shape[1] > 24 else np.square(X) @ np.ones(X.shape[1], X.dtype)
    X, norms = X.tocsr(), np.zeros(X.shape[0])
    filled = np.flatnonzero(X.indptr[1:] != X.indptr[:-1])
    norms[filled] = np.add.reduceat(X.data**2, X.indptr[filled])
    return norms


def scale_rows(X: Points, factors: Array) -> Points:
    return sparse.csr_array(X.multiply(factors[:, None])) if sparse.issparse(X) else X * factors[:, None]


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """The first row of each set of identical rows, and each row's set."""
    as_bytes = np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}").ravel()  # + 0.0 makes −0.0 equal 0.0
    _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, group


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def stack(parts: list[Points]) -> Points:
    """The rows of all the parts, sparse if the first is."""
    return (
        sparse.vstack([*map(sparse.csr_array, parts)], format="csr")
        if sparse.issparse(parts[0])
        else np.concatenate(parts)
    )


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")
