"""Each row's residual under the ridge fit to all the others, for a whole grid from one decomposition."""

import numpy as np
from scipy import linalg

from . import memory
from .arrays import EPS, Array, dense, squared_norms
from .objective import Objective
from .spaces import WIDEST, FeatureSpace

_REFIT = 3  # times √tol: how far off a refit's residual may be, beside the usual one


def residuals(objective: Objective, costs: Array, tol: float) -> Array | None:
    """row × cost. None if rounding may leave them less accurate than a refit to a gap of `tol` would."""
    root = np.sqrt(objective.data.weights[objective.rows])
    u = root / np.linalg.norm(root) * objective.intercept  # the direction that the intercept fits exactly
    phi = objective.kernel.feature_map(objective.X)
    decompose = _from_features if phi and phi.size <= WIDEST else _from_gram
    values, vectors, blur = decompose(objective, root, u, costs.max())
    vectors -= np.outer(u, u @ vectors)
    kept, y = 1 / (1 + np.outer(values, costs)), root * objective.risk.target
    y -= u * (u @ y)
    left, diagonal = vectors @ (kept * (y @ vectors)[:, None]), vectors**2 @ kept
    if len(values) < len(y):  # what no function reaches is kept whole
        left += (y - vectors @ (y @ vectors))[:, None]
        diagonal += (1 - u**2 - squared_norms(vectors))[:, None]
        blur += 16 * EPS / np.abs(diagonal).min()
    return left / diagonal / root[:, None] if blur <= _REFIT * np.sqrt(tol) else None


def _from_features(objective: Objective, root: Array, u: Array, cost: float) -> tuple[Array, Array, float]:
    """The weighted Gram matrix's eigenvalues and vectors, and the relative error that they cause at this cost."""
    phi = objective.kernel.finite_map(objective.X)
    memory.require_fit("φ(X) and its factors", objective.size, 4 * phi.size, "Use cv=5.")
    features = root[:, None] * dense(FeatureSpace(objective).matrix)
    features -= np.outer(u, u @ features)
    vectors, singular, _ = linalg.svd(features, full_matrices=False, overwrite_a=True)
    return singular**2, vectors, EPS * singular[0] * np.sqrt(cost)


def _from_gram(objective: Objective, root: Array, u: Array, cost: float) -> tuple[Array, Array, float]:
    memory.require_fit("The Gram matrix and its factors", objective.size, 4 * objective.size, "Use cv=5.")
    evaluator = objective.kernel.evaluator(objective.X, "exact")
    evaluator = evaluator if objective.intercept else evaluator.whole()
    B = root[:, None] * evaluator.matrix(evaluator.left(objective.X), evaluator.right(objective.X)) * root
    rounding = EPS * np.linalg.norm(B)
    for _ in range(2):
        B = (B - np.outer(u, u @ B)).T
    values, vectors = linalg.eigh(B, overwrite_a=True)
    values = np.maximum(values, 0)
    least = values[min(int(objective.intercept), len(values) - 1)]  # the first is that of u
    return values, vectors, rounding / (1 / cost + least)
