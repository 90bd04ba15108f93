"""What is to be minimized, as passive data.

Everything below the forms works in C units, ½‖w‖² + Σ costᵢ·ℓ(rᵢ), and multiplies by `unit` to report.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from . import inputs
from .arrays import Array, Points, frozen, quantile, ranked, stack, typical
from .borrowing import MayBorrow
from .errors import InputError
from .kernels import Kernel
from .losses import Loss, Piecewise
from .sides import Sides
from .stored import Stored

_UNFELT = 0.03  # C times what is added to a diagonal: the share by which that may change a ridge penalty


@dataclass(frozen=True, eq=False)
class Risk:
    """Σ costᵢ·ℓ(rᵢ) with rᵢ = targetᵢ − signᵢ·fᵢ. If `hard`, the costs are infinite: every loss must be zero."""

    loss: Loss
    sign: Array
    target: Array
    cost: Array
    hard: bool
    shifted: bool = False  # the targets include scores from elsewhere
    merged: int = 0  # how many of the last rows each stand for many

    @staticmethod
    def of(loss: Loss, y: Array, cost: Array, offset: float, hard: bool = False) -> Risk:
        """For labels y = ±1, or targets y from which `offset` is taken."""
        ones = np.ones(len(y))
        sign, target = (y, loss.margin * ones) if loss.classifies else (ones, y - offset)
        return Risk(loss, sign, target, cost, hard)

    def take(self, rows: Array | slice) -> Risk:
        return Risk(self.loss, self.sign[rows], self.target[rows], self.cost[rows], self.hard, self.shifted)

    def signed(self, values: Array) -> Array:
        """sign·values. For regression that is the same array, not a copy."""
        return self.sign * values if self.loss.classifies else values

    def residuals(self, scores: Array) -> Array:
        return self.target - self.signed(scores)

    def losses(self, r: Array) -> Array:
        return np.zeros(len(r)) if self.hard else self.cost * self.loss.value(r)

    def total(self, r: Array) -> float:
        return float(self.losses(r).sum())

    def conjugates(self, alpha: Array) -> Array:
        """What each multiplier costs in the dual: cost·ℓ*(α/cost)."""
        if self.hard:
            return self.epsilon * np.abs(alpha)
        return self.cost * self.loss.conjugate(self.loss.clipped(alpha / self.cost))

    def shares(self, r: Array, alpha: Array, conjugates: Array | None = None, losses: Array | None = None) -> Array:
        """Each sample's part of the duality gap: zero exactly when αᵢ/costᵢ is a slope of ℓ at rᵢ."""
        shares = (self.conjugates(alpha) if conjugates is None else conjugates) - alpha * r
        shares += self.losses(r) if losses is None else losses
        return np.abs(shares, out=shares)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The bounds on α."""
        lower, upper = (
            self.cost * end if end else np.zeros(len(self.cost)) for end in (self.loss.lower, self.loss.upper)
        )
        return lower, upper

    def boxed(self, alpha: Array) -> Array:
        return alpha.copy() if self.loss.quadratic else np.minimum(np.maximum(alpha, self.box[0]), self.box[1])

    def largest(self, values: Array) -> float:
        """In size, among the rows that stand for themselves."""
        return np.abs(values[: len(values) - self.merged]).max()

    @cached_property
    def signed_box(self) -> tuple[Array, Array]:
        """The bounds on β = sign·α."""
        one, other = self.sign * self.box[0], self.sign * self.box[1]
        return np.minimum(one, other), np.maximum(one, other)

    @cached_property
    def has_margins(self) -> bool:
        """Whether each loss is zero exactly when y·f reaches a margin, so that scaling f up can clear a near miss."""
        loss = self.loss
        if self.shifted:
            return False
        return isinstance(loss, Piecewise) and loss.classifies and not (loss.lower or loss.epsilon) and loss.margin > 0

    @property
    def margin(self) -> float:
        """That margin, or else infinity."""
        return float(self.loss.margin) if self.has_margins else np.inf

    @cached_property
    def epsilon(self) -> float:
        return self.loss.epsilon if isinstance(self.loss, Piecewise) else 0.0

    @cached_property
    def stiffness(self) -> Array:
        """The dual's own curvature in each αᵢ, for a piecewise loss."""
        return (self.loss.q if isinstance(self.loss, Piecewise) else 0.0) / self.cost

    @property
    def stiffest(self) -> float:
        """The largest cost·ℓ″ over residuals of the usual size."""
        return float(self.cost.max() * self.loss.curvature(self.scale * np.linspace(-1, 1, 101)).max())

    @cached_property
    def scale(self) -> float:
        """The size of the largest residual before training."""
        return float(np.abs(self.target).max()) or 1.0


@dataclass(frozen=True, eq=False)
class TrainingSet(MayBorrow):
    """The caller's data, checked and copied. `y` holds ±1 if there are `classes`."""

    points: Points
    columns: inputs.Columns
    y: Array
    classes: Array | None
    weights: Array
    index: Array | None = None  # a pandas frame's row labels
    raised: float = 0.0  # the mean of what was added to a precomputed diagonal


