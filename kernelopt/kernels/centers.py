"""The kernel of an RBF network: a finite feature map made of a kernel's values at t centers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .. import inputs
from ..arrays import EPS, Array, Points, dense, spans, squared_norms
from .approximations import Empirical, empirical
from .base import Kernel, finite
from .dot import Linear
from .rank import graded_qr, has_plain_rank
from .tiles import Evaluator, Precision

_FEW_FEATURES = 1_000
_SQUARABLE = 1e-5  # the least singular value, relative to the largest, whose square a Gram matrix still resolves


class HiddenLayer(NamedTuple):
    """φ(x) = mixingᵀ·activations(x), where the activations are the evaluator's values against `right`."""

    evaluator: Evaluator
    right: Points
    mixing: Array
    noise: Array  # of each unit
    largest: float  # about the largest activation


@dataclass(frozen=True, eq=False, repr=False)
class Centers(Empirical):
    """φ(x) = Pᵀ·k(centers, x), so that the output weights are α = P·w.

    P whitens K_cc, which makes ‖w‖² = αᵀK_cc·α, or is the identity, which makes it ‖α‖².
    """

    @staticmethod
    def of(kernel: Kernel, centers: Points, columns: inputs.Columns, penalty: str) -> Centers:
        if penalty == "ridge":
            return Centers(Linear(), kernel, centers, columns, np.eye(centers.shape[0]), "activations")
        return CentersOnFeatures.if_needed(kernel, centers, columns) or Centers(
            Linear(), kernel, centers, columns, empirical(kernel, centers, False).projection, "centers"
        )

    @property
    def whitened(self) -> bool:
        return self.label == "centers"

    @property
    def scope(self) -> tuple[str, ...]:
        """What a certificate has to say about the problem that it covers."""
        count, rank = self.projection.shape
        resolved = f", in the {rank:,} directions that float64 finds in their span" * (rank < count)
        return (f"the function is restricted to these {count:,} centers{resolved}",)

    @cached_property
    def precision(self) -> Precision:
        """Whitening magnifies rounding, so the fast evaluation must have digits to spare."""
        return "fast" if self.kernel.evaluator(self.anchors, "fast").rough else "exact"

    def hidden_layer(self) -> HiddenLayer:
        evaluator, centers = self.kernel.evaluator(self.anchors, self.precision).whole(), self.anchors
        largest = float(evaluator.diagonal(centers).max())
        return HiddenLayer(evaluator, evaluator.right(centers), self.projection, evaluator.noise(centers), largest)

    def map(self, X: Points) -> Array:
        evaluator, right, mixing, *_ = self.hidden_layer()
        activations = evaluator.matrix(evaluator.left(X), right)
        return activations @ mixing if self.whitened else activations

    def view(self, X: Points) -> list[Points]:
        return self.kernel.view(X)


@dataclass(frozen=True, eq=False, repr=False)
class CentersOnFeatures(Centers):
    """The same φ from the kernel's own few features, whose span at the centers has these orthonormal `directions`.

    Kernel values square the features' range of sizes, and so would round the small ones away.
    """

    directions: Array

    @staticmethod
    def if_needed(kernel: Kernel, centers: Points, columns: inputs.Columns) -> Centers | None:
        """None also if the rank of the features is in doubt."""
        if not (phi := kernel.feature_map(centers)) or phi.size > _FEW_FEATURES:
            return None
        features = dense(kernel.features(centers))
        sizes = np.sqrt(finite(squared_norms(features.T), kernel))
        values = linalg.svdvals(scaled := features / np.where(sizes > 0, sizes, 1))
        rank, raw = int(np.count_nonzero(values > 16 * EPS * np.sqrt(max(features.shape)))), linalg.svdvals(features)
        dropped = rank < min(len(features), int(np.count_nonzero(sizes)))
        if not rank or raw[rank - 1] > _SQUARABLE * raw[0] or not has_plain_rank(values[:rank], dropped):
            return None
        spanning = linalg.qr(scaled.T, mode="r", pivoting=True)[1][:rank]
        directions, R, pivots = graded_qr(features[spanning].T)
        projection = np.zeros((len(features), rank))
        projection[spanning[pivots]] = linalg.solve_triangular(R, np.eye(rank))
        return CentersOnFeatures(Linear(), kernel, centers, columns, projection, "centers", directions)

    def hidden_layer(self) -> HiddenLayer:
        """Its units are the features, each at its own scale so that one bound on the rounding fits them all."""
        apply = self.kernel.finite_map(self.anchors).apply
        sizes = np.abs(dense(apply(self.anchors))).max(axis=0)
        sizes[sizes == 0] = 1
        evaluator = Linear().after(lambda X: dense(apply(X)) / sizes).evaluator(self.anchors, "exact").whole()
        return HiddenLayer(evaluator, np.eye(len(sizes)), sizes[:, None] * self.directions, np.ones(len(sizes)), 1.0)

    def map(self, X: Points) -> Array:
        apply, parts = self.kernel.finite_map(self.anchors).apply, spans(X.shape[0] or 1, 2**18 // len(self.directions))
        return np.concatenate([apply(X[rows]) @ self.directions for rows in parts])
