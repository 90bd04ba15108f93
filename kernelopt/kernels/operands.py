"""Rows made ready for inner products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..arrays import Array, Points, dense

_COMMON = 0.035  # the share of rows in which a column must be nonzero for a dense product to be the faster
_MOST_COMMON = 256


class Bundle:
    """Several operands with the same rows, selected together."""

    def __init__(self, *parts: Points) -> None:
        self.parts = parts
        self.shape = parts[0].shape[:1]

    def __getitem__(self, rows: slice | Array) -> Bundle:
        return Bundle(*(part[rows] for part in self.parts))


class Lazy:
    """Left operands that are made a panel at a time, by the thread that uses them."""

    def __init__(self, count: int, make: Callable[[slice], Points]) -> None:
        self.shape, self.make = (count,), make

    def __getitem__(self, rows: slice) -> Points:
        return self.make(rows)


def is_sparse(operand: Points) -> bool:
    return any(map(is_sparse, operand.parts)) if isinstance(operand, Bundle) else sparse.issparse(operand)


class Splitter:
    """Splits sparse rows into the few columns that are common in X, held dense, and the rest.

    In text, a few hundred words account for nearly all the work of a sparse product.
    """

    def __init__(self, X: Points) -> None:
        columns, counts = np.unique(X.indices, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_MOST_COMMON]
        self.common = np.sort(columns[order[counts[order] > _COMMON * X.shape[0]]])

    def __call__(self, dtype: type, P: Points, *extra: Array) -> Bundle:
        """`extra` columns go after the common ones."""
        rest = sparse.csr_array(P, dtype=dtype, copy=True)
        rest.data[np.isin(rest.indices, self.common)] = 0
        rest.eliminate_zeros()
        return Bundle(np.column_stack([dense(P[:, self.common]), *extra]).astype(dtype), rest)


def product_cost(X: Points, terms: float) -> float:
    """The `Evaluator.cost` of a kernel whose tiles are inner products of rows like these, with so many nonzeros."""
    return 25 if sparse.issparse(X) else 3 + min(X.shape[1], 2 * terms) / 20


def inner_products(a: Points, b: Points, out: Array) -> None:
    if isinstance(a, Bundle):
        np.matmul(a.parts[0], b.parts[0].T, out=out)
        rest = (a.parts[1] @ b.parts[1].T).tocoo(copy=False)
        np.add.at(out.reshape(-1), rest.row * out.shape[1] + rest.col, rest.data)
    elif sparse.issparse(a):  # new rows, against dense training rows
        out[:] = a @ b.T
    else:
        np.matmul(a, b.T, out=out)
