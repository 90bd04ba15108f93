"""The method of multipliers: constraints become springs, which stiffen as their multipliers settle.

Each step guesses which springs are stretched, folds those into the kernel, and solves that with the engines. A
wrong guess is corrected by a line search, which makes this a semismooth Newton method.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import minimize_scalar

from .. import existence, memory, parallel, routing
from ..arrays import EPS, Array
from ..certificate import Answer, better
from ..certificate.constrained import judge
from ..errors import NotCertified
from ..inputs import Limits
from ..objective import Objective
from ..recorder import Recorder
from ..sides import Sides
from ..solution import Fitted, Solution, not_certified
from ..spaces import WIDEST, FeatureSpace, KernelSpace
from ..spaces.constrained import SideSpace
from .budget import less_constraints, less_inner_features
from .conditioning import Conditioned

_MOST_STEPS = 150
_NEAR = 1e-3  # a shortfall from which another attempt is likely to succeed
_BY_CVXPY, _EXTENDED = 2_000, 10_000  # points, up to which to try the dual form, and long doubles
_STIFFENING, _STIFFER_IN_W = 30, 1e-10

type _Start = Solution | Array | None


class _Point(NamedTuple):
    v: Array
    scores: Array
    b: float

    def toward(self, other: _Point, length: float) -> _Point:
        pairs: Any = zip(self, other, strict=True)
        return _Point(*(own + length * (theirs - own) for own, theirs in pairs))


class _Springs(NamedTuple):
    """Where a search stands, and so what a later one resumes from."""

    gamma: Array
    softness: Array
    stretched: Array
    point: _Point | None = None
    explicit: bool = False  # whether that point is a w


def solve(objective: Objective, engine: str | None, warm_start: _Start, limits: Limits) -> Fitted:
    limits = less_inner_features(objective, limits)
    if not objective.sides:
        return routing.solve(objective, engine, warm_start, limits)
    with parallel.numerics(), closing(trace := Recorder(limits)):
        existence.refuse_conflicting_twins(objective)
        search = _Search(objective, limits, trace)
        for attempt in search.attempts(engine, warm_start):
            if solution := search.stiffen(*attempt):
                return solution
    # The dual form has no more digits, and knows no time limit.
    if not (engine or search.rounded) and objective.expanded.size <= _BY_CVXPY and limits.seconds == np.inf:
        from ..forms import Dual  # loads CVXPY

        with suppress(NotCertified):
            return cast(Fitted, Dual(objective).solve(tol=limits.tol))
    assert search.best
    raise not_certified(search.solution(search.best), [step.solver for step in trace.steps])


@dataclass
class _Search:
    objective: Objective
    limits: Limits
    trace: Recorder
    best: Answer | None = None
    bound: Answer | None = None  # the one with the highest dual value
    near_miss: Fitted | None = None  # the last attempt's, to resume from
    rounded: bool = False  # whether more digits might have helped an attempt

    def attempts(self, engine: str | None, start: _Start) -> Iterator[tuple[SideSpace, str | None, _Start]]:
        """Each depends on how the last one failed."""
        objective = self.objective
        for side in _side_spaces(objective, less_constraints(objective, 0, self.limits)):
            yield side, engine, self.near_miss or start
            if not self.rounded:
                # Pairwise moves end at an edge of a flat optimum, so degenerate constraints can make them cycle.
                by_pairs = self.trace.steps[-1].solver == "working_set" and not (engine or objective.loss.quadratic)
                if by_pairs and self.near_miss:
                    yield side, "interior_point", start
                return

    def stiffen(self, side: SideSpace, engine: str | None, start: _Start) -> Fitted | None:
        """The solution, if this certifies one or the user's limit is reached."""
        objective, limits, sides = self.objective, self.limits, side.sides
        floor, stiff = _least_softness(side)
        softness = stiff + 1e-2 * side.lengths**2 * ~sides.equal * (np.sum(~sides.equal) > 2)
        gamma, stretched, point, nearest, refusals = np.zeros(len(floor)), sides.equal, None, None, 0
        explicit = isinstance(side.space, FeatureSpace)
        alpha = routing.multipliers(objective, start) if isinstance(start, Solution) else start
        if isinstance(start, Fitted) and start._objective is objective:
            gamma, softness, stretched, point, was_explicit = start._resume or _around(start._answer, sides, stiff)
            point = point if was_explicit == explicit else None
        for _ in range(_MOST_STEPS):
            stretched = stretched & ~side.idle
            target, active = side.level + softness * gamma, np.flatnonzero(stretched)
            left = less_constraints(objective, len(active), limits)
            try:
                problem = Conditioned(side, active, target[active], softness[active])
            except np.linalg.LinAlgError:  # the springs are too stiff for these digits
                softness = floor = _STIFFENING * softness
                continue
            left = left.after(self.trace.seconds, 0)._replace(iterations=np.inf, progress=False)
            try:
                inner = routing.solve(problem.objective, engine, alpha, left._replace(tol=limits.tol / 4))
            except NotCertified as error:
                inner = error.solution
            v, b, alpha, forces = problem.recover(inner)
            answer = judge(side, v, alpha, forces, limits.tol)
            offered = self._offer(side, v, answer, inner.solver)
            if offered.certificate.certified:
                return self.solution(offered, _around(offered, sides, softness))
            if self.trace.spent and not inner.certificate.certified:
                return self.solution(offered, _Springs(gamma, softness, stretched, point, explicit))
            gains = not nearest or answer.certificate.shortfall < 0.8 * nearest.certificate.shortfall
            if (nearest := better(nearest, answer)) is answer and answer.certificate.shortfall < _NEAR:
                self.near_miss = self.solution(answer, _around(answer, sides, softness))

            if not problem.length:  # of equally good intercepts, the one that suits the constraints
                b = float(np.clip(answer.b, *inner.intercept_interval))
            new, pulls = _Point(v, answer.scores, b), side.values(answer.scores, b) < target
            agrees = np.array_equal(stretched, (sides.equal | np.where(stretched, forces > 0, pulls)) & ~side.idle)
            length = 1.0 if agrees or point is None else _line_search(side, point, new, target, softness)
            point = new if point is None else point.toward(new, length)
            if agrees or not length:
                refusals += (softness == floor).all() and not gains
                gamma, softness = answer.gamma, np.maximum(softness / _STIFFENING, floor)
                stretched = sides.equal | (gamma > 0) | (side.values(point.scores, point.b) < side.level)
            else:
                stretched = sides.equal | (side.values(point.scores, point.b) < target)
            if self.trace.spent:
                return self.solution(offered, _Springs(gamma, softness, stretched, point, explicit))
            if refusals > 3:
                break
        self.rounded |= not nearest or nearest.certificate.rounding > 0.1 * limits.tol * nearest.certificate.primal
        return None

    def _offer(self, side: SideSpace, v: Array, answer: Answer, solver: str) -> Answer:
        """That answer, or its function with earlier multipliers. Under degenerate constraints its own get worse."""
        own, bound, tol = answer.certificate, self.bound or answer, self.limits.tol
        self.bound = answer if own.dual > bound.certificate.dual else bound
        if not own.certified and own.primal_infeasibility <= tol and bound.certificate.dual >= (1 - tol) * own.primal:
            answer = better(answer, judge(side, v, bound.alpha, bound.gamma, tol)) or answer
        self.best, known = better(self.best, answer), answer.certificate
        self.trace.add(solver, known.primal, known.dual, known.shortfall)
        return answer

    def solution(self, answer: Answer, springs: _Springs | None = None) -> Fitted:
        return Fitted(self.objective, answer, self.trace.steps[-1].solver, tuple(self.trace.steps), springs)


