"""Choosing an RBF network's centers from a weighted sample of distinct rows."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .arrays import Array, Points, scale_rows, spans, squared_norms, used_columns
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
    if sparse.issparse(sample.X):
        return _sparse_kmeans(sample.X, sample.weights, count, seed)
    with threadpool_limits(1, "openmp"):  # scikit-learn's sums depend on the number of threads
        found = KMeans(count, n_init=1, max_iter=_ROUNDS, random_state=seed)
        return found.fit(sample.X, sample_weight=sample.weights).cluster_centers_


def _sparse_kmeans(X: Points, weights: Array, count: int, seed: int) -> Points:
    """Lloyd's rounds with sparse centers. scikit-learn's hold them dense, and take several times as long on text."""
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
        totals = np.bincount(nearest, weights, count)
        members = sparse.csr_array((weights / totals[nearest], (nearest, np.arange(len(weights)))), shares.shape)
        shares = members + scale_rows(shares, 1.0 * (totals == 0))  # a center with no rows stays where it is
    return (shares @ X).sorted_indices()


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
