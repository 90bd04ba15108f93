"""The statement of a kernel machine, and its presets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import inputs, kernels, losses, parallel, robust, statement, tuning
from .arrays import Array, Points
from .certificate import feasible, judge
from .certificate.record import ratio
from .constraints import Constraint
from .errors import InputError
from .kernels import Kernel
from .kernels.domains import PrecomputedRows
from .losses import Loss
from .notation import Formula, Tabular, aligned, words
from .objective import Objective
from .routes import ENGINES
from .solution import Fitted, Solution
from .spaces import FeatureSpace, careful_space

if TYPE_CHECKING:
    from .forms import Derivation, Form


class Model(Tabular):
    """An immutable statement of: minimize ½‖w‖² + C·Σ sᵢ·loss(yᵢ, w·φ(xᵢ) + b).

    Args:
        X: one sample per row; what a sample is depends on the kernel. It is copied.
        y: any two labels for a classification loss, the larger being +1; numbers for regression
        kernel: a `kernels.Kernel`; by default a Gaussian with scikit-learn's gamma="scale"
        C: the weight of the loss, by default 1. C=inf demands zero loss: a hard margin, or interpolation.
        lam: instead of C, states the mean loss + (lam/2)·‖w‖². lam=0 drops the penalty.
        intercept: whether there is a b, which is never penalized
        sample_weight: the sᵢ ≥ 0. Zero drops a row and an integer repeats it.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        kernel: Kernel | None = None,
        loss: Loss,
        C: float | None = None,
        lam: float | None = None,
        intercept: bool = True,
        sample_weight: Any = None,
    ) -> None:
        kernel = kernels.Gaussian() if kernel is None else kernel
        statement.require_parts(kernel, loss, intercept)
        data = statement.training_set(X, y, sample_weight, kernel, loss)
        weights = statement.weights_of_terms(C, lam, loss, float(data.weights.sum()), data.weights)
        self._terms, self._objective = statement.resolve(data, statement.Terms(kernel, loss, *weights, bool(intercept)))

    @staticmethod
    def _of(terms: statement.Terms, objective: Objective) -> Model:
        model = object.__new__(Model)
        model._terms, model._objective = terms, objective
        return model

    @property
    def X(self) -> Points:
        points = self._objective.data.points
        return points.values if isinstance(points, PrecomputedRows) else points

    @property
    def y(self) -> Array:
        """The targets, or the labels as ±1."""
        return self._objective.data.y

    @property
    def classes(self) -> Array | None:
        """The labels that stand for −1 and +1; None for regression."""
        return self._objective.data.classes

    @property
    def sample_weight(self) -> Array:
        return self._objective.data.weights

    @property
    def kernel(self) -> Kernel:
        """The kernel, with any default width filled in."""
        return self._terms.kernel

    @property
    def loss(self) -> Loss:
        return self._terms.loss

    @property
    def intercept(self) -> bool:
        return self._terms.intercept

    @property
    def C(self) -> float:
        """1/(lam·Σsᵢ), if the model was stated with lam."""
        terms = self._terms
        return terms.loss_weight / terms.penalty_weight if terms.penalty_weight else np.inf

    @property
    def lam(self) -> float:
        """1/(C·Σsᵢ), if the model was stated with C."""
        return self._terms.penalty_weight if self._terms.averaged else 1 / (self.C * self._size[1])

    @property
    def _size(self) -> tuple[int, float]:
        """The number of rows, and their total weight."""
        return len(self.y), float(self.sample_weight.sum())

    def subject_to(self, *constraints: Constraint) -> Model:
        """A new model whose function must also meet these `ko.constraints`."""
        for constraint in constraints:
            inputs.instance("constraint", constraint, Constraint, "ko.constraints.value_at(Z, lower=0), or *a_list")
        return Model._of(self._terms, statement.constrained(self._objective, constraints)) if constraints else self

    def primal(self) -> Form:
        """The program in w, with the explicit feature map φ."""
        from .forms import Primal

        return Primal(self._objective)

    def representer(self) -> Form:
        """The program in one coefficient per row, over the Gram matrix K."""
        from .forms import Representer

        return Representer(self._objective)

    def dual(self) -> Form:
        """The program in the multipliers α, over the matrix Q."""
        from .forms import Dual

        return Dual(self._objective)

    def derivation(self) -> Derivation:
        """How the dual follows from the primal, for this loss, intercept and constraints."""
        from .forms import Derivation

        return Derivation(self._objective)

    def solve(
        self,
        tol: float = 1e-6,
        solver: str | None = None,
        warm_start: Solution | None = None,
        time_limit: float | None = None,
        max_iter: int | None = None,
        memory: float | str | None = None,
        progress: bool | None = None,
    ) -> Solution:
        """A solution certified to a relative duality gap of `tol`, by the fastest route. Raises `NotCertified` if none.

        Args:
            solver: "working_set", "newton" or "interior_point"; "coordinate_ascent" for a linear model on sparse rows;
                "streaming" for an RBF network; "gradient_descent" or "functional_gradient" to study them; or a CVXPY
                solver, which is given one of the forms
            warm_start: an earlier solution on the same rows
            time_limit: seconds, after which it stops as for `max_iter`
            max_iter: iterations, after which the best solution so far is returned, with `certificate.certified` False
            memory: bytes or text such as "2 GB", besides the data; by default a quarter of what is free, up to 2 GB
            progress: True or False to force or forbid the bar, which otherwise appears in a long interactive solve
        """
        if warm_start is not None:
            inputs.instance("warm_start", warm_start, Solution, "the result of an earlier solve()")
        seconds = np.inf if time_limit is None else inputs.scalar("time_limit", time_limit, zero=True, infinite=True)
        iterations = np.inf if max_iter is None else inputs.whole("max_iter", max_iter)
        return self._solve(
            solver, warm_start, inputs.Limits(inputs.tolerance(tol), seconds, iterations, memory, progress)
        )

    def _solve(self, solver: str | None, warm_start: Solution | None, limits: inputs.Limits) -> Solution:
        objective = self._objective
        if solver is None or solver in ENGINES:
            return robust.solve(objective, solver, warm_start, limits)
        if solver == "streaming":
            raise InputError('solver="streaming" is for an RBF network without side constraints. Leave the solver out.')
        from .forms import solvers

        solver = solvers.installed(solver, also=ENGINES)
        if warm_start is not None or limits[1:4] != (np.inf, np.inf, None):
            raise InputError(
                f"warm_start=, time_limit=, max_iter= and memory= apply to kernelopt's engines, not to {solver}. "
                f"Leave them out, or pass {solver}'s own options to model.dual().solve()."
            )
        return (self.dual() if objective.penalized else self.representer()).solve(solver, limits.tol)

    def path(self, *, C: Any = None, lam: Any = None, tol: float = 1e-6) -> tuning.Path:
        """A certified solution for each value of `C` or of `lam`, in the order given. Each starts from a neighbor."""
        grid = tuning.Grid.of(C, lam)
        return tuning.Path.of(self._path(grid, inputs.tolerance(tol)), grid)

    def _path(self, grid: tuning.Grid, tol: float) -> Sequence[Solution]:
        return tuning.path(self._objective, grid, tol)

    def _on_grid(self, objectives: list[Objective], grid: tuning.Grid) -> Callable[[int, int], Model]:
        """From the numbers of a kernel and a value, the model with those."""
        return partial(_at, objectives, grid)

    def cross_validate(
        self,
        *,
        C: Any = None,
        lam: Any = None,
        kernels: Sequence[Kernel] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        groups: Any = None,
        n_jobs: int | None = None,
        tol: float = 1e-6,
    ) -> tuning.CrossValidation:
        """Score each value of `C` or `lam`, and each of `kernels` if given, on held-out rows.

        Args:
            cv: a number of folds, a scikit-learn splitter, or "loo", which for ridge has a closed form
            scoring: a scikit-learn scorer or its name; by default accuracy, or the negated mean squared error, or
                for a loss that is not symmetric, such as a quantile's, the negated mean of that loss
            n_jobs: gives the folds to joblib and its active backend; by default they share this process's threads
        """
        grid, objective = tuning.Grid.of(C, lam), self._objective
        objectives = [objective] if kernels is None else statement.with_kernels(objective, kernels)
        scoring = scoring or tuning.default_scoring(objective.loss)
        scores, weights = tuning.fold_scores(objectives, grid, cv, scoring, groups, n_jobs, inputs.tolerance(tol))
        tried, scores = tuple(one.kernel for one in objectives), scores[:, 0] if kernels is None else scores
        return tuning.CrossValidation(
            grid.parameter, grid.values, tried, scores, str(scoring), self._on_grid(objectives, grid), weights
        )

    def certify(self, *, alpha: Any, coef: Any = None, w: Any = None, tol: float = 1e-6) -> Solution:
        """Judge a candidate from anywhere: the multipliers `alpha` against the function given by `coef` or `w`.

        With neither, the function is the one that α implies. The intercept is always the best one for it. An α that
        is not feasible is moved until it is, and how far counts as dual infeasibility.
        """
        objective = self._objective
        if objective.sides:
            raise InputError("certify takes no multipliers for side constraints. Use it on a model without them.")
        if coef is not None and w is not None:
            raise InputError("Both coef and w are given. Give one: each describes the whole function.")
        multipliers = objective.gathered("alpha", alpha) / objective.unit
        with parallel.numerics():
            space = careful_space(objective) if w is None else FeatureSpace(objective)
            if w is not None:
                v, size = inputs.floats("w", w), self.kernel.finite_map(objective.X).size
                if v.shape != (size,):
                    raise InputError(f"w has shape {v.shape}, but φ has {size} features. Give one weight for each.")
            elif coef is not None:
                v = space.from_kernel(objective.gathered("coef", coef))
            else:
                v = space.lift(objective.risk.sign * multipliers)
            answer = judge(space, v, multipliers, inputs.tolerance(tol))
            repair = ratio(
                np.abs(multipliers - feasible(objective.risk, multipliers, self.intercept)).sum(),
                np.abs(multipliers).sum(),
            )
        certificate = replace(answer.certificate, dual_infeasibility=max(answer.certificate.dual_infeasibility, repair))
        return Fitted(objective, replace(answer, certificate=certificate), "given")

    def _repr_html_(self) -> None:  # type: ignore[override]
        """A notebook is to show the mathematics."""

    def _repr_latex_(self) -> str:
        f = r"w^\top \varphi(x_i)" + " + b" * self.intercept
        risk, norm = rf"\sum_i s_i \, \ell(y_i, {f})", r"\lVert w \rVert^2"
        latex = (
            rf"\frac{{{risk}}}{{\sum_i s_i}} + \tfrac{{\lambda}}{{2}} {norm}"
            if self._terms.averaged
            else rf"\tfrac{{1}}{{2}} {norm} + C {risk}"
        )
        lines = [
            (name, Formula("", self.kernel.latex()) if name == "kernel" else words(text), "")
            for name, text in self._rows()
        ]
        return f"$${aligned([('minimize', Formula('', latex), ''), *lines])}$$"

    def _title(self) -> str:
        return "Model"

    def _rows(self) -> list[tuple[str, ...]]:
        sides = vars(self).get("_objective") and self._objective.sides
        return [
            ("data", f"{self._size[0]} rows" + ("" if self.classes is None else f", classes {self.classes.tolist()}")),
            ("kernel", str(self.kernel)),
            ("loss", repr(self.loss)),
            ("lam", f"{self.lam:g}") if self._terms.averaged else ("C", f"{self.C:g}"),
            ("intercept", "free" if self.intercept else "none"),
            *(("subject to", one.text) for one in (sides.bounds if sides else ())),
        ]


