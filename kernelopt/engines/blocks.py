"""Solving for one block of multipliers while the others are held fixed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ..arrays import Array
from ..objective import Risk
from .interior_point import interior_point
from .protocol import Job
from .steps import DenseSteps


@dataclass
class Block:
    """Raise gradient·Δ − ½ΔᵀKΔ − ε‖β + Δ‖₁ within the bounds and, with an intercept, with ΣΔ = 0.

    Without one, the arrays end in a phantom row of zeros that has no bounds. It pairs with any other row, so the
    same pairwise moves serve.
    """

    K: Array
    gradient: Array
    beta: Array
    lower: Array
    upper: Array
    epsilon: float

    def improve(self, goal: float, job: Job, rounds: int) -> bool:
        """Work until no pair violates optimality by `goal`, and say whether that was reached."""
        from .pairwise import optimize

        size = len(self.beta)
        for _ in range(rounds):
            # Pairwise moves find which multipliers are free, and get as long as the Newton step will take.
            count = np.count_nonzero(self._free())
            moves = int(max(3 * size, 4e5 / size, min(6e8, count**2 * (12 + count / 120)) / size))
            if optimize(self.K, self.gradient, self.beta, self.lower, self.upper, self.epsilon, goal, moves) < moves:
                return True
            if job.overdue:
                break
            self._newton_step()
        return False

    def _free(self) -> Array:
        return (self.lower < self.beta) & (self.beta < self.upper) & ((self.beta != 0) | (not self.epsilon))

    def _newton_step(self) -> None:
        """Jump to the optimum over the free multipliers, pinning those that would cross a bound on the way."""
        free = np.flatnonzero(self._free())
        phantom = free[np.isinf(self.upper[free] - self.lower[free]) & (self.K[free, free] == 0)][-1:]
        free = np.setdiff1d(free, phantom)
        if len(free) < 2:
            return
        beta, K = self.beta[free], self.K
        low = np.where((beta > 0) & (self.epsilon > 0), 0, self.lower[free]) - beta
        high = np.where((beta < 0) & (self.epsilon > 0), 0, self.upper[free]) - beta
        gradient = self.gradient[free] - self.epsilon * np.sign(beta)  # float64
        gradient -= self.gradient[phantom].sum() if len(phantom) else gradient.mean()
        H = np.empty((len(free),) * 2, K.dtype)
        for row, source in zip(H, free, strict=True):
            K[source].take(free, out=row, mode="clip")
        H.flat[:: len(H) + 1] *= 1 + 4 * np.finfo(K.dtype).eps * np.sqrt(len(H))
        potrf, trtrs = linalg.get_lapack_funcs(("potrf", "trtrs"), [H])
        L, failed = potrf(H.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            return

        def half_solve(rhs: Array, back: bool = False) -> Array:
            return trtrs(L, rhs.astype(K.dtype), lower=True, trans=back)[0].astype(np.float64)

        # Each pinned multiplier, like the zero sum, is one more equality on the same factor.
        size = np.abs(gradient).max() or 1.0
        pull, W = size * half_solve(gradient / size), half_solve(np.ones((len(free), 1)))[:, len(phantom) :]
        pinned, values = np.zeros(len(free), bool), np.zeros(W.shape[1])
        for _ in range(8):
            forces = np.linalg.lstsq(W.T @ W, pull @ W - values)[0] if len(values) else values
            step = size * half_solve((pull - W @ forces) / size, back=True)
            crossing = np.flatnonzero(((step < low) | (step > high)) & ~pinned)
            if not len(crossing) or len(values) + len(crossing) > len(free) // 2 + 8:
                break
            units = np.zeros((len(free), len(crossing)), K.dtype, order="F")
            units[crossing, np.arange(len(crossing))] = 1
            W, values = np.hstack([W, half_solve(units)]), np.append(values, np.clip(step, low, high)[crossing])
            pinned[crossing] = True
        self._move(free, phantom, step, pinned, low, high, gradient)

    def _move(self, free: Array, phantom: Array, step: Array, pinned: Array, low: Array, high: Array, gradient: Array) -> None:
        step[pinned] = np.where(np.abs(step - low) < np.abs(step - high), low, high)[pinned]
        if not len(phantom):
            step[~pinned] -= step.sum() / max(1, np.count_nonzero(~pinned))
            if pinned.all():
                return
        change = np.zeros(len(self.beta))
        change[free] = step
        change[phantom] = -step.sum()
        size = np.abs(step).max() or 1.0
        pushed = size * (self.K @ (change / size).astype(self.K.dtype)).astype(np.float64)
        room = np.min(np.where(step > 0, high, low) / step, where=step != 0, initial=np.inf)
        best = gradient @ step / max(change @ pushed, 1e-300)
        length = min(room, 1.0 if best > 0.6 else best)
        if not length > 0:
            return
        self.gradient -= (length * pushed).astype(self.K.dtype)
        before = self.beta[free]
        self.beta += length * change
        for bound, distance in ((self.lower, low), (self.upper, high)):  # land exactly on a bound that was reached
            reached = free[(length * step == distance) & (before + distance != 0)]
            self.beta[reached] = bound[reached]
        np.clip(self.beta, self.lower, self.upper, out=self.beta)


def solve_exactly(risk: Risk, K: Array, beta: Array, scores: Array, intercept: bool, job: Job) -> Array:
    """The block's optimal β by the interior-point method, or β itself if that fails. `scores` include b."""
    risk = replace(risk, target=risk.residuals(scores - K @ beta))  # the other rows' part moves into the targets
    tries = 0
    for iterate in interior_point(risk, DenseSteps(K, intercept, beta.sum()), Job(1e-11, job.memory)):
        if iterate.ready:
            new = risk.sign * np.clip(iterate.alpha, *risk.box)
            if not intercept or abs(new.sum() - beta.sum()) <= 1e-12 * np.abs(new).sum():
                return new
            tries += 1
        if tries > 6 or job.overdue:
            break
    return beta
