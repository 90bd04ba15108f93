"""The three forms: each pairs a way to build its program with a way to recover the answer."""

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import Array, dense, frozen
from ..notation import PRODUCT, Formula
from ..objective import Objective
from ..spaces import FeatureSpace
from . import programs
from .form import LARGEST_MATRIX, Form, Sizes
from .instances import Instance
from .terms import symbol

SCORE = symbol("w·φ(xᵢ)", r"w^\top \varphi(x_i)", "scores", PRODUCT)
SQUARED_NORM = symbol("‖w‖²", r"\lVert w \rVert^2", "squared_norm")
_ALWAYS_TEXTBOOK, _STIFF = 50, 3e3  # rows on which a failure is quick, and the C·k(x, x) from which one is likely


class Primal(Form):
    """In w, with the explicit feature map. It is the only form whose w is not confined to the span of the data."""

    def __init__(self, objective: Objective) -> None:
        self._phi = objective.kernel.finite_map(objective.X)
        program = programs.minimization(objective, SCORE, SQUARED_NORM)
        super().__init__(objective, program, {"w": (Formula("w", "w"), self._phi.size)})

    def _require_size(self) -> None:
        X, width = self._objective.expanded.X, self._phi.size
        stays_sparse = sparse.issparse(X) and width <= LARGEST_MATRIX and sparse.issparse(self._phi.apply(X[:1]))
        self._require_entries("φ(X)", width, X.size + width if stays_sparse else X.shape[0] * width)

    @cached_property
    def _space(self) -> FeatureSpace:
        return FeatureSpace(self._objective.expanded)

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        w = variables["w"]
        return {
            "all_scores": self._objective.kernel.features(self._objective.expanded.X) @ w,
            "squared_norm": cp.sum_squares(w),
        }

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        objective, features = self._objective, self._space.matrix
        # No weight is much larger than it takes to move a score, or than the optimum can pay for.
        unit = objective.risk.scale / np.maximum(dense(abs(features).max(axis=0)), 1e-150)
        unit = np.minimum(unit, np.sqrt(sizes.objective / objective.unit) if objective.penalized else 1e100)
        w = cp.multiply(unit, u := cp.Variable(len(unit)))
        return {"w": w, "all_scores": features @ w, "squared_norm": unit**2 @ cp.square(u)}

    def _function(self, instance: Instance) -> Array:
        return instance.value("w")

    def _definition(self) -> Formula:
        return Formula("φ(a)·φ(b) = k(a, b)", r"\varphi(a)^\top \varphi(b) = k(a, b)")


class Representer(Form):
    """In the coefficients β of w = Σ βᵢφ(xᵢ). If K is singular they are not unique, and need not be y·α."""

    def __init__(self, objective: Objective) -> None:
        squared_norm = symbol("βᵀKβ", r"\beta^\top K \beta", "squared_norm", PRODUCT)
        program = programs.minimization(objective, symbol("(Kβ)ᵢ", r"(K\beta)_i", "scores"), squared_norm)
        super().__init__(objective, program, {"coef": (Formula("β", r"\beta"), objective.expanded.size)})

    @property
    def K(self) -> Array:
        """The Gram matrix."""
        return frozen(self._K)

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        # The model has tested the kernel relative to its scale; CVXPY's own test is absolute.
        return {
            "all_scores": self._K @ variables["coef"],
            "squared_norm": cp.quad_form(variables["coef"], cp.psd_wrap(self._K)),
        }

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        objective, (values, vectors, directions) = self._objective, self._spectrum
        unit = objective.risk.scale * np.sqrt(objective.size / values)  # of w along each principal direction
        if objective.penalized:
            unit = np.minimum(unit, np.sqrt(sizes.objective / objective.unit))
        u = cp.Variable(len(values))
        symbols = {
            "coef": (vectors * (unit / np.sqrt(values))) @ u,
            "all_scores": (vectors * (unit * np.sqrt(values))) @ u,
            "squared_norm": unit**2 @ cp.square(u),
        }
        return symbols if directions is None else symbols | {"w": (directions * unit) @ u}

    def _is_ill_scaled(self) -> bool:
        """K enters both the objective and the constraints, so its scale counts twice."""
        risk, space = self._objective.risk, self._space
        if not isinstance(space, FeatureSpace) or self._objective.size <= _ALWAYS_TEXTBOOK or risk.hard:
            return False
        return bool(self._K.diagonal().mean() * max(1, risk.cost.mean()) > _STIFF)

    def _function(self, instance: Instance) -> Array:
        """Summing the coefficients' terms would lose the digits of the small features."""
        return instance.value("w") if "w" in instance.symbols else self._space.from_kernel(instance.value("coef"))

    def _definition(self) -> Formula:
        if self._objective.expanded.size > self._objective.size:
            return Formula("Kᵢⱼ = k(xᵢ, xⱼ), over the m rows and then Z", r"K_{ij} = k(x_i, x_j) \text{ over } (X, Z)")
        return Formula("Kᵢⱼ = k(xᵢ, xⱼ)", "K_{ij} = k(x_i, x_j)")


class Dual(Form):
    """In the multipliers α. Its own multipliers are the primal's variables: `balance` gives b and `upper` gives ξ."""

    def __init__(self, objective: Objective) -> None:
        programs.require_dual(objective)
        super().__init__(objective, programs.dual(objective), {})

    @cached_property
    def Q(self) -> Array:
        """Qᵢⱼ = yᵢyⱼk(xᵢ, xⱼ) for classification, and the Gram matrix itself for regression.

        With side constraints it has a further row and column for each of their multipliers.
        """
        return frozen(self._lifted(self._lifted(self._K).T))

    def _lifted(self, rows: Array) -> Array:
        """From a row for each point of the expansion, a row for each multiplier."""
        objective = self._objective
        own = objective.risk.sign[:, None] * rows[: objective.size]
        return np.vstack([own, objective.sides.A[self._side_order] @ rows]) if objective.sides else own

    def _stacked(self, symbols: dict[str, Any]) -> Any:
        return cp.hstack([symbols[name] for name in self._unknowns]) if len(self._unknowns) > 1 else symbols["alpha"]

    def _symbols(self, variables: dict[str, Any]) -> dict[str, Any]:
        return {"quadratic": cp.quad_form(self._stacked(variables), cp.psd_wrap(self.Q))}

    def _rescaled_symbols(self, sizes: Sizes) -> dict[str, Any]:
        values, vectors, _ = self._spectrum
        symbols = {name: sizes.alpha * cp.Variable(count) for name, (_, count) in self._unknowns.items()}
        size = sizes.objective * self._objective.unit
        factor = self._lifted(vectors * np.sqrt(values / size)).T
        return symbols | {"unit": sizes.alpha, "quadratic": size * cp.sum_squares(factor @ self._stacked(symbols))}

    def _multipliers(self, instance: Instance, r: Array | None = None) -> Array:
        return instance.value("alpha") / self._objective.unit

    def _side_multipliers(self, instance: Instance) -> list[Array]:
        return [instance.value(name) for name in ("mu", "nu") if name in self._unknowns]

    def _function(self, instance: Instance) -> Array:
        return self._space.lift(self._objective.coefficients(self._multipliers(instance), self._gamma(instance)))

    def _definition(self) -> Formula:
        return programs.matrix_q(self._objective)
