"""Kernels of a distance."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import gammainc

from .. import inputs, parallel
from ..arrays import Array, Points, frozen, squared_norms
from ..errors import InputError
from ..notation import PRODUCT, Formula, multiplied, number
from .base import Kernel
from .distances import Frame
from .fused import DECAYS, LEAST_EXPONENTS, POWERS, Fused, powers_of_two
from .soundness import forget_inherited
from .tiles import Evaluator, Lowered, Precision
from .validity import Proof, derive

# ‖a‖² + ‖b‖² − 2a·b loses digits in proportion to ‖a‖². These limit steepness·diameter² where it is used.
_EXPANSION_LIMIT = 4e5
_FLOAT32_LIMIT = 2e4
_NEARLY_CONSTANT, _HARDLY_VARYING = 0.01, 1e-6


class Radial(Kernel):
    """k(a, b) = profile(‖a − b‖²).

    A subclass whose profile has a bounded slope may state the bound as `steepness`; distances then come from
    a matrix product, which is several times faster than subtracting each pair.
    """

    metric: ClassVar[str] = "sqeuclidean"

    @property
    def steepness(self) -> float:
        return np.inf

    def profile(self, d2: Array) -> Array:
        """k at each squared distance in d2, which may be overwritten."""
        raise InputError(f"{type(self).__name__} defines no profile(d2) method. Define it as k of d2 = ‖a − b‖².")

    def drop(self, d2: Array) -> Array | None:
        """profile(d2) − profile(0) without cancellation, if there is a formula for it."""
        return None

    def rates(self) -> Array | float:
        """What multiplies each feature's term in the distance."""
        return 1.0

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        if np.ndim(rates := self.rates()) and np.size(rates) != X.shape[1]:
            raise InputError(
                f"The kernel has {np.size(rates)} per-feature scales but X has {X.shape[1]} columns. "
                "Give one per column, or a single number."
            )
        inputs.require_feature_order("The kernel's per-feature scales", self._labels, columns)
        return super().resolved(X, weights, columns)

    def stretches(self, width: int) -> Array:
        return (np.ones(width) * self.rates()) ** (1 if self.metric == "cityblock" else 0.5)

    _labels: ClassVar[inputs.Columns] = None  # of per-feature scales that came as a series

    def _set_scales(self, name: str) -> None:
        """Check this field, which is a positive number or one per feature."""
        if np.ndim(value := getattr(self, name)) == 0:
            vars(self)[name] = inputs.scalar(name, value)
            return
        if (values := inputs.floats(name, value)).ndim != 1 or not (values > 0).all():
            raise InputError(f"{name}={value!r} is not allowed. Give a number > 0, or a list with one per feature.")
        vars(self).update({name: frozen(values), "_labels": inputs.feature_labels(value)})

    # A matrix product gives −factor·d2 for free, from which a subclass may have a shorter way to its profile.
    _factor: ClassVar[float] = 1.0

    def _from_expansion(self, scaled: Array, reach: float) -> Array:
        return self.profile(np.abs(scaled, out=scaled))

    _fused: ClassVar[int | None] = None  # the kind of compiled tile that takes that way, if there is one

    def __init_subclass__(cls, **options: Any) -> None:
        forget_inherited(cls, Radial, "profile", "steepness", "drop", "_factor", "_from_expansion", "_fused")
        super().__init_subclass__(**options)

    def _peak(self) -> float:
        value = self.profile(np.zeros(1))
        if np.shape(value) != (1,) or not math.isfinite(value[0]):
            raise InputError(
                f"{type(self).__name__}.profile gives {value} for d2 = [0]. Return an array like d2, and at 0 its "
                "finite limit."
            )
        return float(value[0])

    def _slope(self, reach: float) -> float:
        """The `steepness`, unless a user's profile is seen to be steeper by more than its rounding explains."""
        if self.steepness == np.inf or type(self).__module__ == __name__ or not reach:
            return self.steepness
        d2 = np.append(0, reach * np.logspace(-15, 0, 61))
        return max(self.steepness, np.abs(np.diff(self.profile(d2.copy())) / np.diff(d2)).max() / 2)

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        frame = Frame(X, self.rates(), self.metric)
        peak, steepness = self._peak(), self._slope(frame.reach)
        fall = self.drop(np.array([frame.reach]))
        flat = fall is not None and abs(fall[0]) < _NEARLY_CONSTANT * peak
        size = 2 * abs(fall[0]) if fall is not None and flat else abs(peak)  # of the values in a tile
        loss_of_digits = steepness * frame.reach
        expand = precision == "fast" and frame.expands and loss_of_digits < _EXPANSION_LIMIT
        measure, cost = (
            frame.expansion() if expand else (frame.distances, 250 if sparse.issparse(X) else 30 + X.shape[1] / 2)
        )

        def tile(a: Points, b: Points, out: Array, lowered: bool = False) -> None:
            measure(a, b, out)
            if lowered:
                values = self.drop(np.divide(np.abs(out, out=out), self._factor, out=out) if expand else out)
            else:
                values = self._from_expansion(out, frame.reach) if expand else self.profile(out)
            if values is not out:
                out[:] = values

        def noise(P: Points) -> Array:
            return np.sqrt(size + (2 * steepness * frame.radii(P) if expand else np.zeros(P.shape[0])))

        chosen = Fused.of(tile, X.shape[1], frame.terms, self._fused) if self._fused and expand else tile
        if flat:
            lowered = partial(tile, lowered=True)
            chosen = Lowered(lowered, chosen) if expand and size > _HARDLY_VARYING * peak else lowered
        plain = partial(
            Evaluator,
            chosen,
            lambda P: np.full(P.shape[0], 0.0 if flat else peak),
            noise,
            constant=flat * peak,
            cost=cost,
            positive=fall is not None and not flat and fall[0] >= -peak,
        )

        def expanded(dtype: type, rough: Evaluator | None = None) -> Evaluator:
            return plain(
                left=partial(frame.left, dtype), mirror=partial(frame.mirror, self._factor), dtype=dtype, rough=rough
            )

        if expand:
            return expanded(np.float64, expanded(np.float32) if loss_of_digits < _FLOAT32_LIMIT and not flat else None)
        dtype = np.longdouble if precision == "extended" and not sparse.issparse(X) else np.float64
        if fall is None or flat:
            return plain(dtype=dtype if type(self).drop is _Exponential.drop else np.float64)
        # An exponential's relative error grows like its exponent, so more slowly than 1/√value.
        return plain(dtype=dtype, relative_error=lambda values: np.sqrt(peak * np.abs(values)))


