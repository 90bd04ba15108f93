"""Kernel logistic regression, in w and as its entropy dual. Run: python -m problems.kernel_logistic

    minimize  ½‖w‖² + C Σ log(1 + exp(−yᵢ(w·φ(xᵢ) + b)))

    maximize  C Σ H(αᵢ/C) − ½αᵀQα  subject to  yᵀα = 0,   H(a) = −a log a − (1 − a) log(1 − a)

At the optimum αᵢ/C is the probability that the model gives to the wrong label, so no αᵢ is zero.
Both programs need exponential cones, which Clarabel has and OSQP has not.
"""

import cvxpy as cp
import numpy as np
from scipy.special import expit

from problems.example import ACCURATE_CLARABEL, circles, quadratic_features, quadratic_kernel


def solve_primal(Phi, y, C, intercept=True):
    """The optimum, w and b. Row i of Phi is φ(xᵢ), y holds ±1, and C is a number or one per row."""
    w = cp.Variable(Phi.shape[1])
    b = cp.Variable() if intercept else cp.Constant(0)
    losses = cp.logistic(-cp.multiply(y, Phi @ w + b))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.multiply(C, losses))))
    problem.solve(**ACCURATE_CLARABEL)
    return problem.value, w.value, float(b.value)


def solve_dual(K, y, C, intercept=True):
    """The optimum, α and b, from the Gram matrix K."""
    Q = np.outer(y, y) * K
    alpha = cp.Variable(len(y))
    entropies = cp.entr(alpha / C) + cp.entr(1 - alpha / C)
    balance = y @ alpha == 0
    value = cp.sum(cp.multiply(C, entropies)) - cp.quad_form(alpha, cp.psd_wrap(Q)) / 2
    problem = cp.Problem(cp.Maximize(value), [balance] * intercept)
    problem.solve(**ACCURATE_CLARABEL)
    return problem.value, alpha.value, float(balance.dual_value) if intercept else 0.0


if __name__ == "__main__":
    X, y = circles()
    Phi, C = quadratic_features(X), 10
    lowest, w, b = solve_primal(Phi, y, C)
    highest, alpha, _ = solve_dual(quadratic_kernel(X, X), y, C)
    print(f"primal {lowest:.6f}, dual {highest:.6f}")
    print(f"largest |αᵢ/C − P(wrong label)| = {np.abs(alpha / C - expit(-y * (Phi @ w + b))).max():.1e}")
