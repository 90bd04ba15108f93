"""Compiled code that assesses the multipliers."""

import numpy as np

from ..arrays import Array
from ..compiled import compiled

type Survey = tuple[Array, Array, float, float, float, float]


@compiled
def tolls(beta: float, lower: float, upper: float, epsilon: float, paid: float) -> tuple[float, float]:
    """What to add to a gradient for the gain from raising β, and for the loss from lowering it."""
    up = (-epsilon if beta >= 0 else epsilon) + (-np.inf if beta >= upper else 0.0)  # sums compile without branches
    down = (-epsilon if beta > 0 else epsilon) + (np.inf if beta <= lower else 0.0)
    return up + paid, down + paid


@compiled
def survey(
    rows: Array,
    gradient: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    stiffness: Array,
    epsilon: float,
    intercept: bool,
    value: float,
    stretch_price: float,
) -> Survey:
    """For `rows`, with this gradient and dual `value`: the gain up, the loss down, an intercept, the worst violation,
    a gap, and that gap as a share.

    The gap adds what each row would gain by moving to its next bound with the scores held fixed. Missed margins
    may instead be cleared by scaling the function up, at `stretch_price` per unit if that is positive.
    """
    up, down = np.empty(len(rows)), np.empty(len(rows))
    top, bottom, total, free, largest = -np.inf, np.inf, 0.0, 0, 0.0
    for k, at in enumerate(rows):
        rise, fall = tolls(beta[at], lower[at], upper[at], epsilon, 0.0)
        up[k], down[k], largest = gradient[k] + rise, gradient[k] + fall, max(largest, abs(beta[at]))
        top, bottom, inside = max(top, up[k]), min(bottom, down[k]), rise == fall
        total, free = total + (up[k] if inside else 0.0), free + inside
    b = total / free if free else top if bottom == np.inf else bottom if top == -np.inf else (top + bottom) / 2
    if not intercept:
        top, bottom, b = max(top, 0.0), min(bottom, 0.0), 0.0
    shrinking, growing, miss = 0.0, 0.0, 0.0
    for k, row in enumerate(rows):
        violation = max(up[k] - b, b - down[k])
        if violation > 0:
            rising, bend = up[k] > b, stiffness[row]
            grows = beta[row] >= 0 if rising else beta[row] <= 0
            room = abs(beta[row]) if epsilon and not grows else abs((upper[row] if rising else lower[row]) - beta[row])
            room = min(room, violation / bend) if bend else largest if room == np.inf else room
            gain = room * (violation - bend * room / 2)
            if grows:
                growing, miss = growing + gain, max(miss, violation)
            else:
                shrinking += gain
    if 0 < miss < 1e-2 and stretch_price > 0:
        growing = min(growing, miss * stretch_price)
    gap = shrinking + growing
    return up, down, b, top - bottom, gap, gap / (value + gap) if value > 0 and gap < np.inf else 1.0
