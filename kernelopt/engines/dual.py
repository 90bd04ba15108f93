"""The working-set engine's view of the dual: signed multipliers β, and the scores K·β of the rows in play."""

from math import hypot

import numpy as np

from ..arrays import Array, length, where_true
from ..objective import Risk
from .cache import CachedGram
from .survey import Survey, survey


class Dual:
    gram: CachedGram  # set by a search that moves blocks

    def __init__(self, risk: Risk, intercept: bool, beta: Array, stretches: bool = True) -> None:
        """Unless the certificate `stretches` a function to clear its margins, the estimated gap does not either."""
        self.risk, self.intercept, self.beta = risk, intercept, beta
        self.margin = risk.margin if stretches else np.inf
        self.lower, self.upper = risk.signed_box
        self.wanted, self.rounding = risk.sign * risk.target, 0.0

    def play(self, rows: Array, scores: Array, rounding: float = 0.0) -> None:
        """Put `rows`, which hold every nonzero β, in play. `rounding` says how far their scores may be off."""
        self.rows, self.rounding = rows, rounding
        at = slice(None) if len(rows) == len(self.beta) else rows
        beta, wanted = self.beta[at], self.wanted[at]
        self.gradient = wanted - scores - self.risk.stiffness[at] * beta
        self.mass = float(np.abs(beta).sum())
        self.value = float(beta @ (wanted + self.gradient)) / 2 - self.risk.epsilon * self.mass
        self._survey()

    def _survey(self, known: Survey | None = None) -> None:
        """Find what each row would gain per unit by going `up`, or lose by going `down`, and estimate the gap."""
        risk = self.risk
        found: Survey = known or survey(
            self.rows,
            self.gradient,
            self.beta,
            self.lower,
            self.upper,
            risk.stiffness,
            risk.epsilon,
            self.intercept,
            self.value,
            self.mass / self.margin,
        )
        self.up, self.down, self.b, self.violation, self.gap, self.relative_gap = found

    @property
    def free(self) -> Array:
        return self.up == self.down

    @property
    def urgency(self) -> Array:
        """Each row's violation, or if negative how content it is at its bound."""
        return np.maximum(self.up - self.b, self.b - self.down)

    def shrink(self, band: float, least: int) -> None:
        """Take out of play the rows that are content at their bound by more than `band`, but leave `least`."""
        urgency = self.urgency
        kept = where_true(urgency >= -band)
        if len(kept) < least < len(urgency):
            kept = where_true(urgency >= np.partition(urgency, -least)[-least])
        if least <= len(kept) < 0.9 * len(self.rows):
            for name in ("rows", "gradient", "up", "down"):
                setattr(self, name, getattr(self, name)[kept])

    def move(self, chosen: Array, beta: Array, gradient: Array) -> None:
        """Give the chosen rows new multipliers, at which they have this `gradient`."""
        rows = self.rows[chosen]
        change, growth = beta - self.beta[rows], np.abs(beta).sum() - np.abs(self.beta[rows]).sum()
        gain = change @ (self.gradient[chosen] + gradient) / 2
        self.beta[rows] = beta
        self.gram.recurring[rows] = (self.lower[rows] < beta) & (beta < self.upper[rows]) & (beta != 0)
        if len(chosen) < len(self.rows) and len(moved := where_true(change)):
            others = np.ones(len(self.rows), bool)
            others[chosen] = False
            self.gradient[others] -= self.gram.combine(rows[moved], change[moved], self.rows[others])
        self.gradient[chosen] = gradient
        self.account(gain, growth, length(change * self.gram.noise[rows]))

    def account(self, gain: float, growth: float, reach: float, surveyed: Survey | None = None) -> None:
        """After a move with this gain in the dual's smooth part, growth in Σ|β| and `reach` in units of noise."""
        self.value, self.mass = self.value + gain - self.risk.epsilon * growth, self.mass + growth
        self.rounding = hypot(self.rounding, reach * self.gram.typical_error)
        self._survey(surveyed)
