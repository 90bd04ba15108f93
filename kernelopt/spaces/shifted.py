"""Polynomial features for data far from the origin.

Near x = 10⁹ the monomials 1, x, x², x³ are parallel to more digits than float64 has. The monomials ψ of
u = (x − center)/spread are not, and φ = T·ψ for a matrix T known exactly. With T = Q·R, worked out in
high-precision decimals, R·ψ(u) is φ in an orthonormal basis, and float64 computes it accurately.
"""

from decimal import Decimal, localcontext

import numpy as np

from ..arrays import Array, Points, dense
from ..kernels.features import monomial_levels, monomials
from ..objective import Objective
from .bases import Basis

LARGEST, QUICK = 300, 130  # monomials; the decimal factorization is cubic in their number, and takes seconds at 130


class ShiftedBasis(Basis):
    def __init__(self, objective: Objective, series: tuple[float, ...]) -> None:
        super().__init__(objective.kernel)
        X = dense(objective.X)
        self.degree = len(series) - 1
        self.center = np.quantile(X, 0.5, axis=0, method="lower")
        deviation = np.abs(X - self.center).max(axis=0)
        self.spread = np.where(deviation > 0, 2 ** np.round(np.log2(deviation)), 1.0)  # so that dividing is exact
        sizes = np.abs(np.concatenate([self.center[self.center != 0], self.spread]))
        decades = self.degree * np.ptp(np.log10(np.append(sizes, 1))) + np.ptp(np.log10([c for c in series if c]))
        with localcontext(prec=int(70 + 2 * decades)):
            T = self._expansion(series)
            used = np.any(self._monomials(X) != 0, axis=0)
            used[0] = not objective.intercept  # the intercept absorbs the constant
            Q, R = _orthogonalize(T, used, Decimal(10) ** -int(30 + decades))
        self.Q, self.R = Q.astype(np.float64), R.astype(np.float64)
        self.constant = -self.R[:, 0] * objective.intercept
        self.R[:, 0] += self.constant

    def _expansion(self, series: tuple[float, ...]) -> Array:
        """T: each entry of φ, as a polynomial in u."""
        width = len(self.center)
        exponents, weights, steps, start = [(0,) * width], [series[0]], [], 0
        for level, (parents, variables, counts) in enumerate(monomial_levels(width, self.degree), 1):
            steps += list(zip(parents + start, variables, strict=True))
            start = len(exponents)
            exponents += [_raised(exponents[parent], j) for parent, j in steps[start - 1 :]]
            weights += list(series[level] * counts)
        position = {exponent: index for index, exponent in enumerate(exponents)}
        times_u = [[position[_raised(exponent, j)] for exponent in exponents[:start]] for j in range(width)]
        T = np.full((len(exponents),) * 2, Decimal(0))
        T[0, 0] = Decimal(1)
        for row, (parent, j) in enumerate(steps, 1):  # multiply the parent by xⱼ = centerⱼ + spreadⱼ·uⱼ
            T[row] = T[parent] * Decimal(self.center[j])
            T[row, times_u[j]] += T[parent, :start] * Decimal(self.spread[j])
        return np.array([row * Decimal(weight).sqrt() for row, weight in zip(T, weights, strict=True) if weight])

    def _monomials(self, X: Points) -> Array:
        return np.hstack([values for values, _ in monomials((dense(X) - self.center) / self.spread, self.degree)])

    def __call__(self, X: Points) -> Array:
        return self._monomials(X) @ self.R.T

    def w(self, v: Array) -> Array:
        return self.Q @ v

    def shift(self, v: Array) -> float:
        return float(self.constant @ v)

    def magnitudes(self, X: Points, features: Points) -> Array:
        return np.abs(self._monomials(X)) @ np.abs(self.R.T)


def _raised(exponent: tuple[int, ...], variable: int) -> tuple[int, ...]:
    return (*exponent[:variable], exponent[variable] + 1, *exponent[variable + 1 :])


def _orthogonalize(T: Array, used: Array, negligible: Decimal) -> tuple[Array, Array]:
    """Gram–Schmidt on the `used` columns, longest first, with R for all the columns. Overwrites T."""
    Q, R, pending = [], [], np.ones(T.shape[1], bool)
    lengths = (T * T).sum(axis=0)
    floor = lengths * negligible**2
    while (candidates := used & pending & (lengths > floor)).any():
        pivot = np.where(candidates, lengths, 0).argmax()
        Q.append(q := T[:, pivot] / (T[:, pivot] ** 2).sum().sqrt())
        R.append(r := np.full(T.shape[1], Decimal(0)))
        rows = np.flatnonzero(q)  # T starts out sparse
        r[pending] = q[rows] @ T[np.ix_(rows, pending)]
        pending[pivot] = False
        columns = np.flatnonzero(pending & (r != 0))
        T[np.ix_(rows, columns)] -= np.outer(q[rows], r[columns])
        lengths -= r * r
    return np.array(Q).reshape(-1, len(T)).T, np.array(R).reshape(-1, T.shape[1])