def _around(answer: Answer, sides: Sides, softness: Array) -> _Springs:
    return _Springs(answer.gamma, softness, sides.equal | (answer.gamma > 0))


def _least_softness(side: SideSpace) -> tuple[Array, Array]:
    """Of the springs that rounding can tell from rigid ones: at the end, and to start with."""
    noise = side.space.gram.noise
    floor = 100 * EPS * (abs(side.sides.A) @ (noise + 1e-3 * noise.mean())) ** 2 + 1e-150
    if not isinstance(side.space, FeatureSpace):
        return floor / _STIFFENING, floor
    # There ψ is never squared, but stiffer springs blur the multipliers.
    stiff = 100 * EPS * (side.lengths**2 + np.where(side.tilt == 0, floor, floor / (100 * EPS)))
    return _STIFFER_IN_W * stiff, stiff


def _side_spaces(objective: Objective, limits: Limits) -> Iterator[SideSpace]:
    """The fastest first, then those that keep more digits."""
    expanded = objective.expanded
    phi = objective.kernel.feature_map(expanded.X)
    if phi and phi.size <= WIDEST and 40 * phi.size * expanded.size <= memory.budget(limits.memory):
        yield SideSpace(objective, FeatureSpace(expanded))
        return
    yield SideSpace(objective, KernelSpace(expanded, "fast"))
    yield SideSpace(objective, KernelSpace(expanded, "extended" if expanded.size <= _EXTENDED else "exact"))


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
