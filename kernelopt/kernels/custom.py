"""Kernels whose values come from the user."""

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Points, dense
from ..errors import InputError
from ..notation import Formula
from .base import Kernel
from .domains import Domain, PrecomputedRows
from .maps import called, require_function
from .tiles import Evaluator, Precision

_LOOKUP = 16  # the cost of a precomputed entry
_ONE_CALL = threading.RLock()  # for threads that are not ours to withhold, such as Dask's
if sys.platform != "win32":  # a child would inherit it from a thread that it lacks
    os.register_at_fork(after_in_child=lambda: globals().update(_ONE_CALL=threading.RLock()))


@dataclass(frozen=True)
class Custom(Kernel):
    """k(a, b) = fn(a, b) for any two samples: vectors, strings, sets, graphs.

    With `vectorized=True`, fn takes two blocks of samples and returns their Gram matrix.
    """

    fn: Callable[[Any, Any], Any]
    vectorized: bool = False

    def __post_init__(self) -> None:
        require_function("fn", self.fn)

    @property
    def domain(self) -> Domain:
        return Domain.OBJECTS

    def gram(self, A: Points, B: Points) -> Array:
        A, B = A.copy(), B.copy()
        with _ONE_CALL:
            if self.vectorized:
                return dense(self.fn(A, B))
            values = [[self.fn(a, b) for b in B] for a in A]
        if np.ndim(values[0][0]) or values[0][0] is None:
            raise InputError(
                f"{self} returned {values[0][0]!r} for one pair of samples. Return a number, or pass "
                "vectorized=True if the function takes two blocks of rows and returns their Gram matrix."
            )
        return np.array(values)

    @property
    def _diagonal_rows(self) -> int:
        return 100 if self.vectorized else 2

    def formula(self, a: Formula, b: Formula) -> Formula:
        return called(self.fn, "fn", a, b)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return replace(super().evaluator(X, precision), threaded=False)  # fn need not be thread-safe


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the Gram matrix itself: k(X, X) to train, and k(X_new, X) to predict."""

    @property
    def domain(self) -> Domain:
        return Domain.PRECOMPUTED

    def gram(self, A: PrecomputedRows, B: PrecomputedRows) -> Array:
        if sparse.issparse(values := A.values):  # as a saved file holds them
            return dense(values[np.ix_(A.index, B.index)])
        if len(B.index) and (np.diff(B.index) == 1).all():
            return values[A.index, B.index[0] : B.index[-1] + 1]
        return values.reshape(-1).take(A.index[:, None] * values.shape[1] + B.index)  # twice as fast as np.ix_

    @property
    def _diagonal_rows(self) -> int:
        return 100

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return replace(super().evaluator(X, precision), cost=_LOOKUP)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula("K[$a, $b]", "K_{$a, $b}").fill(a=a, b=b)
