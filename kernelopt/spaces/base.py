"""What the certificate and the engines need of a space of functions."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import EPS, Array
from ..objective import Objective
from .functions import Function
from .gram import Gram
from .span import Span


class Space(ABC):
    """Functions w·φ(x) on the training rows, each held as a vector v."""

    eps = EPS  # the precision in which scores are computed

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def simplified(self, v: Array) -> Array:
        """The same training scores, to within rounding, from a v that is more accurate or shorter."""
        return v

    @abstractmethod
    def scores(self, v: Array) -> Array:
        """The training scores, without the intercept."""

    @abstractmethod
    def noise(self, v: Array) -> Array:
        """How far rounding may have moved each of those scores."""

    def rough_scores(self, v: Array) -> Array:
        """Scores good enough to search by."""
        return self.scores(v)

    def screened(self, v: Array, needed: Array) -> tuple[Array, Array, Array]:
        """Scores, their noise, and which of them are at full precision: at least those `needed`."""
        return self.scores(v), self.noise(v), np.ones(len(needed), bool)

    @abstractmethod
    def squared_norm(self, v: Array, scores: Array) -> float: ...

    @abstractmethod
    def lift(self, coef: Array) -> Array:
        """v for w = Σ coefᵢ·φ(xᵢ), with φ measured from this space's origin."""

    def from_kernel(self, coef: Array) -> Array:
        """v for Σ coefᵢ·k(xᵢ, ·) itself. This differs from `lift` if the origin has moved and Σ coefᵢ ≠ 0."""
        return self.lift(coef)

    @abstractmethod
    def distance(self, v: Array, coef: Array, negligible: float) -> float:
        """A bound on ‖w − Σ coefᵢ·φ(xᵢ)‖. Any bound under `negligible` will do."""

    @property
    @abstractmethod
    def gram(self) -> Gram: ...

    @property
    @abstractmethod
    def span(self) -> Span: ...

    def reachable_part(self, coef: Array) -> float:
        """The length of the part of `coef` that some function's scores can correlate with, or more."""
        return float(np.linalg.norm(coef @ self.span.basis if self.span.exhaustive else coef))

    @abstractmethod
    def function(self, v: Array) -> Function: ...
