"""Compiled loops that choose the members of a block, copy their kernel values into it and move them.

They zero their arrays by hand, since each variant of np.zeros would lengthen the first compile.
"""

import numpy as np

from ..arrays import Array
from ..compiled import inlined
from ..crew import ALONE, Team
from .moves import SPARE_COLUMNS, optimize
from .reading import add_rows, gather

_GROWTH = 0.7  # new rows in a round, as a share of the support
_FULL = 0.8  # a block drops its idle members once a round needs less than this share of it


@inlined
def choose(
    up: Array, down: Array, b: float, band: float, slots: Array, beta: Array, least: int
) -> tuple[Array, Array, int, int]:
    """Which rows the block needs, those of them that are not kept yet, and the numbers of free rows and violators.

    Unless `least` is 0, new rows are taken, as many to rise as to fall. They are drawn in proportion to a power of
    their violation, since the very worst lie side by side and moving a few would satisfy the rest.
    """
    active, new, claim = np.empty(len(up), np.bool_), np.empty(len(up), np.int64), np.empty(len(up))
    support, free, violators, missing, candidates = 0, 0, 0, 0, 0
    for k in range(len(up)):
        urgency, kept = max(up[k] - b, b - down[k]), slots[k] >= 0
        active[k], weight = kept & (urgency > -band), max(urgency / band + 0.25, 0.0) * ~kept
        claim[k] = weight * weight * (weight if up[k] - b > b - down[k] else -weight)
        support, free, candidates = support + (beta[k] != 0), free + (up[k] == down[k]), candidates + (weight > 0)
        violators, missing = violators + ((up[k] != down[k]) & (urgency > 0)), missing + (~kept & (urgency > 0))
    missing = missing if least else 0
    credit = np.empty(2)
    credit[0] = credit[1] = 0.0
    count, rising, falling, quota = 0, 0.0, 0.0, max(float(least), _GROWTH * support)
    for k in range(len(up) if missing else 0):
        rising, falling = rising + max(claim[k], 0.0), falling + min(claim[k], 0.0)
    for k in range(len(up) if missing else 0):
        if claim[k]:
            side = int(claim[k] > 0)
            share = claim[k] * quota / 2 / (rising if side else falling)
            credit[side] += 1.0 if candidates <= quota else min(1.0, share)
            if credit[side] >= 0.5:
                new[count], active[k] = k, True
                credit[side] -= 1
                count += 1
    return active, new[:count], free, violators


@inlined
def admit(
    team: Team, K: Array, slots: Array, stiffness: Array, active: Array, block: Array, members: Array
) -> tuple[Array, Array]:
    """A block that holds the `active` rows, and its members. It is made from the last, in place if that has room."""
    needed, staying, places = 0, 0, np.empty(len(members) + 1, np.int64)
    places[0] = 0
    for row in range(len(active)):
        needed += active[row]
    for k in range(len(members)):
        if active[members[k]]:
            staying += 1
            places[staying] = k + 1
    compacts = len(members) + needed - staying >= min(float(len(block)), needed / _FULL)
    old, former = staying if compacts else len(members), block
    size = old + needed - staying
    if size >= len(block):
        height = min(2 * size, len(active)) + 1
        block = np.empty((height, height + SPARE_COLUMNS), np.float32)
    if compacts and old:  # no entry moves to a later place, so none is overwritten before it is read
        gather(ALONE, former, places[: old + 1], places[: old + 1], block)
    grown, homes, count = np.empty(size + 1, np.int64), np.empty(size, np.int64), old
    grown[0] = 0
    for k in range(old):
        grown[k + 1] = members[places[k + 1] - 1 if compacts else k]
        active[grown[k + 1]] = False
    for row in range(len(active)):
        if active[row]:
            grown[count + 1], homes[count] = row, slots[row]
            count += 1
    gather(team, K, homes[old:], grown, block[old + 1 :])
    for start in range(old + 1, size + 1, 64):  # a few columns at a time, whose rows stay in the cache
        joined = block[start : min(start + 64, size + 1)]
        for i in range(1, old + 1):
            source, target = joined[:, i], block[i][start:]
            for j in range(len(source)):
                target[j] = source[j]
    block[0, 0] = 0
    for k in range(1, size + 1):
        block[k, 0], block[0, k], block[k, k] = 0, 0, K[slots[grown[k]], grown[k]] + stiffness[grown[k]]
    return block, grown[1:]


@inlined
def move_members(
    team: Team,
    K: Array,
    slots: Array,
    noise: Array,
    block: Array,
    members: Array,
    gradient: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    stiffness: Array,
    epsilon: float,
    intercept: bool,
    b: float,
    aim: float,
    allowed: int,
) -> tuple[int, float, float, float, float]:
    """Move the members, and update every row's gradient.

    Returns the number of moves, how far the block's own gradient drifted, the gain in the dual's smooth part, the
    growth in Σ|β|, and the move's squared length in units of noise.
    """
    size = len(members) + 1
    pull = np.empty(size, np.float32)
    moved, least, most, paid = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    reach = 0.0 if intercept else np.inf
    pull[0], moved[0], least[0], most[0], paid[0] = 0.0, 0.0, -reach, reach, 0.0
    for k in range(1, size):
        row = members[k - 1]
        moved[k], least[k], most[k] = beta[row], lower[row], upper[row]
        paid[k] = epsilon if beta[row] > 0 else -epsilon if beta[row] < 0 else 0.0
        pull[k] = gradient[row] - b - paid[k]
    made = optimize(block, pull, moved, least, most, epsilon, paid, aim, allowed)

    homes, change, count = np.empty(size, np.int64), np.empty(size, K.dtype), 0
    for k in range(1, size):
        homes[count], change[count] = slots[members[k - 1]], moved[k] - beta[members[k - 1]]
        count += moved[k] != beta[members[k - 1]]
    pushed = np.empty(len(beta), K.dtype)
    for row in range(len(beta)):
        pushed[row] = 0
    add_rows(team, K, homes[:count], change[:count], pushed)
    gain, growth, drift, length = 0.0, 0.0, 0.0, 0.0
    for k in range(1, size):
        row = members[k - 1]
        step = moved[k] - beta[row]
        fall = pushed[row] + stiffness[row] * step
        gain, growth = gain + step * (gradient[row] - fall / 2), growth + abs(moved[k]) - abs(beta[row])
        drift, length = (
            max(drift, abs(gradient[row] - fall - b - paid[k] - pull[k])),
            length + step * noise[row] * step * noise[row],
        )
        beta[row], gradient[row] = moved[k], gradient[row] - stiffness[row] * step
    for row in range(len(beta)):
        gradient[row] -= pushed[row]
    return made, drift, gain, growth, length
