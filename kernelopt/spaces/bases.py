"""Explicit features, measured from an origin that saves digits."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Points, dense
from ..kernels import Kernel


@dataclass(eq=False)
class Basis:
    """Features ψ(x) with the geometry of the kernel's φ. This one is φ(x) − origin."""

    kernel: Kernel
    origin: Array | None = None

    def __call__(self, X: Points) -> Points:
        features = self.kernel.finite_map(X).apply(X)
        return features if self.origin is None else dense(features) - self.origin

    def w(self, v: Array) -> Array:
        """The weights on φ that equal the weights v on ψ."""
        return v

    def shift(self, v: Array) -> float:
        """v·ψ(x) − w·φ(x), for each column if v has several."""
        return 0.0 if self.origin is None else (-self.origin @ v).tolist()

    def magnitudes(self, X: Points, features: Points) -> Points:
        """Given features = ψ(X), the size of the numbers whose rounding they carry."""
        rounded = self.origin is not None and self.kernel.finite_map(X).rounds
        return abs(features) + np.abs(self.origin) if rounded and self.origin is not None else abs(features)
