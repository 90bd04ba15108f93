"""A space on the training rows and the constraints' points, with each constraint's own feature ψ = Σ Aₖ·φ(zₖ)."""

from functools import cached_property

import numpy as np

from ..arrays import Array, dense, squared_norms
from ..objective import Objective
from .base import Space
from .expansion import KernelSpace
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

    def scores(self, v: Array, gamma: Array) -> tuple[Array, Array]:
        """v's scores at all the points, and their rounding. Where G is known it spares the constraints' part."""
        space = self.space
        if "G" not in vars(self) or not isinstance(space, KernelSpace):
            return space.scores(v), space.noise(v)
        rest = v - gamma @ self.sides.A
        return space.scores(rest) + self.G @ gamma, space.noise(np.abs(rest) + np.abs(gamma) @ abs(self.sides.A))

    def values(self, scores: Array, b: float) -> Array:
        return self.sides.A @ scores + self.tilt * b
