"""Mehrotra's predictor-corrector method on the dual of any piecewise loss.

Its iteration count hardly depends on C or on the kernel's conditioning, which is where pairwise updates stall.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import EPS, Array, squared_norms
from ..certificate import estimate, snapped
from ..certificate.intercept import best_intercept
from ..objective import Risk
from .protocol import Iterate, Job
from .steps import FeatureSteps, Steps

_MOST_ITERATIONS = 250
_CLEAR = 1e-3  # by how much of the targets' scale a row must clear its margin to be dropped from the support
_NEARLY = 1e-3  # a relative gap


@dataclass(frozen=True)
class _State:
    v: Array
    b: float
    x: Array  # α as a sum of pieces, one row each: with a tube, its positive and its negative part
    slack: Array  # for each finite bound on a piece, the distance to it
    price: Array  # and its multiplier


class _Barrier:
    """The pieces of α and their finite bounds."""

    def __init__(self, risk: Risk) -> None:
        (lower, upper), zero = risk.box, np.zeros_like(risk.cost)
        ranges = [(zero, upper), (lower, zero)] if risk.epsilon else [(lower, upper)]
        self.ranges = [(low, high) for low, high in ranges if low[0] < high[0]]
        self.toll = np.array([[risk.epsilon if high[0] > 0 else -risk.epsilon] for _, high in self.ranges])
        ends = [(k, side, end) for k, ends in enumerate(self.ranges) for side, end in zip((1, -1), ends, strict=True)]
        ends = [(k, side, end) for k, side, end in ends if np.isfinite(end[0])]
        # Row j says how the distance to bound j changes with each piece.
        self.incidence = np.array([side * np.eye(len(self.ranges))[k] for k, side, _ in ends]).reshape(
            -1, len(self.ranges)
        )
        self.offsets = np.array([side * end for _, side, end in ends]).reshape(-1, len(zero))

    def start(self, risk: Risk, steps: Steps, primal: float = 0.0) -> _State:
        """Multipliers larger than the likely answer, since the method shrinks them far faster than it grows them."""
        natural = np.minimum(risk.scale / risk.stiffness, np.maximum(-risk.box[0], risk.box[1]) / 2)
        typical = steps.diagonal.mean() or 1.0
        if isinstance(steps, FeatureSteps) and risk.hard:
            squares = squared_norms(steps.features.T) / len(risk.cost)
            typical = np.min(squares, initial=typical, where=squares > 0)
        size = (
            np.minimum(natural, max(primal / risk.scale, 1e6 * risk.scale / typical))
            if steps.expands or risk.hard
            else natural
        )
        x = np.array([(np.maximum(low, -2 * size) + np.minimum(high, 2 * size)) / 2 for low, high in self.ranges])
        slack = self.incidence @ x - self.offsets
        reach = max(risk.scale, np.sqrt(2 * primal * steps.diagonal.max()))  # of a score
        return _State(np.zeros(steps.width), 0.0, x, slack, reach * np.minimum(size / slack, 1))


def around(risk: Risk, steps: Steps, v: Array, b: float, blur: float) -> _State:
    """A start near the optimum (v, b), for finite bounds. Rows within about `blur` of a kink are left undecided."""
    barrier = _Barrier(risk)
    low, high = np.stack(barrier.ranges, axis=1)
    product = blur * np.minimum(high - low, risk.largest((high - low)[0]))[0]  # of each slack and its price
    pull = (risk.residuals(steps.scores(v) + b) - barrier.toll) * (high - low) / product
    nearer = (high - low) * 2 / (2 + np.abs(pull) + np.hypot(2, pull))
    x = np.where(pull > 0, high - nearer, low + nearer)
    slack = barrier.incidence @ x - barrier.offsets
    return _State(v, b, x, slack, product / slack)


def interior_point(risk: Risk, steps: Steps, job: Job) -> Iterator[Iterate]:
    barrier, prunes = _Barrier(risk), steps.expands
    state: _State = job.state or barrier.start(risk, steps)
    if job.state is None and job.alpha is not None and steps.expands:
        yield from (iterate._replace(state=state) for iterate in _polished(risk, steps, job.alpha))
    scores, initial = steps.scores(state.v), None
    for _ in range(_MOST_ITERATIONS):
        state, length = _advance(risk, steps, barrier, state, scores)
        alpha, scores = state.x.sum(axis=0), steps.scores(state.v)
        r, norm = risk.residuals(scores + state.b), steps.inner(state.v, state.v, scores)
        if not np.isfinite(norm + alpha.sum()):
            return
        primal, gap = estimate(risk, scores + state.b, norm, alpha)
        if risk.hard and length < 0.01 and np.abs(alpha).sum() * risk.scale < primal < np.inf:
            # At the optimum Σ αᵢ·targetᵢ is twice the objective, so the start was too small.
            state = barrier.start(risk, steps, 10 * primal)
            scores = steps.scores(state.v)
            continue
        barrier_gap = float(np.sum(state.slack * state.price))
        initial = initial or barrier_gap
        size = abs(norm) / 2 + np.abs(alpha * r).sum() + (0 if steps.penalized else job.tol * initial)
        ready = barrier_gap <= job.tol * size or primal == 0 or length < 1e-6
        if ready:
            for v, exact in finish(risk, steps, state.v, state.b, alpha):
                yield Iterate(v, exact, primal, gap, True, state)
        # An interior point makes every row a support vector, so it is offered only when no exact finish has served.
        last_resort = barrier_gap <= 1e-5 * job.tol * size or primal == 0 or length < 1e-6
        if last_resort and prunes and not (used := _may_have_loss(risk, r)).all():
            prunes = False  # just once, since each refusal costs patience
            yield Iterate(state.v * used, alpha * used, primal, gap, True, state)
        yield Iterate(state.v, alpha, primal, max(gap, barrier_gap), last_resort, state)


def _may_have_loss(risk: Risk, r: Array) -> Array:
    blur = _CLEAR * risk.scale
    return (risk.loss.slack(r - blur) > 0) | (risk.loss.slack(r + blur) > 0)


def _polished(risk: Risk, steps: Steps, alpha: Array) -> Iterator[Iterate]:
    """The method cannot start from multipliers at their bounds, but nearly optimal ones need only its finish."""
    scores = steps.scores(v := risk.sign * alpha)
    b = best_intercept(risk, scores, steps.intercept)
    primal, gap = estimate(risk, scores + b, steps.inner(v, v, scores), alpha)
    if gap < _NEARLY * primal:
        yield from (Iterate(*exact, primal, gap, True) for exact in finish(risk, steps, v, b, alpha))


def _advance(risk: Risk, steps: Steps, barrier: _Barrier, state: _State, scores: Array) -> tuple[_State, float]:
    slack, price, incidence = state.slack, state.price, barrier.incidence
    beta = risk.sign * state.x.sum(axis=0)
    gradient = risk.residuals(scores + state.b) - barrier.toll - risk.stiffness * state.x
    softest = steps.softest if slack.size or risk.stiffness[0] else _softest(risk, steps, beta)
    ease = 1 / (risk.stiffness + np.abs(incidence).T @ (price / slack) + softest)
    h = ease.sum(axis=0)
    solve = steps.factor(h)

    def direction(aim: Array) -> _State:
        """The Newton step toward slack·price = aim."""
        push = gradient + incidence.T @ (aim / slack)
        u = (push * ease).sum(axis=0) / h
        step = solve(risk.sign * u, np.zeros_like(u), state.v, beta)
        x = risk.sign * step.beta * (ease / h)
        if len(x) == 2:  # the two pieces also move against each other
            x += np.array([[1], [-1]]) * ((push[0] - push[1]) * ease[0] * (ease[1] / h))
        return _State(step.v, step.b, x, moved := incidence @ x, (aim - price * moved) / slack - price)

    def longest(step: _State) -> float:
        return 1 / max(-np.min(step.slack / slack, initial=0), -np.min(step.price / price, initial=0), 1e-300)

    step, length = direction(np.zeros_like(slack)), 1.0
    if slack.size:
        length, mean = min(1.0, longest(step)), np.mean(slack * price)
        centering = (np.mean((slack + length * step.slack) * (price + length * step.price)) / mean) ** 3
        step = direction(min(centering, 1) * mean - length * step.slack * step.price)
        length = min(1.0, 0.995 * longest(step))
    return replace(state, **{name: value + length * getattr(step, name) for name, value in vars(state).items()}), length


def _softest(risk: Risk, steps: Steps, beta: Array) -> Array | float:
    """A proximal term, so that a multiplier with no curvature and no bound near still has a finite weight."""
    if steps.expands:
        return steps.softest
    return 1e-14 * risk.scale / max(risk.largest(beta), risk.scale / (steps.diagonal.max() or 1))


def finish(risk: Risk, steps: Steps, v: Array, b: float, alpha: Array) -> Iterator[tuple[Array, Array]]:
    """The exact optimum, if the residuals tell which multipliers are at zero or at a bound: solve for the rest."""
    lower, upper = risk.box
    scores = steps.scores(v)
    goal = snapped(risk, alpha, risk.residuals(scores + b))
    free = (lower < goal) & (goal < upper) & ((goal != 0) | (not risk.epsilon))
    # Aim a hair inside the tube, since missing it by a hair can cost C times that.
    hair = 16 * EPS * (risk.scale + np.abs(scores).max()) * (risk.epsilon > 0)
    toll = np.sign(goal) * (risk.epsilon - hair)
    solve = steps.factor(free / (risk.stiffness + 1e3 * _softest(risk, steps, goal)))
    for _ in range(3):
        u = risk.residuals(scores + b) - toll - risk.stiffness * alpha
        step = solve(risk.sign * u * free, risk.sign * (goal - alpha) * ~free, v, risk.sign * alpha)
        alpha, b = np.where(free, alpha + risk.sign * step.beta, goal), b + step.b
        v = risk.sign * alpha if steps.expands else v + step.v
        scores = steps.scores(v)
    if np.isfinite(scores.sum()):
        yield v, alpha
