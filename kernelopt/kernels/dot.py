"""Kernels of an inner product."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import comb

from .. import inputs
from ..arrays import Array, Points, dense, squared_norms, typical
from ..errors import InputError
from ..notation import PRODUCT, Formula, added, multiplied, number
from .algebra import polynomial_of
from .base import Kernel
from .domains import Domain
from .features import LINEAR, FeatureMap, series_map
from .fused import Tile
from .maps import After, Mapped, called
from .operands import by_blas, dense_products
from .soundness import forget_inherited
from .sparse_rows import Splitter
from .tiles import Evaluator, Precision, unchanged
from .validity import Proof, derive, examine

_FAR = 100  # a row's squared length, in squared distances between rows


def dot(a: Formula, b: Formula) -> Formula:
    return Formula("⟨$a, $b⟩", r"\langle $a, $b \rangle").fill(a=a, b=b)


def affine(gamma: float, coef0: float, a: Formula, b: Formula) -> Formula:
    return added([multiplied(gamma, dot(a, b)), *([number(coef0)] if coef0 else [])])


class DotProduct(Kernel):
    """k(a, b) = profile(a·b)."""

    def profile(self, s: Array) -> Array:
        """k at each inner product in s, which may be overwritten."""
        raise InputError(f"{type(self).__name__} defines no profile(s) method. Define it as k of s = a·b.")

    def __init_subclass__(cls, **options: Any) -> None:
        forget_inherited(cls, DotProduct, "profile")
        super().__init_subclass__(**options)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        multiply: Tile
        extends = precision == "extended" and type(self) in (Linear, Polynomial) and not sparse.issparse(X)
        if split := Splitter(X) if sparse.issparse(X) else None:
            multiply, cost = split.products, split.cost
        elif extends:
            multiply, cost = by_blas, 20 + 3 * X.shape[1]
        else:
            terms = np.count_nonzero(sample := X[:: 1 + len(X) // 96]) / len(sample)
            multiply, cost = dense_products(X.shape[1], terms)

        def tile(a: Points, b: Points, out: Array) -> None:
            multiply(a, b, out)
            if (values := self.profile(out)) is not out:
                out[:] = values

        def noise(P: Points) -> Array:
            # Rounding in the inner product passes through the profile's slope.
            s = squared_norms(P)
            value, nearby = self.profile(s.copy()), self.profile(s * (1 - 1e-6))
            return np.sqrt(np.abs(value) + 1e6 * np.abs(value - nearby))

        reach = squared_norms(X).max(initial=0)
        left = partial(split, np.float64) if split else unchanged
        bare = type(self).profile is Linear.profile  # so that a compiled tile is seen to be one
        fine = Evaluator(multiply if bare else tile, lambda P: self.profile(squared_norms(P)), noise, left, cost=cost)
        if extends:
            return replace(fine, left=lambda P: dense(P).astype(np.longdouble), dtype=np.longdouble)
        rough = replace(fine, left=partial(split, np.float32) if split else _single, dtype=np.float32)
        return replace(fine, rough=rough) if precision == "fast" and 1e-12 < reach < 1e12 else fine


@dataclass(frozen=True)
class Linear(DotProduct):
    """a·b."""

    def profile(self, s: Array) -> Array:
        return s

    def formula(self, a: Formula, b: Formula) -> Formula:
        return dot(a, b)

    def proof(self) -> Proof | None:
        return derive(self, "an inner product")

    def feature_map(self, X: Points) -> FeatureMap:
        return FeatureMap(X.shape[1], unchanged, list, LINEAR, rounds=False)

    def recentered(self, X: Array) -> Kernel:
        center = typical(X)
        far = center @ center > _FAR * typical(squared_norms(X - center))
        return After(self, lambda P: dense(P) - center) if far else self


@dataclass(frozen=True)
class Polynomial(DotProduct):
    """(gamma·a·b + coef0)^degree. It is valid by construction for coef0 ≥ 0."""

    degree: int
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        vars(self).update(
            degree=inputs.whole("degree", self.degree),
            gamma=inputs.scalar("gamma", self.gamma),
            coef0=inputs.scalar("coef0", self.coef0, signed=True),
        )

    def profile(self, s: Array) -> Array:
        s *= self.gamma
        s += self.coef0
        return _integer_power(s, self.degree)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return affine(self.gamma, self.coef0, a, b).power(self.degree)

    def proof(self) -> Proof | None:
        return derive(self, "a polynomial with coefficients ≥ 0 of an inner product") if self.coef0 >= 0 else None

    def _series(self) -> tuple[float, ...]:
        return _binomial_series(self.degree, self.gamma, self.coef0)

    def feature_map(self, X: Points) -> FeatureMap | None:
        return series_map(Linear().feature_map(X), self._series()) if self.coef0 >= 0 else None

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        reach = squared_norms(X).max()
        if self.degree * self.gamma * reach < self.coef0 / 100:  # nearly constant
            return polynomial_of(Linear().evaluator(X, precision), self._series())
        return super().evaluator(X, precision)


@lru_cache(64)
def _binomial_series(degree: int, gamma: float, coef0: float) -> tuple[float, ...]:
    n = np.arange(degree + 1)
    return tuple((comb(degree, n) * gamma**n * coef0 ** n[::-1]).tolist())


def _single(X: Points) -> Array:
    return X.astype(np.float32)


def _integer_power(base: Array, exponent: int) -> Array:
    """In place and by repeated squaring, which is several times faster than np.power."""
    if exponent == 1:
        return base
    if exponent % 2 == 0:
        return _integer_power(np.square(base, out=base), exponent // 2)
    return np.multiply(base, _integer_power(base * base, exponent // 2), out=base)


@dataclass(frozen=True)
class Sigmoid(DotProduct):
    """tanh(gamma·a·b + coef0). It is rarely positive semidefinite, so train with `k.clipped(X)`."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            gamma=inputs.scalar("gamma", self.gamma), coef0=inputs.scalar("coef0", self.coef0, signed=True)
        )

    def profile(self, s: Array) -> Array:
        return np.tanh(self.gamma * s + self.coef0, out=s)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula("tanh($s)", r"\tanh\left($s\right)").fill(s=affine(self.gamma, self.coef0, a, b))


