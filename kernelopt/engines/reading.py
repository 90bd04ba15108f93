"""Compiled loops that read some rows of a stored matrix."""

import numpy as np

from ..arrays import Array
from ..compiled import compiled
from ..crew import Team, handed_out, portion, team_for


@compiled
def gather(team: Team, matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    """out = matrix[rows][:, columns], skipping the rows numbered −1."""
    if handed_out(team):
        return
    start, stop = portion(team, len(rows))
    for k in range(start, stop):
        if rows[k] >= 0:
            source, target = matrix[rows[k]], out[k]
            for position in range(len(columns)):
                target[position] = source[columns[position]]


@compiled
def add_rows(team: Team, matrix: Array, rows: Array, weights: Array, out: Array) -> None:
    """out += weights·matrix[rows, : len(out)], without the copy that NumPy would make."""
    if handed_out(team):
        return
    (start, stop), last = portion(team, len(out)), len(rows) - 1
    for k in range(0, len(rows), 4):  # reading several rows at once keeps more of the memory bus busy
        one, two, three = min(k + 1, last), min(k + 2, last), min(k + 3, last)  # a short group repeats a row
        a, b, c, d = matrix[rows[k]], matrix[rows[one]], matrix[rows[two]], matrix[rows[three]]
        p, q, r, s = weights[k], weights[one] * (one > k), weights[two] * (two > one), weights[three] * (three > two)
        for at in range(start, stop):
            out[at] += p * a[at] + q * b[at] + (r * c[at] + s * d[at])


def combined(matrix: Array, rows: Array, weights: Array, width: int) -> Array:
    """weights·matrix[rows, :width], in the matrix's precision."""
    out = np.zeros(width, matrix.dtype)
    team = team_for(len(rows) * out.nbytes / 25, most=2)  # more parts would read too short pieces of the rows
    add_rows(team, matrix, rows, weights.astype(matrix.dtype, copy=False), out)
    return out