def _norm(a: Formula, b: Formula, factors: Any) -> Formula:
    if np.ndim(factors) == 0:
        return Formula("‖$a − $b‖", r"\lVert $a - $b \rVert").fill(a=a, b=b)
    shown = ", ".join([f"{factor:.3g}" for factor in factors[:6]] + ["..."] * (len(factors) > 6))
    return Formula(f"‖({shown})∘($a − $b)‖", rf"\lVert ({shown}) \circ ($a - $b) \rVert").fill(a=a, b=b)


@dataclass(frozen=True, eq=False)
class _Exponential(Radial):
    """exp(−gamma·distance)."""

    steepness = 1.0

    def profile(self, d2: Array) -> Array:
        return np.exp(np.negative(d2, out=d2), out=d2)

    def drop(self, d2: Array) -> Array:
        return np.expm1(-d2)


@dataclass(frozen=True, eq=False)
class Gaussian(_Exponential):
    """exp(−gamma·‖a − b‖²) = exp(−‖a − b‖²/2σ²). Give `sigma` or `gamma`, as a number or one per feature.

    With neither, gamma is scikit-learn's "scale": 1/(d·variance of all entries of the training data).
    """

    sigma: Any = None
    gamma: Any = None

    def __post_init__(self) -> None:
        gamma = None if isinstance(self.gamma, str) and self.gamma == "scale" else self.gamma
        if self.sigma is not None and gamma is not None:
            raise InputError(f"Both sigma={self.sigma!r} and gamma={gamma!r} are given. Give one: gamma = 1/(2σ²).")
        vars(self).update(gamma=gamma)
        for name in ("sigma", "gamma"):
            if getattr(self, name) is not None:
                self._set_scales(name)

    def rates(self) -> Array | float:
        if self.sigma is None and self.gamma is None:
            raise InputError("This Gaussian takes its width from training data. Give it sigma= or gamma=.")
        return self.gamma if self.sigma is None else 0.5 / self.sigma / self.sigma

    _factor, _fused = 1 / math.log(2), POWERS

    def _from_expansion(self, scaled: Array, reach: float) -> Array:
        return powers_of_two(scaled, -reach * self._factor)

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        if self.sigma is not None or self.gamma is not None:
            return super().resolved(X, weights, columns)
        vars(scaled := inputs.detached(self)).update(gamma=float(self._gamma_for(X, weights)))
        return scaled

    @staticmethod
    @parallel.numerics()
    def _gamma_for(X: Points, weights: Array) -> float:
        shares = weights / (weights.sum() * X.shape[1])
        if sparse.issparse(X):
            mean = np.repeat(shares, stored := np.diff(X.indptr)) @ X.data
            variance = np.repeat(shares, stored) @ (X.data - mean) ** 2 + shares @ (X.shape[1] - stored) * mean**2
        else:
            mean = (shares @ X).sum()
            variance = sum(parallel.by_rows(lambda rows: shares[rows] @ squared_norms(X[rows] - mean), X))
        if variance <= (1e-12 * mean) ** 2 and X.min() == X.max():
            return 1.0
        if not 1e-300 < variance < 1e300:
            raise InputError(f"The variance of X ({variance:g}) under- or overflows float64. Rescale the features.")
        return 1 / (X.shape[1] * variance)

    def formula(self, a: Formula, b: Formula) -> Formula:
        gamma: Any = Formula("γ", r"\gamma") if self.sigma is None and self.gamma is None else self.rates()
        norm = _norm(a, b, np.sqrt(gamma) if np.ndim(gamma) else 1).power(2)
        return _decay(norm if np.ndim(gamma) else multiplied(gamma, norm))

    def proof(self) -> Proof | None:
        return derive(self, "f(a)·exp(2γ⟨a, b⟩)·f(b), with f(x) = exp(−γ‖x‖²)")

    def taylor(self, degree: int) -> Kernel:
        """The finite kernel that keeps the Taylor features up to `degree`. It has `error_bound(X)`."""
        from .approximations import Taylor

        return Taylor(self, degree)

    def fourier(self, size: int, random_state: int = 0) -> Kernel:
        """The finite kernel of `size` random Fourier features, whose error shrinks like 1/√size."""
        from .approximations import Fourier

        return Fourier(self, size, random_state)


