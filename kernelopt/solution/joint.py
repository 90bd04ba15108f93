"""Scoring many solutions at once, with each kernel value computed once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, Points, stack
from ..kernels.base import finite
from ..spaces.functions import Expansion, Function, Hyperplane
from .base import Solution

type Layer = tuple[Function, Array]  # and the solutions to whose scores its columns add


def layers(solutions: Sequence[Solution], rows: list[Array], groups: Array) -> list[Layer]:
    """For each group of training rows, one expansion with a column for each solution that uses them.

    `rows` holds each solution's training rows. The list is empty if the solutions are not plain expansions.
    """
    functions: list[Any] = [solution._predictor.function for solution in solutions]
    if all(isinstance(one, Hyperplane) and one._prepared for one in functions):
        weights = np.column_stack([solution.coef for solution in solutions])
        return [(replace(functions[0]._prepared, v=weights), np.arange(len(functions)))]
    if not all(isinstance(one, Expansion) and one.precision == "fast" and not one.anchored for one in functions):
        return []
    if not isinstance(functions[0].points, np.ndarray) and not hasattr(functions[0].points, "nnz"):
        return []  # precomputed values cost nothing to read again
    used = np.concatenate([own[function.rows] for own, function in zip(rows, functions, strict=True)])
    columns = np.repeat(np.arange(len(functions)), [len(function.v) for function in functions])
    points, v = stack([one.points for one in functions]), np.concatenate([one.v for one in functions])
    found: list[Layer] = []
    for group in np.unique(groups[used]):
        entries = np.flatnonzero(groups[used] == group)
        distinct, first, row = np.unique(used[entries], return_index=True, return_inverse=True)
        outputs, column = np.unique(columns[entries], return_inverse=True)
        weights = np.zeros((len(distinct), len(outputs)))
        weights[row, column] = v[entries]
        found.append((replace(functions[0], points=points[entries[first]], v=weights, rows=distinct), outputs))
    return found


@np.errstate(all="ignore")
def scores(solutions: Sequence[Solution], shared: list[Layer], intercepts: Array, X: Points, read: Any = None) -> Array:
    """A column for each solution. Unless there is another way to `read` X, the first of them does that."""
    if not shared:
        return np.column_stack([solution.decision_function(X) for solution in solutions])
    points, out = (read or solutions[0]._predictor.read)(X), np.empty((len(solutions), X.shape[0]))
    out[:] = intercepts[:, None]
    for expansion, outputs in shared:
        out[outputs] += expansion(points).T
    return finite(out, vars(shared[0][0])["kernel"]).T
