"""Distances between rows: quickly from a matrix product, or with full accuracy from the differences."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .. import parallel
from ..arrays import Array, Points, as_csr, dense, spans, squared_norms, with_values
from .fused import Tile
from .operands import dense_products
from .sparse_rows import FULL, SplitRows, Splitter

_WORTH_LOOKING = 4e6  # terms in all the inner products of the rows, from which to look for zeros
_NARROW = 400  # columns, up to which subtracting them all is faster than finding those that two sparse rows share
_SMALL = 2**16  # entries, up to which rows are moved in one piece, and the data set's own are kept
_LARGE = 2**18  # entries that one thread copies at once


def _center(X: Points) -> tuple[Array | None, float]:
    """A point amid the rows, and in how many columns a row differs from it on average.

    A column's most common value, where it has one, is nearly as central as its mean and leaves zeros to skip.
    """
    if sparse.issparse(X):
        return None, np.inf
    sample = X[:: 1 + len(X) // 96]
    mean = sample.sum(axis=0) / len(sample)
    if len(X) ** 2 * X.shape[1] < _WORTH_LOOKING:
        return mean, X.shape[1]
    few = np.sort(sample[:: 1 + len(sample) // 24], axis=0)
    common = few[len(few) // 4]
    shares = (sample == common).sum(axis=0) / len(sample)
    taken = shares > 0.3
    return np.where(taken, common, mean), float(X.shape[1] - shares @ taken)


def _city_blocks(a: Array, b: Array, out: Array) -> None:
    from scipy.spatial.distance import cdist

    out[:] = cdist(a, b, "cityblock")


class Frame:
    """Coordinates centered on a data set. A distance is Σ rateⱼ·(aⱼ − bⱼ)², or Σ rateⱼ·|aⱼ − bⱼ| for "cityblock"."""

    def __init__(self, X: Points, rates: Array | float, metric: str) -> None:
        self.rates, self.roots, self.metric = rates, np.sqrt(rates), metric
        X = dense(X) if sparse.issparse(X) and X.nnz > FULL * X.shape[0] * X.shape[1] else X
        self.center, self.terms = _center(X)
        self.expands = self.center is not None or metric != "cityblock"  # whether `expansion` applies
        self._X, self._only_block = X, None
        if X.size <= _SMALL:
            self._only_block = self._moved(X)
        self._radii = self._measure(X)
        self.reach = 4 * float(self._radii.max())  # no two rows of X are farther apart

    def radii(self, P: Points) -> Array:
        """Each row's distance from the center."""
        return self._radii if P is self._X else self._measure(P)

    def _measure(self, P: Points) -> Array:
        def block(rows: Points) -> Array:
            moved = self._moved(rows)
            return (abs(moved) * self.roots).sum(axis=1) if self.metric == "cityblock" else squared_norms(moved)

        if P.size <= _SMALL:
            return block(P)
        return np.concatenate(parallel.by_rows(lambda rows: block(P[rows]), P))

    def _moved(self, P: Points) -> Points:
        if P is self._X and self._only_block is not None:
            return self._only_block
        if self.center is None:
            P = as_csr(P)
            return with_values(P, P.data * (self.roots[P.indices] if np.ndim(self.roots) else self.roots))
        moved = dense(P) - self.center
        moved *= self.roots
        return moved

    @cached_property
    def _split(self) -> Splitter:
        return Splitter(self._X)

    def expansion(self) -> tuple[Tile, float]:
        """What turns `left` operands and their `mirror` into distances, of either sign, and its cost."""
        if self.metric == "cityblock":
            return _city_blocks, 3 + self._X.shape[1] / 10
        if self.center is None:
            return self._split.products, self._split.cost
        return dense_products(len(self.center), self.terms)

    def left(self, dtype: type, P: Points) -> Points:
        """Rows (a, −‖a‖², 1), whose inner products with the rows (2b, 1, −‖b‖²) of `mirror` are −‖a − b‖².

        A city-block distance needs only the rows a, in its own units.
        """
        if self.metric == "cityblock":
            return (self._moved(P) * self.roots).astype(dtype, copy=False)
        if self.center is None:
            return self._split(dtype, moved := self._moved(P), -squared_norms(moved), np.ones(P.shape[0]))
        out: Array = np.empty((P.shape[0], P.shape[1] + 2), dtype)

        def fill(rows: slice) -> None:
            out[rows, :-2] = moved = self._moved(P if P.size <= _SMALL else P[rows])
            out[rows, -2] = -(self._radii[rows] if P is self._X else squared_norms(moved))
            out[rows, -1] = 1

        parallel.by_rows(fill, P)
        return out

    def mirror(self, factor: float, left: Points) -> Points:
        """The right operands, times `factor`."""
        if self.metric == "cityblock":
            return left
        if isinstance(left, SplitRows):
            return left.scaled(self.mirror(factor, left.common), 2 * factor)
        right = np.empty_like(left)
        parallel.by_rows(lambda rows: np.multiply(left[rows], 2 * factor, out=right[rows]), left, _LARGE)
        right[:, -2], right[:, -1] = factor, factor * left[:, -2]
        return right

    def distances(self, a: Points, b: Points, out: Array) -> None:
        """Distances between raw rows, each with full relative accuracy."""
        if self.center is None and a.shape[1] > _NARROW:
            self._sparse_distances(as_csr(a), b, out)
            return
        from scipy.spatial.distance import cdist

        a, b = (points.astype(out.dtype, copy=False) for points in (dense(a), dense(b)))
        if np.ndim(self.rates):
            cdist(a, b, self.metric, w=self.rates, out=out)
        else:
            np.multiply(cdist(a, b, self.metric, out=out), self.rates, out=out)

    def _sparse_distances(self, a: Points, b: Points, out: Array) -> None:
        """Start as if no two rows had an entry in the same column, then correct for the entries they share."""
        power, rates = 1 if self.metric == "cityblock" else 2, np.broadcast_to(self.rates, a.shape[1])
        apart = (abs(a).power(power) @ rates)[:, None] + abs(b).power(power) @ rates
        out[:] = apart
        by_column = b.tocsc()
        for rows in spans(a.shape[0], 32):
            entries = a[rows].tocoo()
            shared = by_column[:, entries.col].tocoo()
            u, v = entries.data[shared.col], shared.data
            excess = rates[entries.col[shared.col]] * (abs(u) ** power + abs(v) ** power - abs(u - v) ** power)
            np.subtract.at(out[rows], (entries.row[shared.col], shared.row), excess)
        first, second = np.nonzero(out < apart / 4)  # where that subtraction cancelled
        for pairs in spans(len(first), 4096):
            out[first[pairs], second[pairs]] = abs(a[first[pairs]] - b[second[pairs]]).power(power) @ rates
