"""Solving with the outliers drawn in, and stating the answer for the true targets."""

import time
from dataclasses import replace

import numpy as np

from .arrays import EPS, Array
from .certificate.record import ratio
from .constrained import multipliers
from .errors import NotCertified
from .inputs import Limits
from .objective import Objective
from .outliers import FARTHER, drawn_in, first_reach
from .solution import Fitted, Solution


def solve(objective: Objective, engine: str | None, start: Solution | Array | None, limits: Limits) -> Fitted:
    if isinstance(start, Fitted) and start._objective is objective and isinstance(start._resume, Fitted):
        start, drawn = start._resume, start._resume._objective
    else:
        drawn = drawn_in(objective, first_reach(objective.loss, objective.risk.target))
    while drawn is not objective:
        started = time.perf_counter()
        try:
            start = inner = multipliers.solve(drawn, engine, start, limits)
        except NotCertified:
            break
        whole, answer = _restated(objective, inner), inner._answer
        outward = np.sign(objective.risk.target - drawn.risk.target) * (answer.scores[: drawn.size] + answer.b)
        if not inner.certificate.certified or (whole.certificate.certified and outward.max() < drawn.risk.scale / 2):
            return whole
        limits = limits.after(time.perf_counter() - started, len(inner.trace))
        drawn = drawn_in(objective, FARTHER * drawn.risk.scale)
    return multipliers.solve(objective, engine, start, limits)


def _restated(objective: Objective, inner: Fitted) -> Fitted:
    """The same function and multipliers, with what the true targets add to the primal and the dual value."""
    answer, known, true, near = inner._answer, inner.certificate, objective.risk, inner._objective.risk
    scores = answer.scores[: objective.size] + answer.b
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
        rounding=known.rounding + rounding,
        stationarity=known.stationarity * ratio(known.primal, primal) ** 0.5,
        complementarity=ratio(shares.sum(), primal),
        per_row=shares,
    )
    trace = tuple(step._replace(primal=step.primal + more, dual=step.dual + more) for step in inner.trace)
    return Fitted(objective, replace(answer, certificate=certificate), inner.solver, trace, inner)
