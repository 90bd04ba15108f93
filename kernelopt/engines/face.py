"""A Newton step on the free multipliers of a block, which finishes what pairwise moves only approach."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..arrays import Array
from ..crew import team_for
from .reading import gather

_PIN_ROUNDS, _MOST_PINS = 12, 800


class Box(NamedTuple):
    beta: Array
    lower: Array
    upper: Array
    epsilon: float  # if positive, zero is a kink that a step may not cross
    paid: Array  # the part of ±epsilon already taken from the gradient, which keeps it small enough for float32

    @property
    def free(self) -> Array:
        return (self.lower < self.beta) & (self.beta < self.upper) & ((self.beta != 0) | (not self.epsilon))


def newton_step(K: Array, gradient: Array, box: Box) -> None:
    """Move β toward the optimum over its free entries, and update `gradient`. Entry 0 is the phantom row."""
    free, balanced = np.flatnonzero(box.free[1:]) + 1, box.upper[0] == 0
    if len(free) < 2:
        return
    beta = box.beta[free]
    floor = np.where((beta > 0) & (box.epsilon > 0), 0, box.lower[free])
    ceiling = np.where((beta < 0) & (box.epsilon > 0), 0, box.upper[free])
    pull = gradient[free] + (box.paid[free] - box.epsilon * np.sign(beta))
    pull -= pull.mean() if balanced else gradient[0]
    step = _direction(K, free, pull, floor - beta, ceiling - beta, balanced)
    if step is None:
        return
    change = np.zeros(len(gradient))
    change[free] = step
    pushed = K[: len(change), : len(change)] @ change.astype(K.dtype)
    reach = np.where(step == 0, np.inf, (np.where(step > 0, ceiling, floor) - beta) / step)
    best = pull @ step / max(change @ pushed, 1e-300)
    length = min(reach.min(), 1.0 if best > 0.6 else best)  # a full step lands the pinned ones on their bounds
    if length > 0:
        gradient -= length * pushed
        box.beta[free] = np.where(reach <= length, np.where(step > 0, ceiling, floor), beta + length * step)


def _direction(K: Array, free: Array, pull: Array, low: Array, high: Array, balanced: bool) -> Array | None:
    """The Newton step, with the entries that would leave [low, high] pinned there. Each pin, like the zero sum,
    is one more equality on the same Cholesky factor.

    It is damped so that along a flat direction it goes about as far as the box is wide. Undamped, it would throw
    most entries out of the box, and be cut to nothing. The damping vanishes with the pull.
    """
    count, size = len(free), np.abs(pull).max()
    H = np.empty((count, count), K.dtype)
    gather(team_for(H.size), K, free, free, H)
    H.flat[:: count + 1] *= 1 + 4 * np.finfo(K.dtype).eps * np.sqrt(count)
    H.flat[:: count + 1] += np.linalg.norm(pull) / np.sqrt(count) / (high - low)
    potrf, trtrs = linalg.get_lapack_funcs(("potrf", "trtrs"), [H])
    L, failed = potrf(H.T, lower=True, overwrite_a=True, clean=False)
    if failed or not size:
        return None

    def half_solve(rhs: Array, back: bool = False) -> Array:
        return trtrs(L, rhs.astype(K.dtype), lower=True, trans=back)[0].astype(np.float64)

    target, W = half_solve(pull / size), half_solve(np.ones((count, 1)))[:, : int(balanced)]
    pins, values = np.arange(0), np.zeros(W.shape[1])
    for _ in range(_PIN_ROUNDS):
        *_, forces, failed = linalg.lapack.dposv(W.T @ W, target @ W - values / size) if len(values) else (values, 0)
        if failed:
            return None
        step = size * half_solve(target - W @ forces, back=True)
        step[pins] = values[int(balanced) :]
        crossing = np.flatnonzero((step < low) | (step > high))
        if not len(crossing) or not (spare := min(count // 2, _MOST_PINS) - len(pins)):
            break
        if len(crossing) > spare:  # aim only as far as fewer of them would cross
            target *= np.sort((np.clip(step, low, high) / step)[crossing])[spare // 2]
            continue
        units = np.zeros((count, len(crossing)), K.dtype, order="F")
        units[crossing, np.arange(len(crossing))] = 1
        W, pins = np.hstack([W, half_solve(units)]), np.append(pins, crossing)
        values = np.append(values, np.clip(step, low, high)[crossing])
    if balanced:
        step[np.delete(np.arange(count), pins)] -= step.sum() / (count - len(pins))
    return step if np.isfinite(step).all() else None
