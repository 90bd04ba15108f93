"""Compiled loops that read some rows of a stored matrix."""

import numpy as np

from ..arrays import Array
from ..compiled import compiled


@compiled
def gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    """out = matrix[rows][:, columns], skipping the rows numbered −1."""
    for k in range(len(rows)):
        if rows[k] >= 0:
            source, target = matrix[rows[k]], out[k]
            for position in range(len(columns)):
                target[position] = source[np.uint64(columns[position])]


@compiled
def add_rows(matrix: Array, rows: Array, weights: Array, out: Array, start: int) -> None:
    """out += weights·matrix[rows, start : start + len(out)], without the copy that NumPy would make."""
    last = len(rows) - 1
    for k in range(0, len(rows), 4):  # reading several rows at once keeps more of the memory bus busy
        one, two, three = min(k + 1, last), min(k + 2, last), min(k + 3, last)  # a short group repeats a row
        a, b, c, d = matrix[rows[k]], matrix[rows[one]], matrix[rows[two]], matrix[rows[three]]
        p, q, r, s = weights[k], weights[one] * (one > k), weights[two] * (two > one), weights[three] * (three > two)
        for j in range(len(out)):
            at = np.uint64(start + j)
            out[j] += p * a[at] + q * b[at] + (r * c[at] + s * d[at])
