"""Kernels made from the values of other kernels: sums, products, polynomials and the exponential."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial as Series
from scipy import sparse

from .. import inputs
from ..arrays import Array, Points, dense
from ..errors import InputError
from ..notation import Formula, added, multiplied, number
from .base import Kernel
from .domains import Domain
from .features import FeatureMap, series_map
from .operands import Bundle
from .tiles import Evaluator, Precision, Summed, paired
from .validity import Proof, derive


@dataclass(frozen=True, eq=False, repr=False)
class Wrapper(Kernel):
    """A kernel made from one other, to which everything is passed unless overridden."""

    base: Kernel

    @property
    def domain(self) -> Domain:
        return self.base.domain

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        return replace(self, base=self.base.resolved(X, weights, columns))

    def view(self, X: Points) -> list[Points]:
        return self.base.view(X)

    def stretches(self, width: int) -> Array:
        return self.base.stretches(width)

    def _around(self, base: Kernel) -> Kernel:
        if base is self.base:
            return self
        vars(twin := inputs.detached(self)).update(base=base)  # a subclass's constructor need not take its fields
        return twin


class Declared(Wrapper):
    def formula(self, a: Formula, b: Formula) -> Formula:
        return self.base.formula(a, b)

    def proof(self) -> Proof:
        return self.base.proof() or Proof(((self, "declared valid"),), declared=True)

    def feature_map(self, X: Points) -> FeatureMap | None:
        return self.base.feature_map(X)

    def recentered(self, X: Array) -> Kernel:
        return self._around(self.base.recentered(X))

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return self.base.evaluator(X, precision)


def pointwise(
    base: Evaluator, constant: float, rest: Callable[[Array], object], gain: Callable[[Array], Array]
) -> Evaluator:
    """g(k), given g(base.constant), a `rest` that turns t into g(base.constant + t) − constant in place, and g′."""

    def tile(a: Points, b: Points, out: Array) -> None:
        base.tile(a, b, out)
        rest(out)

    def diagonal(X: Points) -> Array:
        values = np.array(base.diagonal(X))
        rest(values)
        return values

    def noise(X: Points) -> Array:
        return base.noise(X) * np.sqrt(2 * gain(base.constant + base.diagonal(X)))

    return replace(
        base,
        tile=tile,
        diagonal=diagonal,
        noise=noise,
        constant=constant,
        positive=False,
        relative_error=None,
        rough=base.rough and pointwise(base.rough, constant, rest, gain),
    )


def polynomial_of(base: Evaluator, coefficients: Sequence[float]) -> Evaluator:
    series = Series(coefficients)
    constant, *rising = np.asarray(series(Series([base.constant, 1])).coef, np.float64).tolist()

    def horner(t: Array) -> None:
        if len(rising) < 2:
            t *= rising[0] if rising else 0
            return
        total = t * rising[-1]
        for coefficient in rising[-2:0:-1]:
            total += coefficient
            total *= t
        total += rising[0]
        t *= total

    return pointwise(base, constant, horner, lambda values: np.abs(series.deriv()(values)))


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialOf(Wrapper):
    """Σ coefficients[n]·kⁿ. Multiples, added constants and powers are its special cases."""

    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        values = [inputs.scalar("coefficient", value, signed=True) for value in self.coefficients]
        if min(values, default=0) < 0 or not any(values):
            raise InputError(
                f"The coefficients {values} of 1, k, k², … are negative or all zero, and such a multiple or shift "
                "of a kernel is not a valid kernel. Give coefficients ≥ 0, at least one of them positive."
            )
        vars(self).update(coefficients=tuple(np.trim_zeros(values, "b")))

    def formula(self, a: Formula, b: Formula) -> Formula:
        k = self.base.formula(a, b)
        terms = [multiplied(c, k.power(n)) if n else number(c) for n, c in enumerate(self.coefficients) if c]
        return added(terms[::-1])

    def proof(self) -> Proof | None:
        return derive(self, "a polynomial with coefficients ≥ 0 of a valid kernel", self.base)

    def feature_map(self, X: Points) -> FeatureMap | None:
        phi = self.base.feature_map(X)
        return phi and series_map(phi, self.coefficients)

    def recentered(self, X: Array) -> Kernel:
        return self._around(self.base.recentered(X)) if len(self.coefficients) == 2 else self

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        if len(self.coefficients) > 2:  # it is then expanded about a constant, in float64
            precision = in_float64(precision)
        return polynomial_of(self.base.evaluator(X, precision), self.coefficients)


class Exp(Wrapper):
    def formula(self, a: Formula, b: Formula) -> Formula:
        return Formula("exp($k)", r"\exp\left($k\right)").fill(k=self.base.formula(a, b))

    def proof(self) -> Proof | None:
        return derive(self, "a limit of polynomials with coefficients ≥ 0 of a valid kernel", self.base)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        base = self.base.evaluator(X, in_float64(precision))
        constant = np.exp(base.constant)
        return pointwise(base, constant, lambda t: np.multiply(np.expm1(t, out=t), constant, out=t), np.exp)


def in_float64(precision: Precision) -> Precision:
    return "fast" if precision == "fast" else "exact"


@dataclass(frozen=True, eq=False, repr=False)
class Pair(Kernel):
    first: Kernel
    second: Kernel

    def __post_init__(self) -> None:
        if Domain.PRECOMPUTED in (taken := {self.first.domain, self.second.domain}) and taken & {
            Domain.OBJECTS,
            Domain.VECTORS,
        }:
            raise InputError(
                "A precomputed kernel cannot be combined with one that reads features. "
                "Combine the matrices, and pass the result as precomputed."
            )

    @property
    def domain(self) -> Domain:
        return max(self.first.domain, self.second.domain)

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        return type(self)(self.first.resolved(X, weights, columns), self.second.resolved(X, weights, columns))

    def view(self, X: Points) -> list[Points]:
        return self.first.view(X) + self.second.view(X)

    def stretches(self, width: int) -> Array:
        return np.hypot(self.first.stretches(width), self.second.stretches(width))

    def feature_map(self, X: Points) -> FeatureMap | None:
        phi, psi = self.first.feature_map(X), self.second.feature_map(X)
        return self.join_maps(phi, psi) if phi and psi else None

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        one, two = (part.evaluator(X, precision) for part in (self.first, self.second))
        return self._joined(one, two) if one.dtype is two.dtype else self.evaluator(X, "exact")  # they share tiles

    def _joined(self, one: Evaluator, two: Evaluator) -> Evaluator:
        return Evaluator(
            paired(one, two, lambda s, t: self.join_values(s, t, one.constant, two.constant)),
            diagonal=lambda P: self.join_values(np.array(one.diagonal(P)), two.diagonal(P), one.constant, two.constant),
            noise=lambda P: self.join_noise(one, two, P),
            left=lambda P: Bundle(one.left(P), two.left(P)),
            mirror=lambda a: Bundle(one.mirror(a.parts[0]), two.mirror(a.parts[1])),
            constant=float(self.join_values(np.array(one.constant), np.array(two.constant), 0, 0)),
            threaded=one.threaded and two.threaded,
            cost=one.cost + two.cost,
            dtype=one.dtype,
            rough=one.rough and two.rough and self._joined(one.rough, two.rough),
        )

    def join_maps(self, phi: FeatureMap, psi: FeatureMap) -> FeatureMap:
        raise NotImplementedError

    def join_values(self, s: Array, t: Array, c: float, d: float) -> Array:
        """Overwrite s with what c + s and d + t combine to, less what c and d combine to."""
        raise NotImplementedError

    def join_noise(self, one: Evaluator, two: Evaluator, X: Points) -> Array:
        raise NotImplementedError


class Sum(Pair):
    def stretches(self, width: int) -> Array:
        return np.where(super().stretches(width) == 0, 0, np.nan)  # one term may matter far more than the other

    def _joined(self, one: Evaluator, two: Evaluator) -> Evaluator:
        joined = super()._joined(one, two)
        return replace(joined, tile=Summed(joined.tile, (one, two)))

    def recentered(self, X: Array) -> Kernel:
        first, second = self.first.recentered(X), self.second.recentered(X)
        return self if first is self.first and second is self.second else Sum(first, second)

    def formula(self, a: Formula, b: Formula) -> Formula:
        return added([self.first.formula(a, b), self.second.formula(a, b)])

    def proof(self) -> Proof | None:
        return derive(self, "a sum of valid kernels", self.first, self.second)

    def join_maps(self, phi: FeatureMap, psi: FeatureMap) -> FeatureMap:
        def apply(X: Points) -> Any:
            parts = [phi.apply(X), psi.apply(X)]
            return (
                sparse.hstack(parts, format="csr")
                if all(map(sparse.issparse, parts))
                else np.hstack([*map(dense, parts)])
            )

        return FeatureMap(
            phi.size + psi.size, apply, lambda x: phi.names(x) + psi.names(x), rounds=phi.rounds or psi.rounds
        )

    def join_values(self, s: Array, t: Array, c: float, d: float) -> Array:
        return np.add(s, t, out=s)

    def join_noise(self, one: Evaluator, two: Evaluator, X: Points) -> Array:
        return np.hypot(one.noise(X), two.noise(X))


class Product(Pair):
    def formula(self, a: Formula, b: Formula) -> Formula:
        return multiplied(self.first.formula(a, b), self.second.formula(a, b))

    def proof(self) -> Proof | None:
        return derive(self, "a product of valid kernels", self.first, self.second)

    def join_maps(self, phi: FeatureMap, psi: FeatureMap) -> FeatureMap:
        size = phi.size * psi.size
        return FeatureMap(
            size,
            lambda X: (dense(phi.apply(X))[:, :, None] * dense(psi.apply(X))[:, None, :]).reshape(-1, size),
            lambda x: [f"{u}·{v}" for u in phi.names(x) for v in psi.names(x)],
        )

    def join_values(self, s: Array, t: Array, c: float, d: float) -> Array:
        s *= t + d if d else t
        if c:
            s += c * t
        return s

    def join_noise(self, one: Evaluator, two: Evaluator, X: Points) -> Array:
        first, second = (np.sqrt(np.abs(part.constant + part.diagonal(X))) for part in (one, two))
        return np.hypot(one.noise(X) * second, two.noise(X) * first)
