"""A cheap inverse of nearly I + √h·K·√h, from a low-rank factor of K."""

import numpy as np
from scipy import linalg

from .. import cholesky, tall
from ..arrays import Array
from .products import Products


class Preconditioner:
    """It inverts D + √h·FᵀF·√h by Woodbury's identity, with the diagonal D ≥ 1 standing for what F leaves out."""

    def __init__(self, K: Products, h: Array) -> None:
        self.A = K.low_rank.F.T
        # The less that is left out, the more correlated it is, and the further its eigenvalues lie below its diagonal.
        left_out = h * K.low_rank.left_over
        share = left_out.sum() / (h @ K.gram.diagonal + 1e-300) if K.bounded else 1
        self.per_D = 1 / (1 + left_out * (1 if K.by_factor else (1 + 7 * share**3) / 8))
        self.root_per_D = np.sqrt(h) * self.per_D
        core = tall.square(self.A, h * self.per_D)
        core.flat[:: len(core) + 1] = 1 + core.diagonal() * (1 + 4 * K.low_rank.gram.eps)
        self.L = linalg.cho_factor(core.T, lower=True, overwrite_a=True, check_finite=False)[0]

    def __call__(self, r: Array) -> Array:
        z = r * self.per_D
        if len(self.L):
            inside = cholesky.solve(self.L, tall.combination(self.root_per_D * r, self.A))
            z -= self.root_per_D * tall.times(self.A, inside)
        return z
