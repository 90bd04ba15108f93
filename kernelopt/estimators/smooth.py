"""Kernel ridge and kernel logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import inputs, losses
from ..arrays import Array, Points
from ..errors import InputError, NoSolution
from ..model import Model
from ..solution import Fitted, Solution
from .base import LogisticClassifier, Regressor
from .subproblems import Subproblem


class KernelRidge(Regressor):
    """scikit-learn's KernelRidge, with an optional intercept. `alpha` is 1/C: a number, or one per target."""

    _several_targets = True

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
    ) -> None:
        self.alpha, self.kernel, self.gamma, self.degree, self.coef0 = alpha, kernel, gamma, degree, coef0
        self.kernel_params, self.fit_intercept, self.tol = kernel_params, fit_intercept, tol

    def _loss(self) -> losses.Loss:
        return losses.Squared()

    def _costs(self, count: int) -> Array:
        alphas = [inputs.scalar("alpha", alpha, zero=True) for alpha in np.ravel(self.alpha).tolist()]
        if len(alphas) not in (1, count):
            raise InputError(f"alpha has {len(alphas)} values but y has {count} targets. Give one, or one for each.")
        return np.resize([1 / alpha if alpha else np.inf for alpha in alphas], count)

    def _fit(self, X: Points, y: Array, weights: Array) -> None:
        problems, costs = self._subproblems(y, weights)
        common = self._common(X, costs, weights, len(problems))
        if targets := self._solve_together(common, problems):
            self.dual_coef_ = targets.coef.copy("K")
        else:
            self._solve_apart(problems, [*map(common.model, problems)], X, y)

    def _solve(self, model: Model, limits: inputs.Limits) -> Solution:
        try:
            return super()._solve(model, limits)
        except NoSolution:  # alpha=0 then means least squares
            return model.path(lam=0, tol=self.tol)[0]

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        self.dual_coef_ = np.column_stack([solution.alpha for solution in solutions]).reshape(y.shape)
        self.intercept_ = self.intercept_.reshape(y.shape[1:])[()]

    @property
    def X_fit_(self) -> Points:
        if not isinstance(first := self.solutions_[0], Fitted):
            raise AttributeError("A loaded KernelRidge has no X_fit_. Its expansion is in solutions_.")
        return first.points


class KernelLogisticRegression(LogisticClassifier):
    """Kernel logistic regression, one class against the rest. The kernel is named as for SVC."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0, self.tol = C, kernel, degree, gamma, coef0, tol
        self.fit_intercept, self.class_weight = fit_intercept, class_weight

    def _loss(self) -> losses.Loss:
        return losses.Logistic()

    @property
    def coef_(self) -> Array:
        return self._linear_weights()

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        self.dual_coef_ = np.array([problem.y * one.alpha for problem, one in zip(problems, solutions, strict=True)])
