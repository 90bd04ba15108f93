"""Equality constraints folded into the kernel, as a Gaussian process is conditioned on observations.

Adding ½·Σ (targetⱼ − ψⱼ·w − tiltⱼ·b)²/softnessⱼ to the objective leaves an unconstrained kernel machine. With
L·Lᵀ = Ψ·Ψᵀ + softness and u(x) = L⁻¹·Ψ·φ(x), its kernel is k(a, b) − u(a)·u(b), and its scores start from
u(x)·L⁻¹·target. If the constraints involve the intercept, that becomes one more feature.
"""

from dataclasses import dataclass, replace
from operator import iadd

import numpy as np
from scipy import linalg

from ..arrays import Array, Points, dense
from ..kernels import Kernel, Linear
from ..kernels.operands import Bundle
from ..kernels.tiles import Evaluator, Factored, Precision, Summed, paired
from ..objective import Objective, TrainingSet
from ..solution import Fitted
from ..spaces import FeatureSpace
from ..spaces.constrained import SideSpace
from ..spaces.expansion import working_evaluator


@dataclass(frozen=True, eq=False, repr=False)
class _Corrected(Kernel):
    """The objective's kernel plus U·diag(signs)·Uᵀ. A point is a row number."""

    objective: Objective
    U: Array
    signs: Array

    def view(self, X: Points) -> list[Points]:
        return self.objective.kernel.view(self.objective.X[X[:, 0]])

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return self._around(working_evaluator(self.objective, precision)[0])

    def _around(self, base: Evaluator) -> Evaluator:
        X, U, signs = self.objective.X, self.U, self.signs.astype(np.float32)
        noise = np.sqrt(base.noise(X)[: len(U)] ** 2 + 2 * (U**2).sum(axis=1))
        low_rank = replace(base, tile=Factored())
        return replace(
            base,
            tile=Summed(paired(base, low_rank, iadd), (base, low_rank)),
            diagonal=lambda P: np.maximum(base.diagonal(X[P[:, 0]]) + U[P[:, 0]] ** 2 @ self.signs, 0),
            noise=lambda P: noise[P[:, 0]],
            positive=False,
            left=lambda P: Bundle(base.left(X[P[:, 0]]), U[P[:, 0]].astype(base.dtype)),
            mirror=lambda a: Bundle(base.mirror(a.parts[0]), a.parts[1] * signs),
            cost=base.cost + 1 + U.shape[1] / 20,
            relative_error=None,
            rough=base.rough and self._around(base.rough),
        )


class Conditioned:
    Psi: Array

    def __init__(self, side: SideSpace, active: Array, target: Array, softness: Array) -> None:
        self.side, self.active = side, active
        outer, space, size = side.objective, side.space, side.objective.size
        A = side.sides.A[active]
        if isinstance(space, FeatureSpace):
            self._factor_features(dense(A @ space.matrix), softness)
            self.U = space.matrix[:size] @ self.Psi.T
        else:
            self.L = np.linalg.cholesky(A @ (G := side.G[:, active]) + np.diag(softness))
            self.U = linalg.solve_triangular(self.L, G[:size].T, lower=True).T
        self.target, self.tilt = (
            linalg.solve_triangular(self.L, one, lower=True) for one in (target, side.tilt[active])
        )
        self.length = float(np.linalg.norm(self.tilt))
        self.b = self.tilt @ self.target / self.length**2 if self.length else 0.0
        baseline = self.U @ (self.target - self.tilt * self.b) + self.b + outer.offset
        baseline += 0 if outer.baseline is None else outer.baseline[outer.rows]
        self.extra = (1 - self.U @ self.tilt)[:, None] / self.length if self.length else np.empty((size, 0))

        kernel: Kernel
        if isinstance(space, FeatureSpace):
            kernel, points = Linear(), np.hstack([self._shrunk(dense(space.matrix[:size])), self.extra])
        else:
            signs = np.repeat([-1.0, 1.0], [len(active), self.extra.shape[1]])
            kernel, points = (
                _Corrected(outer.expanded, np.hstack([self.U, self.extra]), signs),
                np.arange(size)[:, None],
            )
        data = TrainingSet(points, None, outer.data.y[outer.rows], outer.data.classes, outer.data.weights[outer.rows])
        intercept = outer.intercept and not self.length
        self.objective = replace(
            outer, data=data, kernel=kernel, intercept=intercept, sides=None, stored=None, baseline=baseline
        )

    def _factor_features(self, Psi: Array, softness: Array) -> None:
        """L, the whitened Ψ and how it shrinks each direction, without squaring Ψ, which would lose small features."""
        basis, reduced = np.linalg.qr(Psi.T)
        Q, R = np.linalg.qr(np.vstack([reduced, np.diag(np.sqrt(softness))]), mode="complete")
        held, free = np.split(Q[: len(reduced)], [len(Psi)], axis=1)
        directions, kept, _ = np.linalg.svd(free)
        self.L, self.Psi, self.V, self.shrinkage = R[: len(Psi)].T, (basis @ held).T, (basis @ directions).T, 1 - kept

    def _shrunk(self, rows: Array) -> Array:
        """Times the square root of I − ΨᵀL⁻ᵀL⁻¹Ψ."""
        return rows - (rows @ self.V.T * self.shrinkage) @ self.V

    def recover(self, inner: Fitted) -> tuple[Array, float, Array, Array]:
        """The constrained problem's v, b, α and γ."""
        side, outer, alpha = self.side, self.side.objective, inner._answer.alpha
        explicit, beta = isinstance(side.space, FeatureSpace), outer.risk.sign * alpha
        b = inner.intercept
        if self.length:
            b = self.b + (inner.w[-1] if explicit else beta @ self.extra[:, 0]) / self.length
        wanted, gamma = self.target - self.tilt * b, np.zeros(len(side.level))
        forces = wanted - beta @ self.U
        if self.length:  # they balance β. For a constraint on b alone, `wanted` has lost that to rounding
            forces -= (self.tilt @ forces + beta.sum()) / self.length**2 * self.tilt
        gamma[self.active] = linalg.solve_triangular(self.L, forces, lower=True, trans=1)
        if explicit:
            return self._shrunk(inner.w[: self.V.shape[1]]) + wanted @ self.Psi, b, alpha, gamma
        return outer.coefficients(alpha, gamma), b, alpha, gamma
