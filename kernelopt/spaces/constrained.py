"""A space on the training rows and the constraints' points, with each constraint's own feature ψ = Σ Aₖ·φ(zₖ)."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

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
        if isinstance(space, FeatureSpace):
            return dense(space.matrix @ (A @ space.matrix).T)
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
        """The rows whose value is zero for every function, as a line's second differences are."""
        A = self.sides.A
        idle = (self.tilt == 0) & (self.lengths <= 1e-6 * (abs(A) @ self.space.gram.noise))
        if idle.any():
            idle[idle] = _vanish(A[idle], self.objective.expanded)
        return idle

    def scores(self, v: Array, gamma: Array) -> tuple[Array, Array]:
        """v's scores at all the points, and their rounding. Where G is known it spares the constraints' part."""
        space = self.space
        if "G" in vars(self) and isinstance(space, KernelSpace):
            sizes = np.abs(rest := v - gamma @ self.sides.A) + np.abs(gamma) @ abs(self.sides.A)
            if sizes.sum() <= 4 * np.abs(v).sum():  # or neighboring constraints cancel, as on a fine grid
                return space.scores(rest) + self.G @ gamma, space.noise(sizes)
        return space.scores(v), space.noise(v)

    def values(self, scores: Array, b: float) -> Array:
        return self.sides.A @ scores + self.tilt * b


def _vanish(A: Any, objective: Objective) -> Array:
    """Whether each row's ψ is zero. That takes φ or identical points, since in K a tiny step looks the same."""
    kernel, X = objective.kernel, objective.X
    if isinstance(kernel, Sum):
        return np.logical_and(*(_vanish(A, replace(objective, kernel=term)) for term in (kernel.first, kernel.second)))
    if (phi := kernel.feature_map(X)) and phi.size <= WIDEST:
        A, features = A[:, used := np.unique(A.indices)], phi.apply(X[used])
    else:
        features = sparse.eye_array(objective.size, format="csr")[twin_groups(objective)]
    return np.ravel((abs(A @ features) > 64 * EPS * (abs(A) @ abs(features))).sum(axis=1)) == 0
