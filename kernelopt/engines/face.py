"""A Newton step on the free multipliers of a block, which finishes what pairwise moves only approach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .. import cholesky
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


def newton_step(K: Array, gradient: Array, box: Box, stops: Callable[[], bool] = bool) -> None:
    """Unless it `stops`, move β toward the optimum over its free entries and update `gradient`.

    Entry 0 is the phantom row.
    """
    free, balanced = np.flatnonzero(box.free[1:]) + 1, box.upper[0] == 0
    if len(free) < 2:
        return
    beta = box.beta[free]
    floor = np.where((beta > 0) & (box.epsilon > 0), 0, box.lower[free])
    ceiling = np.where((beta < 0) & (box.epsilon > 0), 0, box.upper[free])
    pull = gradient[free] + (box.paid[free] - box.epsilon * np.sign(beta))
    pull -= pull.mean() if balanced else gradient[0]
    step = _direction(K, free, pull, floor - beta, ceiling - beta, balanced, stops)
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


def _direction(
    K: Array, free: Array, pull: Array, low: Array, high: Array, balanced: bool, stops: Callable[[], bool]
) -> Array | None:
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
    if not (size and cholesky.factor(L := H.T, stops)):
        return None

    def whitened(rows: Array) -> Array:
        return cholesky.forward(L, rows.astype(K.dtype, copy=False)).astype(np.float64, copy=False)

    both = whitened(np.array([pull / size, np.ones(count)]))
    target, W = both[0], both[1 : 1 + int(balanced)]
    pins, values, overlaps = np.arange(0), np.zeros(len(W)), W @ W.T
    for _ in range(_PIN_ROUNDS):
        *_, forces, failed = linalg.lapack.dposv(overlaps, W @ target - values / size) if len(values) else (values, 0)
        if failed:
            return None
        step = size * cholesky.backward(L, target - forces @ W)
        step[pins] = values[int(balanced) :]
        crossing = np.flatnonzero((step < low) | (step > high))
        if not len(crossing) or not (spare := min(count // 2, _MOST_PINS) - len(pins)):
            break
        if len(crossing) > spare:  # aim only as far as fewer of them would cross
            target *= np.sort((np.clip(step, low, high) / step)[crossing])[spare // 2]
            continue
        units = np.zeros((len(crossing), count), K.dtype, order="F")
        units[np.arange(len(crossing)), crossing] = 1
        W, pins = np.vstack([W, whitened(units)]), np.append(pins, crossing)
        overlaps = np.pad(overlaps, (0, len(crossing)))
        overlaps[:, len(values) :] = W @ W[len(values) :].T  # only the upper triangle is read
        values = np.append(values, np.clip(step, low, high)[crossing])
    if balanced:
        step[np.delete(np.arange(count), pins)] -= step.sum() / (count - len(pins))
    return step if np.isfinite(step).all() else None
