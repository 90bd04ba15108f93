"""The three forms: each pairs a way to build its program with a way to recover the answer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import linalg, sparse

from .. import existence, inputs, parallel
from ..arrays import EPS, Array, dense, frozen
from ..certificate import Answer, better, judge, snapped
from ..certificate.intercept import best_intercepts
from ..errors import InputError, TooLarge
from ..losses import Piecewise
from ..memory import describe
from ..notation import PRODUCT, Formula, superscript, table, words
from ..objective import Objective
from ..solution import Solution, Step, not_certified
from ..spaces import FeatureSpace, Space, careful_space
from . import programs, solvers
from .instances import Instance
from .programs import Program
from .terms import symbol

# Entries of K or φ(X). CVXPY and the solver hold about ten copies between them.
LARGEST_MATRIX = 16_000_000
OSQP_ROWS = 800  # beyond which Clarabel's dense factorization is the faster


class Sizes(NamedTuple):
    """How large the optimum and the multipliers are expected to be, in the user's convention."""

    objective: float
    alpha: float


class Form(ABC):
    """One model read as one program. It prints at any size; the CVXPY problem is built on first use."""

    def __init__(self, objective: Objective, program: Program, unknowns: dict[str, tuple[Formula, int]]) -> None:
        self._objective, self._program = objective, program
        if objective.intercept and not program.maximizes:
            unknowns["b"] = Formula("b", "b"), 0
        self._unknowns = unknowns | {name: (formula, objective.size) for name, formula in program.per_row.items()}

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

    def solve(self, solver: str | None = None, tol: float = 1e-6, **solver_options: Any) -> Solution:
        """Solve through CVXPY until the answer is certified to the relative gap `tol`, or raise `NotCertified`.

        By default OSQP takes a quadratic program and hands over to Clarabel, which takes the cones.
        Past 800 rows Clarabel goes first.
        `solver_options` go to the first solver.
        """
        tol, objective, started = inputs.tolerance(tol), self._objective, time.perf_counter()
        quadratic = isinstance(objective.loss, Piecewise)
        names = [solvers.installed(solver)] if solver is not None else [cp.OSQP] * quadratic + [cp.CLARABEL]
        if objective.size > OSQP_ROWS:
            names.reverse()
        self._require_size()
        existence.refuse_conflicting_twins(objective)
        with parallel.numerics():
            space, textbook = self._space, self._textbook
            existence.refuse_unattained(space)
            zeros = np.zeros(objective.size)
            best, used, trace = judge(space, space.lift(zeros), zeros, tol), "none", []
            for instance, name in self._attempts(names, lambda: best):  # noqa: B023
                for number, options in enumerate(solvers.settings(name, tol)):
                    if not solvers.run(
                        instance.problem, name, options | (solver_options if name == names[0] else {}), number > 0
                    ):
                        continue
                    answer = self._judged(instance, tol)
                    trace.append(
                        Step(name, time.perf_counter() - started, answer.certificate.primal, answer.certificate.dual)
                    )
                    if better(answer, best) is answer:
                        best, used = answer, name + " (rescaled)" * (instance is not textbook)
                    if answer.certificate.certified:
                        solution = Solution(
                            objective, answer, name + " (rescaled)" * (instance is not textbook), tuple(trace)
                        )
                        if instance is not textbook:
                            textbook.adopt(instance, list(self._unknowns), solution.intercept)
                        return solution
            existence.refuse_infeasible(space)
        raise not_certified(Solution(objective, best, used, tuple(trace)), names, "Try model.solve(). ")

    def _attempts(self, names: list[str], best: Any) -> Iterator[tuple[Instance, str]]:
        """The textbook problem with each solver, then rescaled ones that learn their scale from the best answer."""
        for name in names:
            yield self._textbook, name
        for _ in range(3):
            instance = self._rescaled(self._sizes(best()))
            for name in names[::-1]:
                yield instance, name

    def _sizes(self, answer: Answer) -> Sizes:
        objective = self._objective
        risk, primal = objective.risk, answer.certificate.primal / objective.unit
        if not 0 < primal < np.inf or answer.certificate.relative_gap >= 1:
            gentle = objective.size * risk.scale**2 / (self._space.gram.diagonal.mean() or 1)
            primal = min(primal or np.inf, gentle) if objective.penalized else primal or 1.0
        return Sizes(objective.unit * primal, objective.unit * primal / risk.scale / objective.size)

    def _judged(self, instance: Instance, tol: float) -> Answer:
        """The solver's answer, with its multipliers snapped to their bounds unless that spoils it."""
        space, risk = self._space, self._objective.risk
        v = np.nan_to_num(self._function(instance))
        scores = np.nan_to_num(space.scores(v))
        r = risk.residuals(scores + (np.mean(best_intercepts(risk, scores)) if self._objective.intercept else 0))
        alpha = self._multipliers(instance, r)
        exact = snapped(risk, alpha, r)
        sparse_v = [space.lift(risk.sign * exact)] if self._program.maximizes and exact is not alpha else []
        answer = None
        for candidate in [(w, exact) for w in [*sparse_v, v]] + [(v, alpha)] * (exact is not alpha):
            answer = better(answer, judge(space, *candidate, tol))
            if answer and answer.certificate.certified:
                break
        assert answer
        return answer

    def _multipliers(self, instance: Instance, r: Array) -> Array:
        """α in C units. A primal holds it as the multipliers of its constraints or, if smooth, as the loss's slope."""
        objective = self._objective
        if not instance.constraints:
            return objective.risk.cost * objective.loss.slope(r)
        return (
            sum(map(instance.multiplier, ("margin", "fit", "above"))) - instance.multiplier("below")
        ) / objective.unit

    @cached_property
    def _space(self) -> Space:
        return careful_space(self._objective)

    @cached_property
    def _textbook(self) -> Instance:
        self._require_size()
        variables = {name: cp.Variable(size or (), name=name) for name, (_, size) in self._unknowns.items()}
        return Instance(self._objective, self._program, variables | self._symbols(variables))

    def _rescaled(self, sizes: Sizes) -> Instance:
        """An equivalent problem on centered data, whose variables and optimum are of order one."""
        objective = self._objective
        symbols = {name: objective.risk.scale * cp.Variable(size or ()) for name, (_, size) in self._unknowns.items()}
        symbols["y"] = objective.data.y[objective.rows] - objective.offset
        return Instance(objective, self._program, symbols | self._rescaled_symbols(sizes), sizes.objective)

    @cached_property
    def _K(self) -> Array:
        self._require_size()
        K = self._objective.kernel(self._objective.X)
        return (K + K.T) / 2

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """The eigenvalues above rounding, and their vectors, of the Gram matrix as the space holds it."""
        K = self._space.gram.block()
        floor = 8 * EPS * np.trace(K)
        if self._objective.intercept:
            K -= K.mean(axis=0)
            K -= K.mean(axis=1)[:, None]
        values, vectors = linalg.eigh(K)
        kept = values > floor
        return (values[kept], vectors[:, kept]) if kept.any() else (np.ones(1), np.zeros((len(K), 1)))

    def _require_size(self) -> None:
        self._require_entries("The Gram matrix", self._objective.size, self._objective.size**2)

    def _require_entries(self, what: str, columns: int, entries: int) -> None:
        if entries > LARGEST_MATRIX:
            raise TooLarge(
                f"{what} of this form would be {self._objective.size:,} × {columns:,} ({describe(8 * entries)}, and "
                f"about ten times that inside CVXPY); the limit is {LARGEST_MATRIX:,} entries. Use model.solve(), which "
                "never builds it."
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

    def _lines(self) -> list[tuple[str, Formula, str]]:
        """Each line's keyword, formula and the names under which code finds it."""
        program, kernel = self._program, self._objective.kernel
        constraints = {name: term.formula for name, term in program.constraints.items()}
        if "lower" in constraints and "upper" in constraints:  # αᵢ ≥ l and αᵢ ≤ u read better as one chain
            lower, upper = constraints.pop("lower"), constraints.pop("upper")
            constraints["lower, upper"] = Formula(
                f"{lower.text.split(' ≥ ')[1]} ≤ {upper.text}", lower.latex.split(r" \ge ")[1] + r" \le " + upper.latex
            )
        unknowns = {
            name: Formula(f"$x ∈ ℝ{superscript(size) if size else ''}", rf"$x \in \mathbb{{R}}^{{{size or ''}}}").fill(
                x=formula
            )
            for name, (formula, size) in self._unknowns.items()
        }
        known = [
            self._definition(),
            Formula(str(kernel), kernel.latex()),
            *programs.definitions(self._objective, program),
        ]
        sections = {
            "maximize" if program.maximizes else "minimize": [("", program.objective.formula)],
            "subject to": list(constraints.items()),
            "over": list(unknowns.items()),
            "where": [("", formula) for formula in known],
        }
        return [
            (keyword * (not index), formula, name)
            for keyword, entries in sections.items()
            for index, (name, formula) in enumerate(entries)
        ]

    def __repr__(self) -> str:
        lines = self._lines()
        width = max(len(formula.text) for _, formula, name in lines if name)
        return table(
            [(word, f"{formula.text:{width}}  [{name}]" if name else formula.text) for word, formula, name in lines], ""
        )

    def latex(self) -> str:
        """The program as an `aligned` environment, for use in display math."""
        rows = [
            rf"& {words(word).latex} && {formula.latex}" + (f" && {words(f'[{name}]').latex}" if name else "")
            for word, formula, name in self._lines()
        ]
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


class Primal(Form):
    """In w, with the explicit feature map. It is the only form whose w is not confined to the span of the data."""

    def __init__(self, objective: Objective) -> None:
        self._phi = objective.kernel.finite_map(objective.X)
        score = symbol("w·φ(xᵢ)", r"w^\top \varphi(x_i)", "scores", PRODUCT)
        program = programs.minimization(objective, score, symbol("‖w‖²", r"\lVert w \rVert^2", "squared_norm"))
        super().__init__(objective, program, {"w": (Formula("w", "w"), self._phi.size)})

    def _require_size(self) -> None:
        X, width = self._objective.X, self._phi.size
        stays_sparse = sparse.issparse(X) and width <= LARGEST_MATRIX and sparse.issparse(self._phi.apply(X[:1]))
        self._require_entries("φ(X)", width, X.size + width if stays_sparse else X.shape[0] * width)

    @cached_property
    def _space(self) -> FeatureSpace:
        return FeatureSpace(self._objective)

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        w = variables["w"]
        return {"scores": self._objective.kernel.features(self._objective.X) @ w, "squared_norm": cp.sum_squares(w)}

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        objective, features = self._objective, self._space.matrix
        # No weight is much larger than it takes to move a score, or than the optimum can pay for.
        unit = objective.risk.scale / np.maximum(dense(abs(features).max(axis=0)), 1e-150)
        unit = np.minimum(unit, np.sqrt(sizes.objective / objective.unit) if objective.penalized else 1e100)
        w = cp.multiply(unit, u := cp.Variable(len(unit)))
        return {"w": w, "scores": features @ w, "squared_norm": unit**2 @ cp.square(u)}

    def _function(self, instance: Instance) -> Array:
        return instance.value("w")

    def _definition(self) -> Formula:
        return Formula("φ(a)·φ(b) = k(a, b)", r"\varphi(a)^\top \varphi(b) = k(a, b)")


class Representer(Form):
    """In the coefficients β of w = Σ βᵢφ(xᵢ). If K is singular they are not unique, and need not be y·α."""

    def __init__(self, objective: Objective) -> None:
        squared_norm = symbol("βᵀKβ", r"\beta^\top K \beta", "squared_norm", PRODUCT)
        program = programs.minimization(objective, symbol("(Kβ)ᵢ", r"(K\beta)_i", "scores"), squared_norm)
        super().__init__(objective, program, {"coef": (Formula("β", r"\beta"), objective.size)})

    @property
    def K(self) -> Array:
        """The Gram matrix."""
        return frozen(self._K)

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        # The model has tested the kernel relative to its scale; CVXPY's own test is absolute.
        return {
            "scores": self._K @ variables["coef"],
            "squared_norm": cp.quad_form(variables["coef"], cp.psd_wrap(self._K)),
        }

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        objective, (values, vectors) = self._objective, self._spectrum
        unit = objective.risk.scale * np.sqrt(objective.size / values)  # of w along each principal direction
        if objective.penalized:
            unit = np.minimum(unit, np.sqrt(sizes.objective / objective.unit))
        u = cp.Variable(len(values))
        return {
            "coef": (vectors * (unit / np.sqrt(values))) @ u,
            "scores": (vectors * (unit * np.sqrt(values))) @ u,
            "squared_norm": unit**2 @ cp.square(u),
        }

    def _function(self, instance: Instance) -> Array:
        return self._space.from_kernel(instance.value("coef"))

    def _definition(self) -> Formula:
        return Formula("Kᵢⱼ = k(xᵢ, xⱼ)", "K_{ij} = k(x_i, x_j)")


class Dual(Form):
    """In the multipliers α. Its own multipliers are the primal's variables: `balance` gives b and `upper` gives ξ."""

    def __init__(self, objective: Objective) -> None:
        if not objective.penalized:
            raise InputError(
                "With no penalty (lam=0) the dual has no Q and does not determine the function. "
                "Use model.primal(), model.representer() or model.solve(), or give lam > 0."
            )
        super().__init__(objective, programs.dual(objective), {})

    @cached_property
    def Q(self) -> Array:
        """Qᵢⱼ = yᵢyⱼk(xᵢ, xⱼ) for classification, and the Gram matrix itself for regression."""
        sign = self._objective.risk.sign
        return frozen(sign[:, None] * self._K * sign)

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        return {"quadratic": cp.quad_form(variables["alpha"], cp.psd_wrap(self.Q))}

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        values, vectors = self._spectrum
        alpha, size = sizes.alpha * cp.Variable(self._objective.size), sizes.objective * self._objective.unit
        factor = (vectors * np.sqrt(values / size)).T * self._objective.risk.sign
        return {"alpha": alpha, "quadratic": size * cp.sum_squares(factor @ alpha)}

    def _multipliers(self, instance: Instance, r: Array | None = None) -> Array:
        return instance.value("alpha") / self._objective.unit

    def _function(self, instance: Instance) -> Array:
        return self._space.lift(self._objective.risk.sign * self._multipliers(instance))

    def _definition(self) -> Formula:
        signs = ("yᵢyⱼ", "y_i y_j ") if self._objective.loss.classifies else ("", "")
        return Formula(f"Qᵢⱼ = {signs[0]}k(xᵢ, xⱼ)", f"Q_{{ij}} = {signs[1]}k(x_i, x_j)")
