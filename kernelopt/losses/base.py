"""What every loss provides."""

from abc import ABC, abstractmethod

from ..arrays import Array
from ..errors import InputError


class Loss(ABC):
    """A convex function ℓ(r) ≥ 0 of the residual: r = margin − y·f to classify, r = y − f to regress.

    Its conjugate ℓ*(a) = sup over r of (a·r − ℓ(r)) is finite for `lower` ≤ a ≤ `upper`.
    """

    classifies: bool = False
    margin: float = 0.0
    lower: float = -float("inf")
    upper: float = float("inf")

    @abstractmethod
    def value(self, r: Array) -> Array:
        """ℓ(r)."""

    @abstractmethod
    def slope(self, r: Array) -> Array:
        """ℓ′(r); at a kink, any subgradient."""

    @abstractmethod
    def curvature(self, r: Array) -> Array:
        """ℓ″(r)."""

    @abstractmethod
    def conjugate(self, a: Array) -> Array:
        """ℓ*(a), for `lower` ≤ a ≤ `upper`."""

    def check(self) -> None:
        """Refuse numbers that describe no convex loss."""
        if not (self.lower <= 0 <= self.upper and self.lower < self.upper):
            raise InputError(
                f"{self!r} has lower={self.lower} and upper={self.upper}. Give lower ≤ 0 ≤ upper, not both zero."
            )

    @property
    def differentiable(self) -> bool:
        return True

    @property
    def quadratic(self) -> bool:
        """Whether ℓ is known to be one parabola."""
        return False

    @property
    def _quantile(self) -> float | None:
        """For a regression loss with linear tails, the share of widely spread targets below their best constant."""
        return None

    def clipped(self, a: Array) -> Array:
        """The nearest slopes that ℓ can have."""
        return a if -self.lower == self.upper == float("inf") else a.clip(self.lower, self.upper)

    def slack(self, r: Array) -> Array:
        """The primal program's slack at residual r."""
        return self.value(r)

    def probability(self, scores: Array) -> Array:
        """The probability of the positive class, for a loss that models one."""
        raise InputError(
            f"The {self!r} loss does not model probabilities. Use ko.kernel_logistic for probabilities, "
            "or decision_function for scores."
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
