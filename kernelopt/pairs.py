"""Many small SVMs, each on all the rows of two classes, laid end to end so that one call handles them all."""

import numpy as np

from .arrays import Array


class Pairs:
    """The rows are sorted by class, and the classes have these `sizes`. Each pair's `second` class is its positive one.

    There is an entry for each row of each pair: its `row`, the `pair`, the `rival` class and the `sign`.
    """

    def __init__(self, sizes: Array, first: Array, second: Array) -> None:
        self.sides = sides = np.column_stack([first, second])
        counts = sizes[sides.ravel()]
        ends = counts.cumsum()
        self.bounds = np.append(0, ends[1::2])  # where each pair's entries start, and the last ones end
        self.sizes = counts[::2] + counts[1::2]
        self.row = np.repeat(sizes.cumsum()[sides.ravel()] - ends, counts) + np.arange(ends[-1])
        self.rival, side = np.repeat(sides[:, ::-1].ravel(), counts), np.repeat(np.arange(len(counts)), counts)
        self.pair, self.sign = side >> 1, 2.0 * (side & 1) - 1

    def total(self, values: Array) -> Array:
        """Each pair's sum."""
        return np.add.reduceat(values, self.bounds[:-1])
