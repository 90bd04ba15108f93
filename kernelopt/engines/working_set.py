"""Block coordinate ascent on a sparse dual.

Each round picks the rows that violate optimality most, solves for them alone, and updates the scores by
tiles. Rows that have settled at a bound are left out until the rest has converged. The search runs in
float32 while that is accurate enough.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..certificate import estimate, feasible
from ..objective import Risk
from ..spaces import Gram, Space
from .interior_point import finish, interior_point
from .protocol import Iterate, Job
from .steps import DenseSteps

_BLOCK = 512
_WHOLE = 1536  # up to here the rows still in play make one block
_COARSE_GAP = 2e-3


class _Dual:
    """Signed multipliers β, and the scores K·β of the rows in play."""

    def __init__(self, risk: Risk, intercept: bool, beta: Array, scores: Array) -> None:
        self.risk, self.intercept, self.beta, self.scores = risk, intercept, beta, scores
        self.lower, self.upper = np.where(risk.sign > 0, risk.box, np.negative(risk.box[::-1]))
        self.wanted = risk.sign * risk.target
        self.active = np.arange(len(beta))
        self.squared_norm = float(beta @ scores)

    def gradient(self, rows: Array) -> Array:
        return self.wanted[rows] - self.scores[rows] - self.risk.stiffness[rows] * self.beta[rows]

    def survey(self) -> tuple[float, float]:
        """Note which way each row in play wants to move, and return the estimated primal value and gap."""
        rows, epsilon, risk = self.active, self.risk.epsilon, self.risk
        beta, gradient = self.beta[rows], self.gradient(rows)
        self.up = np.where(beta < self.upper[rows], gradient - np.where(beta >= 0, epsilon, -epsilon), -np.inf)
        self.down = np.where(beta > self.lower[rows], gradient - np.where(beta > 0, epsilon, -epsilon), np.inf)
        self.top, self.bottom = self.up.max(), self.down.min()
        self.free = self.up == self.down
        if not self.intercept:
            self.top, self.bottom, self.b = max(self.top, 0), min(self.bottom, 0), 0.0
        elif self.free.any():
            self.b = self.up[self.free].mean()
        else:
            self.b = np.mean([end for end in (self.top, self.bottom) if np.isfinite(end)])
        part = risk.take(rows)
        gap = estimate(part, self.scores[rows] + self.b, self.squared_norm, part.sign * beta)[1]
        dual = self.wanted @ self.beta - risk.conjugates(risk.sign * self.beta).sum() - self.squared_norm / 2
        return dual + gap, gap

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    def shrink(self) -> None:
        """Leave out the rows that no other row could pair with, if they are enough to be worth it."""
        kept = self.free | (self.up >= self.bottom) | (self.down <= self.top)
        if _BLOCK // 2 <= np.count_nonzero(kept) < 0.9 * len(kept):
            self.active, self.up, self.down, self.free = (a[kept] for a in (self.active, self.up, self.down, self.free))

    def restore(self, scores: Array) -> None:
        self.scores, self.active, self.squared_norm = scores, np.arange(len(scores)), float(self.beta @ scores)

    def choose(self, size: int, last: Array) -> Array:
        """Positions among the rows in play: the worst violators each way, and some free rows of the last block."""
        if size >= len(self.active):
            return np.arange(len(self.active))
        stay = np.flatnonzero(self.free & np.isin(self.active, last, kind="table"))
        stay = stay[:: len(stay) // (size // 2) + 1] if size <= _BLOCK else stay[: 3 * size // 4]
        count = (size - len(stay)) // 2
        rising, falling = np.argpartition(-self.up, count)[:count], np.argpartition(self.down, count)[:count]
        return np.unique(np.concatenate([stay, rising, falling]))


def working_set(space: Space, job: Job, exact_blocks: bool = False) -> Iterator[Iterate]:
    """With `exact_blocks`, each block is solved by the interior-point method rather than by pairwise moves."""
    risk, intercept = space.objective.risk, space.objective.intercept
    fine = space.gram("fast")
    largest = int(np.sqrt(job.memory / 32))
    gram = fine if exact_blocks or fine.size <= _BLOCK or job.alpha is not None else space.gram("coarse")
    beta = np.zeros(fine.size) if job.alpha is None else risk.sign * job.alpha
    dual = _Dual(risk, intercept, beta, space.scores(space.lift(beta)))
    left, rows = gram.left, np.arange(0)
    least_gap, idle, size, restored = np.inf, 0, min(_BLOCK, largest), False

    while True:
        primal, gap = dual.survey()
        relative = gap / primal if 0 < primal < np.inf else 1.0
        least_gap, idle = (relative, 0) if relative < 0.7 * least_gap else (least_gap, idle + 1)
        converged = relative <= job.tol / 2 or dual.violation <= 1e-14 * risk.scale
        if gram is not fine and (relative < _COARSE_GAP or idle > 20):
            dual.restore(gram.dot(dual.beta))
            dual.survey()
            dual.shrink()
            gram, left, idle, least_gap = fine, fine.left[dual.active], 0, np.inf
            dual.scores[dual.active] = fine.dot(dual.beta, dual.active)
            continue
        stalled = idle > 20 + 8 * np.count_nonzero(dual.beta) // size if not exact_blocks else idle > 12 + 3 * fine.size // size
        yield Iterate(space.lift(dual.beta.copy()), risk.sign * dual.beta, primal, gap, converged or stalled)
        if stalled:
            return
        if converged:  # refused, so a row that was left out has come back into play
            dual.restore(space.scores(space.lift(dual.beta)))
            primal, gap = dual.survey()
            relative, restored = gap / primal if 0 < primal < np.inf else 1.0, True
            least_gap, idle = relative, 0

        before = len(left.shape) and left.shape[0]
        if not exact_blocks:
            dual.shrink()
        if len(dual.active) != before or converged:
            left = gram.left if len(dual.active) == gram.size else gram.left[dual.active]
        if exact_blocks:
            size = min(max(_BLOCK, 2 * np.count_nonzero(dual.free)), largest, 4000)
        whole = len(dual.active) <= min(_WHOLE, largest)
        chosen = dual.choose(len(dual.active) if whole else size, rows)
        rows = dual.active[chosen]
        right = gram.right(rows)
        K = gram.evaluator.matrix(left[chosen], right)
        if exact_blocks:
            new = _solve_exactly(dual, rows, K, job)
        else:
            wanted = (_COARSE_GAP if gram is not fine else job.tol) / (4 * relative)
            new = _solve_pairwise(dual, rows, K, min(wanted, 0.1) if whole else 0.1, finishing=whole and gram is fine)
        change = new - dual.beta[rows]
        moved = np.flatnonzero(change)
        old_scores = dual.scores[rows]
        if whole:
            dual.scores[rows] += K @ change.astype(K.dtype)
        elif len(moved):
            dual.scores[dual.active] += gram.evaluator.product(left, right[moved], change[moved])
        dual.beta[rows] = new
        dual.squared_norm += change @ (old_scores + dual.scores[rows])


def _block(dual: _Dual, rows: Array, K: Array) -> tuple[Risk, DenseSteps]:
    """The problem in these rows alone, with the others' part of each score moved into its target."""
    risk, beta = dual.risk.take(rows), dual.beta[rows]
    others = dual.scores[rows] - K @ beta
    return replace(risk, target=risk.residuals(others + dual.b)), DenseSteps(K, dual.intercept, beta.sum())


