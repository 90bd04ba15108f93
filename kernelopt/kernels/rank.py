"""Whether what a factorization has dropped as rounding is really nothing."""

import numpy as np
from scipy import linalg, sparse

from ..arrays import Array, Points, length, spans, squared_norms, used_columns
from .features import FeatureMap

_MOST_CHECKED = 3e7  # entries of φ(X)


def has_plain_rank(singular: Array, dropped: bool) -> bool:
    """Whether rounded features of size 1 have just these `singular` values, and no others that were `dropped`.

    Where the square of a small direction is lost in the rounding, as for a polynomial of dates, that direction shows.
    """
    return bool((singular > (1e-6 if dropped else 1e-11)).all())


def graded_qr(A: Array) -> tuple[Array, Array, Array]:
    """Q, R and pivots with A[:, pivots] = Q·R. Taking the large rows first keeps the digits of the small ones."""
    order = np.argsort(-squared_norms(A))
    Q, R, pivots = linalg.qr(A[order], mode="economic", pivoting=True, overwrite_a=True)
    return Q[np.argsort(order)], R, pivots


def spans_features(basis: Array, centered: bool, phi: FeatureMap, X: Points, cosine: float = 1e-9) -> bool:
    """Whether it is known that no feature has more than this `cosine` with a random direction outside the basis.

    A Gram matrix cannot tell: beside one large feature, all the others are lost in its rounding.
    """
    if basis.shape[1] + centered >= (count := len(basis)):
        return True
    if not phi.series and count * phi.size > _MOST_CHECKED:
        return False
    probe = np.random.default_rng(0).normal(size=count)
    for _ in range(2):
        probe -= basis @ (probe @ basis) + probe.mean() * centered
    seen, squares = np.zeros(1), np.zeros(1)
    for rows in spans(count, count if phi.series else 1 + 2**18 // phi.size):
        features = random_powers(X, phi.series, 4, centered) if phi.series else phi.apply(X[rows])
        seen, squares = seen + probe[rows] @ features, squares + squared_norms(features.T)
    return bool((np.abs(seen) <= cosine * length(probe) * np.sqrt(squares)).all())


def random_powers(X: Points, series: tuple[float, ...], count: int, intercept: bool) -> Array:
    """So many functions of each degree in a polynomial's span, which mix its monomials each at their own scale."""
    if all(series[1:]) and (series[0] or intercept) and isinstance(X, np.ndarray):
        X = X - X[0]  # the span is then the same from any origin
    X, random = used_columns(X) if sparse.issparse(X) else X, np.random.default_rng(1)
    lengths = np.sqrt(squared_norms(X.T) * X.shape[1] / X.shape[0])
    units = 1 / np.where(lengths > 0, lengths, np.inf)[:, None]
    mixed = np.hstack(
        [X @ (units * random.normal(size=(len(units), part.stop - part.start))) for part in spans(count, 16)]
    )
    return np.hstack([mixed**degree for degree, weight in enumerate(series) if weight])
