"""The SVM's dual, which needs only the kernel. Run: python -m problems.svm_dual

    maximize    Σ αᵢ − ½αᵀQα,   Qᵢⱼ = yᵢyⱼk(xᵢ, xⱼ)
    subject to  yᵀα = 0,  0 ≤ αᵢ ≤ C

Its multipliers are the primal's variables: that of yᵀα = 0 is b, and those of α ≤ C are the slacks ξ.
The classifier is f(x) = Σ αᵢyᵢk(xᵢ, x) + b.
"""

import cvxpy as cp
import numpy as np

from problems.example import ACCURATE_OSQP, circles, quadratic_kernel


def solve(K, y, C, intercept=True, options=ACCURATE_OSQP):
    """The optimum, α and b. K is the Gram matrix, y holds ±1, and C is a number or one per row."""
    Q = np.outer(y, y) * K
    alpha = cp.Variable(len(y))

    balance = y @ alpha == 0  # this constraint is what a free intercept becomes
    constraints = [alpha >= 0, alpha <= C] + [balance] * intercept
    # psd_wrap skips CVXPY's test of Q, which mistakes rounding for non-convexity. It is safe only for a valid kernel.
    problem = cp.Problem(cp.Maximize(cp.sum(alpha) - cp.quad_form(alpha, cp.psd_wrap(Q)) / 2), constraints)
    problem.solve(**options)
    return problem.value, alpha.value, float(balance.dual_value) if intercept else 0.0


if __name__ == "__main__":
    X, y = circles()
    K, C = quadratic_kernel(X, X), 10
    optimum, alpha, b = solve(K, y, C)
    margins = y * (K @ (alpha * y) + b)
    free = (alpha > 1e-6 * C) & (alpha < (1 - 1e-6) * C)  # a solver's zeros are only nearly zero
    print(f"optimum {optimum:.6f}, b = {b:.4f}")
    print(f"{free.sum()} free support vectors, at margins {margins[free].round(6)}")
    print(f"{np.sum(alpha >= (1 - 1e-6) * C)} bounded ones")
