"""Rows made ready for inner products."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..arrays import Array, Points
from .fused import PRODUCTS, Fused, Tile


class Bundle:
    """Several operands with the same rows, selected together."""

    def __init__(self, *parts: Points) -> None:
        self.parts = parts
        self.shape = parts[0].shape[:1]

    def __getitem__(self, rows: slice | Array) -> Bundle:
        return Bundle(*(part[rows] for part in self.parts))


def dense_entries(operand: Points) -> int:
    if isinstance(operand, Bundle):
        return sum(map(dense_entries, operand.parts))
    return operand.size if isinstance(operand, np.ndarray) else 0


class Lazy:
    """Left operands that are made a panel at a time, by the thread that uses them."""

    def __init__(self, count: int, make: Callable[[slice], Points]) -> None:
        self.shape, self.make = (count,), make

    def __getitem__(self, rows: slice) -> Points:
        return self.make(rows)


def dense_products(width: int, terms: float) -> tuple[Tile, float]:
    """The tile of inner products for dense rows with so many nonzero `terms`, and its `Evaluator.cost`."""
    return Fused.of(by_blas, width, terms, PRODUCTS), 3 + min(width, 2 * terms) / 20


def by_blas(a: Points, b: Points, out: Array) -> None:
    if sparse.issparse(a):  # new rows, against dense training rows
        out[:] = a @ b.T
    else:
        np.matmul(a, b.T, out=out)
