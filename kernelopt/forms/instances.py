"""A program with numbers in it: as the textbook writes it, or rescaled so that a solver can cope."""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as Values

from ..arrays import Array
from ..objective import Objective
from .programs import Program


def constants(objective: Objective, symbols: dict[str, Any], offset: float = 0.0) -> dict[str, Any]:
    """`symbols`, with the numbers that the programs refer to."""
    rows = objective.rows
    known = {
        "y": objective.data.y[rows] - offset,
        "s": objective.data.weights[rows],
        "S": objective.data.weights.sum(),
        "C": objective.loss_weight,
        "lam": objective.penalty_weight,
        "epsilon": objective.risk.epsilon,
        "unit": 1,
    } | symbols
    if "all_scores" in symbols:
        known["scores"] = symbols["all_scores"][: objective.size] if objective.sides else symbols["all_scores"]
    if sides := objective.sides:
        level = sides.level - sides.tilt * offset
        for matrix, bound, chosen in (("A", "l", ~sides.equal), ("E", "d", sides.equal)):
            known |= {matrix: sides.A[chosen], matrix + "1": sides.tilt[chosen], bound: level[chosen]}
    return known


class Point(NamedTuple):
    """What a solver has left in an instance, by name."""

    status: str
    value: float
    values: dict[str, Array]
    multipliers: dict[str, Array]


class Instance:
    """`symbols` holds what the program's terms refer to. `size` divides the objective, and f is less `offset`.

    In a rescaled instance the named variables are expressions in better-scaled ones. Their usual size may be given as
    `symbols["unit"]`, by which the constraints are then divided.
    """

    def __init__(
        self, objective: Objective, program: Program, symbols: dict[str, Any], size: float = 1.0, offset: float = 0.0
    ) -> None:
        self.size, self.symbols = size, constants(objective, symbols, offset)
        self.constraints = {name: term.build(self.symbols) for name, term in program.constraints.items()}
        if (unit := self.symbols["unit"]) != 1:
            self.constraints = {
                name: type(one)(*(side / unit for side in one.args)) for name, one in self.constraints.items()
            }
        value = program.objective.build(self.symbols)
        sense = cp.Maximize if program.maximizes else cp.Minimize
        self.problem = cp.Problem(sense(value if size == 1 else value / size), list(self.constraints.values()))

    def extended(self, extra: dict[str, cp.Constraint]) -> Instance:
        twin = copy.copy(self)
        twin.constraints = self.constraints | extra
        twin.problem = cp.Problem(self.problem.objective, list(twin.constraints.values()))
        return twin

    def value(self, name: str) -> Array:
        return np.asarray(self.symbols[name].value)

    def multiplier(self, name: str) -> Any:
        factor = self.size / self.symbols["unit"]
        return factor * self.constraints[name].dual_value if name in self.constraints else 0.0

    def snapshot(self, names: Iterable[str]) -> Point:
        values = {name: self.value(name) for name in names}
        multipliers = {name: self.multiplier(name) for name in self.constraints}
        return Point(self.problem.status, self.size * self.problem.solution.opt_val, values, multipliers)

    def adopt(self, point: Point, b: float) -> None:
        """The point may be that of a rescaled twin, whose own b is relative to another origin."""
        values = {self.symbols[name].id: np.array(b) if name == "b" else value for name, value in point.values.items()}
        multipliers = {
            self.constraints[name].id: np.array(b) if name == "balance" else value
            for name, value in point.multipliers.items()
        }
        self.problem.unpack(Values(point.status, point.value, values, multipliers, {}))
        self.problem._value = point.value  # evaluated on a badly scaled K, the objective may have no digit left
