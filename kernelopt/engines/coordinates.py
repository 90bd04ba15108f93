"""Dual coordinate ascent for a linear model on sparse rows, where a move costs one row's nonzeros.

It is the method of Hsieh et al. (2008), with leaps along the trend of the last few sweeps as in leaps.py. An intercept
is the multiplier of Σβ = 0, which an augmented Lagrangian enforces.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array, Points, where_true
from ..certificate.intercept import best_intercepts
from ..spaces import FeatureSpace
from .dual import Dual
from .protocol import Iterate, Job
from .sweeps import sweeps

_SPRING, _FEW_FREE = 0.03, 20  # on Σβ, as a share of a move's mean curvature; it rises to 1 as the free rows get so few
_REDUCTION = 0.1  # of the violation in a round
_BAND = 0.4  # a row takes part in a round if it is within this share of the worst violation of being a violator
_SWEEPS, _INTERVAL = 20, 2  # in a round, and between leaps; both more if few rows take part
_LONGEST = 10**8  # nonzeros that a round reads, so that it answers Ctrl-C soon


def coordinate_ascent(space: FeatureSpace, job: Job, patience: float) -> Iterator[Iterate]:
    """It leaves the problem to the next route unless the gap halves within `patience` passes over X."""
    risk, intercept = space.objective.risk, space.objective.intercept
    X, columns = _without_empty_columns(space.matrix)
    beta = np.zeros(X.shape[0]) if job.alpha is None else risk.sign * job.alpha
    dual, w, everything = Dual(risk, intercept, beta), beta @ X, np.arange(len(beta))
    curvature, random = space.squared_lengths + risk.stiffness + 1e-150, np.random.default_rng(0)
    table = np.column_stack([dual.wanted, dual.lower, dual.upper, risk.stiffness, curvature])
    dual.play(everything, scores := X @ w)
    b, least, left = sum(best_intercepts(risk, scores)) / 2 if intercept else 0.0, 1.0, patience
    while left > 0:
        free = np.count_nonzero(dual.free) if beta.any() else len(beta)
        # A negative violation is the distance between the rows that could mend Σβ, when all are at their bounds.
        violation = max(dual.violation, -dual.violation / _BAND)
        stiffest = max(curvature.mean(), violation / np.mean(dual.upper - dual.lower))  # or b crawls at a tiny C
        spring = intercept * stiffest * min(max(_FEW_FREE / (free + 1), _SPRING), 1)
        goal = violation * min(0.5, max(_REDUCTION, job.tol / 4 / (dual.relative_gap or 1))) / 2
        rows = random.permutation(where_true(dual.urgency >= -_BAND * violation))
        own, moved = X[rows], beta[rows]
        cost = own.nnz + len(rows) + 1  # of a sweep
        most = min(max(_SWEEPS, 3 * X.nnz // cost), 1 + _LONGEST // cost)
        b, made = sweeps(  # with one type of index, so that it compiles once
            own.data, own.indices.astype(np.int32, copy=False), own.indptr.astype(np.int64), table.take(rows, axis=0),
            w, moved, risk.epsilon, spring, b, beta.sum(),
            goal, most, max(_INTERVAL, 2 * len(w) // cost), random.integers(2**62),
        )  # fmt: skip
        beta[rows], left = moved, left - 1 - made * cost / (X.nnz + len(beta))
        dual.play(everything, X @ w)
        gap = dual.gap + abs(beta.sum()) * (abs(b) + risk.scale) * intercept
        v = np.bincount(columns, w, space.matrix.shape[1])
        yield Iterate(v, risk.sign * beta, dual.value + gap, gap, gap <= 0.8 * job.tol * dual.value)
        if 0 < gap < least / 2 * dual.value:
            least, left = gap / dual.value, patience


def _without_empty_columns(X: Points) -> tuple[Points, Array]:
    """Also the columns that are left. Hashed words leave most of them empty, and each leap would read them all."""
    used = np.zeros(X.shape[1], bool)
    used[X.indices] = True
    columns = where_true(used)
    return (X if len(columns) == len(used) else X[:, columns]), columns
