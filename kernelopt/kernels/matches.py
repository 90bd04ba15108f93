"""The compiled inner products of rows that have few columns in common."""

import numpy as np

from ..arrays import Array
from ..compiled import compiled


@compiled
def add_matches(
    a_spans: Array, a_columns: Array, a_values: Array,
    b_spans: Array, b_columns: Array, b_values: Array,
    factor: float, out: Array,
) -> None:  # fmt: skip
    """out += factor·a·bᵀ. b's entries are sorted into buckets by the last bits of their columns, so that the work does
    not grow with the number of columns."""
    count, buckets = 0, 1
    for j in range(len(b_spans)):
        count += b_spans[j, 1] - b_spans[j, 0]
    while buckets < 2 * count:
        buckets *= 2
    starts = np.zeros(buckets + 1, np.uint32)
    for j in range(len(b_spans)):
        for entry in range(b_spans[j, 0], b_spans[j, 1]):
            starts[b_columns[entry] & (buckets - 1)] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    rows, columns, values = np.empty(count, np.uint32), np.empty(count, np.int64), np.empty(count, out.dtype)
    for j in range(len(b_spans)):
        for entry in range(b_spans[j, 0], b_spans[j, 1]):
            bucket = b_columns[entry] & (buckets - 1)
            starts[bucket] -= 1
            place = starts[bucket]
            rows[place], columns[place], values[place] = j, b_columns[entry], factor * b_values[entry]

    for i in range(len(a_spans)):
        for entry in range(a_spans[i, 0], a_spans[i, 1]):
            column, value = a_columns[entry], a_values[entry]
            bucket = column & (buckets - 1)
            for place in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 1])):
                if columns[place] == column:
                    out[i, rows[place]] += value * values[place]
