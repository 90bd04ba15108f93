"""The steps of one solve: kept as its trace, shown on the bar and counted against the user's limits."""

import time

from .inputs import Limits
from .progress import Progress
from .solution import Step


class Recorder:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.started = limits, time.perf_counter()
        self.steps: list[Step] = []
        self._bar = Progress(limits.progress, limits.tol)

    def add(self, solver: str, primal: float, dual: float, shortfall: float) -> None:
        self.steps.append(Step(solver, self.seconds, primal, dual))
        self._bar.update(solver, shortfall)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def spent(self) -> bool:
        """Whether the last step has reached a limit."""
        return self.steps[-1].seconds >= self.limits.seconds or len(self.steps) >= self.limits.iterations

    def close(self) -> None:
        self._bar.close()
