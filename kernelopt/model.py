"""The statement of a kernel machine, and its presets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from . import inputs, kernels, losses, parallel, routing
from .arrays import Array, Points, frozen
from .certificate import judge
from .errors import InputError
from .kernels import Kernel, domains
from .kernels.validity import require_valid
from .losses import Loss
from .notation import table
from .objective import Objective, TrainingSet
from .routes import ENGINES
from .solution import Solution
from .spaces import FeatureSpace, careful_space

if TYPE_CHECKING:
    from .forms import Form


class Model:
    """An immutable statement of: minimize ½‖w‖² + C·Σ sᵢ·loss(yᵢ, w·φ(xᵢ) + b).

    X:              one sample per row; what a sample is depends on the kernel. It is copied.
    y:              any two labels for a classification loss, the larger being +1; numbers for regression
    kernel:         a `kernels.Kernel`; by default a Gaussian with scikit-learn's gamma="scale"
    C:              the weight of the loss, by default 1. C=inf demands zero loss: a hard margin, or interpolation.
    lam:            instead of C, states the mean loss + (lam/2)·‖w‖². lam=0 drops the penalty.
    intercept:      whether there is a b, which is never penalized
    sample_weight:  the sᵢ ≥ 0. Zero drops a row and an integer repeats it.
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
        _require_instance("kernel", kernel, Kernel, "ko.kernels.Gaussian(gamma=0.5), or ko.kernels.Custom(function)")
        _require_instance("loss", loss, Loss, "ko.losses.Hinge()")
        _require_instance("intercept", intercept, bool | np.bool_, "True or False")
        data = _training_set(X, y, sample_weight, kernel, loss)
        penalty_weight, loss_weight = _weights_of_terms(C, lam, loss, data.weights)
        counted = data.weights > 0
        points = data.points if counted.all() else data.points[np.flatnonzero(counted)]
        with parallel.numerics():
            kernel = kernel.resolved(points, data.weights[counted], data.columns)
            assumptions = require_valid(kernel, points)
        averaged = lam is not None or not penalty_weight
        self._objective = Objective(
            data, kernel, loss, penalty_weight, loss_weight, averaged, bool(intercept), assumptions
        )

    @property
    def X(self) -> Points:
        return self._objective.data.visible_points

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
        return self._objective.kernel

    @property
    def loss(self) -> Loss:
        return self._objective.loss

    @property
    def intercept(self) -> bool:
        return self._objective.intercept

    @property
    def C(self) -> float:
        """1/(lam·Σsᵢ), if the model was stated with lam."""
        objective = self._objective
        return objective.loss_weight / objective.penalty_weight if objective.penalized else np.inf

    @property
    def lam(self) -> float:
        """1/(C·Σsᵢ), if the model was stated with C."""
        objective = self._objective
        return objective.penalty_weight if objective.averaged else float(1 / (self.C * self.sample_weight.sum()))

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

        solver:      "working_set", "newton" or "interior_point"; or a CVXPY solver, which is given one of the forms
        warm_start:  an earlier solution on the same rows
        time_limit:  seconds, and
        max_iter:    iterations, after which the best solution so far is returned, with `certificate.certified` False
        memory:      bytes or text such as "2 GB", besides the data; by default a quarter of what is free, up to 2 GB
        progress:    True or False to force or forbid the bar, which otherwise appears in a long interactive solve
        """
        tol = inputs.tolerance(tol)
        if solver is not None and solver not in ENGINES:
            from .forms import solvers

            solver = solvers.installed(solver, also=ENGINES)
            for name, value in {
                "warm_start": warm_start,
                "time_limit": time_limit,
                "max_iter": max_iter,
                "memory": memory,
            }.items():
                if value is not None:
                    raise InputError(
                        f"{name}= applies to kernelopt's engines, not to {solver}. Leave it out, or pass "
                        f"{solver}'s own options to model.dual().solve()."
                    )
            return (self.dual() if self._objective.penalized else self.representer()).solve(solver, tol)
        if warm_start is not None:
            _require_instance("warm_start", warm_start, Solution, "the result of an earlier solve()")
        seconds = np.inf if time_limit is None else inputs.scalar("time_limit", time_limit, zero=True, infinite=True)
        iterations = np.inf if max_iter is None else inputs.whole("max_iter", max_iter)
        return routing.solve(self._objective, tol, solver, warm_start, seconds, iterations, memory, progress)

    def certify(self, *, alpha: Any, coef: Any = None, w: Any = None, tol: float = 1e-6) -> Solution:
        """Judge a candidate from anywhere: the multipliers `alpha` against the function given by `coef` or `w`.

        With neither, the function is the one that α implies. The intercept is always the best one for it.
        """
        objective, count = self._objective, len(self.y)
        if coef is not None and w is not None:
            raise InputError("Both coef and w are given. Give one: each describes the whole function.")
        multipliers = inputs.vector("alpha", alpha, count)[objective.rows] / objective.unit
        with parallel.numerics():
            space = careful_space(objective) if w is None else FeatureSpace(objective)
            if w is not None:
                v, size = inputs.floats("w", w), self.kernel.finite_map(objective.X).size
                if v.shape != (size,):
                    raise InputError(f"w has shape {v.shape}, but φ has {size} features. Give one weight for each.")
            elif coef is not None:
                v = space.from_kernel(inputs.vector("coef", coef, count)[objective.rows])
            else:
                v = space.lift(objective.risk.sign * multipliers)
            return Solution(objective, judge(space, v, multipliers, inputs.tolerance(tol)), "given")

    def __repr__(self) -> str:
        objective = self._objective
        rows = [
            (
                "data",
                f"{len(self.y)} rows" + (f", classes {self.classes.tolist()}" if self.classes is not None else ""),
            ),
            ("kernel", str(self.kernel)),
            ("loss", repr(self.loss)),
            ("lam", f"{self.lam:g}") if objective.averaged else ("C", f"{self.C:g}"),
            ("intercept", "free" if self.intercept else "none"),
        ]
        return f"Model\n{table(rows)}"


def _require_instance(name: str, value: Any, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name}={value!r} is not allowed. Give, for example, {example}.")


def _training_set(X: Any, y: Any, sample_weight: Any, kernel: Kernel, loss: Loss) -> TrainingSet:
    points = domains.read(kernel.domain, "X", X)
    if not (count := points.shape[0]):
        raise InputError("X has no rows. Give at least one sample.")
    weights = inputs.weights(sample_weight, count)
    classes, targets = inputs.labels(y, weights > 0) if loss.classifies else (None, inputs.vector("y", y, count))
    for array in (points.data if sparse.issparse(points) else getattr(points, "values", points), classes):
        if isinstance(array, np.ndarray):
            frozen(array)
    return TrainingSet(points, inputs.column_names(X), frozen(targets), classes, frozen(weights))


def _weights_of_terms(C: float | None, lam: float | None, loss: Loss, weights: Array) -> tuple[float, float]:
    """The weights of ½‖w‖² and of the summed loss."""
    if C is not None and lam is not None:
        raise InputError(f"Both C={C!r} and lam={lam!r} are given. Give one: they are related by C = 1/(lam·Σsᵢ).")
    mean = 1 / float(weights.sum())
    if lam is not None:
        terms = inputs.scalar("lam", lam, zero=True), mean
    elif (C := inputs.scalar("C", 1 if C is None else C, infinite=True)) < np.inf:
        terms = 1.0, C
    else:  # a smooth loss is never zero on an open set, so its limit is the unpenalized problem
        return (1.0, C) if isinstance(loss, losses.Piecewise) else (0.0, mean)
    least, most = (float(s) * terms[1] / (terms[0] or 1) for s in (weights[weights > 0].min(), weights.max()))
    if not 1e-150 < least <= most < 1e150:
        raise InputError(
            f"C times sample_weight runs from {least:g} to {most:g}, which would under- or overflow. Keep it within "
            "1e-150 to 1e150, or use C=inf for zero loss."
        )
    return terms


def svm(X: Any, y: Any, **options: Any) -> Model:
    """A support vector machine: `Model` with the hinge loss."""
    return Model(X, y, loss=losses.Hinge(), **options)


def kernel_logistic(X: Any, y: Any, **options: Any) -> Model:
    """Kernel logistic regression: `Model` with the logistic loss."""
    return Model(X, y, loss=losses.Logistic(), **options)


def kernel_ridge(X: Any, y: Any, **options: Any) -> Model:
    """Kernel ridge regression: `Model` with the loss ½(y − f)²."""
    return Model(X, y, loss=losses.Squared(), **options)


def svr(X: Any, y: Any, *, epsilon: float = 0.1, **options: Any) -> Model:
    """Support vector regression: `Model` with the loss max(0, |y − f| − epsilon)."""
    return Model(X, y, loss=losses.EpsilonInsensitive(epsilon), **options)
