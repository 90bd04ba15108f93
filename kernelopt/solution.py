"""The answer that every route returns."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Points, frozen
from .certificate import Answer, Certificate
from .errors import InputError, NotCertified
from .kernels import domains
from .kernels.base import finite
from .losses import Piecewise
from .notation import table
from .objective import Objective


class Step(NamedTuple):
    """One iteration. The values are the solver's running estimates; only the certificate proves anything."""

    solver: str
    seconds: float
    primal: float
    dual: float


class Solution:
    """f(x) = Σ coefⱼ·k(pointsⱼ, x) + intercept, with its multipliers and its certificate.

    Per-sample arrays have one entry for each of the caller's rows, those of weight zero included.
    """

    def __init__(
        self, objective: Objective, answer: Answer, solver: str, trace: tuple[Step, ...] = (), resume: Any = None
    ) -> None:
        self._objective, self._answer, self._resume = objective, answer, resume
        self.solver, self.trace = solver, trace

    @property
    def certificate(self) -> Certificate:
        return self._answer.certificate

    @property
    def objective(self) -> float:
        """The primal value, in the convention in which the model was stated."""
        return self.certificate.primal

    @property
    def classes(self) -> Array | None:
        """The negative and the positive label; None for regression."""
        return self._objective.data.classes

    @property
    def points(self) -> Points:
        return self._objective.data.visible_points

    @cached_property
    def coef(self) -> Array:
        guess = self._objective.risk.sign * self._answer.alpha
        return self._per_row(self._answer.function.coef(guess))

    @cached_property
    def w(self) -> Array:
        """The weights on `kernel.features(X)`, where φ is finite."""
        return frozen(np.array(self._answer.function.w()))

    @property
    def intercept(self) -> float:
        return self._answer.b + self._origin

    @property
    def intercept_interval(self) -> tuple[float, float]:
        """All the intercepts that are optimal for this w. `intercept` is the midpoint."""
        low, high = self._answer.b_interval
        return low + self._origin, high + self._origin

    @property
    def _origin(self) -> float:
        return self._answer.function.shift + self._objective.offset

    @cached_property
    def alpha(self) -> Array:
        """The dual program's variables: ≥ 0 for classification, signed for regression."""
        return self._per_row(self._objective.unit * self._answer.alpha)

    @property
    def support(self) -> Array:
        """The rows whose α is not zero."""
        return np.flatnonzero(self.alpha)

    @property
    def bounded(self) -> Array:
        """The support vectors whose α is at its bound. A smooth loss has none."""
        alpha, (lower, upper) = self._answer.alpha, self._objective.risk.box
        at_bound = (alpha != 0) & ((alpha == lower) | (alpha == upper)) & isinstance(self._objective.loss, Piecewise)
        return self._objective.rows[at_bound]

    @property
    def free(self) -> Array:
        """The other support vectors."""
        return np.setdiff1d(self.support, self.bounded)

    @cached_property
    def slack(self) -> Array:
        """How far each row is from zero loss; for a smooth loss, the loss itself."""
        objective = self._objective
        scores = self._per_row(self._answer.scores).copy()
        if len(dropped := np.flatnonzero(objective.data.weights == 0)):
            scores[dropped] = self._answer.function(objective.data.points[dropped])
        residuals = objective.risk_of(np.arange(len(scores))).residuals(scores + self._answer.b)
        return frozen(objective.loss.slack(residuals))

    def _per_row(self, values: Array) -> Array:
        spread = np.zeros(len(self._objective.data.y))
        spread[self._objective.rows] = values
        return frozen(spread)

    def _read(self, X: Any) -> Points:
        data = self._objective.data
        return domains.read(self._objective.kernel.domain, "X", X, data.points, data.columns)

    @np.errstate(all="ignore")
    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X. A data frame's columns are matched to training by name."""
        points = self._read(X)
        if not points.shape[0]:
            return np.empty(0)
        return finite(self._answer.function(points) + self._answer.b + self._objective.offset, self._objective.kernel)

    def predict(self, X: Any) -> Array:
        """A label for each row of X, the larger one where f(x) > 0; for regression, f(x)."""
        scores = self.decision_function(X)
        return scores if self.classes is None else self.classes[(scores > 0).astype(int)]

    def predict_proba(self, X: Any) -> Array:
        """The probabilities of the two `classes`, 1 − σ(f) and σ(f), as columns."""
        scores = self.decision_function(X)
        return self._objective.loss.probability(np.column_stack([-scores, scores]))

    def error_bound(self, X: Any) -> Array:
        """√(2·gap·k(x, x)) in C units: how far f(x) − intercept can be from that of the exact optimum."""
        objective = self._objective
        if not objective.penalized or objective.kernel.domain is domains.Domain.PRECOMPUTED:
            raise InputError("The gap bounds a score only with a penalty (lam > 0) and a kernel that knows k(x, x).")
        diagonal = objective.kernel.evaluator(objective.X, "exact").whole().diagonal(self._read(X))
        return np.sqrt(2 * self.certificate.gap / objective.unit * np.abs(diagonal))

    def __repr__(self) -> str:
        certificate = self.certificate
        low, high = self.intercept_interval
        verdict = "certified" if certificate.certified else "NOT certified"
        rows = [
            ("objective", f"{self.objective:.10g}"),
            ("relative gap", f"{certificate.relative_gap:.1e} ({verdict} at tol={certificate.tol:g})"),
            (
                "intercept",
                f"{self.intercept:.6g}"
                + (f" (any in [{low:.6g}, {high:.6g}])" if f"{low:.6g}" != f"{high:.6g}" else ""),
            ),
            ("support vectors", f"{len(self.free)} free and {len(self.bounded)} bounded, of {len(self.alpha)} rows"),
            ("solver", self.solver),
            *(("assuming", assumption) for assumption in certificate.assumptions),
        ]
        return f"Solution\n{table(rows)}"


def not_certified(solution: Solution, tried: list[str], advice: str = "") -> NotCertified:
    certificate = solution.certificate
    return NotCertified(
        f"No route ({', '.join(dict.fromkeys(tried))}) could prove an answer within tol={certificate.tol:g}; the best "
        f"reached {certificate.shortfall:.2g} and is this error's .solution. {advice}"
        "The problem may need more digits than float64 has: standardize the features, regularize more "
        "(a smaller C, a larger lam), or raise tol.",
        solution,
    )
