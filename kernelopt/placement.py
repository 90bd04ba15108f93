"""Choosing an RBF network's centers from a weighted sample of distinct rows."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .arrays import Array, Points, as_csr, distinct_rows, scale_rows, spans, squared_norms, used_columns
from .errors import InputError
from .kernels import Kernel
from .rows.survey import Sample
from .spaces import Gram
from .spaces.low_rank import LowRank

_ROUNDS, _AT_ONCE = 30, 64  # of k-means; and centers that are dense at a time


def kmeans(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    from sklearn.cluster import KMeans

    if sample.X.dtype == object:
        raise InputError('k-means needs vectors, and these samples are not. Use placement="uniform" or "cholesky".')
    X, weights, stretches = sample.X, sample.weights, kernel.stretches(sample.X.shape[1])
    stretches = 1.0 * (stretches != 0) if np.isnan(stretches).any() else stretches
    seen = X * (stretches / stretches.max()) if np.ptp(stretches) else X  # the rows in the kernel's own units
    if sparse.issparse(X):
        return (_sparse_kmeans(as_csr(seen), weights, count, seed) @ X).sorted_indices()
    count = count if stretches.all() else min(count, len(distinct_rows(seen)[0]))
    with threadpool_limits(1, "openmp"):  # scikit-learn's sums depend on the number of threads
        found = KMeans(count, n_init=1, max_iter=_ROUNDS, random_state=seed).fit(seen, sample_weight=weights)
    return found.cluster_centers_ if seen is X else _shares(found.labels_, weights, count)[np.unique(found.labels_)] @ X


def _shares(nearest: Array, weights: Array, count: int) -> Points:
    """Each row's share in the mean of each cluster."""
    shares = weights / np.bincount(nearest, weights)[nearest]
    return sparse.csr_array((shares, (nearest, np.arange(len(weights)))), (count, len(weights)))


def _sparse_kmeans(X: Points, weights: Array, count: int, seed: int) -> Points:
    """Each row's share in each center. scikit-learn holds centers dense, and takes several times as long on text."""
    from sklearn.cluster import kmeans_plusplus

    used = used_columns(X)
    used.indices, used.indptr = sparse.safely_cast_index_arrays(used)  # scikit-learn takes only 32-bit indices
    starts = kmeans_plusplus(used, count, sample_weight=weights, random_state=seed)[1]
    shares, nearest = sparse.eye_array(len(weights), format="csr")[starts], np.arange(0)
    for _ in range(_ROUNDS):
        centers, last = shares @ used, nearest
        nearest = _nearest(used, centers)
        if np.array_equal(nearest, last):
            break
        empty = np.bincount(nearest, minlength=count) == 0  # such a center stays where it is
        shares = _shares(nearest, weights, count) + scale_rows(shares, 1.0 * empty)
    return shares


def _nearest(X: Points, centers: Points) -> Array:
    best, nearest, halves = np.full(X.shape[0], -np.inf), np.zeros(X.shape[0], int), squared_norms(centers) / 2
    for part in spans(len(halves), _AT_ONCE):
        closeness = X @ centers[part].T.toarray(order="C")
        closeness -= halves[part]
        own = closeness.argmax(axis=1)
        top = closeness[np.arange(len(own)), own]
        best, nearest = np.maximum(best, top), np.where(top > best, part.start + own, nearest)
    return nearest


def uniform(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    chances = sample.weights / sample.weights.sum()
    return sample.X[np.random.default_rng(seed).choice(len(chances), count, replace=False, p=chances)]


def cholesky(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    """Fewer than `count`, if fewer reproduce the kernel on the sample to within rounding."""
    factor = LowRank(Gram(kernel.evaluator(sample.X, "fast").whole(), sample.X), count, seed, at_once=1 + count // 16)
    factor.grow(count, sample.weights, enough=0)
    return sample.X[factor.pivots if len(factor.pivots) else np.arange(1)]


METHODS = {method.__name__: method for method in (kmeans, uniform, cholesky)}