@dataclass(frozen=True, eq=False)
class Objective:
    """penalty_weight·½‖w‖² + loss_weight·Σ sᵢ·ℓ(rᵢ), over the rows of positive weight."""

    data: TrainingSet
    kernel: Kernel
    loss: Loss
    penalty_weight: float
    loss_weight: float
    averaged: bool  # stated with lam rather than C
    intercept: bool
    assumptions: tuple[str, ...] = ()
    sides: Sides | None = None
    baseline: Array | None = None  # scores to which f is added
    stored: Stored | None = None  # kernel values shared with other problems, for the rows that count
    grams: dict[str, Any] | None = None  # kernel values, features and factors that solves in turn leave for each other

    @cached_property
    def rows(self) -> Array:
        """The caller's numbers for the rows that count."""
        return np.flatnonzero(self.data.weights != 0)

    @cached_property
    def X(self) -> Points:
        return self._counted(self.data.points)

    def _counted(self, values: Points) -> Points:
        return values if self.size == len(self.data.y) else values[self.rows]

    def spread(self, values: Array) -> Array:
        """Values for the rows that count, as a read-only vector for all the caller's rows."""
        if self.size == len(self.data.y):
            return frozen(values.astype(np.float64))
        whole = np.zeros(len(self.data.y))
        whole[self.rows] = values
        return frozen(whole)

    def gathered(self, name: str, values: Any) -> Array:
        """The reverse of `spread`, for a user's multipliers or coefficients."""
        vector = inputs.vector(name, values, len(self.data.y))
        for row in np.flatnonzero(vector * (self.data.weights == 0))[:1]:
            raise InputError(f"{name}[{row}] is not 0, but a sample_weight of 0 drops that row. Give 0 there.")
        return vector[self.rows]

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.data.weights != 0))

    @property
    def penalized(self) -> bool:
        return self.penalty_weight > 0

    @property
    def unit(self) -> float:
        """Objectives and multipliers in C units, times this, are in the user's convention."""
        return self.penalty_weight or 1.0

    @cached_property
    def offset(self) -> float:
        """What is taken from regression targets and added to b, so that a large mean costs no digits."""
        if self.loss.classifies or not self.intercept:
            return 0.0
        y = self._counted(self.data.y if self.baseline is None else self.data.y - self.baseline)
        share = self.loss._quantile  # outliers are measured from there
        return float(typical(y)) if share is None else quantile(*ranked(y, self._counted(self.data.weights)), share)

    @cached_property
    def risk(self) -> Risk:
        risk = self.risk_of(slice(None) if self.size == len(self.data.y) else self.rows)
        if self.data.raised:
            self._require_penalty_beyond_rounding(risk)
        return risk

    def _require_penalty_beyond_rounding(self, risk: Risk) -> None:
        most = _UNFELT / self.data.raised / self.data.weights[self.rows].mean()
        if not (self.loss.classifies or self.loss.differentiable):  # C then has the units of the targets
            most *= float(np.abs(risk.target).mean()) or 1
        if self.loss_weight > most * self.penalty_weight:
            raise InputError(
                f"This Gram matrix was rounded to float32, which leaves errors of about {self.data.raised:.1g} in its "
                "eigenvalues. Under so weak a penalty they would shape the answer. Compute it from float64 features, "
                f"or keep C under {most:.2g}."
            )

    def risk_of(self, rows: Array | slice) -> Risk:
        weights = self.data.weights[rows]
        price = self.loss_weight / self.unit
        cost = weights * price if price < np.inf else np.where(weights > 0, price, 0)
        risk = Risk.of(self.loss, self.data.y[rows], cost, self.offset, self.loss_weight == np.inf)
        return (
            risk if self.baseline is None else replace(risk, target=risk.residuals(self.baseline[rows]), shifted=True)
        )

    @property
    def expanded(self) -> Objective:
        """Its rows are all the points over which the function expands: these rows, then the constraints' points."""
        return self._with_side_points or self

    @cached_property
    def _with_side_points(self) -> Objective | None:
        if not self.sides:
            return None  # caching `self` would make a cycle, whose arrays wait for the garbage collector
        points = stack([self.X, *self.sides.points]) if self.sides.points else self.X
        ones = np.ones(points.shape[0])
        data = replace(self.data, points=points, y=ones, weights=ones)
        return replace(self, data=data, sides=None, baseline=None, stored=None, grams=None)

    def on_rows(self, rows: Array) -> Objective:
        """On some of the rows that count. Side constraints must not refer to training rows."""
        data = replace(self.data, points=self.data.points[rows], y=self.data.y[rows], weights=self.data.weights[rows])
        stored = self.stored and self.stored.take(np.searchsorted(self.rows, rows))
        return replace(self, data=data, stored=stored, sides=self.sides and Sides(self.sides.bounds, len(rows)))

    def coefficients(self, alpha: Array, gamma: Array) -> Array:
        """Those on the expanded rows that the multipliers imply."""
        beta = self.risk.sign * alpha
        return np.pad(beta, (0, self.expanded.size - self.size)) + gamma @ self.sides.A if self.sides else beta
