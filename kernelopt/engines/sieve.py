"""A kinked loss on far more rows than features, of which only those near a kink decide the answer.

Newton's method finds them, on the loss with its kinks rounded ever more narrowly. The loss of the other rows is
linear, so their means can stand for them, as in Portnoy and Koenker's quantile regression. The interior-point method
solves that small problem, and solves it again with any rows that turn out to have crossed their kink.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .. import tall
from ..arrays import Array, stack, take, where_true
from ..certificate.multipliers import feasible, room
from ..losses import Loss, Piecewise
from ..objective import Risk
from .interior_point import around, interior_point
from .newton import line_search
from .protocol import Iterate, Job
from .steps import FeatureSteps

_NARROWING, _NARROWEST = 6, 1e-3  # of the rounding: at a time, and in all while as many rows stay on it
_SETTLED = 0.1  # a last step's typical change in the scores, as a share of the rounded stretch
_MOST_STEPS, _MOST_SOLVES = 100, 4
_MOST_NEAR = 0.7  # the share of the rows beyond which merging the others saves too little
_TIGHTER = 1e-3  # the small problem's tolerance, since its steps cost less than a refused certificate


class _Rounded(Piecewise):
    """Each kink gives way to a parabola of curvature 1/q."""

    def __init__(self, loss: Loss, q: float) -> None:
        assert isinstance(loss, Piecewise)
        self.classifies, self.lower, self.upper = loss.classifies, loss.lower, loss.upper
        self.q, self.middle = q, (loss.lower + loss.upper) / 2
        self.stretch = q * (loss.upper - loss.lower)
        self.epsilon = max(loss.epsilon - self.stretch / 4, 0)

    def slope(self, r: Array) -> Array:
        return super().slope(r + self.q * self.middle)  # which centers the parabola on the kink

    def distances(self, r: Array) -> Array:
        """From the nearest parabola."""
        outside = np.abs(r) - self.epsilon
        return np.abs(outside - outside.clip(0, self.stretch / 2))


class _State(NamedTuple):
    v: Array
    b: float
    q: float
    narrowing: float | None = None  # by which the next step divides q
    before: float = np.inf  # the rows on the last, wider parabolas
    near: Array | None = None  # once Newton's method has ended, the rows that stand for themselves
    inner: Any = None  # the interior-point method's state on them


def curved_rows(width: float) -> float:
    """How many rows the narrowest parabolas are to hold, for so many features."""
    return 2 * width + 200


def sieve(risk: Risk, steps: FeatureSteps, job: Job) -> Iterator[Iterate]:
    """It ends early, and leaves the problem to the next route, if a large share of the rows lie on a kink."""
    widest = 2 * (np.abs(risk.target).mean() or 1) / (risk.loss.upper - risk.loss.lower)
    state, best = job.state or _start(risk, steps, job.alpha, widest), None
    for best in islice(_narrow(risk, steps, state, _NARROWEST * widest), _MOST_STEPS):
        yield best
        state = best.state
    for _ in range(_MOST_SOLVES):
        if state.near is None or np.count_nonzero(state.near) > _MOST_NEAR * len(state.near):
            return
        merged = _Merged(risk, steps, state)
        start = state.inner or around(merged.risk, merged.steps, state.v, state.b, state.q / 20)
        for small in interior_point(merged.risk, merged.steps, job._replace(state=start, tol=_TIGHTER * job.tol)):
            if small.ready and (crossed := merged.crossed(small.state.v, small.state.b)).any():
                state = state._replace(near=state.near | crossed, inner=None)
                break
            whole = small._replace(alpha=merged.spread(small.alpha))
            if not small.ready:  # its first estimates are too hopeful to be taken at their word
                best = whole = whole if not best or small.gap < best.gap / 10 else best
            yield whole._replace(state=state._replace(inner=small.state))
        else:  # no row has crossed, and yet nothing was certified
            return


def _start(risk: Risk, steps: FeatureSteps, alpha: Array | None, widest: float) -> _State:
    """From zero, or from the multiple of the function of α that puts its free rows on their kinks."""
    if alpha is None or len(free := where_true(room(risk, alpha) > 0)) < 2:
        return _State(np.zeros(steps.width), 0.0, widest)
    scores = steps.scores(v := tall.combination(risk.signed(alpha), steps.lean))
    kinks = risk.signed(risk.target - risk.epsilon * np.sign(alpha))[free]
    size, b = np.linalg.lstsq(np.column_stack([scores[free], np.full(len(free), steps.intercept)]), kinks)[0]
    offsets = np.abs(np.abs(risk.residuals(size * scores + b)) - risk.epsilon)
    reach = max(np.quantile(offsets, 1.4 * curved_rows(steps.width) / len(alpha)), offsets[free].max())
    return _State(size * v, b, np.clip(2 * reach / (risk.loss.upper - risk.loss.lower), _NARROWEST * widest, widest))


def _narrow(risk: Risk, steps: FeatureSteps, state: _State, least: float) -> Iterator[Iterate]:
    """Newton steps until the state names the near rows: all of them, if their number has stopped falling.

    The true objective may rise on the way, so each iterate holds the best function and the best multipliers so far.
    """
    (v, b, q, narrowing, before, near, _), wanted, nothing = state, curved_rows(steps.width), np.zeros(len(risk.cost))
    loss, scores = _Rounded(risk.loss, q), steps.scores(v) if v.any() else nothing
    r, primal, dual = risk.residuals(scores + b), (np.inf, v), (0.0, nothing)
    while near is None:
        alpha, h = risk.cost * loss.slope(r), risk.cost * loss.curvature(r)
        if narrowing:  # aim for where the optimum would be if the same rows stayed on a narrower parabola
            center = np.copysign(loss.upper / 2, alpha) if loss.epsilon else loss.middle
            alpha += (narrowing - 1) * (h > 0) * (alpha - center * risk.cost)
            h, loss = narrowing * h, _Rounded(risk.loss, loss.q / narrowing)
        curved, beta = int(np.count_nonzero(h != 0)), risk.signed(alpha)
        step = steps.factor(h := h if curved else 1e-3 * risk.cost / loss.q)(nothing, nothing, v, beta)
        length = line_search(replace(risk, loss=loss), steps, v, r, step)
        v, b, scores = v + length * step.v, b + length * step.b, scores + length * step.scores
        r = risk.residuals(scores + b)
        primal = min(primal, (v @ v / 2 + risk.total(r), v), key=itemgetter(0))

        settled = not narrowing and h @ (step.scores + step.b) ** 2 < h.sum() * (_SETTLED * loss.stretch) ** 2
        narrowing = None
        if settled:
            dual = max(dual, _dual(risk, steps, risk.signed(beta + step.beta)), key=itemgetter(0))
            if curved <= 1.5 * wanted:
                distances = loss.distances(r) / np.sqrt(steps.diagonal + (steps.diagonal.mean() or 1))
                near = distances <= np.partition(distances, count := int(2 * max(curved, wanted)))[count]
            elif curved < 0.9 * before or loss.q > least:
                narrowing, before = min(_NARROWING, curved / wanted), curved
            else:
                near = np.ones(len(r), bool)
        state = _State(v, b, loss.q, narrowing, before, near)
        yield Iterate(primal[1], dual[1], primal[0], primal[0] - dual[0], False, state)


def _dual(risk: Risk, steps: FeatureSteps, alpha: Array) -> tuple[float, Array]:
    """The dual's value once α is made feasible, and that α."""
    alpha = feasible(risk, alpha, steps.intercept)
    w = tall.combination(risk.signed(alpha), steps.lean)
    return alpha @ risk.target - risk.conjugates(alpha).sum() - w @ w / 2, alpha


