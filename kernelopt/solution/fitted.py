"""A solution that holds its training rows."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import EPS, Array, Points, stack
from ..certificate import Answer, snapped
from ..errors import InputError
from ..kernels.centers import Centers
from ..losses import Piecewise
from ..objective import Objective
from ..predictor import Predictor
from ..sides import Binding
from ..spaces.functions import Expansion, Hyperplane
from . import exact_bound
from .base import Network, Solution, Step

_HAIR = 1e-3  # as a share of α


class Fitted(Solution):
    def __init__(
        self, objective: Objective, answer: Answer, solver: str, trace: tuple[Step, ...] = (), resume: Any = None
    ) -> None:
        data = objective.data
        predictor = Predictor(
            objective.kernel,
            objective.loss,
            data.classes,
            data.columns,
            data.points[:0],
            answer.function,
            answer.b,
            answer.b_interval,
            objective.offset,
            objective.penalty_weight,
        )
        super().__init__(predictor, answer.certificate, solver, trace)
        shares = objective.stored is not None or objective.grams is not None  # even an empty `grams` may fill later
        self._objective = replace(objective, stored=None, grams=None) if shares else objective
        self._answer, self._resume = answer, resume

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Its scores are measured from the offset that it was solved with, whichever a later release would choose."""
        vars(self).update(state)
        vars(self._objective)["offset"] = self._predictor.offset

    def _borrowing(self, source: Points, rows: Array) -> Fitted:
        """The same without copies of its training rows, which are these `rows` of `source`."""
        objective, function, twin = self._objective, self._answer.function, copy(self)
        if isinstance(function, Expansion):
            function = function.borrowing(source, rows[objective.rows[function.rows]])
        twin._objective = replace(objective, data=objective.data.borrowing(source, rows))
        twin._answer = replace(self._answer, function=function)
        twin._predictor = replace(self._predictor, function=function, template=source[:0])
        return twin

    def _terms(self) -> tuple[Points, Array]:
        return super()._terms() if isinstance(self._objective.kernel, Centers) else self._expansion

    @cached_property
    def _expansion(self) -> tuple[Points, Array]:
        objective, answer, points = self._objective, self._answer, self._objective.data.points
        coef = answer.function.coef(objective.expanded, objective.coefficients(answer.alpha, answer.gamma))
        if np.isinf(self.certificate.dual) and isinstance(answer.function, Hyperplane):
            raise InputError("Under added CVXPY constraints w may lie outside the span of the data. Use solution.w.")
        own, extra = np.split(coef, [objective.size])
        points = stack([points, objective.expanded.X[objective.size :]]) if len(extra) else points
        return points, np.append(objective.spread(own), extra)

    def network(self) -> Network:
        network = super().network()
        some = network.centers[:: 1 + len(network.weights) // 16]
        rounding = EPS * (np.abs(self.kernel(some, network.centers)) @ np.abs(network.weights)).max()
        if rounding > 1e-3 * self._objective.risk.scale:
            raise InputError(
                f"As a network this function would be off by about {rounding:.1g}, since its terms cancel beyond the "
                "digits of float64. Standardize the features, or use decision_function."
            )
        return network

    @cached_property
    def _scores(self) -> Array:
        """At every row. Those that the answer holds may be rough where the loss is zero."""
        return self._answer.function(self._objective.data.points) + self._answer.b

    def _per_sample(self, name: str) -> Array:
        objective, alpha = self._objective, self._answer.alpha
        if name == "alpha":
            return objective.spread(objective.unit * alpha)
        if name == "counted":
            return objective.data.weights > 0
        if name == "bounded":
            return objective.spread(self._at_bound() & isinstance(objective.loss, Piecewise))
        risk = objective.risk_of(np.arange(len(self._scores)))
        r = risk.residuals(self._scores)
        return objective.loss.slack(r) if name == "slack" else r if self.classes is None else risk.sign * self._scores

    def _at_bound(self) -> Array:
        """Newton's α only nears its bound, and balancing moves any α a hair off it, so the residuals have a say."""
        risk, alpha = self._objective.risk, self._answer.alpha
        r = risk.residuals(self._answer.fit)
        if risk.loss.differentiable and not risk.hard:
            meant = risk.cost * risk.loss.slope(r)
        else:
            exact = snapped(risk, alpha, r)
            meant = np.where(np.isclose(exact, alpha, rtol=_HAIR, atol=0), exact, alpha)
        return (alpha != 0) & (meant != 0) & ((meant == risk.box[0]) | (meant == risk.box[1]))

    @cached_property
    def constraints(self) -> tuple[Binding, ...]:
        objective, answer = self._objective, self._answer
        if not objective.sides:
            return ()
        scores = answer.function(objective.expanded.X) + answer.b + objective.offset
        return objective.sides.report(scores, objective.unit * answer.gamma)

    def _support_sample(self) -> tuple[Points, Array, float]:
        objective = self._objective
        if objective.sides:
            raise InputError("There is no exact bound under side constraints. Solve the network without them.")
        support = np.flatnonzero(self._answer.alpha)
        stride = 1 + len(support) // exact_bound.LARGEST
        return objective.X[support[::stride]], (objective.risk.sign * self._answer.alpha)[support[::stride]], 1 / stride

    def _some_points(self) -> Points:
        return super()._some_points() if self._answer.function.terms() else self._objective.X[:2]

    def _counts(self) -> tuple[int, int, int]:
        return len(self.free), len(self.bounded), len(self.alpha)

    def _rows(self) -> list[tuple[str, ...]]:
        return super()._rows() + [("subject to", str(binding)) for binding in self.constraints]
