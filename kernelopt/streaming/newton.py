"""Newton's method in w, with exact gradients and a sampled Hessian. A kink is rounded ever more narrowly."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from .. import parallel
from ..arrays import EPS, Array, spans
from ..rows import Rows
from .passes import HEIGHT, Candidate, Sums, add

_SAMPLE = 15  # rows per center from which the Hessian is first estimated
_NARROWING = 4
_STIFFER = 2  # than the last pass has led it to expect, from which a pass is made again
_SHORT = 0.1
_MOST_ITERATIONS, _MOST_SEARCHES = 600, 3


def newton(
    rows: Rows, candidate: Candidate, intercept: bool, tol: float, cold: bool
) -> Iterator[tuple[Candidate, Sums]]:
    """Candidates on all the rows, with their sums. A `cold` start first solves roughly on every 4ᵏ-th row."""
    least = max(2_000, 10 * len(candidate.theta))
    strides = [4**k for k in range(12, 0, -1) if rows.count // 4**k >= least and cold]
    cost = candidate.cost
    for stride in strides:
        search = _Search(rows, replace(candidate, cost=cost * stride), intercept, stride)
        for _ in range(12):
            if search.step(np.inf, enough=0.3 * len(candidate.theta) * stride / rows.count):
                break
        candidate = search.candidate
    search = _Search(rows, replace(candidate, cost=cost), intercept, 1)
    for _ in range(_MOST_ITERATIONS):
        yield search.candidate, search.sums
        search.step(0.6 * tol * search.value)


class _Search:
    def __init__(self, rows: Rows, candidate: Candidate, intercept: bool, stride: int) -> None:
        self.rows, self.intercept, self.stride = rows, intercept, stride
        self.sample, self.decrement = float(_SAMPLE * len(candidate.theta)), np.inf
        self.stiffness, self.cautious = candidate.cost * rows.count / stride / 8, False
        *_, self.mixing, _, largest = candidate.kernel.hidden_layer()
        self.magnification = EPS * largest**2 * len(self.mixing) * np.max(np.sum(self.mixing**2, axis=0))
        self._move(candidate)

    def _move(self, candidate: Candidate, new_hessian: bool = True) -> None:
        rate = np.inf if self.sample * self.stride >= self.rows.count else np.divide(self.sample, self.stiffness)
        # Turning activations into φ after summing saves two thirds of the work, but magnifies the sum's rounding.
        by_row = bool(self.magnification * self.stiffness > 1)
        sums = self._sums(candidate, rate if new_hessian else 0.0, by_row)
        if new_hessian and not by_row and self.magnification * sums.stiffness > _STIFFER:
            sums = self._sums(candidate, rate, by_row := True)
        self.candidate, self.sums, self.stiffness, w = candidate, sums, sums.stiffness, candidate.theta[:-1]
        self.value = w @ w / 2 + sums.smoothed_risk
        self.gradient = np.append(w, 0) - self._on_theta(sums.pulls[0] + sums.pulls[1])
        if new_hessian:
            self.hessian = sums.hessian + np.zeros((self.mixing.shape[by_row] + 1,) * 2)
            if candidate.kernel.whitened and not by_row:
                P = linalg.block_diag(self.mixing, 1)
                halves = spans(len(w) + 1, len(w) // 2 + 1)
                self.hessian = np.vstack(parallel.run(lambda part: P.T[part] @ self.hessian @ P, halves))

    def _sums(self, candidate: Candidate, rate: float, by_row: bool) -> Sums:
        return self.rows.total(partial(candidate.sums, rate, by_row), add, HEIGHT, self.stride)

    def _on_theta(self, pull: Array) -> Array:
        return np.append(pull[:-1] @ self.mixing, pull[-1] * self.intercept)

    def _direction(self, hessian: Array, gradient: Array) -> Array:
        M = hessian + np.eye(len(hessian))
        # Where the risk is flat in b, this keeps its step to the size of the residuals.
        M[-1, -1] = hessian[-1, -1] + max(abs(gradient[-1]) / self.candidate.scale / 8 - hessian[-1, -1], 1e-300)
        if not self.intercept:
            M[-1], M[:, -1], M[-1, -1] = 0, 0, 1
        M.flat[:: len(M) + 1] *= 1 + 1e-13
        return -linalg.cho_solve(linalg.cho_factor(M, check_finite=False), gradient, check_finite=False)

    def step(self, allowed: float, enough: float = 0.0) -> bool:
        """Take a step, or narrow a kink's rounding if it costs more than is `allowed`.

        True if it hoped to gain less than the share `enough` of the value, which makes it the last.
        """
        start, value, gradient = self.candidate, self.value, self.gradient
        direction = self._direction(self.hessian, gradient)
        decrement = float(-gradient @ direction)
        if start.width and max(10 * decrement, allowed) < self.sums.shares:
            self._narrow(min(_NARROWING, 1.3 * self.sums.shares / allowed))
            return False
        near, slow = decrement < 3e-3 * value and not self.cautious, decrement > self.decrement / 5
        self.sample *= 2 if near and slow else 1  # this near, only the sample's error slows Newton down
        last = decrement < enough * value
        self.decrement, reuse = decrement, last or (near and not slow and not start.width)
        if not self.cautious:
            self._move(start.at(start.theta + direction), new_hessian=not reuse)
        # Near the optimum rounding hides the gain, and the slope decides. Across a kink it could mislead.
        level = self.value <= value * (1 + 1e-11) and abs(self.gradient @ direction) < decrement / 2
        if self.cautious or not (level or self.value <= value - decrement / 10):
            length = self._length(start, direction, -decrement)
            # The sample has missed rows of high leverage, unless a rounded kink explains so short a step.
            self.sample *= 2 if self.cautious and length < (_SHORT if start.width else 0.5) else 1
            self._move(start.at(start.theta + length * direction), new_hessian=not last)
            self.cautious = length < 0.5
        elif reuse:
            self._learn(direction, self.gradient - gradient)
        return last

    def _learn(self, step: Array, change: Array) -> None:
        """The BFGS update, which corrects the sampled Hessian along the step just taken."""
        expected = self.hessian @ step + np.append(step[:-1], 0)
        expected[-1] *= self.intercept
        if change @ step > 0:
            self.hessian += np.outer(change, change / (change @ step)) - np.outer(
                expected, expected / (expected @ step)
            )

    def _narrow(self, factor: float) -> None:
        """Go to where the optimum would be if the same rows stayed on the narrower parabola."""
        start, pull = self.candidate, self._on_theta(self.sums.pulls[2])
        width, own = start.width / factor, getattr(start.loss, "q", 0)
        if width <= own:  # the loss's own parabola
            width, factor = 0.0, start.width / own
        direction = self._direction(factor * self.hessian, self.gradient - (factor - 1) * pull)
        self._move(replace(start, theta=start.theta + direction, width=width))
        self.decrement, self.cautious = np.inf, False

    def _length(self, start: Candidate, direction: Array, initial: float) -> float:
        """Where the slope crosses zero, from one pass that finds it at many lengths, or more if it leaps there."""
        lengths = 2.0 ** -np.array([40, 30, 24, 20, 16, 13, 10, 8, 6, 5, 4, 3, 2, 1.5, 1, 0.5, 0])
        w, change, known = start.theta[:-1], direction[:-1], np.array([[0.0], [initial]])
        for _ in range(_MOST_SEARCHES):
            slopes = self.rows.total(partial(start.slopes, direction, lengths), operator.add, HEIGHT, self.stride)
            slopes = np.nan_to_num(slopes + w @ change + lengths * (change @ change), nan=1e300)
            known = np.hstack([known[:, known[0] < lengths[0]], [lengths, slopes]])
            best, before = float(np.interp(0, known[1], known[0])), max(int(np.count_nonzero(known[1] < 0)), 1)
            if before == known.shape[1]:
                break
            # By convexity, the least that it gains up to the bracket and the most that it loses within.
            gained, low = -np.diff(known[0, :before]) @ known[1, 1:before], known[0, before - 1]
            if (best - low) * known[1, before] <= gained:
                break
            lengths = np.geomspace(low or known[0, before] / 1e6, known[0, before], len(lengths) + 1)[1:]
        return best
