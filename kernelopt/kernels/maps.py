"""Kernels made by changing another's input or weighting its output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import inputs
from ..arrays import Array, Points, scale_rows
from ..errors import InputError
from ..notation import PRODUCT, Formula, multiplied, words
from . import domains
from .algebra import Wrapper, in_float64
from .base import Kernel, recentered_on
from .domains import Domain
from .features import FeatureMap, numbered
from .operands import Bundle
from .tiles import Evaluator, Precision
from .validity import Proof, derive


def function_name(function: Any, otherwise: str) -> Formula:
    name = getattr(function, "__name__", "<lambda>")
    return words(otherwise if name == "<lambda>" else name)


def called(function: Any, otherwise: str, *arguments: Formula) -> Formula:
    text, latex = (", ".join(spellings) for spellings in zip(*((x.text, x.latex) for x in arguments), strict=True))
    return Formula("$f($x)", "$f($x)").fill(f=function_name(function, otherwise), x=Formula(text, latex))


def require_function(name: str, function: Any) -> None:
    if not callable(function):
        raise InputError(f"{name}={function!r} is not a function. Give one that can be called on the rows of X.")


def apply_to_rows(function: Callable[[Any], Any], X: Points, domain: Domain) -> Points:
    """A user's map of n rows to n rows, checked. It gets a copy, which it may change."""
    name = f"{function_name(function, 'g')}(X)"
    advice = "The function gets all n rows at once and must return n rows: write X[:, 0], not x[0]."
    try:
        mapped = function(X.copy())
    except IndexError as error:
        raise InputError(f"{name} failed on shape {X.shape} ({error}). {advice}") from error
    if getattr(mapped, "ndim", 0) == 1 and domain is Domain.VECTORS:
        mapped = np.asarray(mapped)[:, None]
    points = domains.read(domain, name, mapped)
    if points.shape[0] != X.shape[0]:
        raise InputError(f"{name} has {points.shape[0]} rows where X has {X.shape[0]}. {advice}")
    return points


class NeedsFeatures(Wrapper):
    def __post_init__(self) -> None:
        if self.base.domain is Domain.PRECOMPUTED:
            raise InputError(
                "A precomputed kernel cannot be mapped, weighted or normalized, since new points come without "
                "features. Transform the matrix before you pass it."
            )


@dataclass(frozen=True, eq=False, repr=False)
class Weighted(NeedsFeatures):
    """f(a)·k(a, b)·f(b)."""

    f: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_function("f", self.f)

    def factors(self, X: Points) -> Array:
        return inputs.vector("f(X)", apply_to_rows(self.f, X, Domain.VECTORS), X.shape[0])

    def formula(self, a: Formula, b: Formula) -> Formula:
        return multiplied(called(self.f, "f", a), self.base.formula(a, b), called(self.f, "f", b))

    def proof(self) -> Proof | None:
        return derive(self, "a valid kernel whose φ(x) is scaled by a function of x", self.base)

    def view(self, X: Points) -> list[Points]:
        return [*self.base.view(X), self.factors(X)[:, None]]

    def feature_map(self, X: Points) -> FeatureMap | None:
        phi = self.base.feature_map(X)
        return phi and FeatureMap(
            phi.size,
            lambda P: scale_rows(phi.apply(P), self.factors(P)),
            lambda x: [f"{function_name(self.f, 'f')}(x)·{name}" for name in phi.names(x)],
        )

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        base = self.base.evaluator(X, in_float64(precision)).whole()

        def tile(a: Bundle, b: Bundle, out: Array) -> None:
            base.tile(a.parts[0], b.parts[0], out)
            out *= a.parts[1][:, None]
            out *= b.parts[1]

        return replace(
            base,
            tile=tile,
            diagonal=lambda P: base.diagonal(P) * self.factors(P) ** 2,
            noise=lambda P: 1.5 * base.noise(P) * np.abs(self.factors(P)),
            left=lambda P: Bundle(base.left(P), self.factors(P)),
            mirror=lambda a: Bundle(base.mirror(a.parts[0]), a.parts[1]),
            relative_error=None,
            rough=None,
        )


class Normalized(Weighted):
    """The case f(x) = 1/√k(x, x), or 0 where k(x, x) = 0."""

    def __post_init__(self) -> None:
        NeedsFeatures.__post_init__(self)

    def factors(self, X: Points) -> Array:
        diagonal = self.base.evaluator(X, "exact").whole().diagonal(X)
        return np.where(np.isfinite(diagonal), 1, np.nan) / np.sqrt(np.where(diagonal == 0, np.inf, diagonal))

    def formula(self, a: Formula, b: Formula) -> Formula:
        k = self.base.formula
        return Formula("$ab/√($norms)", r"\frac{$ab}{\sqrt{$norms}}", PRODUCT).fill(
            ab=k(a, b).grouped(PRODUCT), norms=multiplied(k(a, a), k(b, b))
        )


