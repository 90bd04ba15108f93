"""A space on the training rows and the constraints' points, with each constraint's own feature ψ = Σ Aₖ·φ(zₖ)."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import EPS, Array, dense, squared_norms
from ..kernels.algebra import Sum
from ..objective import Objective
from . import WIDEST
from .base import Space
from .expansion import KernelSpace, twin_groups
from .explicit import FeatureSpace


class SideSpace:
    def __init__(self, objective: Objective, space: Space) -> None:
        assert objective.sides
        self.objective, self.space, self.sides = objective, space, objective.sides
        self.tilt = self.sides.tilt * objective.intercept
        self.level = self.sides.level - self.tilt * objective.offset

    @cached_property
    def G(self) -> Array:
        """ψⱼ·φ(x), with a row for each point and a column for each constraint."""
        A, space = self.sides.A, self.space
        # The two sides of one constraint differ only in sign.
        _, firsts, twin = np.unique(self.sides.origins, return_index=True, return_inverse=True)
        columns = np.column_stack([space.scores(space.lift(A[[row]].toarray()[0])) for row in firsts])
        return columns.take(twin, axis=1) * np.where(firsts[twin] == np.arange(len(twin)), 1, -1)

    @cached_property
    def lengths(self) -> Array:
        """‖ψⱼ‖: how far a unit change in w can move each constraint's value."""
        if isinstance(self.space, FeatureSpace):
            return np.sqrt(squared_norms(self.sides.A @ self.space.matrix))
        return np.sqrt(np.abs(self.sides.A.multiply(self.G.T).sum(axis=1)))

    @cached_property
    def idle(self) -> Array:
        """The rows that every function meets with a value of zero, as a line's second differences do."""
        A = self.sides.A
        harmless = (self.tilt == 0) & (self.sides.misses(0 * self.level, self.level) == 0) & (np.diff(A.indptr) > 0)
        idle = harmless & (self.lengths <= 1e-6 * (abs(A) @ self.space.gram.noise))
        if idle.any():
            idle[idle] = _vanish(A[idle], self.objective.expanded)
        return idle

    def scores(self, v: Array, gamma: Array) -> tuple[Array, Array]:
        """v's scores at all the points, and their rounding. Where G is known it spares the constraints' part."""
        space = self.space
        if "G" in vars(self) and isinstance(space, KernelSpace):
            rest, sizes = v - gamma @ self.sides.A, np.abs(gamma) @ abs(self.sides.A)
            if np.abs(rest).sum() + sizes.sum() <= 4 * np.abs(v).sum():  # or neighbors cancel, as on a fine grid
                # Successive candidates differ in few rows, and `screened` pays only for those.
                scores, error, _ = space.screened(rest, np.ones(len(v), bool))
                return scores + self.G @ gamma, error + space.noise(sizes)
        return space.scores(v), space.noise(v)

    def values(self, scores: Array, b: float) -> Array:
        return self.sides.A @ scores + self.tilt * b


def _vanish(A: Any, objective: Objective) -> Array:
    """Whether each row's ψ is zero. That takes φ or identical points, since in K a tiny step looks the same."""
    kernel, X = objective.kernel, objective.X
    if isinstance(kernel, Sum):
        return np.logical_and(*(_vanish(A, replace(objective, kernel=term)) for term in (kernel.first, kernel.second)))
    rows = [(A.indices[own], A.data[own]) for own in map(slice, A.indptr, A.indptr[1:], strict=False)]
    if (phi := kernel.feature_map(X)) and phi.size <= WIDEST:
        return np.array([_cancels(weights, dense(phi.apply(X[points]))) for points, weights in rows])
    groups = twin_groups(objective)
    sums = [(np.bincount(groups[points], weights), np.abs(weights).sum()) for points, weights in rows]
    return np.array([np.abs(each).max(initial=0) <= 64 * EPS * size for each, size in sums])


def _cancels(weights: Array, features: Array) -> bool:
    """To within rounding, at points far enough apart that a curvature would show above it."""
    spread, sizes = np.ptp(features, axis=0), np.abs(features)
    resolved = (spread == 0) | (spread > 1e-5 * sizes.max(axis=0))
    return bool(resolved.all() and (np.abs(weights @ features) <= 64 * EPS * (np.abs(weights) @ sizes)).all())
