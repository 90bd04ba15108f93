"""Kernel matrices, a tile at a time: the one routine behind training, certificates and prediction."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any, Literal

import numpy as np
from scipy import sparse

from .. import parallel
from ..arrays import Array, Points, spans
from .fused import Fused, Tile
from .operands import Bundle, Lazy, by_blas
from .sparse_rows import SplitRows

# "fast" may trade a few digits for a matrix product, "exact" trades nothing, "extended" may use np.longdouble.
type Precision = Literal["fast", "exact", "extended"]

DENSE_TILE = 2**20  # bytes: small enough for the L2 cache, large enough that threads seldom wait for the GIL
_FUSED_AREA, _FUSED_ROWS = 2**23, 2**13  # of a tile that is never stored
_SHARED = 1.5e6  # the cost of a product from which a second thread repays its waking
_SHARED_LAZY, _SHARED_FUSED = 2e7, 1e8  # and if it is fused: with rows yet to be prepared, and without
_MOST_PREPARED, _LEAST_PREPARED = 2**21, 512  # entries of the rows that are prepared at once; rows in any case
_CHEAP = 10  # the cost of an entry
_AS_A_COPY = 8  # the cost of a fused entry that takes as long as copying it across the diagonal
_STRIP = 64  # rows, from which a matrix product runs at full speed
SPARSE_TILE = 2**22  # a sparse product has a set-up cost that only a large tile repays


def _is_sparse(operand: Points) -> bool:
    if isinstance(operand, Bundle):
        return any(map(_is_sparse, operand.parts))
    return isinstance(operand, SplitRows) or sparse.issparse(operand)


def unchanged(X: Points) -> Points:
    return X


@dataclass(frozen=True)
class Evaluator:
    """A kernel made ready for one data set: k(A, B) = constant + tile(left(A), right(B)).

    `left` and `right` do once what would otherwise be done per tile. `tile` overwrites its last argument.
    Holding the constant apart keeps the digits of a nearly constant kernel.
    """

    tile: Tile
    diagonal: Callable[[Points], Array]  # k(x, x) − constant
    noise: Callable[[Points], Array]  # a tile's entry is off by at most eps·noise(a)·noise(b)
    left: Callable[[Points], Points] = unchanged
    mirror: Callable[[Points], Points] = unchanged  # the right operand of some rows, from their left one
    constant: float = 0.0
    dtype: type = np.float64
    threaded: bool = True
    positive: bool = False  # known to have no negative entry
    cost: float = 100.0  # of an entry, roughly, in reads of a stored one
    # A sharper bound than `noise`, where there is one: from a tile's entries, their errors in units of eps.
    relative_error: Callable[[Array], Array] | None = None
    # The same kernel in float32, at twice the speed, where its range allows that.
    rough: Evaluator | None = None

    def right(self, X: Points) -> Points:
        return self.mirror(self.left(X))

    def lazy_left(self, X: Points) -> Points:
        return Lazy(X.shape[0], lambda rows: self.left(X[rows]))

    def whole(self) -> Evaluator:
        """The same kernel with the constant inside the tiles."""
        if not self.constant:
            return self

        def tile(a: Points, b: Points, out: Array) -> None:
            self.tile(a, b, out)
            out += self.constant

        return replace(
            self,
            tile=self.tile.whole if isinstance(self.tile, Lowered) else tile,
            diagonal=lambda X: self.diagonal(X) + self.constant,
            noise=lambda X: np.sqrt(self.noise(X) ** 2 + abs(self.constant)),
            constant=0.0,
            relative_error=None,
            rough=None,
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
            mirror=lambda a: Bundle(self.mirror(a.parts[0]), a.parts[1]),
            diagonal=lambda X: np.maximum(self.diagonal(X) - 2 * (self.against(X, anchor) - half), 0),
            positive=False,
            noise=lambda X: self.noise(X) + self.noise(anchor),
            constant=0.0,
            relative_error=None,
            rough=None,
        )

    def matrix(self, left: Points, right: Points, out: Array | None = None, symmetric: bool = False) -> Array:
        """All tiles, as one matrix. If it is known to be `symmetric`, those above the diagonal may be copied."""
        K = np.empty((left.shape[0], right.shape[0]), self.dtype) if out is None else out
        threaded, area = self.worth_threads(left, right), self.tile_area(right)
        fused = self.fused(left, right) is not None
        symmetric &= not (fused and self.cost < _AS_A_COPY)
        # Cheap entries take as long to copy as to compute, so whole rows of them are written in place.
        short = K.flags.c_contiguous and not symmetric and 0 < K[:_STRIP].size <= 2 * area and self.cost < _CHEAP
        in_place = fused or short
        if in_place and not threaded and (K.size <= 2 * area or (fused and not symmetric)):
            with np.errstate(all="ignore"):
                self.tile(left[: len(K)], right, K)
            return K
        height = self.panel_rows(left, right)
        if short and not fused:
            height, width = min(height, max(_STRIP, area // K.shape[1])), K.shape[1]
        elif 0 < 2 * len(K) < K.shape[1]:
            width = self.panel_rows(right, left)
            height = area // width
        elif symmetric:  # three tiles would leave one thread idle for a third of the work
            width = height = -(-height // 2) if threaded and height < len(K) <= 2 * height else height
        else:
            width = area // height

        def fill(place: tuple[slice, slice]) -> None:
            rows, columns = place
            shape = rows.stop - rows.start, columns.stop - columns.start
            with nullcontext(K[place]) if in_place else scratch(*shape, self.dtype) as values:
                self.tile(left[rows], right[columns], values)
                if not in_place:
                    K[place] = values
                if symmetric and rows != columns:
                    K[columns, rows] = values.T

        places = [(r, c) for r in spans(len(K), height) for c in spans(r.stop if symmetric else K.shape[1], width)]
        parallel.run(fill, places, threaded)
        return K

    def product(self, left: Points, right: Points, v: Array) -> Array:
        """The matrix times v, never holding more than a tile per thread."""
        out = np.zeros((left.shape[0], *v.shape[1:]), np.promote_types(self.dtype, np.float64))
        v, threaded = v.astype(self.dtype, copy=False), self.worth_threads(left, right, stored=v.ndim > 1)
        height, area = self.panel_rows(left, right), self.tile_area(right)
        if v.ndim == 1 and self._never_stores(left, right):
            height = height if threaded else max(height, min(_FUSED_AREA // right.shape[0] - 64, _FUSED_ROWS))
            height, area = height + (-height % 64 if height > 256 else 0), _FUSED_AREA  # whole strips of lanes
        if isinstance(left, Lazy):  # wide rows against a few columns would take far more room than their tile
            height = min(height, max(_LEAST_PREPARED, _MOST_PREPARED // max(right.shape[1:], default=1)))
        blocks = [(right[columns], v[columns]) for columns in spans(right.shape[0], area // height)]

        def panel(rows: slice) -> None:
            a = left[rows]
            for b, weights in blocks:
                self.add_products(a, b, weights, out[rows])

        parallel.run(panel, spans(len(out), height), threaded)
        return out.astype(np.float64, copy=False)

    def add_products(self, a: Points, b: Points, v: Array, sums: Array, *mirror: Array) -> None:
        """sums += k(a, b)·v. Given `mirror` = (u, others), also others += u·k(a, b)."""
        if isinstance(self.tile, Summed):
            for term, left, right in zip(self.tile.terms, a.parts, b.parts, strict=True):
                term.add_products(left, right, v, sums, *mirror)
        elif isinstance(self.tile, Factored):
            self.tile.add_products(a, b, v, sums, *mirror)
        elif v.ndim == 1 and isinstance(a, np.ndarray) and (fused := self.fused(a, b)):
            fused.add_products(a, b, v, sums, *mirror)
        else:
            for columns in spans(len(v), max(1, self.tile_area(b) // len(sums))):
                with scratch(len(sums), len(weights := v[columns]), self.dtype) as values:
                    self.tile(a, b if len(weights) == len(v) else b[columns], values)
                    sums += values @ weights
                    if mirror:
                        mirror[1][columns] += mirror[0] @ values

    def _never_stores(self, left: Points, right: Points) -> bool:
        if isinstance(self.tile, Summed):
            return all(term._never_stores(left, right) for term in self.tile.terms)
        return isinstance(self.tile, Factored) or self.fused(left, right) is not None

    def fused(self, left: Points, right: Points) -> Fused | None:
        """The tile, if one compiled loop computes it for operands of this size."""
        return self.tile if isinstance(self.tile, Fused) and self.tile.suits(left, right) else None

    def worth_threads(self, left: Points, right: Points, stored: bool = False) -> bool:
        """Whether to make tasks for threads. A fused tile is shared anyway, but not the work on it once `stored`."""
        shared = not stored and self.fused(left, right)
        least = _SHARED if not shared else _SHARED_LAZY if isinstance(left, Lazy) else _SHARED_FUSED
        return self.threaded and left.shape[0] * right.shape[0] * self.cost > least

    def tile_area(self, operand: Points) -> int:
        return (SPARSE_TILE if _is_sparse(operand) else DENSE_TILE) // np.dtype(self.dtype).itemsize

    def panel_rows(self, left: Points, right: Points) -> int:
        """Rows per task: about a tile's worth, in an even number of equal panels so that two threads end together."""
        area, count = self.tile_area(right), left.shape[0]
        if count * right.shape[0] <= min(area, _SHARED / self.cost) or count < 64:
            return max(count, 1)
        most = max(isqrt(area), area // right.shape[0])
        return -(-count // (2 * -(-count // (2 * most))))


def paired(one: Evaluator, two: Evaluator, join: Callable[[Array, Array], object]) -> Tile:
    """The tile for operands that bundle those of both. `join` overwrites the first's values, given the second's."""

    def tile(a: Bundle, b: Bundle, out: Array) -> None:
        one.tile(a.parts[0], b.parts[0], out)
        with scratch(out.shape[0], out.shape[1], out.dtype) as other:
            two.tile(a.parts[1], b.parts[1], other)
            join(out, other)

    return tile


@dataclass(frozen=True)
class Summed:
    """A `tile` that adds those of its `terms`, on bundled operands. Its products are theirs, which may be fused."""

    tile: Tile
    terms: tuple[Evaluator, ...]

    def __call__(self, a: Bundle, b: Bundle, out: Array) -> None:
        self.tile(a, b, out)


@dataclass(frozen=True)
class Lowered:
    """A `tile` that leaves out the kernel's constant, with a faster one for the same operands that has it in."""

    tile: Tile
    whole: Tile

    def __call__(self, a: Points, b: Points, out: Array) -> None:
        self.tile(a, b, out)


class Factored:
    """A `tile` a·bᵀ of dense rows, whose products need none of its entries."""

    __call__ = staticmethod(by_blas)

    def add_products(self, a: Array, b: Array, v: Array, sums: Array, *mirror: Array) -> None:
        sums += a @ (b.T @ v)
        if mirror:
            self.add_products(b, a, *mirror)


class scratch:
    """A borrowed work array. Each thread reuses its own, since touching fresh memory costs more than filling it."""

    _threads = threading.local()
    _LARGEST_KEPT = 2**23  # bytes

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
