"""The losses that four numbers describe."""

from dataclasses import dataclass

import numpy as np

from .. import inputs
from ..arrays import Array, real
from ..errors import InputError
from .base import Loss


class Piecewise(Loss):
    """ℓ(r) = max over lower ≤ a ≤ upper of (a·r − epsilon·|a| − q·a²/2), with lower ≤ 0 ≤ upper.

    The four numbers give the value, the conjugate, all three programs and the engines' arrays.
    """

    margin = 1.0
    q: float = 0.0
    epsilon: float = 0.0

    def check(self) -> None:
        super().check()
        q, _ = (inputs.scalar(name, getattr(self, name), zero=True) for name in ("q", "epsilon"))
        if not q and self.upper - self.lower == np.inf:
            raise InputError(f"{self!r} is infinite: an infinite bound needs q > 0. For zero loss, use C=inf.")

    def _beyond_tube(self, r: Array) -> Array:
        r = real(r)
        return r - np.clip(r, -self.epsilon, self.epsilon) if self.epsilon else r

    def slope(self, r: Array) -> Array:
        excess = self._beyond_tube(r)
        if self.q:
            return self.clipped(excess / self.q)
        return np.where(excess > 0, self.upper, np.where(excess < 0, self.lower, 0.0))

    def value(self, r: Array) -> Array:
        if self.quadratic:
            return np.square(real(r)) * (0.5 / self.q)
        excess = self._beyond_tube(r)
        if not self.q:
            return np.maximum(self.lower * excess, self.upper * excess)
        a = self.slope(r)
        return a * (excess - self.q / 2 * a)

    def curvature(self, r: Array) -> Array:
        if not self.q or self.quadratic:
            return np.full(np.shape(r), self.q and 1 / self.q)
        a = self.slope(r)
        return ((self.lower < a) & (a < self.upper) & (np.abs(r) >= self.epsilon)) / self.q

    def conjugate(self, a: Array) -> Array:
        bend = self.q / 2 * (a := real(a)) * a
        return bend + self.epsilon * np.abs(a) if self.epsilon else bend

    def slack(self, r: Array) -> Array:
        """How far r lies from the residuals that cost nothing."""
        return np.abs(r - np.clip(r, *self.free_zone))

    @property
    def free_zone(self) -> tuple[float, float]:
        """The residuals at which the loss is zero."""
        return -self.epsilon if self.lower < 0 else -np.inf, self.epsilon if self.upper > 0 else np.inf

    @property
    def _quantile(self) -> float | None:
        slopes = self.upper - self.lower
        return None if self.classifies or slopes == np.inf else self.upper / slopes

    @property
    def differentiable(self) -> bool:
        return self.q > 0

    @property
    def quadratic(self) -> bool:
        return -self.lower == self.upper == np.inf and not self.epsilon


@dataclass(frozen=True)
class Hinge(Piecewise):
    """max(0, 1 − y·f)."""

    classifies = True
    lower, upper = 0.0, 1.0


@dataclass(frozen=True)
class SquaredHinge(Piecewise):
    """max(0, 1 − y·f)²."""

    classifies = True
    lower, q = 0.0, 0.5


@dataclass(frozen=True)
class Squared(Piecewise):
    """½(y − f)²."""

    q = 1.0


@dataclass(frozen=True)
class Huber(Piecewise):
    """½(y − f)² where |y − f| ≤ delta, and delta·(|y − f| − delta/2) beyond."""

    delta: float = 1.0
    q = 1.0

    def __post_init__(self) -> None:
        delta = inputs.scalar("delta", self.delta)
        vars(self).update(delta=delta, lower=-delta, upper=delta)


@dataclass(frozen=True)
class EpsilonInsensitive(Piecewise):
    """max(0, |y − f| − epsilon)."""

    epsilon: float = 0.1
    lower, upper = -1.0, 1.0

    def __post_init__(self) -> None:
        vars(self).update(epsilon=inputs.scalar("epsilon", self.epsilon, zero=True))


@dataclass(frozen=True)
class Pinball(Piecewise):
    """max(tau·(y − f), (tau − 1)·(y − f)), whose minimizer is the tau-quantile."""

    tau: float = 0.5

    def __post_init__(self) -> None:
        tau = inputs.scalar("tau", self.tau, signed=True)
        if not 0 < tau < 1:
            raise InputError(f"tau={self.tau!r} is not a quantile. Give a number strictly between 0 and 1.")
        vars(self).update(tau=tau, lower=tau - 1, upper=tau)
