"""The best intercept for given scores, by exact minimization in one dimension."""

import numpy as np

from ..arrays import EPS, Array, where_true
from ..losses import Piecewise
from ..objective import Risk
from ..roots import root_between

_NEWTON_STEPS = 6


def best_intercepts(risk: Risk, scores: Array) -> tuple[float, float]:
    """The interval of b that minimize the risk or, if the risk is hard, that miss zero loss by least."""
    loss = risk.loss
    pivots = risk.signed(risk.target) - scores  # the b at which each residual is zero
    if not isinstance(loss, Piecewise):
        b = _root(risk, scores, pivots)
        return b, b
    if loss.quadratic and not risk.hard:
        b = risk.cost @ pivots / (total := risk.cost.sum())
        b += risk.cost @ (pivots - b) / total
        return b, b
    low, high = _where_residual_is(risk, pivots, *loss.free_zone)
    if low.max() <= high.min():
        ends = [end for end in (low.max(), high.min()) if np.isfinite(end)] or [0.0]  # a one-sided loss has only one
        return ends[0], ends[-1]
    if risk.hard:
        return ((low.max() + high.min()) / 2,) * 2
    if not loss.q:
        return _weighted_quantile(risk, low, high)
    b = _root(risk, scores, pivots)
    # The risk is flat around b if no sample is on a curved stretch of its loss there.
    starts, ends = np.hstack(
        [_where_residual_is(risk, pivots, *sorted(np.sign(end) * loss.epsilon + np.array([0, loss.q * end])))
         for end in (loss.lower, loss.upper) if end]
    )  # fmt: skip
    slack = 4 * EPS * (abs(b) + risk.scale)
    if ((starts + slack < b) & (b < ends - slack)).any():
        return b, b
    before, after = ends[ends - slack <= b], starts[starts + slack >= b]
    return (min(before.max(), b), max(after.min(), b)) if len(before) and len(after) else (b, b)


def best_intercept(risk: Risk, scores: Array, intercept: bool) -> float:
    """The middle of that interval, or zero for a model with no `intercept`."""
    return sum(best_intercepts(risk, scores)) / 2 if intercept else 0.0


def _where_residual_is(risk: Risk, pivots: Array, least: float, most: float) -> tuple[Array, Array]:
    """For each sample, the range of b that puts its residual between `least` and `most`."""
    one, other = pivots - risk.sign * least, pivots - risk.sign * most
    return np.minimum(one, other), np.maximum(one, other)


def _weighted_quantile(risk: Risk, low: Array, high: Array) -> tuple[float, float]:
    """Each sample pulls b up with a constant force while b < low, and down while b > high."""
    down, up = risk.signed_box
    knots, forces = np.concatenate([low, high]), np.concatenate([up, -down])
    pulling = where_true(forces > 0)
    knots, forces, needed = knots[pulling], forces[pulling], up.sum()
    if forces.min() == forces.max():  # sorting is many times faster than finding the order
        knots.sort()
    else:
        knots, forces = knots[order := knots.argsort()], forces[order]
    tie = len(knots) * EPS * needed
    first, last = knots.take(forces.cumsum().searchsorted([needed - tie, needed + tie]), mode="clip")
    return first, last


def _root(risk: Risk, scores: Array, pivots: Array) -> float:
    force, r = risk.cost * risk.sign, risk.residuals(scores)

    def pull(b: float) -> float:
        total = float(force @ risk.loss.slope(r - risk.sign * b))
        return max(-1e300, min(total, 1e300)) if total == total else 0.0

    b = 0.0
    for _ in range(_NEWTON_STEPS):  # which mostly end the search, where a bracket would take twice the passes
        b += (step := pull(b) / (risk.cost @ risk.loss.curvature(r - risk.sign * b)))
        hair = 8 * EPS * (abs(b) + risk.scale)
        if abs(step) <= 1e-9 * risk.scale and pull(b - hair) >= 0 >= pull(b + hair):
            return b
        if not abs(step) < 4 * risk.scale:
            break
    low, high = pivots.min(), pivots.max()
    step = 1e-3 * (high - low + risk.scale)
    while np.isfinite(step) and not pull(low) >= 0 >= pull(high):
        low, high, step = low - step, high + step, 8 * step
    if not np.isfinite(step):
        return 0.0
    return root_between(pull, low, high, xtol=EPS * risk.scale / 4)
