"""Side constraints as passive data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arrays import EPS, Array, Points, frozen


class Bounds(NamedTuple):
    """lower ≤ A·f(points) ≤ upper. Without points, A's columns are the training rows of positive weight."""

    text: str
    A: Any
    points: Points | None
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Binding:
    """One constraint at a solution, with an entry for each of its rows.

    Attributes:
        value: A·f(Z)
        slack: the distance to the nearer bound
        multiplier: how fast the optimum rises as that bound is tightened; for an equality, as its value is raised
    """

    text: str
    value: Array
    slack: Array
    multiplier: Array

    def __str__(self) -> str:
        return (
            f"{self.text} (least slack {self.slack.min():.3g}, largest multiplier {np.abs(self.multiplier).max():.4g})"
        )


class Sides:
    """All constraints as rows A·f ≥ level, or = where `equal`, on the training rows followed by `points`.

    `tilt` is each row's coefficient on the intercept, and `origins` its place among the rows as given.
    """

    def __init__(self, bounds: tuple[Bounds, ...], size: int) -> None:
        self.bounds, self.points = bounds, [one.points for one in bounds if one.points is not None]
        start, total, blocks = size, size + sum(points.shape[0] for points in self.points), []
        for one in bounds:
            shift = 0 if one.points is None else start
            blocks.append(sparse.csr_array((one.A.data, one.A.indices + shift, one.A.indptr), (one.A.shape[0], total)))
            start += 0 if one.points is None else one.A.shape[1]
        self.given = sparse.vstack(blocks, format="csr")
        lower, upper = np.concatenate([one.lower for one in bounds]), np.concatenate([one.upper for one in bounds])
        from_below, from_above = (
            np.flatnonzero(np.isfinite(lower)),
            np.flatnonzero(np.isfinite(upper) & (lower < upper)),
        )
        self.origins = np.append(from_below, from_above)
        signs = np.repeat([1.0, -1.0], [len(from_below), len(from_above)])
        self.A = sparse.csr_array(self.given[self.origins].multiply(signs[:, None]))
        self.level, self.equal = np.append(lower[from_below], -upper[from_above]), (lower == upper)[self.origins]
        self.sizes, sums = abs(self.A).sum(axis=1), self.A.sum(axis=1)
        self.tilt = np.where(np.abs(sums) > 256 * EPS * self.sizes, sums, 0)
        self.ends = np.cumsum([len(one.lower) for one in bounds])

    def misses(self, values: Array, level: Array) -> Array:
        return np.where(self.equal, np.abs(level - values), np.maximum(level - values, 0))

    def name(self, rows: Array) -> str:
        """The constraints that these rows came from."""
        origins, parts = np.unique(self.origins[rows]), []
        for number, (one, end) in enumerate(zip(self.bounds, self.ends, strict=True)):
            own = origins[(origins < end) & (origins >= end - len(one.lower))] - (end - len(one.lower))
            if len(own):
                shown = ", ".join(map(str, own[:8])) + ", …" * (len(own) > 8)
                parts.append(f"constraint {number} ({one.text}), row{'s' * (len(own) > 1)} {shown}")
        return "; ".join(parts)

    def report(self, scores: Array, gamma: Array) -> tuple[Binding, ...]:
        values, multipliers = self.given @ scores, np.bincount(self.origins, gamma, self.ends[-1])
        return tuple(
            Binding(
                one.text, frozen(value), frozen(np.minimum(value - one.lower, one.upper - value)), frozen(multiplier)
            )
            for one, value, multiplier in zip(
                self.bounds, np.split(values, self.ends), np.split(multipliers, self.ends), strict=False
            )
        )
