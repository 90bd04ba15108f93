"""Problems so small that one block holds all their rows, each solved in one compiled call."""

from collections.abc import Generator

import numpy as np

from .. import parallel
from ..arrays import Array, spans
from ..compiled import compiled
from ..crew import ALONE
from ..objective import Risk
from ..pairs import Pairs
from ..spaces import Space
from .members import move_members
from .moves import SPARE_COLUMNS, newton_moves
from .protocol import Iterate, Job
from .reading import add_rows, gather
from .survey import survey

_MOST_MOVES = 100  # per row of a pair of classes, in a round; a problem that needs more is left to the other engines
_MOST_ROUNDS = 16
_REDUCTION = 1e-4  # of the violation in one round, which float32 can still resolve
_TASK = 600  # entries that a thread takes at once


def at_once(space: Space, job: Job) -> Generator[Iterate, None, Array]:
    """It returns its last α, for a problem that needs Newton steps or more digits."""
    risk, K = space.objective.risk, space.gram.matrix
    beta = np.zeros(len(K)) if job.alpha is None else risk.sign * job.alpha
    estimates = np.empty((int(min(max(job.iterations, 1), _MOST_ROUNDS)), 2))
    with parallel.aside():
        made, solved = _settle(
            K, beta, risk.sign * risk.target, *risk.signed_box, risk.stiffness, risk.epsilon,
            space.objective.intercept, risk.margin, job.tol / 2, newton_moves(len(K), len(K) // 2), estimates,
        )  # fmt: skip
    alpha = risk.sign * beta
    for number, (primal, gap) in enumerate(estimates[:made].tolist(), 1):
        yield Iterate(None, alpha, primal, gap, solved and number == made)
    return alpha


def multipliers(K: Array, pairs: Pairs, risk: Risk, goal: float) -> Array:
    """Many SVMs' α for each entry, with each pair's estimated relative gap within `goal` unless it stalls."""
    beta, gradient, (lower, upper) = np.zeros(len(pairs.row)), risk.sign * risk.target, risk.signed_box

    def solve(part: slice) -> None:
        bounds = pairs.bounds[part.start : part.stop + 1]
        _settle_each(K, pairs.row, bounds, beta, gradient, lower, upper, risk.stiffness, goal)

    parallel.run(solve, spans(len(pairs.sizes), 1 + _TASK * len(pairs.sizes) // len(beta)))
    return risk.sign * beta


@compiled
def _settle_each(
    K: Array, rows: Array, bounds: Array, beta: Array, gradient: Array, lower: Array, upper: Array, stiffness: Array,
    goal: float,
) -> None:  # fmt: skip
    estimates = np.empty((_MOST_ROUNDS, 2))
    for pair in range(len(bounds) - 1):
        at, size = slice(bounds[pair], bounds[pair + 1]), bounds[pair + 1] - bounds[pair]
        own = np.empty((size, size))
        gather(ALONE, K, rows[at], rows[at], own)
        _settle(  # with no margin, since certificate/pairs.py does not scale a function up to clear one
            own, beta[at], gradient[at], lower[at], upper[at], stiffness[at], 0.0,
            np.bool_(True), np.inf, goal, _MOST_MOVES * size, estimates,
        )  # fmt: skip


@compiled
def _settle(
    K: Array, beta: Array, gradient: Array, lower: Array, upper: Array, stiffness: Array, epsilon: float,
    intercept: bool, margin: float, goal: float, allowed: int, estimates: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Move β in rounds of so many `allowed` moves, at most one for each row of `estimates`, from the gradient at zero.

    The block is in float32 and the gradient in float64, so each round corrects the rounding of the last. Returns the
    number of rounds, and whether they reached a relative gap of `goal`.
    """
    size = len(K)
    block = np.empty((size + 1, size + 1 + SPARE_COLUMNS), np.float32)  # with the phantom of `Blocks`
    rows, pushed, value, mass = np.empty(size, np.int64), np.empty(size), 0.0, 0.0
    block[0, 0] = 0
    for k in range(size):
        source, target = K[k], block[k + 1][1:]
        for j in range(size):
            target[j] = source[j]
        block[0, k + 1], block[k + 1, 0], target[k] = 0, 0, source[k] + stiffness[k]
        rows[k], pushed[k], mass = k, stiffness[k] * beta[k], mass + abs(beta[k])
    add_rows(ALONE, K, rows[: size if mass else 0], beta, pushed)
    for k in range(size):
        value, gradient[k] = value + beta[k] * (gradient[k] - pushed[k] / 2), gradient[k] - pushed[k]

    made, enough = 0, np.inf  # the violation that shows the last round to have served
    while True:
        reached = value - epsilon * mass
        _, _, b, violation, gap, relative_gap = survey(
            rows, gradient, beta, lower, upper, stiffness, epsilon, intercept, reached, mass / margin
        )
        if made or relative_gap <= goal:
            made = max(made, 1)
            estimates[made - 1, 0], estimates[made - 1, 1] = reached + gap, gap
        if relative_gap <= goal or not 0 < violation < enough or made == len(estimates):
            return made, relative_gap <= goal
        aim = violation * min(0.3, max(goal / relative_gap / 2, _REDUCTION))
        moves, _, gain, growth, _ = move_members(  # whose last result alone depends on the noise that it is given
            ALONE, K, rows, pushed, block, rows,
            gradient, beta, lower, upper, stiffness, epsilon, intercept, b, aim, allowed,
        )  # fmt: skip
        made, value, mass = made + 1, value + gain, mass + growth
        enough = violation / 2 if moves < allowed else 0.0
