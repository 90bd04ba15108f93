"""Sparse rows made ready for inner products.

In text, a few hundred words account for nearly all the work of a sparse product. Such common columns are held dense.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, Points, as_csr
from ..interrupts import load_numba
from .operands import dense_products

_COMMON = 0.035  # the share of rows in which a column must be nonzero for a dense product to be the faster
_MOST_COMMON = 256
FULL = 0.25  # the share of nonzeros from which entries are faster dense, and hardly larger


@dataclass
class SplitRows:
    """Row i has `common[i]`, and `factor` times the rare `values` from `spans[i, 0]` up to `spans[i, 1]`."""

    common: Array
    spans: Array
    columns: Array
    values: Array
    factor: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.common.shape[:1]

    def __getitem__(self, rows: slice | Array) -> SplitRows:
        return SplitRows(self.common[rows], self.spans[rows], self.columns, self.values, self.factor)

    def scaled(self, common: Array, factor: float) -> SplitRows:
        return replace(self, common=common, factor=factor * self.factor)


class Splitter:
    """Splits rows by the columns that are common in X."""

    def __init__(self, X: Points) -> None:
        columns, counts = np.unique(X.indices, return_counts=True)
        shares = counts / X.shape[0]
        common, most = np.flatnonzero(shares > _COMMON), max(_MOST_COMMON, int(np.count_nonzero(shares > FULL)))
        common = np.sort(common[np.argsort(-shares[common], kind="stable")[:most]])
        self.common, terms = columns[common], shares[common].sum()
        self._dense_products, cost = dense_products(len(common), terms)
        shares[common] = 0
        self.cost = cost + 2 + 2 * shares @ shares

    def __call__(self, dtype: type, P: Points, *extra: Array) -> SplitRows:
        """`extra` columns go after the common ones."""
        P = as_csr(P)
        common: Array = np.zeros((P.shape[0], len(self.common) + len(extra)), dtype)
        places = self.common.searchsorted(P.indices)
        is_common = np.append(self.common, -1)[places] == P.indices
        entries, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
        rows = np.repeat(np.arange(P.shape[0]), np.diff(P.indptr))
        common[rows[entries], places[entries]] = P.data[entries]
        for place, column in enumerate(extra, len(self.common)):
            common[:, place] = column
        ends = rare.searchsorted(P.indptr)
        spans = np.column_stack([ends[:-1], ends[1:]])
        return SplitRows(common, spans, P.indices[rare].astype(np.int64), P.data[rare].astype(dtype))

    def products(self, a: SplitRows, b: SplitRows, out: Array) -> None:
        load_numba()
        from .matches import add_matches

        self._dense_products(a.common, b.common, out)
        add_matches(a.spans, a.columns, a.values, b.spans, b.columns, b.values, a.factor * b.factor, out)
