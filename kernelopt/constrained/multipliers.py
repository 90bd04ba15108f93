"""The method of multipliers: constraints become springs, which stiffen as their multipliers settle.

Each step guesses which springs are stretched, folds those into the kernel, and solves that with the engines. A
wrong guess is corrected by a line search, which makes this a semismooth Newton method.
"""

import time
from contextlib import closing, suppress
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import minimize_scalar

from .. import existence, memory, parallel, routing
from ..arrays import EPS, Array
from ..certificate import Answer, better
from ..certificate.constrained import judge
from ..errors import NotCertified
from ..inputs import Limits
from ..kernels.operands import dense_entries
from ..objective import Objective
from ..progress import Progress
from ..solution import Fitted, Solution, Step, not_certified
from ..spaces import WIDEST, FeatureSpace, KernelSpace
from ..spaces.constrained import SideSpace
from .conditioning import Conditioned

_MOST_STEPS = 150
_BY_CVXPY = 2_000  # points
_STIFFENING, _STIFFER_IN_W = 30, 1e-10


class _Point(NamedTuple):
    v: Array
    scores: Array
    b: float

    def toward(self, other: _Point, length: float) -> _Point:
        pairs: Any = zip(self, other, strict=True)
        return _Point(*(own + length * (theirs - own) for own, theirs in pairs))


def solve(objective: Objective, engine: str | None, warm_start: Solution | Array | None, limits: Limits) -> Fitted:
    limits = _less_inner_features(objective, limits)
    if not objective.sides:
        return routing.solve(objective, engine, warm_start, limits)
    trace: list[Step] = []
    started, best = time.perf_counter(), None
    bound: Answer | None = None  # the one with the highest dual value
    with parallel.numerics(), closing(Progress(limits.progress, limits.tol)) as bar:
        existence.refuse_conflicting_twins(objective)
        side = _side_space(objective, _less_constraints(objective, 0, limits))
        sides, gram = side.sides, side.space.gram
        # The softest springs that rounding can tell from none, and how far a unit force moves each value.
        floor = 100 * EPS * (abs(sides.A) @ (gram.noise + 1e-3 * gram.noise.mean())) ** 2 + 1e-150
        stiff = floor
        if isinstance(side.space, FeatureSpace):  # there ψ is never squared, but stiffer springs blur the multipliers
            stiff = 100 * EPS * (side.lengths**2 + np.where(side.tilt == 0, floor, floor / (100 * EPS)))
            floor = _STIFFER_IN_W * stiff
        softness = stiff + 1e-2 * side.lengths**2 * ~sides.equal * (np.sum(~sides.equal) > 2)
        gamma, point = np.zeros(len(floor)), None
        alpha = routing.multipliers(objective, warm_start) if isinstance(warm_start, Solution) else warm_start
        if isinstance(warm_start, Fitted) and warm_start._objective is objective:
            gamma = warm_start._answer.gamma
            softness = warm_start._resume if warm_start._resume is not None else stiff
        stretched, refusals = sides.equal | (gamma > 0), 0
        for _ in range(_MOST_STEPS):
            stretched &= ~side.idle
            target, active = side.level + softness * gamma, np.flatnonzero(stretched)
            left = _less_constraints(objective, len(active), limits)
            problem = Conditioned(side, active, target[active], softness[active])
            left = left.after(time.perf_counter() - started, 0)._replace(iterations=np.inf, progress=False)
            try:
                inner = routing.solve(problem.objective, engine, alpha, left._replace(tol=limits.tol / 4))
            except NotCertified as error:
                inner = error.solution
            v, b, alpha, forces = problem.recover(inner)
            answer = judge(side, v, alpha, forces, limits.tol)
            nearest = answer
            if bound and not answer.certificate.certified and _closes(answer, bound, limits.tol):
                nearest = better(answer, judge(side, v, bound.alpha, bound.gamma, limits.tol)) or answer
            bound = answer if not bound or answer.certificate.dual > bound.certificate.dual else bound
            best, certificate = better(best, nearest), nearest.certificate
            trace.append(Step(inner.solver, time.perf_counter() - started, certificate.primal, certificate.dual))
            bar.update(inner.solver, certificate.shortfall)
            if certificate.certified or trace[-1].seconds >= limits.seconds or len(trace) >= limits.iterations:
                return Fitted(objective, nearest, inner.solver, tuple(trace), softness)

            if not problem.length:  # of equally good intercepts, the one that suits the constraints
                b = float(np.clip(answer.b, *inner.intercept_interval))
            new, pulls = _Point(v, answer.scores, b), side.values(answer.scores, b) < target
            agrees = np.array_equal(stretched, (sides.equal | np.where(stretched, forces > 0, pulls)) & ~side.idle)
            length = 1.0 if agrees or point is None else _line_search(side, point, new, target, softness)
            point = new if point is None else point.toward(new, length)
            if agrees or not length:
                refusals += (softness == floor).all()
                gamma, softness = answer.gamma, np.maximum(softness / _STIFFENING, floor)
                stretched = sides.equal | (gamma > 0) | (side.values(point.scores, point.b) < side.level)
            else:
                stretched = sides.equal | (side.values(point.scores, point.b) < target)
            if refusals > 3:
                break
    assert isinstance(best, Answer)
    # Degenerate constraints can make the steps cycle, which CVXPY's solvers do not. They have no more digits, though.
    rounded = best.certificate.rounding > limits.tol * best.certificate.primal
    if engine is None and objective.expanded.size <= _BY_CVXPY and not rounded:
        from ..forms import Dual  # loads CVXPY

        with suppress(NotCertified):
            return cast(Fitted, Dual(objective).solve(tol=limits.tol))
    raise not_certified(Fitted(objective, best, inner.solver, tuple(trace)), [step.solver for step in trace])