class Mapped(NeedsFeatures):
    """k(g(a), g(b)). A subclass gives g as `map`, its formula as `argument`, and its outputs' names."""

    def map(self, X: Points) -> Points:
        raise NotImplementedError

    def argument(self, x: Formula) -> Formula:
        raise NotImplementedError

    def names(self, columns: Sequence[str], width: int) -> list[str]:
        return numbered("φ", width)

    @property
    def domain(self) -> Domain:
        return Domain.OBJECTS

    def formula(self, a: Formula, b: Formula) -> Formula:
        return self.base.formula(self.argument(a), self.argument(b))

    def proof(self) -> Proof | None:
        return derive(self, "a valid kernel after a map", self.base)

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        return replace(self, base=self.base.resolved(self.map(X), weights, None))

    def view(self, X: Points) -> list[Points]:
        return self.base.view(self.map(X))

    def stretches(self, width: int) -> Array:
        return np.full(width, np.nan)

    def recentered(self, X: Array) -> Kernel:
        return self._around(recentered_on(self.base, self.map(X)))

    def feature_map(self, X: Points) -> FeatureMap | None:
        mapped = self.map(X[:1])
        phi = self.base.feature_map(mapped)
        return phi and FeatureMap(
            phi.size,
            lambda P: phi.apply(self.map(P)),
            lambda x: phi.names(self.names(x, mapped.shape[-1])),
            rounds=phi.rounds,
        )

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        return self._after_map(self.base.evaluator(self.map(X), precision))

    def _after_map(self, base: Evaluator) -> Evaluator:
        return replace(
            base,
            rough=base.rough and self._after_map(base.rough),
            diagonal=lambda P: base.diagonal(self.map(P)),
            noise=lambda P: base.noise(self.map(P)),
            left=lambda P: base.left(self.map(P)),
        )


@dataclass(frozen=True, eq=False, repr=False)
class After(Mapped):
    transform: Callable[[Any], Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_function("transform", self.transform)

    def map(self, X: Points) -> Points:
        return apply_to_rows(self.transform, X, self.base.domain)

    def argument(self, x: Formula) -> Formula:
        return called(self.transform, "g", x)


@dataclass(frozen=True, eq=False, repr=False)
class On(Mapped):
    columns: Any
    positions: Any = None  # of the columns in the training data
    _labels = None  # of a mask that came as a series

    def __post_init__(self) -> None:
        super().__post_init__()
        is_mask = getattr(self.columns, "dtype", None) == np.dtype(bool)
        vars(self)["_labels"] = inputs.feature_labels(self.columns) if is_mask else None
        if not isinstance(self.columns, slice):
            vars(self).update(columns=np.array(self.columns, dtype=object, ndmin=1).tolist())

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        inputs.require_feature_order("The entries of the mask in on()", self._labels, columns)
        wanted = self.columns
        if self.positions is not None and columns is None:  # the names were looked up in training
            wanted = self.positions
        elif not isinstance(wanted, slice):
            wanted = [inputs.column_position(label, columns) for label in wanted]
        try:
            positions = np.arange(X.shape[1])[wanted]
        except ValueError, IndexError, TypeError:
            positions = np.arange(0)
        if not len(positions):
            known = f"the columns {list(columns)}" if columns else f"shape {X.shape} and no column names"
            raise InputError(f"on({self.columns!r}) does not fit X, which has {known}. Give columns that it has.")
        placed = replace(self, positions=positions)
        named = columns and columns != tuple(range(len(columns)))
        names = tuple(columns[position] for position in positions) if columns and named else None
        return replace(placed, base=self.base.resolved(placed.map(X), weights, names))

    def map(self, X: Points) -> Points:
        return domains.read(self.base.domain, f"X[:, {self.columns}]", X[:, self.positions])

    def stretches(self, width: int) -> Array:
        return np.sqrt(np.bincount(self.positions, self.base.stretches(len(self.positions)) ** 2, width))

    def argument(self, x: Formula) -> Formula:
        chosen = self.columns
        if isinstance(chosen, slice):
            label = ":".join("" if end is None else str(end) for end in (chosen.start, chosen.stop, chosen.step))
        else:
            label = ", ".join(map(str, chosen))
        return Formula("$x[$columns]", "{$x}_{$columns}").fill(x=x, columns=words(label.removesuffix(":")))

    def names(self, columns: Sequence[str], width: int) -> list[str]:
        return [columns[position] for position in self.positions]
