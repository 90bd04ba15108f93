"""The gap of gap.py for many small SVMs at once. It is never the smaller of the two, since it rescales nothing."""

import numpy as np

from ..arrays import EPS, Array
from ..compiled import compiled
from ..objective import Risk
from ..pairs import Pairs


def relative_gaps(K: Array, noise: Array, pairs: Pairs, risk: Risk, alpha: Array) -> tuple[Array, Array]:
    """Each pair's relative gap, and its intercept. An entry of K is off by at most EPS times its two rows' `noise`."""
    beta, scores, noise = risk.sign * alpha, np.zeros(len(alpha)), noise[pairs.row]
    _add_scores(K, pairs.row, pairs.bounds, beta, scores)
    b = _best_intercepts(pairs, risk, scores)
    shift = b[pairs.pair]
    error = EPS * (pairs.total(alpha * noise)[pairs.pair] * noise + np.abs(shift) + np.abs(scores + shift))
    r, conjugates = risk.residuals(scores + shift), risk.conjugates(alpha)
    worst = np.maximum(*(risk.shares(r + off, alpha, conjugates) for off in (error, -error)))
    primal = pairs.total(beta * scores / 2 + risk.cost * risk.loss.value(r))
    gap = pairs.total(worst + 2 * alpha * error) + np.abs(pairs.total(beta)) * (np.abs(b) + risk.scale)
    feasible = pairs.total(alpha != risk.boxed(alpha)) == 0
    return np.where(feasible & (primal > 0), gap / primal + 8 * EPS, np.inf), b


@compiled
def _add_scores(K: Array, rows: Array, bounds: Array, beta: Array, scores: Array) -> None:
    for pair in range(len(bounds) - 1):
        for j in range(bounds[pair], bounds[pair + 1]):
            for i in range(bounds[pair], bounds[pair + 1] if beta[j] else 0):
                scores[i] += beta[j] * K[rows[j], rows[i]]


def _best_intercepts(pairs: Pairs, risk: Risk, scores: Array) -> Array:
    """The middle of each pair's weighted quantile, as in intercept.py, from one sort of all their knots."""
    knots = risk.sign * risk.target - scores
    starts, lasts = pairs.bounds[:-1], pairs.bounds[1:] - 1
    reach = 3 * np.maximum.reduceat(np.abs(knots), starts) + 1
    order = np.argsort(pairs.pair + knots / reach[pairs.pair])
    forces = risk.cost / pairs.total(risk.cost)[pairs.pair]
    passed = np.append(0, forces[order].cumsum())
    needed, tie = passed[starts] + pairs.total(forces * (risk.sign > 0)), (pairs.sizes + 1) * EPS * passed[lasts + 1]
    low, high = (np.minimum(np.maximum(passed[1:].searchsorted(needed + off), starts), lasts) for off in (-tie, tie))
    return (knots[order[low]] + knots[order[high]]) / 2