@dataclass(frozen=True)
class Constant(Kernel):
    """The same positive value for every pair."""

    value: float = 1.0

    def __post_init__(self) -> None:
        vars(self).update(value=inputs.scalar("value", self.value))

    @property
    def domain(self) -> Domain:
        return Domain.NONE

    def formula(self, a: Formula, b: Formula) -> Formula:
        return number(self.value)

    def proof(self) -> Proof | None:
        return derive(self, "the inner product of a constant feature")

    def view(self, X: Points) -> list[Points]:
        return [np.zeros((X.shape[0], 1))]

    def feature_map(self, X: Points) -> FeatureMap:
        root = np.sqrt(self.value)
        return FeatureMap(1, lambda P: np.full((P.shape[0], 1), root), lambda x: [number(root).text], rounds=False)

    def stretches(self, width: int) -> Array:
        return np.zeros(width)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        def zeros(P: Points) -> Array:
            return np.zeros(P.shape[0])

        return Evaluator(lambda a, b, out: out.fill(0), zeros, zeros, zeros, constant=self.value, cost=1)


class FeatureKernel(Mapped):
    """g(a)·g(b): the map is φ itself."""

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        self.map(X[:1])  # checks the width
        return self


class Explicit(FeatureKernel, After):
    """φ(a)·φ(b), where `phi` takes n rows and returns their n × p features."""

    def __init__(self, phi: Callable[[Any], Any]) -> None:
        super().__init__(Linear(), phi)

    def argument(self, x: Formula) -> Formula:
        return called(self.transform, "φ", x)


class Bilinear(FeatureKernel):
    """aᵀAb, for a symmetric positive semidefinite matrix A."""

    root: Array
    _labels: inputs.Columns = None  # of an A that came as a frame

    def __init__(self, A: Any) -> None:
        super().__init__(Linear())
        vars(self)["_labels"], A = inputs.feature_labels(A), inputs.floats("A", A)
        if A.ndim != 2 or A.shape[0] != A.shape[1] or not A.size:
            raise InputError(f"A has shape {A.shape}. Give a square matrix with one row per feature.")
        if not (validity := examine(A.copy(), np.arange(len(A)), len(A))):
            raise InputError(f"aᵀAb is not a valid kernel for this A: {validity.reason}. Give an A of the form BᵀB.")
        scale = np.sqrt(A.diagonal())  # factoring at a unit diagonal keeps the digits of small rows
        divisor = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(A / divisor / divisor[:, None])
        vars(self).update(root=scale[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T)

    @property
    def domain(self) -> Domain:
        return Domain.VECTORS

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        inputs.require_feature_order("The rows of A", self._labels, columns)
        return super().resolved(X, weights, columns)

    def map(self, X: Points) -> Points:
        if X.shape[1] != len(self.root):
            raise InputError(f"A has {len(self.root)} rows but X has {X.shape[1]} columns. Give A one per column.")
        return X @ self.root

    def formula(self, a: Formula, b: Formula) -> Formula:
        return replace(Formula("${a}ᵀA$b", r"{$a}^\top A $b").fill(a=a, b=b), binding=PRODUCT)

    def proof(self) -> Proof | None:
        return derive(self, "an inner product after a square root of A")
