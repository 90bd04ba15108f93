"""Solving with the outliers drawn in, and stating the answer for the true targets."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .arrays import EPS, Array
from .certificate.record import ratio
from .constrained import multipliers
from .errors import NotCertified
from .inputs import Limits
from .objective import Objective
from .outliers import SWAMPED, drawn_in, reach_for, share_within
from .solution import Fitted, Solution

_AT_FIRST = 1e4  # times the least reach. Starting far out costs little, and shows how far the function goes


class _Stage(NamedTuple):
    inner: Fitted
    least: float  # the reach is not to go below this


def solve(objective: Objective, engine: str | None, start: Solution | Array | None, limits: Limits) -> Fitted:
    least, best = reach_for(objective), None
    if share_within(objective, least) > 1 / SWAMPED:
        return multipliers.solve(objective, engine, start, limits)
    drawn = drawn_in(objective, _AT_FIRST * least)
    if isinstance(start, Fitted) and start._objective is objective:
        start, least = start._resume if isinstance(start._resume, _Stage) else (start, least)
        drawn = start._objective
    while True:
        started = time.perf_counter()
        try:
            start = inner = multipliers.solve(drawn, engine, start, limits)
        except NotCertified:
            if drawn is objective:
                raise
            return best or multipliers.solve(objective, engine, None, limits)
        whole = inner if drawn is objective else _restated(objective, inner, least)
        if not inner.certificate.certified:
            return whole
        limits, scores = limits.after(time.perf_counter() - started, len(inner.trace)), inner._answer.fit
        outward = np.sign(objective.risk.target - drawn.risk.target) * scores
        if not whole.certificate.certified or outward.max() > drawn.risk.scale / 2:  # it has followed them out
            drawn = drawn_in(objective, least := 100 * drawn.risk.scale)
            continue
        reach = max(least, reach_for(objective, scores))
        if share_within(drawn, reach) > 1 / SWAMPED:
            return whole
        best, drawn = whole, drawn_in(objective, reach)


def _restated(objective: Objective, inner: Fitted, least: float) -> Fitted:
    """The same function and multipliers, with what the true targets add to the primal and the dual value."""
    answer, known, true, near = inner._answer, inner.certificate, objective.risk, inner._objective.risk
    scores = inner._answer.fit
    losses = objective.unit * (true.losses(true.residuals(scores)) - near.losses(near.residuals(scores)))
    more_shares = np.abs(losses - objective.unit * answer.alpha * (true.target - near.target))
    more, rounding = float(losses.sum()), float(16 * EPS * np.abs(losses).sum())
    primal, gap = known.primal + more, known.gap + float(more_shares.sum()) + rounding
    shares = objective.spread(known.shares[objective.rows] + more_shares)
    certificate = replace(
        known,
        primal=primal,
        dual=primal - gap,
        gap=gap,
        relative_gap=ratio(gap, primal),
        tol=known.tol if known.certified else known.tol * known.primal / primal,  # so that it does not pass too soon
        rounding=known.rounding + rounding,
        stationarity=known.stationarity * ratio(known.primal, primal) ** 0.5,
        complementarity=ratio(shares.sum(), primal),
        per_row=shares,
    )
    trace = tuple(step._replace(primal=step.primal + more, dual=step.dual + more) for step in inner.trace)
    return Fitted(objective, replace(answer, certificate=certificate), inner.solver, trace, _Stage(inner, least))
