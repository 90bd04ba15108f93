"""One of many SVMs by the rounds of kept.py alone, if it is small or has few support vectors."""

from dataclasses import replace

import numpy as np

from .. import memory
from ..arrays import Array, take, where_true
from ..objective import Risk
from ..spaces import Gram
from .blocks import Effort
from .dual import Dual
from .kept import KeptGram
from .reading import combined

_SMALL = 2_500  # rows, up to which no probe is needed
_MEDIUM, _MOST_IF_MEDIUM = 3_100, 0.75  # rows, all of which may be kept; the probe's share of support vectors
_KEPT_IF_LARGE, _MOST_IF_LARGE = 300, 0.2
_NEW_IF_LARGE = 12  # rows in a round
_PROBE = 48  # rows of each class
_MOST_ROUNDS = 100


def settled(gram: Gram, risk: Risk, goal: float) -> tuple[Array, Array, float] | None:
    """α at an estimated relative gap of `goal`, its scores computed afresh, and b. None if it needs other methods."""
    medium = gram.size <= _MEDIUM
    if gram.size > _SMALL and _support_share(gram, risk) > (_MOST_IF_MEDIUM if medium else _MOST_IF_LARGE):
        return None
    rows, least = (gram.size, 0) if medium else (_KEPT_IF_LARGE, _NEW_IF_LARGE)
    kept = KeptGram(gram, min(8 * rows * gram.size, memory.budget() / 8), least)
    if not (dual := _solved(kept, risk, goal)):
        return None
    used = where_true(dual.beta != 0)
    return risk.sign * dual.beta, combined(kept.store, kept.slots[used], dual.beta[used], gram.size), dual.b


def _support_share(gram: Gram, risk: Risk) -> float:
    """On a few rows of each class, each of which stands for those around it."""
    sides = [where_true(risk.sign == sign) for sign in (-1, 1)]
    steps = [-(-len(side) // _PROBE) for side in sides]
    sample = risk.take(rows := np.concatenate([side[::step] for side, step in zip(sides, steps, strict=True)]))
    sample = replace(sample, cost=sample.cost * np.where(sample.sign < 0, *steps))
    dual = _solved(KeptGram(Gram(gram.evaluator, take(gram.X, rows))), sample, 0.01)
    return float(np.count_nonzero(dual.beta)) / (2 * _PROBE) if dual else 1.0


def _solved(kept: KeptGram, risk: Risk, goal: float) -> Dual | None:
    dual, left, moving = Dual(risk, True, np.zeros(kept.size), stretches=False), _MOST_ROUNDS, True
    dual.gram = kept
    dual.play(np.arange(kept.size), np.zeros(kept.size))
    while dual.relative_gap > goal:
        if not (moving and left):
            return None
        moving, estimates = kept.advance(dual, goal, 1e-15, Effort(np.inf), left)
        left -= len(estimates)
    return dual
