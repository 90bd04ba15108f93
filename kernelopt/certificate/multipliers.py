"""Turning a solver's multipliers into a dual point that proves something."""

import numpy as np
from scipy import linalg

from ..arrays import EPS, Array, dense
from ..losses import Piecewise
from ..objective import Risk
from ..spaces import FeatureSpace


def feasible(risk: Risk, alpha: Array, intercept: bool, total: float = 0.0) -> Array:
    """α moved into its box and, with an intercept, toward Σ signᵢ·αᵢ = total."""
    alpha = risk.boxed(alpha)
    excess = risk.sign @ alpha - total
    if not intercept or abs(excess) <= EPS * (sizes := np.abs(alpha)).sum():
        return alpha
    # Shrinking toward zero never leaves the box. Multipliers at a bound stay there if the others suffice.
    heavy = risk.signed(alpha) > 0 if excess > 0 else risk.signed(alpha) < 0
    movable = heavy if risk.loss.quadratic else heavy & (risk.box[0] < alpha) & (alpha < risk.box[1])
    if (mass := sizes @ movable) < abs(excess):
        mass, movable = sizes @ heavy, heavy
    return alpha - min(1.0, abs(excess) / mass) * (alpha * movable)


def room(risk: Risk, alpha: Array) -> Array:
    """How far each αᵢ is from its bounds and from zero."""
    lower, upper = risk.box
    return np.minimum(np.minimum(alpha - lower, upper - alpha), np.abs(alpha))


def snapped(risk: Risk, alpha: Array, r: Array) -> Array:
    """α with exact zeros and bounds wherever the residuals r call for them.

    Interior-point and splitting methods leave every multiplier slightly off, which would make every row a
    support vector. A multiplier is snapped if one projected gradient step would put it on the mark.
    """
    if not isinstance(risk.loss, Piecewise):
        return alpha
    lower, upper = risk.box
    step = risk.largest(alpha) / risk.scale
    moved = alpha + step * (r - risk.stiffness * alpha)
    moved = np.clip(moved - np.clip(moved, -step * risk.epsilon, step * risk.epsilon), lower, upper)
    return np.where((moved == lower) | (moved == upper) | (moved == 0), moved, alpha)


def balanced(risk: Risk, alpha: Array, columns: Array) -> Array:
    """α moved, in proportion to its room, until signed it is orthogonal to `columns`."""
    weight = np.sqrt(room(risk, alpha))
    change = weight * linalg.lstsq((weight[:, None] * columns).T, (risk.sign * alpha) @ columns, cond=1e-12)[0]
    return risk.boxed(alpha - risk.sign * change)


def realigned(space: FeatureSpace, v: Array, alpha: Array, primal: float) -> tuple[Array, Array, float]:
    """A dual point for features so large that Σ αᵢyᵢφ(xᵢ) cannot be matched to w in float64.

    Returns α, a radius for each αᵢ and a distance. Within those radii lies an exactly feasible α′, not
    representable itself, whose Σ α′ᵢyᵢφ(xᵢ) is within that distance of w. It is the least change, weighted by
    each multiplier's room, that cancels the mismatch; its size is bounded for any mismatch within rounding.
    """
    risk, ones = space.objective.risk, int(space.objective.intercept)
    weight, root, width = room(risk, alpha), np.sqrt(primal), len(v)
    used = np.flatnonzero(weight)
    rows = weight[used, None] * np.hstack([dense(space.matrix[used]), np.ones((len(used), ones))])
    R = np.linalg.qr(np.vstack([rows, root * np.eye(width + ones)[:width], np.zeros((1, width + ones))]), mode="r")
    inverse, singular = linalg.lapack.dtrtri(R)
    if singular:
        return alpha, weight, np.inf

    def mismatch(coef: Array) -> Array:
        return np.append(v - space.lift(coef), [-coef.sum()] * ones)

    coef = risk.sign * alpha
    move = inverse @ (mismatch(coef) @ inverse)
    coef[used] += weight[used] * (rows @ move)
    left_over = primal * np.append(move[:width], [0.0] * ones)  # cheaper to leave in w − Σ αᵢyᵢφ(xᵢ)
    uncertain = np.abs(mismatch(coef) - left_over) + np.append(
        space.lift_noise(coef), [EPS * np.abs(coef).sum()] * ones
    )
    reach = 2 * uncertain @ np.linalg.norm(inverse, axis=1)
    if not reach + np.abs(rows @ move).max(initial=0) < 1:
        return alpha, weight, np.inf
    return risk.sign * coef, reach * weight, float(np.linalg.norm(left_over) + reach * root)
