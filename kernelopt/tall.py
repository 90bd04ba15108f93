"""Products with a tall matrix, threaded over fixed blocks of rows so that the thread count never changes a sum."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from . import parallel
from .arrays import Array, Points, scale_rows, spans

_LANES = 4
_BLOCK = 2**19  # bytes
_LEAST_READ = 2**22  # bytes, from which a second thread repays its waking


def _by_lanes(work: Callable[[slice], Array], A: Array) -> list[Array]:
    return parallel.run(work, spans(len(A), -(-len(A) // _LANES)))


def without_zeros(features: Points) -> Points:
    """In the form whose products read the least: sparse, if it is large and mostly zeros, as one-hot columns are."""
    if features.size < 2**20 or sparse.issparse(features) or np.mean(features[:: 1 + len(features) // 64] != 0) > 0.15:
        return features
    places = np.flatnonzero(features != 0)
    ends = places.searchsorted(np.arange(len(features) + 1) * features.shape[1])
    return sparse.csr_array((features.take(places), places % features.shape[1], ends), features.shape)


def times(A: Points, v: Array) -> Array:
    """A·v in A's precision."""
    if sparse.issparse(A):
        return A @ v
    v = v.astype(A.dtype, copy=False)
    if A.nbytes < _LEAST_READ:
        return (A @ v).astype(np.float64, copy=False)
    return np.concatenate(_by_lanes(lambda rows: A[rows] @ v, A), dtype=np.float64)


def combination(u: Array, A: Points) -> Array:
    """uᵀA in A's precision."""
    if sparse.issparse(A):
        return u @ A
    u = u.astype(A.dtype, copy=False)
    if A.nbytes < _LEAST_READ:
        return (u @ A).astype(np.float64, copy=False)
    return sum(_by_lanes(lambda rows: u[rows] @ A[rows], A), np.zeros(A.shape[1]))


def square(A: Points, h: Array) -> Array:
    """Aᵀ·diag(h)·A for h ≥ 0, at the cost of the rows where h > 0."""
    if sparse.issparse(A):
        return (A.T @ scale_rows(A, h)).toarray()
    height = max(_BLOCK // max(1, A[:1].nbytes), 512, min(3 * A.shape[1], 2048))

    even = len(h) and h.min() == h.max()  # as in ridge regression

    def lane(rows: slice) -> Array:
        total = np.zeros((A.shape[1],) * 2, A.dtype)
        for part in spans(rows.stop - rows.start, height):
            block = A[rows][part]
            if not even:
                root = np.sqrt(h[rows][part]).astype(A.dtype)[:, None]
                block = block * root if root.all() else block[root[:, 0] > 0] * root[root[:, 0] > 0]
            total += block.T @ block
        return total

    lanes = [lane(slice(0, len(A)))] if A.nbytes < 3 * _BLOCK else _by_lanes(lane, A)
    return sum(lanes, np.zeros((A.shape[1],) * 2)) * (h[0] if even else 1)
