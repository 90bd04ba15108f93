"""Whether what a factorization has dropped as rounding is really nothing."""

import numpy as np

from ..arrays import Array, Points, length, spans, squared_norms
from .features import LINEAR, FeatureMap

_UNSEEN = 1e-9  # the cosine between a feature and a direction that is out of reach
_MOST_CHECKED = 1e9  # entries of φ(X)


def has_plain_rank(singular: Array, dropped: bool) -> bool:
    """Whether rounded features of size 1 have just these `singular` values, and no others that were `dropped`.

    Where the square of a small direction is lost in the rounding, as for a polynomial of dates, that direction shows.
    """
    return bool((singular > (1e-6 if dropped else 1e-11)).all())


def spans_features(basis: Array, centered: bool, phi: FeatureMap, X: Points) -> bool:
    """Whether it is known that no feature, at its own scale, sees a random direction outside the orthonormal basis.

    A Gram matrix cannot tell: beside one large feature, all the others are lost in its rounding.
    """
    count, linear = len(basis), phi.series == LINEAR
    if basis.shape[1] + centered >= count:
        return True
    if count * phi.size > _MOST_CHECKED and not linear:
        return False
    probe = np.random.default_rng(0).normal(size=count)
    for _ in range(2):
        probe -= basis @ (probe @ basis) + probe.mean() * centered
    seen, squares = np.zeros(1), np.zeros(1)
    for rows in spans(count, count if linear else 1 + 2**20 // phi.size):
        features = phi.apply(X[rows])
        seen, squares = seen + probe[rows] @ features, squares + squared_norms(features.T)
    return bool((np.abs(seen) <= _UNSEEN * length(probe) * np.sqrt(squares)).all())
