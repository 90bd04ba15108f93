"""RBF networks. All the subproblems share one hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from .. import inputs, losses
from ..arrays import Array, Points
from ..kernels.centers import Centers
from ..model import Model
from ..network import NetworkModel, features_fit, rbf_network
from ..solution import Solution
from . import settings
from .base import Estimator, LogisticClassifier, Regressor
from .subproblems import Common, Subproblem


@dataclass
class _Named:
    """Checked rows with their column names put back."""

    values: Array
    columns: inputs.Columns

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.values


def _named(X: Points, columns: inputs.Columns) -> Any:
    if not sparse.issparse(X):
        return _Named(X, columns)
    (X := inputs.detached(X)).columns = columns
    return X


def _on_layer(first: NetworkModel, problems: Sequence[Subproblem], costs: Array, weights: Array) -> list[Model]:
    """A model for each problem, with the hidden layer of the `first`."""
    if len(problems) == 1 and np.array_equal(costs, weights) and problems[0].classes is None:
        return [first]
    labels = [one.y if one.classes is None else one.classes[(one.y > 0).astype(int)] for one in problems]
    return [first._relabeled(targets, costs, len(labels) > 1) for targets in labels]


class _Network(Estimator):
    def _state(self, X: Points, y: Array, weights: Array) -> tuple[Sequence[Subproblem], list[Model]]:
        problems, costs = self._subproblems(y, weights)
        return problems, _on_layer(self._network(X, problems[0].y, weights), problems, costs, weights)

    def _network(self, X: Points, y: Array, weights: Array) -> NetworkModel:
        own = vars(self)
        seed = own["random_state"]
        seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
        # The hidden layer depends on the rows and their weights, not on the class weights.
        kernel = settings.make_kernel(own, X, weights)
        if columns := self._trained_columns:
            X = _named(X, columns)
        network = rbf_network(
            X,
            y,
            kernel=kernel,
            centers=own["centers"],
            placement=own["placement"],
            random_state=int(seed),
            sample_weight=weights,
            loss=self._loss(),
            penalty=own["penalty"],
            intercept=own["fit_intercept"],
            C=own["C"],
        )
        assert isinstance(network, NetworkModel)
        return network

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        self.centers_, self.coef_ = solutions[0].points, np.array([solution.coef for solution in solutions])


class RBFNetworkClassifier(LogisticClassifier, _Network):
    """`ko.rbf_network` with the logistic loss, one class against the rest."""

    def __init__(
        self,
        centers: Any = 100,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        penalty: str = "kernel",
        placement: str = "kmeans",
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0, self.tol = C, kernel, degree, gamma, coef0, tol
        self.centers, self.penalty, self.placement, self.random_state = centers, penalty, placement, random_state
        self.fit_intercept, self.class_weight = fit_intercept, class_weight

    def _loss(self) -> losses.Loss:
        return losses.Logistic()


class RBFNetworkRegressor(Regressor, _Network):
    """`ko.rbf_network` for one or several targets. `loss` is any regression loss, by default the squared one."""

    _several_targets = True

    def __init__(
        self,
        centers: Any = 100,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        loss: losses.Loss | None = None,
        penalty: str = "kernel",
        placement: str = "kmeans",
        fit_intercept: bool = True,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0, self.tol = C, kernel, degree, gamma, coef0, tol
        self.centers, self.penalty, self.placement, self.random_state = centers, penalty, placement, random_state
        self.fit_intercept, self.loss = fit_intercept, loss

    def _loss(self) -> losses.Loss:
        return losses.Squared() if self.loss is None else self.loss

    def _fit(self, X: Points, y: Array, weights: Array) -> None:
        problems = self._subproblems(y, weights)[0]
        first = self._network(X, problems[0].y, weights)
        kernel = first._terms.kernel
        assert isinstance(kernel, Centers)
        if len(problems) > 1 and type(self._loss()) is losses.Squared and features_fit(len(y), len(kernel.projection)):
            whole = replace(first._objective, data=replace(first._objective.data, y=weights))
            if targets := self._solve_together(Common(whole), [one._replace(C=first.C) for one in problems]):
                self.centers_, self.coef_ = kernel.anchors, (kernel.projection @ targets.layer.w()).T
                return
        self._solve_apart(problems, _on_layer(first, problems, weights, weights), X, y)
