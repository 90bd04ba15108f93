"""The kernel of an RBF network: a finite feature map made of a kernel's values at t centers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import inputs
from ..arrays import Array, Points
from .approximations import Empirical, empirical
from .base import Kernel
from .dot import Linear
from .tiles import Evaluator, Precision


@dataclass(frozen=True, eq=False, repr=False)
class Centers(Empirical):
    """φ(x) = Pᵀ·k(centers, x), so that the output weights are α = P·w.

    P whitens K_cc, which makes ‖w‖² = αᵀK_cc·α, or is the identity, which makes it ‖α‖².
    """

    @staticmethod
    def of(kernel: Kernel, centers: Points, columns: inputs.Columns, penalty: str) -> Centers:
        projection = np.eye(centers.shape[0]) if penalty == "ridge" else empirical(kernel, centers, False).projection
        return Centers(
            Linear(), kernel, centers, columns, projection, "activations" if penalty == "ridge" else "centers"
        )

    @property
    def whitened(self) -> bool:
        return self.label == "centers"

    @property
    def scope(self) -> tuple[str, ...]:
        """What a certificate has to say about the problem that it covers."""
        count, rank = self.projection.shape
        resolved = f", in the {rank:,} directions that float64 finds in their Gram matrix" * (rank < count)
        return (f"the function is restricted to these {count:,} centers{resolved}",)

    @cached_property
    def precision(self) -> Precision:
        """Whitening magnifies rounding, so the fast evaluation must have digits to spare."""
        return "fast" if self.kernel.evaluator(self.anchors, "fast").rough else "exact"

    def hidden_layer(self) -> tuple[Evaluator, Points]:
        """An evaluator of the underlying kernel, and the centers as its right operand."""
        evaluator = self.kernel.evaluator(self.anchors, self.precision).whole()
        return evaluator, evaluator.right(self.anchors)

    def activations(self, X: Points) -> Array:
        evaluator, right = self.hidden_layer()
        return evaluator.matrix(evaluator.left(X), right)

    def map(self, X: Points) -> Array:
        return self.activations(X) @ self.projection if self.whitened else self.activations(X)

    def view(self, X: Points) -> list[Points]:
        return self.kernel.view(X)
