"""What the three forms share: building a CVXPY problem, solving it, and judging what comes back."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import linalg

from .. import existence, inputs, outliers, parallel
from ..arrays import EPS, Array, dense
from ..certificate import Answer, better, constrained, judge, snapped
from ..certificate.intercept import best_intercept
from ..certificate.record import ratio
from ..errors import InputError, TooLarge
from ..losses import Piecewise
from ..memory import describe
from ..notation import Formula
from ..objective import Objective
from ..solution import Fitted, Solution, Step, not_certified
from ..spaces import FeatureSpace, Space, careful_space
from ..spaces.constrained import SideSpace
from . import changed, solvers
from .instances import Instance, Point
from .page import Page
from .programs import Program

# Entries of K or φ(X). CVXPY and the solver hold about ten copies between them.
LARGEST_MATRIX = 16_000_000
HASTY_ROWS = 300  # up to which a hasty first try would save too little to risk a second
_SPARE = 100  # by how much outliers may loosen the tolerance that holds for the other rows
_AGREEMENT = 10  # in units of tol, between the solver's own value and the certified one
_HOPELESS = 0.03  # a gap that more of the same iterations will not close
OSQP_ROWS = 800  # beyond which Clarabel's dense factorization is the faster


class Sizes(NamedTuple):
    """How large the optimum and the multipliers are expected to be, in the user's convention."""

    objective: float
    alpha: float


class _Attempt(NamedTuple):
    answer: Answer
    solver: str
    point: Point

    @property
    def discrepancy(self) -> float:
        """The certificate mends b, the slacks and α, so it can hold where the solver's own point is far off."""
        certificate = self.answer.certificate
        return ratio(max(abs(self.point.value - certificate.primal) - certificate.gap, 0), certificate.primal)


