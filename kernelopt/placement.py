"""Choosing an RBF network's centers from a weighted sample of distinct rows."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .arrays import Points, dense
from .errors import InputError
from .kernels import Kernel
from .rows.survey import Sample
from .spaces import Gram
from .spaces.low_rank import LowRank


def kmeans(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    from sklearn.cluster import KMeans

    if sample.X.dtype == object:
        raise InputError('k-means needs vectors, and these samples are not. Use placement="uniform" or "cholesky".')
    if sparse.issparse(X := sample.X):  # scikit-learn takes only 32-bit indices
        X = sparse.csr_array((X.data, *sparse.safely_cast_index_arrays(X)), X.shape)
    with threadpool_limits(1, "openmp"):  # scikit-learn's sums depend on the number of threads
        found = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(X, sample_weight=sample.weights)
    return sparse.csr_array(found.cluster_centers_) if sparse.issparse(sample.X) else dense(found.cluster_centers_)


def uniform(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    chances = sample.weights / sample.weights.sum()
    return sample.X[np.random.default_rng(seed).choice(len(chances), count, replace=False, p=chances)]


def cholesky(sample: Sample, count: int, kernel: Kernel, seed: int) -> Points:
    """Fewer than `count`, if fewer reproduce the kernel on the sample to within rounding."""
    factor = LowRank(Gram(kernel.evaluator(sample.X, "fast").whole(), sample.X), count, seed, at_once=1 + count // 16)
    factor.grow(count, sample.weights, enough=0)
    return sample.X[factor.pivots if len(factor.pivots) else np.arange(1)]


METHODS = {method.__name__: method for method in (kmeans, uniform, cholesky)}