def _at(objectives: list[Objective], grid: tuning.Grid, kernel: int, position: int) -> Model:
    objective, weights = objectives[kernel], objectives[kernel].data.weights
    terms = grid.terms(position, statement.Terms.of(objective), weights.sum(), weights)
    return Model._of(terms, statement.restated(objective, terms))


def _with(loss: Loss, X: Any, y: Any, options: dict[str, Any]) -> Model:
    for name in options.keys() & {"gamma", "sigma", "degree", "coef0"}:
        raise InputError(f"{name}= belongs to the kernel. Give, for example, kernel=ko.kernels.Gaussian(gamma=0.5).")
    return Model(X, y, loss=loss, **options)


def svm(X: Any, y: Any, **options: Any) -> Model:
    """A support vector machine: `Model` with the hinge loss."""
    return _with(losses.Hinge(), X, y, options)


def kernel_logistic(X: Any, y: Any, **options: Any) -> Model:
    """Kernel logistic regression: `Model` with the logistic loss."""
    return _with(losses.Logistic(), X, y, options)


def kernel_ridge(X: Any, y: Any, **options: Any) -> Model:
    """Kernel ridge regression: `Model` with the loss ½(y − f)²."""
    return _with(losses.Squared(), X, y, options)


def svr(X: Any, y: Any, *, epsilon: float = 0.1, **options: Any) -> Model:
    """Support vector regression: `Model` with the loss max(0, |y − f| − epsilon)."""
    return _with(losses.EpsilonInsensitive(epsilon), X, y, options)
