"""What the hand-written programs share: a small data set, a kernel, and tight solver settings."""

import numpy as np
from sklearn.datasets import make_circles

# Polishing solves exactly for the active constraints that OSQP's iterations have found.
ACCURATE_OSQP = {"solver": "OSQP", "eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 1_000_000, "polishing": True}
# Shorter steps keep Clarabel away from the edge of an exponential cone, where it stops early.
ACCURATE_CLARABEL = {
    "solver": "CLARABEL",
    "tol_gap_abs": 1e-13,
    "tol_gap_rel": 1e-13,
    "tol_feas": 1e-13,
    "max_step_fraction": 0.8,
}


def circles():
    """Two noisy rings, labeled ±1, that no line separates."""
    X, y = make_circles(60, noise=0.15, factor=0.5, random_state=0)
    return X, 2.0 * y - 1


def quadratic_kernel(A, B):
    """(1 + a·b)², in O(d) per pair."""
    return (1 + A @ B.T) ** 2


def quadratic_features(X):
    """φ = (1, √2·xᵢ, xᵢ², √2·xᵢxⱼ), so that φ(a)·φ(b) = (1 + a·b)². Without the √2 it is another kernel."""
    i, j = np.triu_indices(X.shape[1])
    products = X[:, i] * X[:, j] * np.where(i == j, 1, np.sqrt(2))
    return np.column_stack([np.ones(len(X)), np.sqrt(2) * X, products])