def _decay(exponent: Formula) -> Formula:
    return Formula("exp(−$x)", r"\exp\left(-$x\right)").fill(x=exponent)


@dataclass(frozen=True, eq=False)
class Laplacian(_Exponential):
    """exp(−gamma·‖a − b‖₁), where gamma is a number or one per feature."""

    gamma: Any = 1.0
    metric, _fused = "cityblock", DECAYS

    def __post_init__(self) -> None:
        self._set_scales("gamma")

    def rates(self) -> Array | float:
        return self.gamma

    def formula(self, a: Formula, b: Formula) -> Formula:
        norm = Formula("$n₁", "${n}_1").fill(n=_norm(a, b, self.gamma))
        return _decay(norm if np.ndim(self.gamma) else multiplied(self.gamma, norm))

    def proof(self) -> Proof | None:
        return derive(self, "the Fourier transform of a product of Cauchy densities")


@dataclass(frozen=True, eq=False)
class Matern(Radial):
    """p(r)·exp(−r) with r = √(2ν)·‖a − b‖/length_scale; p is 1, 1 + r or 1 + r + r²/3 for ν = 1/2, 3/2, 5/2."""

    nu: float = 1.5
    length_scale: Any = 1.0

    def __post_init__(self) -> None:
        if inputs.scalar("nu", self.nu) not in (0.5, 1.5, 2.5):
            raise InputError(f"nu={self.nu!r} has no closed form here. Give 0.5, 1.5 or 2.5, or use Gaussian.")
        self._set_scales("length_scale")

    @property
    def steepness(self) -> float:
        return np.inf if self.nu < 1 else 0.5

    def rates(self) -> Array | float:
        return 2 * self.nu / self.length_scale / self.length_scale

    def profile(self, d2: Array) -> Array:
        r = np.minimum(np.sqrt(d2, out=d2), 600, out=d2)  # an infinite distance would give ∞·0
        return self._times_polynomial(r, np.exp(-r))

    def _from_expansion(self, scaled: Array, reach: float) -> Array:
        farthest = -LEAST_EXPONENTS[8 * scaled.itemsize] * math.log(2)
        r = np.sqrt(np.abs(scaled, out=scaled), out=scaled).clip(0, farthest, out=scaled)
        return self._times_polynomial(r, powers_of_two(r * (-1 / math.log(2)), 0))

    def _times_polynomial(self, r: Array, decay: Array) -> Array:
        if self.nu < 1:
            return decay
        if self.nu > 2:
            r *= r / 3 + 1
        r += 1
        return np.multiply(r, decay, out=r)

    def drop(self, d2: Array) -> Array:
        r = np.sqrt(d2)
        return -gammainc(self.nu + 0.5, r) - (self.nu > 2) * d2 / 6 * np.exp(-r)

    def formula(self, a: Formula, b: Formula) -> Formula:
        root: Any = np.sqrt(self.rates())
        r = _norm(a, b, root) if np.ndim(root) else multiplied(number(root), _norm(a, b, 1))
        factor = {0.5: ("1", "1"), 1.5: ("(1 + $r)", "(1 + $r)"), 2.5: ("(1 + $r + ($r)²/3)", "(1 + $r + ($r)^2/3)")}
        return multiplied(1 if self.nu < 1 else Formula(*factor[self.nu], PRODUCT).fill(r=r), _decay(r))

    def proof(self) -> Proof | None:
        return derive(self, "the Fourier transform of a Student t density")