def _closes(answer: Answer, bound: Answer, tol: float) -> bool:
    """Whether earlier multipliers may certify this function. Under degenerate constraints its own get worse."""
    known = answer.certificate
    return known.primal_infeasibility <= tol and known.primal - bound.certificate.dual <= tol * known.primal


def _less_constraints(objective: Objective, active: int, limits: Limits) -> Limits:
    """With the memory that is left after the constraints' kernel values, and the copies of so many `active` ones."""
    if limits.memory is None or not objective.sides:
        return limits
    count, rows = len(objective.sides.level), objective.expanded.size
    own, most = (22 * count * (rows + count) + 34 * held * (rows + held) for held in (active, count))
    return _less(limits, own, most, rows, "these constraints may need")


def _less_inner_features(objective: Objective, limits: Limits) -> Limits:
    """With the memory that is left after features inside a kernel, as in Fourier + Gaussian, whose φ is infinite."""
    kernel = objective.kernel
    if limits.memory is None or ((phi := kernel.feature_map(objective.X)) and not phi.rounds):
        return limits
    width = dense_entries(kernel.evaluator(row := objective.X[:1], "exact").left(row))
    if width <= 2 * row.shape[-1] + 16:  # the working copies of X allow for that
        return limits
    own = 32 * objective.size * width
    return _less(limits, own, own, objective.size, "these features need")


def _less(limits: Limits, own: float, most: float, rows: int, what: str) -> Limits:
    """With `own` bytes set aside. A refusal names what would hold the `most` that they can come to."""
    budget, rest = memory.budget(limits.memory), memory.SMALLEST_BUDGET + 1_000 * rows
    if budget < own + rest:
        memory.require_budget(limits.memory, most + rest, what)
    return limits._replace(memory=budget - own)


def _side_space(objective: Objective, limits: Limits) -> SideSpace:
    expanded = objective.expanded
    phi = objective.kernel.feature_map(expanded.X)
    explicit = phi and phi.size <= WIDEST and 40 * phi.size * expanded.size <= memory.budget(limits.memory)
    return SideSpace(objective, FeatureSpace(expanded) if explicit else KernelSpace(expanded, "fast"))


def _line_search(side: SideSpace, old: _Point, new: _Point, target: Array, softness: Array) -> float:
    risk = side.objective.risk

    def value(length: float) -> float:
        v, scores, b = old.toward(new, length)
        springs = side.sides.misses(side.values(scores, b), target) ** 2 @ (1 / softness)
        return (side.space.squared_norm(v, scores) + springs) / 2 + risk.total(
            risk.residuals(scores[: len(risk.cost)] + b)
        )

    found = minimize_scalar(lambda log: value(np.exp(log)), bounds=(-30, 0), method="bounded")
    # A little past the minimum, so that the spring which stopped the step is stretched. Zero if nothing is gained.
    return min(1.0, 1.001 * np.exp(found.x)) if found.fun < (1 - 1e-13) * value(0) else 0.0
