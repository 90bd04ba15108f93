"""A step along the trend of many pairwise moves.

Pairs zigzag down a narrow valley. Going on from where β stood two leaps ago is the method of parallel tangents,
which turns steepest descent into conjugate gradients. The change in the gradient gives K times that direction, so a
leap reads next to nothing of K.
"""

import numpy as np

from ..arrays import Array
from ..compiled import inlined
from ..crew import ALONE
from .reading import add_rows
from .survey import tolls

_LONGEST = 8.0  # times the way so far, whose rounding a leap multiplies too


@inlined
def leap(
    K: Array, pull: Array, up: Array, down: Array, beta: Array, lower: Array, upper: Array, epsilon: float, paid: Array,
    way: Array, image: Array, most_pins: float, flat: float,
) -> None:  # fmt: skip
    """On the vectors of `optimize`. `way` and `image` come as the earlier β and its pull, and are overwritten.

    A row that would leave its range is pinned to the end of it, and the row with most room makes up the sum. With more
    than `most_pins` of them the bounds are still settling, and nothing moves. Nor does it if the curvature along the
    way is under `flat`, where rounding would let each leap outgrow the last.
    """
    size, count, roomiest, room = len(beta), 0, 0, 0.0
    numbers, ends, cuts = np.empty((2, size + 1), np.int64), np.empty((2, size)), np.empty(size + 1, K.dtype)
    rows, pins, floor, ceiling = numbers[0], numbers[1], ends[0], ends[1]
    for k in range(size):
        way[k], image[k] = beta[k] - way[k], image[k] - pull[k]
    for k in range(size):
        rows[count] = k
        count += way[k] != 0
    moved = rows[:count]
    for k in moved:
        kink = (epsilon > 0) & (k > 0)
        floor[k], ceiling[k] = 0.0 if kink & (beta[k] >= 0) else lower[k], 0.0 if kink & (beta[k] <= 0) else upper[k]
        if min(beta[k] - floor[k], ceiling[k] - beta[k]) > room:
            roomiest, room = k, min(beta[k] - floor[k], ceiling[k] - beta[k])

    # First pin the rows that any leap would take out, and then those that the best leap without them would.
    length = 1e-30
    for second in range(2):
        pinned, excess, slope, bend, squares = 0, 0.0, 0.0, 0.0, 0.0
        for k in moved:
            excess -= way[k]  # only rounding, but each leap would multiply it
            allowed = min(max(length * way[k], floor[k] - beta[k]), ceiling[k] - beta[k])
            if allowed != length * way[k]:
                cut = allowed / length - way[k]
                pins[pinned], cuts[pinned], way[k], excess = k, cut, allowed / length, excess - cut
                pinned += 1
        if second and not pinned:
            break
        if pinned > most_pins or not room:
            return
        pins[pinned], cuts[pinned], way[roomiest] = roomiest, excess, way[roomiest] + excess
        add_rows(ALONE, K, pins[: pinned + (pinned > 0)], cuts, image[:size])
        for k in moved:
            slope, bend = slope + (way[k] * (pull[k] + up[k]) if way[k] else 0.0), bend + way[k] * image[k]
            squares += way[k] * way[k]
        if not (slope > 0 and bend > flat * squares):
            return
        if not second or slope / bend < 0.6 * length:  # otherwise the pinned rows land on their bounds
            length = min(slope / bend, _LONGEST)
    if not floor[roomiest] <= beta[roomiest] + length * way[roomiest] <= ceiling[roomiest]:
        return

    for k in moved:
        beyond = beta[k] + length * way[k] * (1 + 1e-14)  # so that they do so exactly
        beta[k] = ceiling[k] if beyond >= ceiling[k] else floor[k] if beyond <= floor[k] else beta[k] + length * way[k]
        up[k], down[k] = tolls(beta[k], lower[k], upper[k], epsilon * (k > 0), paid[k])
    for k in range(size):
        pull[k] -= K.dtype.type(length) * image[k]
