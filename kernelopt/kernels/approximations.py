"""Finite feature maps that stand in for a kernel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaln

from .. import inputs
from ..arrays import EPS, Array, Points, dense, squared_norms
from ..errors import InputError, TooLarge
from ..notation import PRODUCT, Formula
from .base import Kernel
from .domains import Domain
from .dot import FeatureKernel, Linear
from .features import FeatureMap, series_map
from .radial import Gaussian
from .rank import spans_features
from .tiles import Evaluator, Precision
from .validity import FULL_TEST_ROWS, Proof, derive, examine

_FELT = 1e-3  # an eigenvalue that a model with an ordinary C would use
_SHARP = 1e3  # by how much each must exceed the rounding, where that is so large


@dataclass(frozen=True, eq=False, repr=False)
class OfGaussian(Kernel):
    """An approximation of a Gaussian, as a kernel on the features scaled so that gamma is 1/2."""

    gaussian: Any

    def __post_init__(self) -> None:
        inputs.instance("gaussian", self.gaussian, Gaussian, "ko.kernels.Gaussian(sigma=1), or use k.empirical(X)")
        if type(self.gaussian).proof is not Gaussian.proof:
            raise InputError(
                f"{type(self.gaussian).__name__} is no longer a Gaussian, so these features do not apply. "
                "Use k.empirical(X)."
            )

    def stretches(self, width: int) -> Array:
        return self.gaussian.stretches(width)

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        return replace(self, gaussian=self.gaussian.resolved(X, weights, columns))

    def scaled(self, X: Points) -> Array:
        return dense(X) * np.sqrt(2 * self.gaussian.rates())

    def proof(self) -> Proof | None:
        return derive(self, "an inner product of explicit features")


@dataclass(frozen=True, eq=False, repr=False)
class Taylor(OfGaussian):
    """exp(−γ‖a‖²)·Σ (2γ a·b)ⁿ/n!·exp(−γ‖b‖²), summed for n up to `degree`."""

    degree: int

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(degree=inputs.whole("degree", self.degree, least=0))

    def error_bound(self, X: Any) -> float:
        """The most that this kernel differs from the Gaussian on a pair of rows of X.

        The dropped terms form a kernel, largest on the diagonal, where they are the tail of a Poisson sum.
        """
        kernel: Any
        kernel, points = self.bind(X)
        return float(gammainc(self.degree + 1, squared_norms(kernel.scaled(points)).max()))

    def _series(self) -> list[float]:
        return np.exp(-gammaln(np.arange(self.degree + 1) + 1)).tolist()

    def _envelope(self, Z: Array) -> Array:
        return np.exp(-squared_norms(Z) / 2)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula("taylor$n[$k]", r"\operatorname{taylor}_{$n}\left[$k\right]", PRODUCT).fill(
            n=self.degree, k=self.gaussian.formula(a, b)
        )

    def feature_map(self, X: Points) -> FeatureMap:
        terms = series_map(Linear().feature_map(X), self._series())
        return FeatureMap(
            terms.size,
            lambda P: terms.apply(Z := self.scaled(P)) * self._envelope(Z)[:, None],
            lambda x: [f"exp(−γ‖x‖²)·{name}" for name in terms.names([f"(√(2γ)·{column})" for column in x])],
        )

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return Linear().polynomial(self._series()).weighted(self._envelope).after(self.scaled).evaluator(X, precision)


@dataclass(frozen=True, eq=False, repr=False)
class Fourier(OfGaussian):
    """The inner product of √(2/size)·cos(ω·x + u), for `size` random normal ω and uniform u."""

    size: int
    random_state: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(
            size=inputs.whole("size", self.size), random_state=inputs.whole("random_state", self.random_state, 0)
        )

    def _waves(self, X: Points) -> Array:
        random = np.random.RandomState(self.random_state)  # its stream is frozen across NumPy versions
        frequencies = random.standard_normal((X.shape[1], self.size))
        frequencies *= np.sqrt(2 * np.reshape(self.gaussian.rates(), (-1, 1)))
        return np.sqrt(2 / self.size) * np.cos(X @ frequencies + random.uniform(0, 2 * np.pi, self.size))

    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula("fourier$n[$k]", r"\operatorname{fourier}_{$n}\left[$k\right]", PRODUCT).fill(
            n=self.size, k=self.gaussian.formula(a, b)
        )

    def feature_map(self, X: Points) -> FeatureMap:
        return FeatureMap(self.size, self._waves, lambda x: [f"wave{n + 1}" for n in range(self.size)], rounds=False)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return Linear().after(self._waves).evaluator(X, precision)


@dataclass(frozen=True, eq=False, repr=False)
class Empirical(FeatureKernel):
    """φ(x) = Λ^(−1/2)·Vᵀ·k(anchors, x), from the positive eigenvalues Λ of the anchors' Gram matrix."""

    kernel: Kernel
    anchors: Points
    columns: inputs.Columns
    projection: Array
    label: str

    @property
    def domain(self) -> Domain:
        return self.kernel.domain

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        renamed = columns and self.columns and columns not in (self.columns, inputs.plain_labels(self.columns))
        if X.shape[1:] != self.anchors.shape[1:] or renamed:
            raise InputError(
                f"X has columns {columns or X.shape[1:]}, but this kernel was built on "
                f"{self.columns or self.anchors.shape[1:]}. Give the same columns in the same order."
            )
        return self

    def map(self, X: Points) -> Array:
        evaluator = self.kernel.evaluator(self.anchors, "exact").whole()
        return evaluator.product(evaluator.left(X), evaluator.right(self.anchors), self.projection)

    def feature_map(self, X: Points) -> FeatureMap:
        size = self.projection.shape[1]  # known without mapping a row, which prepares all the anchors
        return FeatureMap(size, self.map, lambda x: self.names(x, size), rounds=False)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula(f"{self.label}[$k]", rf"\operatorname{{{self.label}}}\left[$k\right]", PRODUCT).fill(
            k=self.kernel.formula(a, b)
        )

    def proof(self) -> Proof | None:
        return derive(self, "an inner product of explicit features")


