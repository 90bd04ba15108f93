"""The gap of gap.py for many small SVMs at once. It is never the smaller of the two, since it rescales nothing."""

import numpy as np

from ..arrays import EPS, Array, where_true
from ..compiled import compiled
from ..objective import Risk
from ..pairs import Pairs

_CLEAR = 0.05  # by how much a row must clear its margin to be left out


def scores_of(K: Array, pairs: Pairs, beta: Array) -> Array:
    _add_scores(K, pairs.row, pairs.bounds, beta, scores := np.zeros(len(beta)))
    return scores


def relative_gaps(scores: Array, noise: Array, pairs: Pairs, risk: Risk, alpha: Array) -> tuple[Array, Array]:
    """Each pair's relative gap, and its intercept. An entry of K is off by at most EPS times its two rows' `noise`."""
    beta, noise = risk.sign * alpha, noise[pairs.row]
    b = _best_intercepts(pairs, risk, scores)
    shift = b[pairs.pair]
    error = EPS * (_reach(pairs, alpha, noise)[pairs.pair] * noise + np.abs(shift) + np.abs(scores + shift))
    r, conjugates = risk.residuals(scores + shift), risk.conjugates(alpha)
    worst = np.maximum(*(risk.shares(r + off, alpha, conjugates) for off in (error, -error)))
    primal = pairs.total(beta * scores / 2 + risk.cost * risk.loss.value(r))
    gap = pairs.total(worst + 2 * alpha * error) + np.abs(pairs.total(beta)) * (np.abs(b) + risk.scale)
    feasible = pairs.total(alpha != risk.boxed(alpha)) == 0
    return np.where(feasible & (primal > 0), gap / primal + 8 * EPS, np.inf), b


def near_margins(risk: Risk, alpha: Array, scores: Array) -> Array:
    """The rows of one SVM that can matter while its intercept stays near the one in `scores`."""
    r, idle = risk.residuals(scores), alpha == 0
    return where_true(~(idle & (r < min(r.max(initial=-np.inf, where=idle), 0) - _CLEAR)))


def gaps_if_clear(
    scores: Array, noise: Array, pairs: Pairs, risk: Risk, alpha: Array, guesses: Array, loudest: float
) -> tuple[Array, Array]:
    """`relative_gaps` on the rows `near_margins` at the intercepts `guesses`, or infinity if another might have a loss.

    No row has more noise than the `loudest`.
    """
    gaps, b = relative_gaps(scores, noise, pairs, risk, alpha)
    blur = np.abs(b - guesses) + EPS * (_reach(pairs, alpha, noise[pairs.row]) * loudest + np.abs(b))
    return np.where(blur < _CLEAR / 2, gaps, np.inf), b


def _reach(pairs: Pairs, alpha: Array, noise: Array) -> Array:
    """A score's error per EPS and unit of noise. Its terms are added one class after the other, so each adds to it."""
    return pairs.total(alpha * noise) * (1 + pairs.total(np.sign(alpha)) / 4)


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
