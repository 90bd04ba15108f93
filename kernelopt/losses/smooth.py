"""Twice-differentiable losses outside the four-number family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

from ..arrays import Array, real
from ..errors import Unavailable
from ..notation import SUM, Formula
from .base import Loss


class Smooth(Loss):
    """A smooth, strictly convex loss: `value`, `slope`, `curvature` and `conjugate` on arrays.

    The programs also need `cvxpy_value` and `cvxpy_conjugate`, and print the two formulas.
    """

    formula: Formula = Formula("ℓ($r)", r"\ell($r)")
    conjugate_formula: Formula = Formula("ℓ*($a)", r"\ell^*($a)")

    def cvxpy_value(self, r: Any) -> Any:
        """ℓ of each entry of a CVXPY expression."""
        raise Unavailable(f"{self!r} has no cvxpy_value method. Define it, or use model.solve().")

    def cvxpy_conjugate(self, a: Any) -> Any:
        """ℓ* of each entry of a CVXPY expression."""
        raise Unavailable(f"{self!r} has no cvxpy_conjugate method. Define it, or use model.solve().")


@dataclass(frozen=True)
class Logistic(Smooth):
    """log(1 + exp(−y·f))."""

    classifies = True
    lower, upper = 0.0, 1.0
    formula = Formula("log(1 + exp($r))", r"\log\left(1 + \exp\left($r\right)\right)")
    conjugate_formula = Formula(
        "$a log($a) + (1 − $a) log(1 − $a)", r"$a \log $a + \left(1 - $a\right) \log\left(1 - $a\right)", SUM
    )

    def value(self, r: Array) -> Array:
        return np.maximum(r := real(r), 0) + np.log1p(np.exp(-np.abs(r)))

    @np.errstate(over="ignore")
    def slope(self, r: Array) -> Array:
        return 1 / (1 + np.exp(-real(r)))  # several times as fast as expit

    def curvature(self, r: Array) -> Array:
        tail = np.exp(-np.abs(real(r)))
        return tail / (1 + tail) ** 2

    def conjugate(self, a: Array) -> Array:
        return xlogy(a := real(a), a) + xlog1py(1 - a, -a)

    def probability(self, scores: Array) -> Array:
        return self.slope(scores)

    def cvxpy_value(self, r: Any) -> Any:
        import cvxpy as cp

        return cp.logistic(r)

    def cvxpy_conjugate(self, a: Any) -> Any:
        import cvxpy as cp

        return -cp.entr(a) - cp.entr(1 - a)