def empirical(kernel: Kernel, X: Any, clip: bool) -> Empirical:
    kernel, anchors = kernel.bind(X)
    count = anchors.shape[0]
    if count > FULL_TEST_ROWS:
        raise TooLarge(f"{count:,} rows are too many to factor; the limit is {FULL_TEST_ROWS:,}. Pass a sample.")
    K = kernel(anchors)
    validity = examine(K.copy(), np.arange(count), count)
    if not validity and (validity.witness is None or not clip):
        remedy = "Use (K + Kᵀ)/2." if validity.witness is None else "Use k.clipped(X)."
        raise InputError(f"{kernel} has no feature map on these rows: {validity.reason}. {remedy}")
    values, vectors = np.linalg.eigh(K)
    kept = np.flatnonzero(values > (floor := count * EPS * np.abs(values).max()))[::-1]
    if not len(kept):
        raise InputError(f"{kernel} has no positive eigenvalue on these rows. Change the kernel's parameters.")
    if floor > _FELT and (phi := kernel.feature_map(anchors)):
        blurred = values[kept[-1]] < _SHARP * EPS * values[-1]
        if blurred or not spans_features(vectors[:, kept], False, phi, anchors, cosine=1e-3):
            raise InputError(
                f"The values of {kernel} reach {np.abs(K).max():.1g} on these rows, and their rounding hides the "
                "smaller features. Standardize the features, or use this kernel in an exact model."
            )
    projection = vectors[:, kept] / np.sqrt(values[kept])
    return Empirical(Linear(), kernel, anchors, inputs.column_names(X), projection, "clipped" if clip else "empirical")
