"""Block coordinate ascent on a sparse dual.

Each round takes the free multipliers and the worst violators as a block, solves for them alone, and updates
the scores by tiles. Rows that have settled at a bound leave play until the rest has converged. The search
runs in float32; the certificate's own scores then bring rows back into play and correct the rounding.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..certificate import estimate
from ..certificate.gap import training_scores
from ..spaces import Gram, Space
from .blocks import Block, solve_exactly
from .protocol import Iterate, Job

P = dict(block=512, cover=2048, band=0.5, cap=0.4, first=3e-4, stage=4, stagegap=0.05, least=1500, red=0.1, grow=1.3, rent=8, log=0, luck=1, step=0.03, part=8, most=1500, precise=1e-4, whole=1.4)


class _Dual:
    """Signed multipliers β, and the scores K·β of the rows in play."""

    def __init__(self, space: Space, beta: Array) -> None:
        self.risk, self.intercept, self.beta = space.objective.risk, space.objective.intercept, beta
        self.lower, self.upper = np.where(self.risk.sign > 0, self.risk.box, np.negative(self.risk.box[::-1]))
        self.random = np.random.default_rng(0)
        self.wanted = self.risk.sign * self.risk.target

    def play(self, rows: Array, scores: Array, gram: Gram) -> None:
        """Put these rows, which include every nonzero β, in play."""
        self.rows, self.scores, self.gram, self.left = rows, scores, gram, None
        beta = self.beta[rows]
        self.squared_norm, self.reward = float(beta @ scores), self._reward(rows[beta != 0])
        self.rounding = 0.0  # the squared length of the moves whose rounding these scores carry
        self.survey()

    def _reward(self, rows: Array) -> float:
        risk, beta = self.risk.take(rows), self.beta[rows]
        return self.wanted[rows] @ beta - risk.conjugates(risk.sign * beta).sum()

    def survey(self) -> None:
        """Note which way each row in play wants to move, and estimate the gap."""
        rows, epsilon = self.rows, self.risk.epsilon
        beta = self.beta[rows]
        self.gradient = gradient = self.wanted[rows] - self.scores
        if self.risk.stiffness[0]:
            gradient -= self.risk.stiffness[rows] * beta
        rising, falling = (gradient - np.where(side, epsilon, -epsilon) if epsilon else gradient for side in (beta >= 0, beta > 0))
        self.up = np.where(beta < self.upper[rows], rising, -np.inf)
        self.down = np.where(beta > self.lower[rows], falling, np.inf)
        top, bottom, self.free = self.up.max(), self.down.min(), self.up == self.down
        if not self.intercept:
            top, bottom, self.b = max(top, 0), min(bottom, 0), 0.0
        elif self.free.any():
            self.b = self.up[self.free].mean()
        else:
            self.b = np.mean([end for end in (top, bottom) if np.isfinite(end)])
        self.violation = top - bottom
        off = np.flatnonzero((self.up >= self.b) | (self.down <= self.b))  # the others have no share in the gap
        risk = self.risk.take(rows[off])
        self.value = self.reward - self.squared_norm / 2
        self.gap = estimate(risk, self.scores[off] + self.b, self.squared_norm, risk.sign * beta[off])[1] if len(off) else 0.0
        self.relative_gap = self.gap / (self.value + self.gap) if 0 < self.value + self.gap < np.inf and self.value >= 0 else 1.0

    def shrink(self, band: float) -> None:
        """Take out of play the rows that are content at their bound by more than `band`."""
        kept = np.flatnonzero((self.up >= self.b - band) | (self.down <= self.b + band))
        if 128 <= len(kept) < 0.9 * len(self.rows):
            for name in ("rows", "scores", "gradient", "up", "down", "free"):
                setattr(self, name, getattr(self, name)[kept])
            self.left = None

    def choose(self, size: int, last: Array) -> Array:
        """Positions in play: the free rows, or some from the last block if they are too many, and the worst violators."""
        if size >= len(self.rows):
            return np.arange(len(self.rows))
        stay = np.flatnonzero(self.free)
        if len(stay) > 0.85 * size:
            stay = stay[np.isin(self.rows[stay], last, kind="table")]
            stay = stay[:: len(stay) // (size // 3) + 1]
        count = (size - len(stay)) // 2
        chosen = np.zeros(len(self.rows), bool)
        chosen[stay] = True
        luck = self.random.random(len(chosen), np.float32) ** P["luck"]
        for urgency in (self.up - self.b, self.b - self.down):
            urgency = np.where(chosen, -np.inf, np.where(urgency > 0, urgency / (luck + 1e-6), urgency))
            chosen[np.argpartition(urgency, -count)[-count:]] = True
        return np.flatnonzero(chosen)

    def operands(self, chosen: Array) -> tuple:
        if self.left is None:
            self.left = self.gram.left_of(self.rows)
        return (left := self.left[chosen]), self.gram.evaluator.mirror(left)

    def move(self, chosen: Array, new: Array, K: Array, right: Array) -> None:
        rows = self.rows[chosen]
        change, before = new - self.beta[rows], self.scores[chosen]
        moved = np.flatnonzero(change)
        if len(chosen) == len(self.rows):
            self.scores = self.scores + K @ change.astype(K.dtype)
        elif len(moved):
            self.scores = self.scores + self.gram.evaluator.product(self.left, right[moved], change[moved])
        self.reward -= self._reward(rows[moved])
        self.beta[rows] = new
        self.reward += self._reward(rows[moved])
        self.squared_norm += change @ (before + self.scores[chosen])
        self.rounding += np.sum((change * self.gram.noise[rows]) ** 2)
        self.survey()

    @property
    def blur(self) -> float:
        """The violation under which rounding in the scores takes over."""
        return self.gram.eps * (np.sqrt(self.rounding) * np.median(self.gram.noise[self.rows[:: 1 + len(self.rows) // 64]]) + self.risk.scale / 1e3)


def working_set(space: Space, job: Job, exact_blocks: bool = False) -> Iterator[Iterate]:
    """With `exact_blocks`, each block is solved by the interior-point method rather than by pairwise moves."""
    risk, fine = space.objective.risk, space.gram
    everything = np.arange(fine.size)
    gram = fine if exact_blocks or fine.size <= 512 else fine.rough or fine
    dual = _Dual(space, np.zeros(fine.size) if job.alpha is None else risk.sign * job.alpha)
    rounds = _Rounds(dual, space, job, exact_blocks)

    def refresh() -> None:
        dual.play(everything, training_scores(space, space.lift(dual.beta), dual.beta)[0], gram)

    if job.alpha is None:
        gram.left
        order = np.random.default_rng(0).permutation(fine.size) if fine.size > P["least"] * P["stage"] / 2 else everything
        sizes = [fine.size // P["stage"] ** k for k in range(6, 0, -1) if fine.size // P["stage"] ** k >= P["least"] / 2]
        for size in sizes:
            rows = np.sort(order[:size])
            dual.play(rows, gram.dot(dual.beta, rows), gram)
            yield from rounds.until(P["stagegap"], partial=True)
        dual.play(everything, space.rough_scores(space.lift(dual.beta)), gram)
    else:
        refresh()
    least, setbacks, final = np.inf, 0, job.tol / 2
    while True:
        goal = max(final, P["step"] * dual.relative_gap)
        converged = yield from rounds.until(goal if goal > P["precise"] and gram.size > P["block"] else final)
        if converged and dual.relative_gap > P["precise"] and dual.violation > 4 * dual.blur:
            rounding = dual.rounding
            if len(dual.rows) < gram.size:
                dual.play(everything, space.rough_scores(space.lift(dual.beta)), gram)
            dual.rounding = rounding
            if P["log"]: print("rough", dual.relative_gap, dual.violation)
            continue
        refresh()
        if P["log"]: print("refresh", dual.relative_gap, dual.violation)
        setbacks += dual.relative_gap > least / 2 and dual.relative_gap < 1e-3
        least = min(least, dual.relative_gap)
        if dual.relative_gap <= job.tol * 0.9 or (gram is fine and (setbacks or not converged)):
            yield rounds.iterate(ready=True)
            final = min(final, dual.relative_gap / 4)
        if gram is fine and (not converged or setbacks > 5):
            return
        if gram is not fine and (not converged or setbacks > 1):
            gram, setbacks = fine, 0
            dual.play(dual.rows, dual.scores, gram)


class _Rounds:
    def __init__(self, dual: _Dual, space: Space, job: Job, exact_blocks: bool) -> None:
        self.dual, self.space, self.job, self.exact_blocks = dual, space, job, exact_blocks
        self.last, self.spent = np.arange(0), 0.0

    def iterate(self, ready: bool = False) -> Iterate:
        dual = self.dual
        return Iterate(self.space.lift(dual.beta.copy()), dual.risk.sign * dual.beta, dual.value + dual.gap, dual.gap, ready)

    def until(self, goal: float, partial: bool = False) -> Iterator[Iterate]:
        """Rounds until the rows in play reach this relative gap. Returns False if they stall first."""
        dual, job = self.dual, self.job
        mark, idle, failures = (np.inf, 0.0), 0, 0
        while dual.relative_gap > goal and dual.violation > 4 * dual.blur:
            if not self.exact_blocks:
                dual.shrink(min(P["band"] * dual.violation, P["cap"] * dual.risk.scale))
            largest = min(8000, int(np.sqrt(job.memory / 4 / np.dtype(dual.gram.evaluator.dtype).itemsize)))
            cover = int(P["grow"] * np.count_nonzero(dual.free)) + P["block"] // 2
            if cover > P["cover"] and self.spent < P["rent"] * cover**2:
                cover = 2 * P["block"]
            size = min(max(cover, P["block"], min(int(len(dual.rows) / P["part"]), P["most"])), largest)
            if len(dual.rows) <= min(P["whole"] * size, largest):
                size = len(dual.rows)
            chosen = dual.choose(size, self.last)
            self.last = rows = dual.rows[chosen]
            left, right = dual.operands(chosen)
            K = dual.gram.evaluator.matrix(left, right)
            whole = len(chosen) == len(dual.rows)
            if self.exact_blocks:
                new = solve_exactly(dual.risk.take(rows), K, dual.beta[rows], dual.scores[chosen] + dual.b, dual.intercept, job)
            else:
                reduction = min(goal / dual.relative_gap / 2, 0.1) if whole else P["red"]
                new, solved = self._pairwise(chosen, K, max(reduction * dual.violation, 2 * dual.blur))
                failures = 0 if solved else failures + 1
            self.spent += len(dual.rows) * len(chosen)
            if P["log"]: print(len(dual.rows), len(chosen), "free", dual.free.sum(), "moved", (new != dual.beta[rows]).sum(), f"viol {dual.violation:.1e} gap {dual.relative_gap:.1e} blur {dual.blur:.0e} fail {failures}")
            dual.move(chosen, new, K, right)
            del K
            yield self.iterate()
            progressed = dual.relative_gap < 0.8 * mark[0] or dual.value > 1.1 * mark[1]
            mark, idle = ((min(dual.relative_gap, mark[0]), dual.value), 0) if progressed else (mark, idle + 1)
            if failures > 2 or idle > 20 + 4 * len(dual.rows) // size:
                return False
        return dual.relative_gap <= goal or dual.violation < 0.01 * dual.risk.scale

    def _pairwise(self, chosen: Array, K: Array, goal: float) -> tuple[Array, bool]:
        dual = self.dual
        rows, size = dual.rows[chosen], len(chosen)
        vectors = [dual.gradient[chosen] - dual.b, dual.beta[rows], dual.lower[rows], dual.upper[rows]]
        if not dual.intercept:
            K = np.pad(K, (0, 1))
            vectors = [np.append(vector, end) for vector, end in zip(vectors, (0, 0, -np.inf, np.inf), strict=True)]
        diagonal = K.diagonal().copy()
        K[np.arange(size), np.arange(size)] += dual.risk.stiffness[rows].astype(K.dtype)
        vectors[0] = vectors[0].astype(K.dtype)
        block = Block(K, *vectors, dual.risk.epsilon)
        solved = block.improve(goal, self.job, 10)
        np.fill_diagonal(K, diagonal)
        return block.beta[:size], solved
