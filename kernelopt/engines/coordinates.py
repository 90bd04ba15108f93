"""Dual coordinate ascent for a linear model on sparse rows, where a move costs one row's nonzeros.

It is the method of Hsieh et al. (2008), with leaps along the trend of the last few sweeps as in leaps.py. An intercept
is the multiplier of Σβ = 0, which an augmented Lagrangian enforces.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import frozen, used_columns, where_true
from ..certificate import feasible
from ..certificate.intercept import best_intercept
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
    risk, intercept, X = space.objective.risk, space.objective.intercept, space.matrix
    if X.shape[1] > X.nnz:  # hashed words leave most columns empty, and each leap would read them all
        X = used_columns(X)
    parts = X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
    matrix = [frozen(part.view()) for part in parts]  # always of the same types, so that it compiles once
    beta, costs = np.zeros(X.shape[0]) if job.alpha is None else risk.sign * job.alpha, np.diff(X.indptr) + 1
    w, scores = (lifted := beta @ X, X @ lifted) if beta.any() else (np.zeros(X.shape[1]), beta)
    dual, curvature = Dual(risk, intercept, beta), space.squared_lengths + risk.stiffness + 1e-150
    table = np.column_stack([dual.wanted, dual.lower, dual.upper, risk.stiffness, curvature])
    dual.play(everything := np.arange(len(beta)), scores)
    b, least, left = best_intercept(risk, scores, intercept), 1.0, patience
    usual_curvature, usual_range, seed = curvature.mean(), np.mean(dual.upper - dual.lower), 0
    while left > 0:
        # A negative violation is the distance between the rows that could mend Σβ, when all are at their bounds.
        violation = max(dual.violation, -dual.violation / _BAND)
        share = min(max(_FEW_FREE / (np.count_nonzero(dual.free) + 1), _SPRING), 1) if beta.any() else _SPRING
        spring = intercept * share * max(usual_curvature, violation / usual_range)  # or b crawls at a tiny C
        goal = violation * min(0.5, max(_REDUCTION, job.tol / 4 / (dual.relative_gap or 1))) / 2
        cost = int(costs[rows := where_true(dual.urgency >= -_BAND * violation)].sum()) + 1  # of a sweep
        most, interval = min(max(_SWEEPS, 3 * X.nnz // cost), 1 + _LONGEST // cost), max(_INTERVAL, 2 * len(w) // cost)
        b, made, seed = sweeps(
            *matrix, table, rows, w, beta, risk.epsilon, spring, b, beta.sum(), goal, most, interval, seed
        )
        dual.play(everything, X @ w)
        gap = dual.gap + abs(beta.sum()) * (abs(b) + risk.scale) * intercept
        alpha = feasible(risk, risk.sign * beta, intercept)  # whose own function is judged, so that it has coefficients
        yield Iterate(None, alpha, dual.value + gap, gap, gap <= 0.8 * job.tol * dual.value)
        left -= 1 + made * cost / (X.nnz + len(beta))
        if 0 < gap < least / 2 * dual.value:
            least, left = gap / dual.value, patience
