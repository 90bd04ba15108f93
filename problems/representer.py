"""Any loss, in one coefficient per row. Run: python -m problems.representer

The representer theorem says that some optimal w is Σ βᵢφ(xᵢ). Then ‖w‖² = βᵀKβ and the scores are Kβ + b:

    minimize  ½βᵀKβ + C Σ loss(yᵢ((Kβ)ᵢ + b))

If K is singular, many β give the same w. Compare scores and objectives, never coefficients.
"""

import cvxpy as cp
import numpy as np

from problems.example import ACCURATE_CLARABEL, circles, quadratic_kernel


def hinge(margins):
    return cp.pos(1 - margins)


def logistic(margins):
    return cp.logistic(-margins)


def solve(K, y, C, loss, intercept=True):
    """The optimum, β and b. K is the Gram matrix, y holds ±1, and C is a number or one per row."""
    # With K = VΛVᵀ and β = VΛ^(−1/2)·u, the penalty is ‖u‖², and directions that change nothing drop out.
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-12 * values.max()
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    u = cp.Variable(len(roots))
    b = cp.Variable() if intercept else cp.Constant(0)

    margins = cp.multiply(y, (vectors * roots) @ u + b)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(u) / 2 + cp.sum(cp.multiply(C, loss(margins)))))
    problem.solve(**ACCURATE_CLARABEL)
    return problem.value, vectors @ (u.value / roots), float(b.value)


if __name__ == "__main__":
    X, y = circles()
    K = quadratic_kernel(X, X)
    print(f"K is {len(K)} × {len(K)}, of rank {np.linalg.matrix_rank(K)}")
    for loss in (hinge, logistic):
        optimum, beta, b = solve(K, y, 10, loss)
        print(f"{loss.__name__}: optimum {optimum:.6f}, training accuracy {np.mean(np.sign(K @ beta + b) == y):.1%}")
