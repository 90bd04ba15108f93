"""The certificate that users read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..notation import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Tabular):
    """dual ≤ optimum ≤ primal, recomputed from the answer alone.

    Attributes:
        primal: the objective's value, in the model's convention
        dual: a lower bound on the optimum
        gap: their difference, which includes `rounding`
        relative_gap: gap / primal
        rounding: the part of the gap that allows for float64
        stationarity: ‖w − Σ αᵢyᵢφ(xᵢ)‖ in C units, relative to the objective's own length √(2·primal)
        complementarity: the sum of the shares, relative to the primal value
        primal_infeasibility: the worst miss of a zero-loss or side constraint, relative to the targets
        dual_infeasibility: the worst miss of the dual's equalities, relative to the multipliers
        assumptions: what the proof rests on besides arithmetic
    """

    primal: float
    dual: float
    gap: float
    relative_gap: float
    tol: float
    rounding: float
    stationarity: float
    complementarity: float
    primal_infeasibility: float = 0.0
    dual_infeasibility: float = 0.0
    assumptions: tuple[str, ...] = ()
    per_row: Any = None  # the shares, or a function that computes them

    @property
    def shortfall(self) -> float:
        """The smallest `tol` that this certificate meets."""
        parts = self.relative_gap, self.primal_infeasibility, self.dual_infeasibility
        return float(max(parts)) if sum(parts) >= 0 else np.inf  # a NaN meets none

    @property
    def certified(self) -> bool:
        """Whether the relative gap and both infeasibilities are within `tol`."""
        return self.shortfall <= self.tol

    @property
    def shares(self) -> Array:
        """Each training row's part of the gap."""
        if self.per_row is None:
            raise InputError("This certificate has no shares: it was stored without its rows, or claims no gap.")
        return self.per_row() if callable(self.per_row) else self.per_row

    def stored(self) -> Certificate:
        """Without anything that needs the training rows."""
        return replace(self, per_row=None)

    def _title(self) -> str:
        return f"{'Certified' if self.certified else 'Not certified'} at tol={self.tol:g}"

    def _rows(self) -> list[tuple[str, ...]]:
        residuals = ("stationarity", "complementarity", "primal_infeasibility", "dual_infeasibility")
        return [
            ("primal", f"{self.primal:.12g}"),
            ("dual", f"{self.dual:.12g}"),
            ("gap", f"{self.gap:.2g}, of which {self.rounding:.2g} allows for rounding"),
            ("relative gap", f"{self.relative_gap:.2g}"),
            *((name.replace("_", " "), f"{getattr(self, name):.2g}") for name in residuals),
            *(("assuming", assumption) for assumption in self.assumptions),
        ]


def ratio(part: float, whole: float) -> float:
    """part/whole, which is infinite wherever it would be meaningless."""
    if part == 0:
        return 0.0
    return float(part / whole) if 0 < whole < np.inf and part > 0 else np.inf
