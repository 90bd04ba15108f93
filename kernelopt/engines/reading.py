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
    whole = len(rows) // 4 * 4
    for k in range(0, whole, 4):  # reading several rows at once keeps more of the memory bus busy
        a, b = matrix[rows[k]][start:], matrix[rows[k + 1]][start:]
        c, d = matrix[rows[k + 2]][start:], matrix[rows[k + 3]][start:]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(out)):
            out[j] += p * a[j] + q * b[j] + (r * c[j] + s * d[j])
    for k in range(whole, len(rows)):
        a, p = matrix[rows[k]][start:], weights[k]
        for j in range(len(out)):
            out[j] += p * a[j]
