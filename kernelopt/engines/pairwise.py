"""The compiled inner loop: optimal moves of two multipliers at a time, on a block held in memory."""

from contextlib import suppress

import numba
import numpy as np

from ..arrays import Array

_INDEX_BITS = 13  # so a block has at most 8,192 rows
_INDEX = (1 << _INDEX_BITS) - 1


@numba.njit(inline="always")
def _key(value: float, index: int) -> int:
    """An integer that sorts like `value` and carries `index`: a maximum of these vectorizes, an argmax does not."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX) | index


@numba.njit(inline="always")
def _tolls(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a gradient for the gain from raising β, and for the loss from lowering it."""
    up = -np.inf if beta >= upper else -epsilon if beta >= 0 else epsilon
    down = np.inf if beta <= lower else -epsilon if beta > 0 else epsilon
    return up, down


@numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "arcp"})
def optimize(
    K: Array, gradient: Array, beta: Array, lower: Array, upper: Array, epsilon: float, goal: float, most: int
) -> int:
    """Raise gradient·Δ − ½ΔᵀKΔ − epsilon·|β + Δ|₁ with ΣΔ = 0, until no pair violates optimality by `goal`.

    Updates `beta` and `gradient` in place and returns the number of moves, at most `most`.
    """
    size = len(beta)
    up, down, diagonal = np.empty(size), np.empty(size), np.empty(size, np.float32)
    largest = 1e-300
    for k in range(size):
        up[k], down[k] = _tolls(beta[k], lower[k], upper[k], epsilon)
        largest = max(largest, K[k, k])
    per_unit = 1 / largest
    for k in range(size):
        diagonal[k] = K[k, k] * per_unit
    i, j, step = 0, 0, 0.0
    for move in range(most + 1):
        row_i, row_j, best = K[i], K[j], _key(-np.inf, 0)
        for k in range(size):
            gradient[k] -= step * (np.float64(row_i[k]) - row_j[k])
            best = max(best, _key(gradient[k] + up[k], k))
        if move == most:
            break
        i = best & _INDEX
        # The partner is chosen by the gain that the pair would make. Single precision is enough to choose.
        row_i, top, per_goal = K[i], gradient[i] + up[i], 1 / goal
        partner, worst = np.int32(0), np.int32(0)
        for k in range(size):
            violation = np.float32(max(top - gradient[k] - down[k], 0.0) * per_goal)
            curvature = max(diagonal[i] + diagonal[k] - np.float32(2 * per_unit * row_i[k]), np.float32(1e-7))
            gain = np.float32(violation * violation / curvature).view(np.int32)
            partner = max(partner, np.int32((gain & np.int32(~_INDEX)) | np.int32(k)))
            worst = max(worst, np.float32(violation).view(np.int32))
        if not np.int32(worst).view(np.float32) > 1:
            break
        j = partner & _INDEX
        ceiling = 0.0 if epsilon and beta[i] < 0 else upper[i]
        floor = 0.0 if epsilon and beta[j] > 0 else lower[j]
        exact_curvature = max(np.float64(K[i, i]) + K[j, j] - 2.0 * K[i, j], 1e-15 * largest)
        step = min((top - gradient[j] - down[j]) / exact_curvature, ceiling - beta[i], beta[j] - floor)
        beta[i] = ceiling if step == ceiling - beta[i] else beta[i] + step
        beta[j] = floor if step == beta[j] - floor else beta[j] - step
        for k in (i, j):
            up[k], down[k] = _tolls(beta[k], lower[k], upper[k], epsilon)
    return move


with suppress(RuntimeError):  # raised when no folder is writable; each process then compiles for itself
    optimize.enable_caching()
