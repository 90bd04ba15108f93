"""Preconditioned conjugate gradients on (I + √h·K·√h)·x + b·√h = right side, in a plane √h·x = constant."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import daxpy  # adds a multiple in place, in a third of the time of NumPy's two calls

from ..arrays import Array


@dataclass
class Gradients:
    """It keeps its last direction, so that a system which differs only a little in its right side can go on from there.

    A state holds the residual, x, the scores K·√h·x and b, end to end.
    """

    root: Array
    product: Callable[[Array], Array]
    precondition: Callable[[Array], Array]
    intercept: bool
    indefinite = False  # as rounding can make it

    def __post_init__(self) -> None:
        self.across = self.precondition(self.root) if self.intercept else np.zeros_like(self.root)
        self.across /= self.root @ self.across or 1
        self.direction, self.fit = np.zeros_like(self.root), np.inf

    def run(self, state: Array, goal: float, last: bool, stops: Callable[[int], bool]) -> tuple[Array, int]:
        """A state whose squared residual is within `goal`, unless it `stops` first, and the number of iterations.

        The `last` run returns a running blend of the states, whose residual is about half as large.
        """
        root, across, count = self.root, self.across, len(self.root)
        r, x, scores = state[:-1].reshape(3, count)
        blend, residual, iteration = state, r, 0
        while True:
            if self.intercept:
                state[-1] += (shift := across.dot(r))
                daxpy(root, r, a=-shift)
            if last and iteration:
                turn = (change := state - blend)[:count]
                daxpy(change, blend, a=min(1, max(0, -residual.dot(turn) / turn.dot(turn))))
            elif last:
                residual = (blend := state.copy())[:count]
            if (iteration and residual.dot(residual) <= goal) or stops(iteration):
                break
            z = self.precondition(r)
            if self.intercept:
                daxpy(across, z, a=-root.dot(z))  # rounding would lead out of the plane
            fit = float(r.dot(z))
            goes_on = iteration or 0.1 < fit / self.fit < 3
            self.direction, self.fit = daxpy(self.direction, z, a=fit / self.fit) if goes_on else z, fit
            image = self.product(root * self.direction)
            curvature = self.direction.dot(pushed := self.direction + root * image)
            if not (curvature > 0 and fit > 0):
                self.indefinite, self.fit = bool(curvature < 0 or fit < 0), np.inf
                break
            length = r.dot(self.direction) / curvature
            daxpy(self.direction, x, a=length)
            daxpy(image, scores, a=length)
            daxpy(pushed, r, a=-length)
            iteration += 1
        self.fit = np.inf if last else self.fit
        return blend, iteration
