"""A program with numbers in it: as the textbook writes it, or rescaled so that a solver can cope."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as Values

from ..arrays import Array
from ..objective import Objective
from .programs import Program


class Instance:
    """`symbols` holds what the program's terms refer to. `size` divides the objective.

    In a rescaled instance the named variables are expressions in better-scaled ones.
    """

    def __init__(self, objective: Objective, program: Program, symbols: dict[str, Any], size: float = 1.0) -> None:
        rows = objective.rows
        self.size = size
        self.symbols = {
            "y": objective.data.y[rows],
            "s": objective.data.weights[rows],
            "S": objective.data.weights.sum(),
            "C": objective.loss_weight,
            "lam": objective.penalty_weight,
            "epsilon": objective.risk.epsilon,
        } | symbols
        self.constraints = {name: term.build(self.symbols) for name, term in program.constraints.items()}
        value = program.objective.build(self.symbols)
        sense = cp.Maximize if program.maximizes else cp.Minimize
        self.problem = cp.Problem(sense(value if size == 1 else value / size), list(self.constraints.values()))

    def value(self, name: str) -> Array:
        return np.asarray(self.symbols[name].value)

    def multiplier(self, name: str) -> Any:
        return self.size * self.constraints[name].dual_value if name in self.constraints else 0.0

    def adopt(self, other: "Instance", names: list[str], b: float) -> None:
        """Take the values and multipliers of a rescaled twin, whose own b is relative to another origin."""
        values = {self.symbols[name].id: np.array(b) if name == "b" else other.value(name) for name in names}
        multipliers = {
            constraint.id: np.array(b) if name == "balance" else other.multiplier(name)
            for name, constraint in self.constraints.items()
        }
        self.problem.unpack(Values(other.problem.status, None, values, multipliers, {}))
