"""The training scores that some function can reach, found from a Gram matrix."""

from typing import Any, NamedTuple

from scipy import linalg

from ..arrays import Array
from ..errors import TooLarge

WIDEST = 2_500  # features that are worth holding when the Gram matrix could serve instead
SPAN_ROWS = 3_000
SPAN_BYTES = 80  # for each entry of the Gram matrix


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