def _solve_exactly(dual: _Dual, rows: Array, K: Array, job: Job) -> Array:
    risk, steps = _block(dual, rows, K)
    beta, gradient = dual.beta[rows], dual.gradient(rows) - dual.b
    best, most = beta, -np.inf
    ready = 0
    for iterate in interior_point(risk, steps, Job(1e-12, job.memory)):
        ready += iterate.ready
        if iterate.ready:
            new = np.clip(risk.sign * iterate.alpha, dual.lower[rows], dual.upper[rows])
            if not dual.intercept or abs(new.sum() - beta.sum()) <= 1e-12 * np.abs(new).sum():
                return new
        if ready > 6 or job.overdue:
            break
    return best


def _solve_pairwise(dual: _Dual, rows: Array, K: Array, reduction: float, finishing: bool) -> Array:
    from .pairwise import optimize

    size = len(rows)
    K = K.copy() if dual.risk.stiffness[0] else K
    K.flat[:: size + 1] += dual.risk.stiffness[rows]
    vectors = [dual.gradient(rows), dual.beta[rows], dual.lower[rows], dual.upper[rows]]
    if not dual.intercept:  # a row of zeros with no bounds pairs with any other, which frees Σβ
        K = np.pad(K, (0, 1))
        vectors = [np.append(vector, extra) for vector, extra in zip(vectors, (0, 0, -np.inf, np.inf), strict=True)]
    optimize(K, *vectors, dual.risk.epsilon, max(reduction * dual.violation, 1e-15 * dual.risk.scale), 20 * size)
    return vectors[1][:size]
