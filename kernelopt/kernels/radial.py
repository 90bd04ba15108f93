"""Kernels of a distance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import gammainc

from .. import inputs
from ..arrays import Array, Points, dense, frozen, row_blocks, spans, squared_norms
from ..errors import InputError
from ..notation import PRODUCT, Formula, multiplied, number
from .base import Kernel
from .tiles import Bundle, Evaluator, Precision, inner_products
from .validity import Proof, derive

# ‖a‖² + ‖b‖² − 2a·b loses digits in proportion to ‖a‖². It is used up to these values of steepness·‖a‖².
_EXPANSION_LIMIT = {"coarse": 4e3, "fast": 1e5, "exact": 0.0, "extended": 0.0}
_NEARLY_CONSTANT = 0.01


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
        return self

    def _from_expansion(self, negated_d2: Array, reach: float) -> Array:
        return self.profile(np.abs(negated_d2, out=negated_d2))

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        rates = self.rates()
        center = None if sparse.issparse(X) else X.mean(axis=0)

        def shifted(P: Points) -> Points:
            if center is None:
                return sparse.csr_array(P.multiply(np.sqrt(rates)))
            moved = dense(P) - center
            moved *= np.sqrt(rates)
            return moved

        def radii(P: Points) -> Array:
            """Each row's distance from the center, in the kernel's metric."""
            if self.metric == "cityblock":
                return (abs(shifted(P)) * np.sqrt(rates)).sum(axis=1)
            return np.concatenate([squared_norms(shifted(P[rows])) for rows in row_blocks(P, 2**16)])

        known = radii(X)
        reach = 4 * float(known.max())
        peak = float(self.profile(np.zeros(1))[0])
        fall = self.drop(np.array([reach]))
        flat = fall is not None and abs(fall[0]) < _NEARLY_CONSTANT * peak
        expand = self.steepness * reach < 4 * _EXPANSION_LIMIT[precision]
        if precision == "coarse" and (flat or not expand or center is None):
            return self.evaluator(X, "fast")
        if precision == "extended" and (fall is None or flat or center is None):
            return self.evaluator(X, "exact")
        dtype = {"coarse": np.float32, "extended": np.longdouble}.get(precision, np.float64)

        def tile(a: Points, b: Points, out: Array) -> None:
            if not expand:
                _distances(a, b, self.metric, rates, out)
            elif center is None:
                inner_products(a.parts[0], b.parts[0], out)
                out -= a.parts[1][:, None]
                out -= b.parts[1]
            else:
                inner_products(a, b, out)
            if flat:
                values = self.drop(np.abs(out, out=out))
            else:
                values = self._from_expansion(out, reach) if expand else self.profile(out)
            if values is not out:
                out[:] = values

        def operand(P: Points, is_left: bool) -> Points:
            """Rows whose inner products are −‖a − b‖²: (2a, −‖a‖², 1) on the left, (b, 1, −‖b‖²) on the right."""
            if center is None:
                moved = shifted(P)
                return Bundle(2 * moved if is_left else moved, squared_norms(moved))
            out: Array = np.empty((P.shape[0], P.shape[1] + 2), dtype)
            for rows in row_blocks(P, 2**16):
                moved = shifted(P[rows])
                np.multiply(moved, 2 if is_left else 1, out=out[rows, :-2], casting="same_kind")
                out[rows, -2 if is_left else -1] = -squared_norms(moved)
            out[:, -1 if is_left else -2] = 1
            return out

        def noise(P: Points) -> Array:
            size = 2 * abs(fall[0]) if fall is not None and flat else abs(peak)
            if expand:
                return np.sqrt(size + 2 * self.steepness * (known if P is X else radii(P)))
            return np.full(P.shape[0], np.sqrt(size))

        evaluator = Evaluator(
            tile, lambda P: np.full(P.shape[0], 0.0 if flat else peak), noise, constant=flat * peak, dtype=dtype
        )
        if expand:
            return replace(evaluator, left=lambda P: operand(P, True), right=lambda P: operand(P, False))
        if fall is not None and not flat:
            # An exponential's relative error grows like its exponent, so more slowly than 1/√value.
            return replace(evaluator, relative_error=lambda values: np.sqrt(peak * np.abs(values)))
        return evaluator


def _distances(a: Points, b: Points, metric: str, rates: Array | float, out: Array) -> None:
    """Distances with full relative accuracy, from the differences themselves."""
    if not sparse.issparse(b):
        from scipy.spatial.distance import cdist

        a, b = (points.astype(out.dtype, copy=False) for points in (dense(a), b))
        if np.ndim(rates):
            cdist(a, b, metric, w=rates, out=out)
        else:
            np.multiply(cdist(a, b, metric, out=out), rates, out=out)
        return
    # Sparse rows mostly differ in which entries they hold; only those they share need care.
    power, rates = 1 if metric == "cityblock" else 2, np.broadcast_to(rates, a.shape[1])
    np.add((abs(a).power(power) @ rates)[:, None], abs(b).power(power) @ rates, out=out)
    total = out.copy()
    by_column = b.tocsc()
    for rows in spans(a.shape[0], 32):
        entries = a[rows].tocoo()
        shared = by_column[:, entries.col].tocoo()
        u, v = entries.data[shared.col], shared.data
        excess = rates[entries.col[shared.col]] * (abs(u) ** power + abs(v) ** power - abs(u - v) ** power)
        np.subtract.at(out[rows], (entries.row[shared.col], shared.row), excess)
    first, second = np.nonzero(out < total / 4)  # where that subtraction cancelled
    for pairs in spans(len(first), 4096):
        out[first[pairs], second[pairs]] = abs(a[first[pairs]] - b[second[pairs]]).power(power) @ rates


def _scales(name: str, value: Any) -> Any:
    """A positive number, or one per feature."""
    if np.ndim(value) == 0:
        return inputs.scalar(name, value)
    values = inputs.floats(name, value)
    if values.ndim != 1 or not (values > 0).all():
        raise InputError(f"{name}={value!r} is not allowed. Give a number > 0, or a list with one per feature.")
    return frozen(values)


def _norm(a: Formula, b: Formula, factors: Any) -> Formula:
    if np.ndim(factors) == 0:
        return Formula("‖$a − $b‖", r"\lVert $a - $b \rVert").fill(a=a, b=b)
    shown = ", ".join([f"{factor:.3g}" for factor in factors[:6]] + ["..."] * (len(factors) > 6))
    return Formula(f"‖({shown})∘($a − $b)‖", rf"\lVert ({shown}) \circ ($a - $b) \rVert").fill(a=a, b=b)


@dataclass(frozen=True, eq=False)
class _Exponential(Radial):
    """exp(−gamma·distance)."""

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
    steepness = 1.0

    def __post_init__(self) -> None:
        gamma = None if isinstance(self.gamma, str) and self.gamma == "scale" else self.gamma
        if self.sigma is not None and gamma is not None:
            raise InputError(f"Both sigma={self.sigma!r} and gamma={gamma!r} are given. Give one: gamma = 1/(2σ²).")
        vars(self).update(
            sigma=None if self.sigma is None else _scales("sigma", self.sigma),
            gamma=None if gamma is None else _scales("gamma", gamma),
        )

    def rates(self) -> Array | float:
        if self.sigma is None and self.gamma is None:
            raise InputError("This Gaussian takes its width from training data. Give it sigma= or gamma=.")
        return self.gamma if self.sigma is None else 0.5 / self.sigma / self.sigma

    def _from_expansion(self, negated_d2: Array, reach: float) -> Array:
        # Subnormal results are many times slower to compute and to multiply.
        if reach > (floor := 60 if negated_d2.dtype == np.float32 else 600):
            np.maximum(negated_d2, -floor, out=negated_d2)
        return np.exp(negated_d2, out=negated_d2)

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        if self.sigma is not None or self.gamma is not None:
            return super().resolved(X, weights, columns)
        shares = weights / (weights.sum() * X.shape[1])
        mean = (shares @ X).sum()
        if sparse.issparse(X):
            stored = np.diff(X.indptr)
            variance = np.repeat(shares, stored) @ (X.data - mean) ** 2 + shares @ (X.shape[1] - stored) * mean**2
        else:
            variance = sum(shares[rows] @ squared_norms(X[rows] - mean) for rows in row_blocks(X, 2**16))
        if X.min() == X.max():
            return Gaussian(gamma=1.0)
        if not 1e-300 < variance < 1e300:
            raise InputError(f"The variance of X ({variance:g}) under- or overflows float64. Rescale the features.")
        return Gaussian(gamma=1 / (X.shape[1] * variance))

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
    metric = "cityblock"

    def __post_init__(self) -> None:
        vars(self).update(gamma=_scales("gamma", self.gamma))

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
        vars(self).update(length_scale=_scales("length_scale", self.length_scale))

    @property
    def steepness(self) -> float:
        return np.inf if self.nu < 1 else 0.5

    def rates(self) -> Array | float:
        return 2 * self.nu / self.length_scale / self.length_scale

    def profile(self, d2: Array) -> Array:
        r = np.minimum(np.sqrt(d2, out=d2), 600, out=d2)  # an infinite distance would give ∞·0
        decay = np.exp(-r)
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
        root = np.sqrt(self.rates())
        r = _norm(a, b, root) if np.ndim(root) else multiplied(number(root), _norm(a, b, 1))
        factor = {0.5: ("1", "1"), 1.5: ("(1 + $r)", "(1 + $r)"), 2.5: ("(1 + $r + ($r)²/3)", "(1 + $r + ($r)^2/3)")}
        return multiplied(1 if self.nu < 1 else Formula(*factor[self.nu], PRODUCT).fill(r=r), _decay(r))

    def proof(self) -> Proof | None:
        return derive(self, "the Fourier transform of a Student t density")
