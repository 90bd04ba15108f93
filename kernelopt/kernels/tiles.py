"""Kernel matrices, a tile at a time: the one routine behind training, certificates and prediction."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from .. import parallel
from ..arrays import Array, Points, spans

# "coarse" may use float32, "fast" may trade a few digits for a matrix product, "exact" trades nothing,
# and "extended" may use np.longdouble.
Precision: TypeAlias = Literal["coarse", "fast", "exact", "extended"]

DENSE_TILE = 256  # with twice as many columns, a tile stays in the L2 cache
SPARSE_TILE = 768  # a sparse product has a set-up cost that grows with the number of features


class Bundle:
    """Several operands with the same rows, selected together."""

    def __init__(self, *parts: Points) -> None:
        self.parts = parts
        self.shape = parts[0].shape[:1]

    def __getitem__(self, rows: slice | Array) -> Bundle:
        return Bundle(*(part[rows] for part in self.parts))


def unchanged(X: Points) -> Points:
    return X


@dataclass(frozen=True)
class Evaluator:
    """A kernel made ready for one data set: k(A, B) = constant + tile(left(A), right(B)).

    `left` and `right` do once what would otherwise be done per tile. `tile` overwrites its last argument.
    Holding the constant apart keeps the digits of a nearly constant kernel.
    """

    tile: Callable[[Points, Points, Array], object]
    diagonal: Callable[[Points], Array]  # k(x, x) − constant
    noise: Callable[[Points], Array]  # a tile's entry is off by at most eps·noise(a)·noise(b)
    left: Callable[[Points], Points] = unchanged
    right: Callable[[Points], Points] = unchanged
    constant: float = 0.0
    dtype: type = np.float64
    threaded: bool = True
    # A sharper bound than `noise`, where there is one: from a tile's entries, their errors in units of eps.
    relative_error: Callable[[Array], Array] | None = None

    def whole(self) -> Evaluator:
        """The same kernel with the constant inside the tiles."""
        if not self.constant:
            return self

        def tile(a: Points, b: Points, out: Array) -> None:
            self.tile(a, b, out)
            out += self.constant

        return replace(
            self,
            tile=tile,
            diagonal=lambda X: self.diagonal(X) + self.constant,
            noise=lambda X: np.sqrt(self.noise(X) ** 2 + abs(self.constant)),
            constant=0.0,
            relative_error=None,
        )

    def against(self, X: Points, anchor: Points) -> Array:
        """k(x, anchor) − constant for each row of X, where `anchor` is one row."""
        return self.matrix(self.left(X), self.right(anchor))[:, 0]

    def anchored(self, anchor: Points) -> Evaluator:
        """The kernel of φ(x) − φ(anchor), in which the constant cancels exactly."""
        half = self.diagonal(anchor)[0] / 2

        def tile(a: Bundle, b: Bundle, out: Array) -> None:
            self.tile(a.parts[0], b.parts[0], out)
            out -= a.parts[1][:, None]
            out -= b.parts[1]

        return replace(
            self,
            tile=tile,
            left=lambda X: Bundle(self.left(X), self.against(X, anchor) - half),
            right=lambda X: Bundle(self.right(X), self.against(X, anchor) - half),
            diagonal=lambda X: np.maximum(self.diagonal(X) - 2 * (self.against(X, anchor) - half), 0),
            noise=lambda X: self.noise(X) + self.noise(anchor),
            constant=0.0,
            relative_error=None,
        )

    def matrix(self, left: Points, right: Points) -> Array:
        """All tiles, as one matrix."""
        out: Array = np.empty((left.shape[0], right.shape[0]), self.dtype)
        panels = spans(len(out), self.panel_rows(left, right))
        parallel.run(lambda rows: self.tile(left[rows], right, out[rows]), panels, self.threaded)
        return out

    def product(self, left: Points, right: Points, v: Array, entries: Callable[..., Any] | None = None) -> Array:
        """The matrix times v, never holding more than a tile per thread. `entries` is applied to it first."""
        out = np.zeros((left.shape[0], *v.shape[1:]), np.promote_types(self.dtype, np.float64))
        v = v.astype(self.dtype, copy=False)
        height = self.panel_rows(left, right)
        width = 2 * tile_size(left) ** 2 // height
        blocks = [(right[columns], v[columns]) for columns in spans(right.shape[0], width)]

        def panel(rows: slice) -> None:
            a = left[rows]
            for b, weights in blocks:
                with scratch(a.shape[0], b.shape[0], self.dtype) as values:
                    self.tile(a, b, values)
                    out[rows] += (entries(values) if entries else values) @ weights

        parallel.run(panel, spans(len(out), height), self.threaded)
        return out.astype(np.float64, copy=False)

    @staticmethod
    def panel_rows(left: Points, right: Points) -> int:
        size = tile_size(left)
        return max(1, min(left.shape[0], size * max(1, size // max(1, right.shape[0]))))


def tile_size(operand: Points) -> int:
    if isinstance(operand, Bundle):
        return max(map(tile_size, operand.parts))
    return SPARSE_TILE if sparse.issparse(operand) else DENSE_TILE


def inner_products(a: Points, b: Points, out: Array) -> None:
    if sparse.issparse(a) and sparse.issparse(b):
        (a @ b.T).toarray(out=out)
    elif sparse.issparse(a) or sparse.issparse(b):
        out[:] = a @ b.T
    else:
        np.matmul(a, b.T, out=out)


class scratch:
    """A borrowed work array. Each thread reuses its own, since touching fresh memory costs more than filling it."""

    _threads = threading.local()
    _LARGEST_KEPT = 2 * SPARSE_TILE**2 * 8

    def __init__(self, rows: int, columns: int, dtype: Any = np.float64) -> None:
        self.shape, self.dtype = (rows, columns), np.dtype(dtype)

    def __enter__(self) -> Array:
        size = self.shape[0] * self.shape[1] * self.dtype.itemsize
        self.spares: list[Array] = vars(self._threads).setdefault("spares", [])
        fits = self.spares and len(self.spares[-1]) >= size
        self.buffer = self.spares.pop() if fits else np.empty(size, np.uint8)
        return np.ndarray(self.shape, self.dtype, self.buffer)

    def __exit__(self, *error: object) -> None:
        if len(self.buffer) <= self._LARGEST_KEPT:
            self.spares[:] = [*self.spares[-3:], self.buffer]