class _Merged:
    """The near rows, then the mean of each group of others that have the same sign and the same slope but zero."""

    def __init__(self, risk: Risk, steps: FeatureSteps, state: _State) -> None:
        assert state.near is not None
        self.whole, self.far, self.rows = (risk, steps), ~state.near, where_true(state.near)
        self.slopes = _Rounded(risk.loss, state.q).slope(risk.residuals(steps.scores(state.v) + state.b))
        groups = [
            (sign, end, costs)
            for sign in (1, -1)[: 1 + risk.loss.classifies]
            for end in (risk.loss.lower, risk.loss.upper)
            if end and (costs := risk.cost * (self.far & (self.slopes == end) & (risk.sign == sign))).any()
        ]
        totals = np.array([costs.sum() for *_, costs in groups])
        self.ends = totals * [end for _, end, _ in groups]
        self.shares = np.array([costs for *_, costs in groups]).reshape(-1, len(self.far)) / totals[:, None]
        own = risk.take(self.rows)
        self.risk = replace(
            own,
            sign=np.append(own.sign, [sign for sign, *_ in groups]),
            target=np.append(own.target, self.shares @ risk.target),
            cost=np.append(own.cost, totals),
            merged=len(groups),
        )
        features = stack([take(steps.features, self.rows), self.shares @ steps.lean])
        self.steps = FeatureSteps(features, steps.intercept, penalized=True)

    def spread(self, alpha: Array) -> Array:
        """The same multipliers for all the rows."""
        whole = self.whole[0].cost * self.slopes + (alpha[len(self.rows) :] - self.ends) @ self.shares
        whole[self.rows] = alpha[: len(self.rows)]
        return whole

    def crossed(self, v: Array, b: float) -> Array:
        risk, steps = self.whole
        return self.far & (risk.loss.slope(risk.residuals(steps.scores(v) + b)) != self.slopes)
