"""The soft-margin SVM in w, with an explicit feature map. Run: python -m problems.svm_primal

    minimize    ½‖w‖² + C Σ ξᵢ
    subject to  yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ,  ξᵢ ≥ 0

The multipliers of the margin constraints are the dual program's variables α.
"""

import cvxpy as cp
import numpy as np

from problems.example import ACCURATE_OSQP, circles, quadratic_features


def solve(Phi, y, C, intercept=True):
    """The optimum, w, b and α. Row i of Phi is φ(xᵢ), y holds ±1, and C is a number or one per row."""
    rows, width = Phi.shape
    w, xi = cp.Variable(width), cp.Variable(rows)
    b = cp.Variable() if intercept else cp.Constant(0)

    margin = cp.multiply(y, Phi @ w + b) >= 1 - xi
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.multiply(C, xi))), [margin, xi >= 0])
    problem.solve(**ACCURATE_OSQP)
    return problem.value, w.value, float(b.value), margin.dual_value


if __name__ == "__main__":
    X, y = circles()
    Phi = quadratic_features(X)
    optimum, w, b, alpha = solve(Phi, y, C=10)
    print(f"optimum {optimum:.6f}, b = {b:.4f}, w = {w.round(4)}")
    print(f"training accuracy {np.mean(np.sign(Phi @ w + b) == y):.1%}")
    print(f"‖w − Σ αᵢyᵢφ(xᵢ)‖ = {np.linalg.norm(w - (alpha * y) @ Phi):.1e}")
