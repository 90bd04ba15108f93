"""The certificate of a streamed candidate, from one pass's sums.

It is the decomposition in certificate/gap.py. To make Σβ zero, the heavier side's multipliers are scaled by a
factor just under 1. A share is convex in its multiplier, so it lies under the chord to a smaller one.
"""

import numpy as np

from ..arrays import EPS
from ..certificate import Certificate
from ..certificate.record import ratio
from .passes import SHRINK, Candidate, Sums


def judge(candidate: Candidate, sums: Sums, intercept: bool, unit: float, tol: float) -> Certificate:
    kernel, w = candidate.kernel, candidate.theta[:-1]
    masses = np.abs(sums.pulls[:2, -1])
    factors = np.divide(masses.min(), masses, out=np.ones(2), where=intercept & (masses > 0))
    layer = kernel.hidden_layer()
    distance = float(np.linalg.norm(w - factors @ sums.pulls[:2, :-1] @ layer.mixing))
    blur = 2 * EPS * sums.pull_noise * float(np.linalg.norm(layer.mixing * layer.noise[:, None]))
    primal = float(w @ w) / 2 + sums.risk
    shrink = 1 - factors.min()
    unbalanced = shrink * (sums.shrunk_shares / SHRINK if shrink <= SHRINK else sums.risk)
    gap = (distance + blur) ** 2 / 2 + sums.worst_shares + unbalanced + 8 * EPS * primal
    return Certificate(
        primal=unit * primal,
        dual=unit * (primal - gap),
        gap=unit * gap,
        relative_gap=ratio(gap, primal),
        tol=tol,
        rounding=unit * max(gap - distance**2 / 2 - sums.shares - unbalanced, 0),
        stationarity=ratio(distance, np.sqrt(2 * primal)),
        complementarity=ratio(sums.shares + unbalanced, primal),
        assumptions=kernel.scope,
    )
