"""The working-set engine's view of the dual: signed multipliers β, and the scores K·β of the rows in play."""

import numpy as np

from ..arrays import Array, Points
from ..certificate import estimate
from ..objective import Risk
from ..spaces import Gram


class Dual:
    def __init__(self, risk: Risk, intercept: bool, beta: Array) -> None:
        self.risk, self.intercept, self.beta = risk, intercept, beta
        self.lower, self.upper = np.where(risk.sign > 0, risk.box, np.negative(risk.box[::-1]))
        self.wanted = risk.sign * risk.target
        self.random = np.random.default_rng(0)

    def play(self, gram: Gram, rows: Array, scores: Array, rounding: float = 0.0) -> None:
        """Put `rows`, which hold every nonzero β, in play. `rounding` says how far their scores may be off."""
        self.gram, self.rows, self.scores, self.rounding = gram, rows, scores, rounding
        self._left: Points = None
        beta = self.beta[rows]
        self.squared_norm, self.reward = float(beta @ scores), self._reward(rows[beta != 0])
        self._survey()

    @property
    def left(self) -> Points:
        if self._left is None:
            self._left = self.gram.left_of(self.rows)
        return self._left

    def _reward(self, rows: Array) -> float:
        risk, beta = self.risk.take(rows), self.beta[rows]
        return self.wanted[rows] @ beta - risk.conjugates(risk.sign * beta).sum()

    def _survey(self) -> None:
        """Find what each row would gain per unit by going `up`, or lose by going `down`, and estimate the gap."""
        rows, epsilon, beta = self.rows, self.risk.epsilon, self.beta[self.rows]
        self.gradient = rising = falling = self.wanted[rows] - self.scores
        if self.risk.stiffness[0]:
            self.gradient -= self.risk.stiffness[rows] * beta
        if epsilon:
            rising, falling = (self.gradient - np.where(side, epsilon, -epsilon) for side in (beta >= 0, beta > 0))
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
        off = self._within(0)  # the other rows have no share in the gap
        risk = self.risk.take(rows[off])
        self.gap = (
            estimate(risk, self.scores[off] + self.b, self.squared_norm, risk.sign * beta[off])[1] if len(off) else 0
        )
        self.value = self.reward - self.squared_norm / 2
        self.relative_gap = self.gap / (self.value + self.gap) if self.value > 0 and self.gap < np.inf else 1.0

    def _within(self, band: float) -> Array:
        return np.flatnonzero((self.up >= self.b - band) | (self.down <= self.b + band))

    def shrink(self, band: float, least: int) -> None:
        """Take out of play the rows that are content at their bound by more than `band`."""
        if least <= len(kept := self._within(band)) < 0.9 * len(self.rows):
            for name in ("rows", "scores", "gradient", "up", "down", "free"):
                setattr(self, name, getattr(self, name)[kept])
            self._left = None

    def choose(self, size: int) -> Array:
        """Positions in play for a block: the free rows if they fit, then violators, then those nearest to it.

        Violators are drawn at random, in proportion to their violation. The very worst lie side by side, so
        that moving a few would satisfy the rest and waste the block.
        """
        if size >= len(self.rows):
            return np.arange(len(self.rows))
        chosen = self.free & (np.count_nonzero(self.free) <= 0.85 * size)
        count = (size - np.count_nonzero(chosen)) // 2
        luck = self.random.random(len(chosen), np.float32) + 1e-6
        for urgency in (self.up - self.b, self.b - self.down):
            urgency = np.where(chosen, -np.inf, np.where(urgency > 0, urgency / luck, urgency))
            chosen[np.argpartition(urgency, -count)[-count:]] = True
        return np.flatnonzero(chosen)

    def move(self, chosen: Array, beta: Array, pushed: Array) -> None:
        """Give the chosen rows new multipliers, which change their own scores by `pushed`."""
        rows = self.rows[chosen]
        change = beta - self.beta[rows]
        moved = np.flatnonzero(change)
        scores, evaluator = self.scores.copy(), self.gram.evaluator
        if len(moved) and len(chosen) < len(scores):
            right = evaluator.mirror(self.gram.left_of(np.sort(rows[moved])))
            others: Array | slice = (
                np.delete(np.arange(len(scores)), chosen) if 3 * len(chosen) > len(scores) else slice(None)
            )
            scores[others] += evaluator.product(self.left[others], right, change[moved])
        scores[chosen] = self.scores[chosen] + pushed
        self.reward -= self._reward(rows[moved])
        self.beta[rows] = beta
        self.reward += self._reward(rows[moved])
        self.squared_norm += change @ (self.scores[chosen] + scores[chosen])
        noise = self.gram.noise[rows]
        self.scores = scores
        self.rounding = np.hypot(
            self.rounding, self.gram.eps * np.linalg.norm(change * noise) * np.exp(np.log(noise + 1e-300).mean())
        )
        self._survey()