class Form(ABC):
    """One model read as one program. It prints at any size; the CVXPY problem is built on first use."""

    def __init__(self, objective: Objective, program: Program, unknowns: dict[str, tuple[Formula, int]]) -> None:
        self._objective, self._program = objective, program
        if objective.intercept and not program.maximizes:
            unknowns["b"] = Formula("b", "b"), 0
        self._unknowns = unknowns | {name: (formula, objective.size) for name, formula in program.per_row.items()}
        self._unknowns |= program.side_unknowns
        self._extra: dict[str, cp.Constraint] = {}

    __copy__ = inputs.detached

    def __reduce__(self) -> tuple[Any, ...]:
        """A deep copy has variables of its own, without values."""
        if self._extra:
            raise TypeError("Added CVXPY constraints cannot be copied. Copy the plain form, and add them to that.")
        return type(self), (self._objective,)

    @property
    def problem(self) -> cp.Problem:
        return self._textbook.problem

    @property
    def variables(self) -> dict[str, cp.Variable]:
        """By the names that the printed program gives."""
        return {name: self._textbook.symbols[name] for name in self._unknowns}

    @property
    def constraints(self) -> dict[str, cp.Constraint]:
        """By the names that the printed program gives. After `solve`, each has its `dual_value`."""
        return dict(self._textbook.constraints)

    def subject_to(self, *constraints: cp.Constraint) -> Form:
        """This program with further CVXPY constraints on its `variables`, which the new form shares.

        No dual is known for the changed program, so its solution reports KKT residuals and claims no gap.
        """
        own = {variable.id for variable in self.variables.values()}
        for constraint in constraints:
            inputs.instance("constraint", constraint, cp.Constraint, 'form.variables["w"] >= 0')
            if not own & {variable.id for variable in constraint.variables()}:
                raise InputError(f"{constraint} uses none of this form's variables. Take them from form.variables.")
            if not constraint.is_dcp():
                raise InputError(f"{constraint} is not convex by CVXPY's rules. Write it as convex ≤ concave.")
        form = inputs.detached(self)
        form._extra = self._extra | {f"extra_{len(self._extra) + k}": one for k, one in enumerate(constraints, 1)}
        vars(form)["_textbook"] = self._textbook.extended(form._extra)
        return form

    def solve(self, solver: str | None = None, tol: float = 1e-6, **solver_options: Any) -> Solution:
        """Solve through CVXPY until the answer is certified to the relative gap `tol`, or raise `NotCertified`.

        By default OSQP takes a quadratic program and hands over to Clarabel, which takes the cones. Past 800 rows
        Clarabel goes first. `solver_options` go to the first solver.
        """
        objective, solution = self._objective, self._solve(solver, tol := inputs.tolerance(tol), solver_options)
        while isinstance(solution, Fitted) and not self._extra:
            # This program must keep its targets where they are, so outliers call for a smaller gap.
            reach = outliers.reach_for(objective, solution._answer.fit)
            needed = _SPARE * tol * outliers.share_within(objective, reach)
            if solution.certificate.relative_gap <= needed:
                break
            solution = self._solve(solver, needed, solver_options, "A few huge targets call for so small a tol. ")
        return solution

    def _solve(self, solver: str | None, tol: float, solver_options: dict[str, Any], why: str = "") -> Solution:
        objective, started = self._objective, time.perf_counter()
        names = [cp.OSQP, cp.CLARABEL] if isinstance(objective.loss, Piecewise) else [cp.CLARABEL]
        names = (
            [solvers.installed(solver)]
            if solver is not None
            else names[:: -1 if objective.size > OSQP_ROWS or self._extra else 1]
        )
        hasty = isinstance(objective.loss, Piecewise) and objective.size > HASTY_ROWS
        self._require_size()
        existence.refuse_conflicting_twins(objective)
        with parallel.numerics():
            if self._extra:
                return changed.solve(self, names, tol, solver_options)
            existence.refuse_unattained(self._space)
            found: list[_Attempt] = []
            trace: list[Step] = []
            for instance, name in self._attempts(names, found, tol, as_asked=bool(solver or solver_options)):
                rescaled = instance is not self._textbook
                for number, options in enumerate(solvers.settings(name, tol, hasty and not rescaled)):
                    options |= solver_options if name == names[0] else {}
                    if solvers.run(instance.problem, name, options, resume=number > 0) is None:
                        continue
                    certificate = (answer := self._judged(instance, tol)).certificate
                    found.append(_Attempt(answer, name + " (rescaled)" * rescaled, instance.snapshot(self._unknowns)))
                    trace.append(Step(name, time.perf_counter() - started, certificate.primal, certificate.dual))
                    if certificate.certified and found[-1].discrepancy <= _AGREEMENT * tol:
                        return self._adopted(found[-1], trace, in_place=not rescaled)
                    if instance.problem.status == cp.USER_LIMIT and certificate.shortfall > _HOPELESS:
                        break
            if certified := [attempt for attempt in found if attempt.answer.certificate.certified]:
                return self._adopted(min(certified, key=lambda attempt: attempt.discrepancy), trace, in_place=False)
            existence.refuse_infeasible(
                careful_space(replace(objective, sides=None)) if objective.sides else self._space
            )
            best = Fitted(objective, *self._best(found, tol), tuple(trace))
            if best.certificate.certified:  # w = 0 is optimal
                return best
            raise not_certified(best, names, f"{why}Try model.solve(). ")

    def _adopted(self, attempt: _Attempt, trace: list[Step], in_place: bool) -> Fitted:
        solution = Fitted(self._objective, attempt.answer, attempt.solver, tuple(trace))
        if not in_place:
            self._textbook.adopt(attempt.point, solution.intercept)
        return solution

    def _best(self, found: list[_Attempt], tol: float) -> tuple[Answer, str]:
        objective = self._objective
        v, gamma = self._space.lift(np.zeros(objective.expanded.size)), np.zeros(len(self._side_order))
        nothing = self._judge(v, np.zeros(objective.size), gamma, tol), "none"
        answers = [*(attempt[:2] for attempt in found), nothing]
        return min(answers, key=lambda pair: (pair[0].certificate.shortfall, pair[0].certificate.gap))

    def _attempts(
        self, names: list[str], found: list[_Attempt], tol: float, as_asked: bool
    ) -> Iterator[tuple[Instance, str]]:
        """The textbook problem with each solver, and rescaled ones that learn their scale from the answers `found`."""
        textbook_turn = 0 if as_asked or not self._is_ill_scaled() else 2
        for turn in range(4):
            rescales = turn != textbook_turn
            instance = self._rescaled(self._sizes(self._best(found, tol)[0])) if rescales else self._textbook
            for name in sorted(names, key=lambda name: rescales and name != cp.CLARABEL):
                yield instance, name

    def _is_ill_scaled(self) -> bool:
        """Whether the solvers would probably spend their time on the textbook problem in vain."""
        return False

    def _sizes(self, answer: Answer) -> Sizes:
        objective = self._objective
        risk, primal = objective.risk, answer.certificate.primal / objective.unit
        if not 0 < primal < np.inf or answer.certificate.relative_gap >= 1:
            gentle = objective.size * risk.scale**2 / (self._space.gram.diagonal.mean() or 1)
            primal = min(primal or np.inf, gentle) if objective.penalized else primal or 1.0
        return Sizes(objective.unit * primal, objective.unit * primal / risk.scale / objective.size)

    def _judge(self, v: Array, alpha: Array, gamma: Array, tol: float) -> Answer:
        if self._objective.sides:
            return constrained.judge(SideSpace(self._objective, self._space), v, alpha, gamma, tol)
        return judge(self._space, v, alpha, tol)

    def _judged(self, instance: Instance, tol: float) -> Answer:
        """The solver's answer, with its multipliers snapped to their bounds unless that spoils it."""
        objective, space, risk = self._objective, self._space, self._objective.risk
        v, gamma = np.nan_to_num(self._function(instance)), self._gamma(instance)
        scores = np.nan_to_num(space.scores(v))
        if objective.sides:
            b = sum(constrained.allowed_intercepts(SideSpace(objective, space), scores)) / 2
        else:
            b = best_intercept(risk, scores, objective.intercept)
        r = risk.residuals(scores[: objective.size] + b)
        alpha = self._multipliers(instance, r)
        exact = snapped(risk, alpha, r)
        snaps = exact is not alpha
        sparse_v = [space.lift(objective.coefficients(exact, gamma))] if self._program.maximizes and snaps else []
        answer = None
        for function, multipliers in [(w, exact) for w in [*sparse_v, v]] + [(v, alpha)] * snaps:
            answer = better(answer, self._judge(function, multipliers, gamma, tol))
            if answer and answer.certificate.certified:
                break
        assert answer
        return answer

    def _multipliers(self, instance: Instance, r: Array) -> Array:
        """α in C units. A primal holds it as its constraints' multipliers or, if smooth, as the loss's slope."""
        objective = self._objective
        if not isinstance(objective.loss, Piecewise):
            return objective.risk.cost * objective.loss.slope(r)
        pushing_up = sum(map(instance.multiplier, ("margin", "fit", "above")))
        return (pushing_up - instance.multiplier("below")) / objective.unit

    @cached_property
    def _side_order(self) -> Array:
        """The side constraints' rows as the programs have them: the inequalities first."""
        sides = self._objective.sides
        return np.argsort(sides.equal, kind="stable") if sides else np.arange(0)

    def _side_multipliers(self, instance: Instance) -> list[Array]:
        signs = {"side": 1, "side_equal": -1}
        return [sign * instance.multiplier(name) for name, sign in signs.items() if name in instance.constraints]

    def _gamma(self, instance: Instance) -> Array:
        gamma = np.zeros(len(self._side_order))
        gamma[self._side_order] = np.concatenate([gamma[:0], *self._side_multipliers(instance)])
        return gamma / self._objective.unit

    @cached_property
    def _space(self) -> Space:
        return careful_space(self._objective.expanded)

    @cached_property
    def _textbook(self) -> Instance:
        self._require_size()
        variables = {name: cp.Variable(size or (), name=name) for name, (_, size) in self._unknowns.items()}
        return Instance(self._objective, self._program, variables | self._symbols(variables))

    def _rescaled(self, sizes: Sizes) -> Instance:
        """An equivalent problem on centered data, whose variables and optimum are of order one."""
        objective = self._objective
        symbols = {name: objective.risk.scale * cp.Variable(size or ()) for name, (_, size) in self._unknowns.items()}
        symbols |= self._rescaled_symbols(sizes)
        return Instance(objective, self._program, symbols, sizes.objective, objective.offset)

    @cached_property
    def _K(self) -> Array:
        self._require_size()
        K = self._objective.kernel(self._objective.expanded.X)
        return (K + K.T) / 2

    @cached_property
    def _spectrum(self) -> tuple[Array, Array, Array | None]:
        """The Gram matrix's eigenvalues above rounding, their vectors and, in a space of features, their directions."""
        space, intercept = self._space, self._objective.intercept
        if isinstance(space, FeatureSpace):  # whose singular values have twice the digits
            features = dense(space.matrix)
            vectors, roots, directions = linalg.svd(features - features.mean(axis=0) * intercept, full_matrices=False)
            values, floor = roots**2, (8 * EPS * np.linalg.norm(features)) ** 2
        else:
            K = space.gram.block()
            floor = 8 * EPS * np.trace(K)
            if intercept:
                K -= K.mean(axis=0)
                K -= K.mean(axis=1)[:, None]
            (values, vectors), directions = linalg.eigh(K), None
            vectors -= vectors.mean(axis=0) * intercept  # rounding mixes the constant into those of tiny eigenvalues
        if not (kept := values > floor).any():
            return np.ones(1), np.zeros((len(vectors), 1)), None
        return values[kept], vectors[:, kept], None if directions is None else directions[kept].T

    def _require_size(self) -> None:
        self._require_entries("The Gram matrix", size := self._objective.expanded.size, size**2)

    def _require_entries(self, what: str, columns: int, entries: int) -> None:
        if entries > LARGEST_MATRIX:
            raise TooLarge(
                f"{what} of this form would be {self._objective.expanded.size:,} × {columns:,} "
                f"({describe(8 * entries)}, and about ten times that inside CVXPY); the limit is "
                f"{LARGEST_MATRIX:,} entries. Use model.solve(), which never builds it."
            )

    @abstractmethod
    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        """What this form's own terms stand for."""

    @abstractmethod
    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]: ...

    @abstractmethod
    def _function(self, instance: Instance) -> Array:
        """The solved function, as a vector of the space."""

    @abstractmethod
    def _definition(self) -> Formula: ...

    def _page(self) -> Page:
        return Page(self._objective, self._program, self._unknowns, self._definition(), self._extra)

    def __repr__(self) -> str:
        return self._page().text()

    def latex(self) -> str:
        """The program as an `aligned` environment, for use in display math."""
        return self._page().latex()

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
