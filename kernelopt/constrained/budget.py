"""The memory that is left for the engines."""

from .. import memory
from ..inputs import Limits
from ..kernels.operands import dense_entries
from ..objective import Objective


def less_constraints(objective: Objective, active: int, limits: Limits) -> Limits:
    """With the memory that is left after the constraints' kernel values, and the copies of so many `active` ones."""
    if limits.memory is None or not objective.sides:
        return limits
    count, rows = len(objective.sides.level), objective.expanded.size
    own, most = (22 * count * (rows + count) + 34 * held * (rows + held) for held in (active, count))
    return _less(limits, own, most, rows, "these constraints may need")


def less_inner_features(objective: Objective, limits: Limits) -> Limits:
    """With the memory that is left after features inside a kernel, as in Fourier + Gaussian, whose φ is infinite."""
    kernel = objective.kernel
    if limits.memory is None or ((phi := kernel.feature_map(objective.X)) and not phi.rounds):
        return limits
    width = dense_entries(kernel.evaluator(row := objective.X[:1], "exact").left(row))
    if width <= 2 * row.shape[-1] + 16:  # the working copies of X allow for that
        return limits
    own = 32 * objective.size * width
    return _less(limits, own, own, objective.size, "these features need")


def _less(limits: Limits, own: float, most: float, rows: int, what: str) -> Limits:
    """With `own` bytes set aside. A refusal names what would hold the `most` that they can come to."""
    budget, rest = memory.budget(limits.memory), memory.SMALLEST_BUDGET + 1_000 * rows
    if budget < own + rest:
        memory.require_budget(limits.memory, most + rest, what)
    return limits._replace(memory=budget - own)
