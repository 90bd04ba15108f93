"""Newton's method on the primal, for differentiable losses."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..certificate import estimate
from ..certificate.intercept import best_intercept
from ..objective import Risk
from ..roots import root_between
from .protocol import Iterate, Job
from .steps import Step, Steps

_MOST_ITERATIONS = 200
_PATIENCE = 12  # exact steps on a parabola that do not halve the gap, which only rounding can explain


def newton(risk: Risk, steps: Steps, job: Job) -> Iterator[Iterate]:
    loss, cost = risk.loss, risk.cost
    guess = job.state
    if guess is None and loss.quadratic and not steps.expands:
        yield (first := _normal_equations(risk, steps, job.tol))
        guess = first.v
    v, b, scores = _start(risk, steps, guess)
    sharp_v, sharp_scores, nothing = v, scores, np.zeros(len(cost))
    least, idle, softest = np.inf, 0, steps.softest
    for _ in range(_MOST_ITERATIONS):
        r = risk.residuals(scores + b)
        pull = risk.signed(cost * loss.slope(r))  # the β that this function's residuals call for
        h = cost * loss.curvature(r)
        if not h.any():
            h = 1e-3 * cost * np.abs(loss.slope(r) / np.where(r == 0, 1, r))
        if steps.expands:
            h, beta = np.where(h > 0, 1 / (1 / h + softest), 0), v
            # Where h is large, the change pull − β would nearly cancel against h·Δf, so it goes in as a score.
            stiff = h * steps.diagonal > 0.01
            step = steps.factor(h)(np.where(stiff, (pull - beta) / h, 0), np.where(stiff, 0, pull - beta), v, beta)
        else:
            step = steps.factor(h)(nothing, nothing, v, beta := pull)
        length = line_search(risk, steps, v, r, step)
        v, b, scores = v + length * step.v, b + length * step.b, scores + length * step.scores

        alpha = risk.signed(v if steps.expands else beta + step.beta)
        primal, gap = estimate(risk, scores + b, steps.inner(v, v, scores), alpha)
        if (sharper := steps.sharper_scores(v - sharp_v, h, primal, gap)) is not None:
            sharp_v, sharp_scores = v, (scores := sharp_scores + sharper)
            primal, gap = estimate(risk, scores + b, steps.inner(v, v, scores), alpha)
        gap += (1 - length) ** 2 * steps.inner(step.v, step.v, step.scores) / 2 * (not steps.expands)
        gap += step.miss / 2
        ready = gap <= 0.65 * job.tol * primal or length * np.abs(step.scores + step.b).max() <= 1e-13 * risk.scale
        steps.enough = min(job.tol * (primal - gap) / 2, gap / 10) if 0 < gap < primal else 0.0
        yield Iterate(v, alpha, primal, gap, ready, v)
        least, idle = (gap, 0) if gap < least / 2 else (least, idle + (loss.quadratic and steps.direct))
        if idle and not ready:  # the safe softness holds the steps back, so take the least that may work
            softest = steps.softest / (8 * np.sqrt(len(cost)))
        if idle > _PATIENCE:
            return
        if ready:  # refused: drop the rounding that the running scores have gathered
            sharp_v, sharp_scores = v, (scores := steps.scores(v))


def _normal_equations(risk: Risk, steps: Steps, tol: float) -> Iterate:
    """A parabola's first step in w needs no start and no search, whose passes over the rows would cost as much."""
    h, nothing = risk.cost * risk.loss.curvature(np.zeros(1)), np.zeros(len(risk.cost))
    step = steps.factor(h)(risk.signed(risk.target), nothing, np.zeros(steps.width), nothing)
    primal = (steps.inner(step.v, step.v, step.scores) + step.beta @ (step.beta / h)) / 2
    return Iterate(step.v, risk.signed(step.beta), primal, step.miss / 2, step.miss <= 1.3 * tol * primal, step.v)


def _start(risk: Risk, steps: Steps, guess: Array | None) -> tuple[Array, float, Array]:
    """The guess or zero, whichever has the lower objective, with its best intercept and its scores."""

    def start(v: Array, scores: Array) -> tuple[Array, float, Array]:
        return v, best_intercept(risk, scores, steps.intercept), scores

    def objective(point: tuple[Array, float, Array]) -> float:
        v, b, scores = point
        return steps.inner(v, v, scores) / 2 + risk.total(risk.residuals(scores + b))

    zero = start(np.zeros(steps.width), np.zeros(len(risk.cost)))
    return zero if guess is None else min(zero, start(guess, steps.scores(guess)), key=objective)


def line_search(risk: Risk, steps: Steps, v: Array, r: Array, step: Step) -> float:
    """A step length near the minimum, found from the slope, which stays accurate when values no longer differ."""
    force = risk.cost * (fall := risk.signed(step.scores + step.b))
    along, bend = steps.inner(v, step.v, step.scores), steps.inner(step.v, step.v, step.scores)

    def slope(length: float) -> float:
        value = along + length * bend - force @ risk.loss.slope(r - length * fall if length else r)
        return max(-1e300, min(1e300, value))  # a NaN counts as too far

    initial, length = slope(0), 1.0
    if not initial < 0 or abs(current := slope(1)) <= -0.1 * initial:
        return 1.0
    while current < 0 and length < 1000:
        current = slope(length := 2 * length)
    return length if current <= 0 else root_between(slope, 0, length, xtol=1e-300, rtol=0.02)
