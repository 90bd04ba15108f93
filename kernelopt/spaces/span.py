"""The training scores that some function can reach, found from a Gram matrix."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..arrays import Array, Points, length, squared_norms
from ..errors import TooLarge

WIDEST = 2_500  # features that are worth holding when the Gram matrix could serve instead
SPAN_ROWS = 3_000
SPAN_BYTES = 80  # for each entry of the Gram matrix
_UNSEEN = 1e-9  # the cosine between a feature and a direction that is out of reach


class Span(NamedTuple):
    """An orthonormal `basis` of training scores within reach, and the `weights` that give each column.

    Unless it is `exhaustive`, other scores may be within reach too, so it can prove no bound.
    """

    basis: Array
    weights: Any  # a matrix, or an operator in place of a large one
    exhaustive: bool = True


def require_factorable(rows: int) -> None:
    if rows > SPAN_ROWS:
        raise TooLarge(
            f"Without a penalty the Gram matrix has to be factored, and {rows:,} rows are more "
            f"than the limit of {SPAN_ROWS:,}. Give lam > 0, or a kernel with a small finite φ."
        )


def spectrum(K: Array, floor: float, centered: bool) -> tuple[Array, Array]:
    """The eigenvalues above `floor`, and their vectors. K is overwritten."""
    if centered:
        K -= K.mean(axis=0)
        K -= K.mean(axis=1)[:, None]
    values, vectors = linalg.eigh(K, overwrite_a=True)
    basis = vectors[:, values > floor]
    if centered:
        basis -= basis.mean(axis=0)
    return values[values > floor], basis


def is_exhaustive(basis: Array, centered: bool, blocks: Iterable[tuple[slice, Points]]) -> bool:
    """Whether no feature, at its own scale, sees a random direction outside the basis.

    A Gram matrix cannot tell: beside one large feature, all the others are lost in its rounding.
    """
    if basis.shape[1] + centered >= len(basis):
        return True
    probe = np.random.default_rng(0).normal(size=len(basis))
    for _ in range(2):
        probe -= basis @ (probe @ basis) + probe.mean() * centered
    seen, squares = np.zeros(1), np.zeros(1)
    for rows, features in blocks:
        seen, squares = seen + probe[rows] @ features, squares + squared_norms(features.T)
    return bool((np.abs(seen) <= _UNSEEN * length(probe) * np.sqrt(squares)).all())
