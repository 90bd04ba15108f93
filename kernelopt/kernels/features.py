"""Explicit feature maps, whose size is known before anything is computed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby
from math import comb, isqrt

import numpy as np

from ..arrays import Array, Points, dense
from ..notation import number, superscript


@dataclass(frozen=True)
class FeatureMap:
    """φ for inputs of one width. `names` takes the input columns' names."""

    size: int
    apply: Callable[[Points], Points]
    names: Callable[[Sequence[str]], list[str]]
    # Set if φ is the monomials of the raw input for the kernel Σ series[n]·(a·b)ⁿ.
    series: tuple[float, ...] | None = None
    # Whether `apply` adds rounding error to the values that define the kernel.
    rounds: bool = True


LINEAR = (0.0, 1.0)


def numbered(stem: str, size: int) -> list[str]:
    return [f"{stem}{index + 1}" for index in range(size)]


def monomial_levels(width: int, degree: int) -> Iterator[tuple[Array, Array, Array]]:
    """For each degree from 1, its monomials in lexicographic order, as three arrays.

    They hold the monomial one degree lower, the variable it is multiplied by, and the multinomial coefficient.
    """
    first, run, multinomial = np.array([width]), np.array([0]), np.array([1.0])
    for level in range(1, degree + 1):
        counts = len(first) - first.searchsorted(np.arange(width))  # each variable extends the last so many
        variable = np.arange(width).repeat(counts)
        parent = np.arange(len(variable)) + (len(first) - counts.cumsum())[variable]
        run = np.where(first[parent] == variable, run[parent] + 1, 1)
        first, multinomial = variable, multinomial[parent] * level / run
        yield parent, variable, multinomial


def monomials(X: Array, degree: int) -> Iterator[tuple[Array, Array]]:
    """For each degree from 0, the values of its monomials on X and their multinomial coefficients."""
    values = np.ones((len(X), 1))
    yield values, np.ones(1)
    for parent, variable, multinomial in monomial_levels(X.shape[1], degree):
        values = values[:, parent] * X[:, variable]
        yield values, multinomial


def series_map(base: FeatureMap, series: Sequence[float]) -> FeatureMap:
    """φ for Σ series[n]·kⁿ, given k's: each monomial, times the root of its weight in the expansion."""
    degree = len(series) - 1

    def apply(X: Points) -> Array:
        levels = zip(series, monomials(dense(base.apply(X)), degree), strict=True)
        return np.hstack([values * np.sqrt(scale * counts) for scale, (values, counts) in levels if scale])

    def names(columns: Sequence[str]) -> list[str]:
        variables = base.names(columns)
        return [
            _monomial_name(series[level] * count, [variables[index] for index in indices])
            for level, (_, counts) in enumerate(monomials(np.empty((0, base.size)), degree))
            for count, indices in zip(counts, combinations_with_replacement(range(base.size), level), strict=True)
            if series[level]
        ]

    size = sum(comb(base.size + level - 1, level) for level, scale in enumerate(series) if scale)
    return FeatureMap(size, apply, names, tuple(series) if base.series == LINEAR else None)


def _base(name: str) -> str:
    """A power counts as alphanumeric, but x²³ is not (x²)³."""
    return name if name.isalnum() and not (name[-1].isdigit() and not name[-1].isdecimal()) else f"({name})"


def _monomial_name(weight: float, factors: Sequence[str]) -> str:
    powers = [(name, len(list(repeats))) for name, repeats in groupby(factors)]
    parts = [name if count == 1 else _base(name) + superscript(count) for name, count in powers]
    root = isqrt(int(weight))
    if weight != 1 or not parts:
        parts.insert(0, str(root) if root * root == weight else f"√{number(weight)}")
    return "·".join(parts)
