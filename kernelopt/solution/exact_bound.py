"""The exact kernel machine's dual at an RBF network's multipliers.

Both duals have the same constraints and differ only in the matrix, so exact = network − ½βᵀ(K − ΦΦᵀ)β.
"""

from dataclasses import dataclass

import numpy as np

from .. import parallel
from ..arrays import Array, Points, spans
from ..certificate import Certificate
from ..kernels.centers import Centers
from ..notation import Tabular
from ..spaces import Gram

LARGEST = 60_000  # support vectors


@dataclass(frozen=True, repr=False)
class ExactBound(Tabular):
    """lower ≤ the exact kernel machine's optimum ≤ upper. If `estimated`, `lower` is from a sample, and no bound."""

    lower: float
    upper: float
    estimated: bool

    @property
    def relative_gap(self) -> float:
        """The most that more centers could lower the objective, as a share of it."""
        return (self.upper - self.lower) / self.upper if self.upper else 0.0

    @staticmethod
    def of(centers: Centers, certificate: Certificate, unit: float, X: Points, beta: Array, share: float) -> ExactBound:
        if not len(beta):
            return ExactBound(max(certificate.dual, 0.0), certificate.primal, share < 1)
        with parallel.numerics():
            gram = Gram(centers.kernel.evaluator(X, "fast").whole(), X)
            w, own = np.zeros(centers.projection.shape[1]), beta**2 @ gram.diagonal
            for rows in spans(len(beta), 4096):
                features = beta[rows, None] * centers.map(X[rows])
                w, own = w + features.sum(axis=0), own - np.sum(features**2)
            pairs = beta @ gram.dot(beta) - w @ w - own
        # A sample holds `share` of the rows, and the square of that of the pairs.
        missed = max(own / share + pairs / share**2, 0) + np.abs(beta) @ gram.error(beta)
        return ExactBound(float(max(certificate.dual - unit * missed / 2, 0)), certificate.primal, share < 1)

    def _title(self) -> str:
        return "The exact kernel machine's optimum" + " (estimated from a sample, not proved)" * self.estimated

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            ("at most", f"{self.upper:.8g}"),
            ("at least", f"{self.lower:.8g}"),
            ("more centers could gain", f"{self.relative_gap:.2%}"),
        ]
