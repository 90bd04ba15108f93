"""Running routes until one is certified, the user's limits are reached, or none is left."""

from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from . import existence, memory, parallel
from .arrays import EPS, Array
from .certificate import Answer, better, feasible, judge
from .certificate.gap import constant_suffices
from .certificate.record import ratio
from .engines.protocol import Iterate, Job
from .errors import InputError
from .inputs import Limits
from .objective import Objective
from .recorder import Recorder
from .routes import ENGINES, Planner, Route
from .solution import Fitted, Solution, not_certified
from .spaces import Space

# A route has stalled after so many refused certificates in a row, with neither the true nor the estimated gap halved.
# Pairwise moves get no second try if the gap is rounding, since they would only offer the same point again.
_PATIENCE = 8

type _Place = tuple[int, str, tuple[bool, ...]]  # a route's number and engine, and what the memory affords


class _Resume(NamedTuple):
    """Where a solve was cut short."""

    route: _Place
    state: Any
    alpha: Array | None = None  # the last, whose gap need not be the least


@dataclass
class _Search:
    objective: Objective
    tol: float
    trace: Recorder
    best: Answer | None = None
    solver: str = ""
    blurred: bool = False  # the last gap that was refused was nearly all rounding

    def offer(self, answer: Answer, solver: str) -> None:
        if better(self.best, answer) is answer:
            self.best, self.solver = answer, solver

    def follow(self, place: _Place, route: Route, space: Space, job: Job) -> Fitted | None:
        """The solution, if this route certifies one or the user's limit is reached on it."""
        unit, least, refusals = self.objective.unit, np.full(2, np.inf), 0
        iterate = safe = None  # the second is the last that was no bid for the exact optimum
        with suppress(np.linalg.LinAlgError):
            for iterate in route.run(space, job):
                parallel.stop_if_abandoned()
                primal, gap = unit * iterate.primal, unit * iterate.gap
                self.trace.add(route.engine, primal, primal - gap, ratio(gap, primal))
                cut_short, first = self.trace.spent, len(self.trace.steps) == 1
                # The certificate knows at once if a constant will do, which an engine would only approach.
                if not (iterate.ready or cut_short or (first and constant_suffices(self.objective))):
                    safe = iterate
                    continue
                answer = _judged(space, iterate, self.tol)
                self.offer(answer, route.engine)
                if answer.certificate.certified:
                    return self.solution()
                if cut_short:
                    if iterate.ready and safe:
                        self.offer(_judged(space, safe, self.tol), route.engine)
                    return self.solution(_Resume(place, iterate.state, iterate.alpha))
                gaps = np.array([answer.certificate.shortfall, max(iterate.gap, EPS * iterate.primal)])
                least, refusals = (np.fmin(least, gaps), 0) if (gaps < least / 2).any() else (least, refusals + 1)
                self.blurred = answer.certificate.rounding > max(self.tol * primal, answer.certificate.gap / 1.1)
                if refusals >= (1 if self.blurred and route.engine == "working_set" else _PATIENCE):
                    break
        if iterate is not None and not iterate.ready:
            self.offer(_judged(space, iterate, self.tol), route.engine)
        return self.solution() if self.best and self.best.certificate.certified else None

    def solution(self, resume: _Resume | None = None) -> Fitted:
        assert self.best
        return Fitted(self.objective, self.best, self.solver, tuple(self.trace.steps), resume)


def _judged(space: Space, iterate: Iterate, tol: float) -> Answer:
    v = space.lift(space.objective.risk.sign * iterate.alpha) if iterate.v is None else iterate.v
    return judge(space, v, iterate.alpha, tol)


def solve(objective: Objective, engine: str | None, start: Solution | Array | None, limits: Limits) -> Fitted:
    """`start` is an earlier solution on the same rows, or multipliers in C units."""
    solution, failed = _best(objective, engine, start, limits)
    if failed:  # raised here, so that the traceback holds no kernel values
        raise not_certified(solution, failed)
    return solution


def _best(
    objective: Objective, engine: str | None, start: Solution | Array | None, limits: Limits
) -> tuple[Fitted, list[str]]:
    """Also the engines that were tried, if they all failed."""
    trace, tol = Recorder(limits), limits.tol
    job = Job(min(tol, limits.aim), _spare_memory(objective, limits.memory), trace.started + limits.seconds)
    with parallel.numerics(), closing(trace):
        planner = Planner(objective, job.memory, engine)
        wanted = _named(planner, engine) if engine else enumerate(planner.routes())
        existence.refuse_conflicting_twins(objective)
        search, resume = _Search(objective, tol, trace), None
        alpha = multipliers(objective, start) if isinstance(start, Solution) else start
        alpha = alpha if alpha is None else feasible(objective.risk, alpha, objective.intercept)
        if isinstance(start, Fitted) and start._objective is objective:
            search.offer(replace(start._answer, certificate=replace(start.certificate, tol=tol)), start.solver)
            if start.certificate.shortfall <= tol:
                return search.solution(), []
            if (resume := start._resume) and resume.route[2] == planner.affords:
                wanted = [*wanted]
                alpha = alpha if resume.alpha is None else feasible(objective.risk, resume.alpha, objective.intercept)
                wanted = [(number, route) for number, route in wanted if number >= resume.route[0]] or wanted

        examined: list[Space] = []
        tried: list[str] = []
        for number, route in wanted:
            space = route.space()
            tried.append(route.engine)
            if space not in examined:
                existence.refuse_unattained(space)
            place = number, route.engine, planner.affords
            state = resume.state if resume and resume.route == place else None
            attempt = job._replace(alpha=alpha, state=state, iterations=limits.iterations - len(trace.steps))
            if solution := search.follow(place, route, space, attempt):
                return solution, []
            planner.blurred = search.blurred
            if space not in examined:
                examined.append(space)
                existence.refuse_infeasible(space, np.inf if limits.memory is None else memory.budget(limits.memory))
            if search.best and search.best.certificate.relative_gap < 1:
                alpha = search.best.alpha
        if search.best is None:
            space = examined[0]
            search.offer(judge(space, space.lift(np.zeros(objective.size)), np.zeros(objective.size), tol), "none")
        return search.solution(), tried


def _named(planner: Planner, engine: str) -> Iterable[tuple[int, Route]]:
    routes = [*planner.routes(), *planner.on_request()]
    if not (named := [(number, route) for number, route in enumerate(routes) if route.engine == engine]):
        usable = [name for name in ENGINES if any(route.engine == name for route in routes)]
        raise InputError(
            f"solver={engine!r} does not apply to this loss, kernel and data. Use one of {usable}, or None."
        )
    return named


def multipliers(objective: Objective, earlier: Solution) -> Array:
    alpha = np.asarray(earlier.alpha)
    if len(alpha) != len(objective.data.y):
        raise InputError(
            f"warm_start has {len(alpha)} rows but this model has {len(objective.data.y)}. "
            "Give a solution of a model on the same rows."
        )
    return alpha[objective.rows] / (earlier._predictor.penalty_weight or 1)


def _spare_memory(objective: Objective, limit: float | str | None) -> float:
    """What is left of the budget for kernel values and factors, after the copies of X and the per-row vectors."""
    budget = memory.budget(limit)
    needed = memory.working_copies(objective.X, objective.size)
    spare = max(budget - needed, budget / 4 if limit is None else 0)
    if limit is not None:
        least = needed + max(Planner(objective, spare).least_memory, memory.SMALLEST_BUDGET / 4)
        memory.require_budget(limit, least, f"this model needs for working copies of {objective.size:,} rows")
    return spare
