"""A quick guess at whether a hyperplane separates two classes."""

import numpy as np

from ..arrays import Array, Points, dense, take, where_true
from ..kernels.features import FeatureMap

_MOST_ERRORS = 0.01  # as a share


def looks_separable(X: Points, sign: Array, phi: FeatureMap) -> bool:
    """Whether least squares nearly does so on a sample with as many rows of each."""
    count = 100 + phi.size
    rows = np.concatenate([own[np.arange(count) * len(own) // count] for own in map(where_true, (sign > 0, sign < 0))])
    features = dense(phi.apply(take(X, rows)))
    features = features - features.mean(axis=0)
    M = features.T @ features
    M.flat[:: len(M) + 1] += 1e-3 * M.diagonal() + 1e-100
    scores = features @ np.linalg.solve(M, sign[rows] @ features)
    return bool(np.count_nonzero(sign[rows] * scores > 0) >= (1 - _MOST_ERRORS) * len(rows))
