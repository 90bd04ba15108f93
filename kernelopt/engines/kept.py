"""Rounds for a problem small enough to keep every kernel row that it touches, with all its rows in play.

A round is a few compiled calls. Its block is in float32 and its scores are updated from the kept rows, so each
round also corrects the rounding of the last.
"""

import numpy as np

from ..arrays import Array
from ..spaces import Gram
from .blocks import Effort
from .cache import CachedGram
from .compiled import add_rows, compiled, gather, newton_moves, optimize
from .dual import Dual

AT_ONCE = 300  # rows, up to which the first round takes them all
_LEAST_NEW, _GROWTH = 96, 0.5  # new rows in a round: at least so many, or this share of the support
_BAND = 0.05  # a row joins a block if it is within this share of the worst violation of being a violator
_FULL = 0.8  # a block drops its idle members once a round needs less than this share of it
_ROUGH, _FINE = 0.1, 0.01  # by how much a round cuts the violation, while many rows leave their bounds and after


class KeptGram(CachedGram):
    """It also keeps the last block, whose row 0 is the phantom of `Blocks` and whose others belong to `members`."""

    keeps_all = True

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram, np.inf)
        self.last, self.members = np.empty((0, 0), np.float32), np.arange(0)

    def advance(self, dual: Dual, goal: float, blur: float, effort: Effort) -> bool:
        """One round toward a relative gap of `goal`. False if the problem needs Newton steps or more digits."""
        risk, violation = dual.risk, dual.violation
        least = _LEAST_NEW if self.size > AT_ONCE else 10**9
        active, new, free, violators = _choose(dual.up, dual.down, dual.b, _BAND * violation, self.slots, dual.beta, least)
        self.keep(new)
        self.last, self.members = _admit(self.store, self.slots, risk.stiffness, active, self.last, self.members)
        size = len(self.members) + 1
        crowded = violators > 0.1 * size and self.size > AT_ONCE
        reduction = _ROUGH if crowded else max(_FINE, min(goal / dual.relative_gap / 2, _ROUGH))
        aim, allowed = max(reduction * violation, blur), newton_moves(size, max(free, size // 2))
        made, drift, *progress = _solve(
            self.store, self.slots, self.noise, self.last, self.members,
            dual.gradient, dual.beta, dual.lower, dual.upper, risk.stiffness, risk.epsilon, dual.intercept, dual.b,
            aim, allowed,
        )  # fmt: skip
        effort.spend(made * size / 2, dual)
        dual.account(*progress)
        return 0 < made < allowed and drift < violation / 4


@compiled
def _choose(
    up: Array, down: Array, b: float, band: float, slots: Array, beta: Array, least: int
) -> tuple[Array, Array, int, int]:
    """Which rows the block needs, those of them that are not kept yet, and the numbers of free rows and violators.

    The new rows are drawn in proportion to their violation, as many that would rise as fall.
    """
    active, new = np.empty(len(up), np.bool_), np.empty(len(up), np.int64)
    support, free, violators, worst, rising, falling = 0, 0, 0, 0.0, 0.0, 0.0
    for k in range(len(up)):
        rise, fall, kept = up[k] - b, b - down[k], slots[k] >= 0
        active[k] = kept & (max(rise, fall) > -band)
        support, free = support + (beta[k] != 0), free + (up[k] == down[k])
        violators += (up[k] != down[k]) & (max(rise, fall) > 0)
        rising, falling = rising + max(rise + band / 4, 0) * ~kept, falling + max(fall + band / 4, 0) * ~kept
        worst = max(worst, 0.0 if kept else max(rise, fall))
    count, credit, quota = 0, np.zeros(2), max(least, _GROWTH * support) / 2
    for k in range(len(up) if worst > 0 else 0):
        urgency = max(up[k] - b, b - down[k]) + band / 4
        if urgency > 0 and slots[k] < 0:
            side = int(up[k] - b > b - down[k])
            credit[side] += min(1.0, urgency * quota / (rising if side else falling))
            if credit[side] >= 0.5:
                new[count], active[k] = k, True
                credit[side] -= 1
                count += 1
    return active, new[:count], free, violators


@compiled
def _admit(
    K: Array, slots: Array, stiffness: Array, active: Array, block: Array, members: Array
) -> tuple[Array, Array]:
    """A block that holds the `active` rows, and its members. It is made from the last, in place if that has room."""
    needed, staying, places = 0, 0, np.zeros(len(members) + 1, np.int64)
    for row in range(len(active)):
        needed += active[row]
    for k in range(len(members)):
        if active[members[k]]:
            staying += 1
            places[staying] = k + 1
    compacts = len(members) + needed - staying >= min(len(block), needed / _FULL)
    old, former = staying if compacts else len(members), block
    size = old + needed - staying
    if size >= len(block):
        block = np.empty((min(2 * size, len(active)) + 1, min(2 * size, len(active)) + 1), np.float32)
    if compacts and old:  # no entry moves to a later place, so none is overwritten before it is read
        gather(former, places[: old + 1], places[: old + 1], block)
    grown, homes, count = np.zeros(size + 1, np.int64), np.empty(size, np.int64), old
    for k in range(old):
        grown[k + 1] = members[places[k + 1] - 1 if compacts else k]
        active[grown[k + 1]] = False
    for row in range(len(active)):
        if active[row]:
            grown[count + 1], homes[count] = row, slots[row]
            count += 1
    gather(K, homes[old:], grown, block[old + 1 :])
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


@compiled
def _solve(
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

    Returns the number of moves, how far the block's own gradient drifted, and the arguments of `Dual.account`.
    """
    size = len(members) + 1
    pull, vectors = np.zeros(size, np.float32), np.zeros((4, size))
    moved, least, most, paid = vectors[0], vectors[1], vectors[2], vectors[3]
    for k in range(1, size):
        row = members[k - 1]
        moved[k], least[k], most[k], paid[k] = beta[row], lower[row], upper[row], epsilon * np.sign(beta[row])
        pull[k] = gradient[row] - b - paid[k]
    if not intercept:
        least[0], most[0] = -np.inf, np.inf
    made = optimize(block, pull, moved, least, most, epsilon, paid, aim, allowed)

    homes, change, count = np.empty(size, np.int64), np.empty(size, K.dtype), 0
    for k in range(1, size):
        homes[count], change[count] = slots[members[k - 1]], moved[k] - beta[members[k - 1]]
        count += moved[k] != beta[members[k - 1]]
    pushed = np.zeros(len(beta), K.dtype)
    add_rows(K, homes[:count], change[:count], pushed, np.int64(0))
    gain, growth, drift, length = 0.0, 0.0, 0.0, 0.0
    for k in range(1, size):
        row = members[k - 1]
        step = moved[k] - beta[row]
        fall = pushed[row] + stiffness[row] * step
        gain, growth = gain + step * (gradient[row] - fall / 2), growth + abs(moved[k]) - abs(beta[row])
        drift, length = max(drift, abs(gradient[row] - fall - b - paid[k] - pull[k])), length + (step * noise[row]) ** 2
        beta[row], gradient[row] = moved[k], gradient[row] - stiffness[row] * step
    for row in range(len(beta)):
        gradient[row] -= pushed[row]
    return made, drift, gain, growth, np.sqrt(length)
