"""Scoring many solutions at once, with each kernel value computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from ..arrays import Array, Points, stack, take
from ..kernels import Linear
from ..kernels.base import finite
from ..kernels.domains import PrecomputedRows
from ..kernels.tiles import Evaluator
from ..spaces.bases import Basis
from ..spaces.functions import Expansion, Function, Hyperplane
from .base import Solution

type Layer = tuple[Function, Array]  # and the solutions to whose scores its columns add

_FEW = 7_000  # kernel values, which take as long as setting up a layer


def layers(solutions: Sequence[Solution], rows: list[Array], groups: Array) -> list[Layer]:
    """For each group of training rows, one expansion with a column for each solution that uses them.

    `rows` holds each solution's training rows. Networks and linear models need just one layer. The list is empty if
    the solutions are none of these.
    """
    functions: list[Any] = [solution._predictor.function for solution in solutions]
    if all(isinstance(one, Hyperplane) and one._prepared for one in functions):
        weights = np.column_stack([solution.coef for solution in solutions])
        return [(replace(functions[0]._prepared, v=weights), np.arange(len(functions)))]
    if type(kernel := solutions[0]._predictor.kernel) is Linear:
        return [(Hyperplane(Basis(kernel), np.column_stack([one.w() for one in functions])), np.arange(len(functions)))]
    if not all(map(is_plain, functions)):
        return []
    own_rows = [own[function.rows] for own, function in zip(rows, functions, strict=True)]
    points, places = _distinct_points(functions, own_rows, len(groups))
    used, v = np.concatenate(own_rows), np.concatenate([one.v for one in functions])
    columns = np.repeat(np.arange(len(functions)), [*map(len, own_rows)])
    found: list[Layer] = []
    for group in np.unique(groups[used]):
        entries = np.flatnonzero(groups[used] == group)
        distinct, row = np.unique(used[entries], return_inverse=True)
        outputs, column = np.unique(columns[entries], return_inverse=True)
        weights = np.zeros((len(distinct), len(outputs)))
        weights[row, column] = v[entries]
        layer = replace(functions[0], points=take(points, places[distinct]), v=weights, rows=distinct)
        found.append((layer, outputs))
    return found


def is_plain(function: Function) -> TypeGuard[Expansion]:
    """Whether it can share a layer with others."""
    return isinstance(function, Expansion) and function.precision == "fast" and not function.anchored


def _distinct_points(functions: list[Expansion], rows: list[Array], count: int) -> tuple[Points, Array]:
    """The points of all the functions, each once, and the place among them of each of `count` training rows."""
    places, parts, total = np.full(count, -1), [], 0
    for function, own in zip(functions, rows, strict=True):
        if len(new := np.flatnonzero(places[own] < 0)):
            places[own[new]], total = total + np.arange(len(new)), total + len(new)
            parts.append(take(function.points, new))
    return _stacked(parts), places


def _stacked(parts: list[Points]) -> Points:
    if isinstance(parts[0], PrecomputedRows):
        return PrecomputedRows(parts[0].values, np.concatenate([part.index for part in parts]))
    return stack(parts)


@dataclass(eq=False)
class Merged:
    """The expansions among the layers, as one with sparse weights."""

    layers: list[tuple[Expansion, Array]]
    outputs: int

    @cached_property
    def most_rows(self) -> float:
        """Up to which it is faster than its layers."""
        return _FEW * len(self.layers) / sum(len(function.v) for function, _ in self.layers)

    @cached_property
    def _prepared(self) -> tuple[Evaluator, Points, Points]:
        blocks = []
        for function, outputs in self.layers:
            rows, columns = function.v.nonzero()
            entries = function.v[rows, columns], (rows, outputs[columns])
            blocks.append(sparse.csr_array(entries, (len(function.v), self.outputs)))
        whole = replace(self.layers[0][0], points=_stacked([function.points for function, _ in self.layers]))
        return *whole._prepared, stack(blocks).T.tocsr()

    @staticmethod
    def of(layers: list[Layer], outputs: int) -> Merged | None:
        plain = [(function, own) for function, own in layers if _has_columns(function)]
        return Merged(plain, outputs) if len(plain) > 1 else None

    def __call__(self, X: Points) -> Array:
        evaluator, right, weights = self._prepared
        return weights @ evaluator.matrix(evaluator.left(X), right).T

    def __reduce__(self) -> tuple[Any, ...]:
        return Merged, (self.layers, self.outputs)


def _has_columns(function: Function) -> TypeGuard[Expansion]:
    return isinstance(function, Expansion) and function.v.ndim == 2


@np.errstate(all="ignore")
def scores(
    solutions: Sequence[Solution],
    shared: list[Layer],
    intercepts: Array,
    X: Points,
    read: Any = None,
    merged: Merged | None = None,
) -> Array:
    """A column for each solution. Unless there is another way to `read` X, the first of them does that."""
    if not shared:
        return np.column_stack([solution.decision_function(X) for solution in solutions])
    points, kernel = (read or solutions[0]._predictor.read)(X), shared[0][0].kernel
    if len(shared) == 1 and len(shared[0][1]) == len(solutions):
        return finite(shared[0][0](points) + intercepts, kernel)
    out = np.repeat(intercepts[:, None], X.shape[0], axis=1)
    if merged and X.shape[0] <= merged.most_rows:
        out += merged(points)
        shared = [layer for layer in shared if not _has_columns(layer[0])]
    for function, outputs in shared:
        out[outputs] += function(points).T
    return finite(out, kernel).T
