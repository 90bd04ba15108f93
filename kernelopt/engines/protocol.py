"""What an engine is given and what it yields."""

import time
from typing import Any, NamedTuple

from ..arrays import Array


class Job(NamedTuple):
    tol: float
    memory: float  # bytes that the engine may spend on kernel values and factors
    deadline: float = float("inf")
    alpha: Array | None = None  # feasible multipliers to start from
    iterations: float = float("inf")  # after which the engine will be stopped
    state: Any = None  # from an iterate of this same engine on this same problem

    @property
    def overdue(self) -> bool:
        return time.perf_counter() > self.deadline


class Iterate(NamedTuple):
    v: Array | None  # None for the function that α implies, which may take a pass over the rows to compute
    alpha: Array
    primal: float  # the engine's own estimates
    gap: float
    ready: bool  # worth the cost of a certificate
    state: Any = None
