"""The certificate that users read."""

from dataclasses import dataclass, field

from ..arrays import Array
from ..notation import table


@dataclass(frozen=True, eq=False)
class Certificate:
    """dual ≤ optimum ≤ primal, recomputed from the answer alone.

    primal, dual, gap:     in the model's convention; the gap includes `rounding`
    relative_gap:          gap / primal
    certified:             whether the relative gap and both infeasibilities are within `tol`
    shares:                each training row's part of the gap
    rounding:              the part of the gap that allows for float64
    stationarity:          ‖w − Σ αᵢyᵢφ(xᵢ)‖, relative to the objective's own length √(2·primal)
    complementarity:       the sum of the shares, relative to the primal value
    primal_infeasibility:  the worst miss of a zero-loss constraint, relative to the targets
    dual_infeasibility:    the worst miss of the dual's equalities, relative to the multipliers
    assumptions:           what the proof rests on besides arithmetic
    """

    primal: float
    dual: float
    gap: float
    relative_gap: float
    certified: bool
    tol: float
    shares: Array = field(repr=False)
    rounding: float
    stationarity: float
    complementarity: float
    primal_infeasibility: float
    dual_infeasibility: float
    assumptions: tuple[str, ...]

    @property
    def shortfall(self) -> float:
        """The smallest `tol` that this certificate meets."""
        return max(self.relative_gap, self.primal_infeasibility, self.dual_infeasibility)

    def __str__(self) -> str:
        residuals = ("stationarity", "complementarity", "primal_infeasibility", "dual_infeasibility")
        rows = [
            ("primal", f"{self.primal:.12g}"),
            ("dual", f"{self.dual:.12g}"),
            ("gap", f"{self.gap:.2g}, of which {self.rounding:.2g} allows for rounding"),
            ("relative gap", f"{self.relative_gap:.2g}"),
            *((name.replace("_", " "), f"{getattr(self, name):.2g}") for name in residuals),
            *(("assuming", assumption) for assumption in self.assumptions),
        ]
        return f"{'Certified' if self.certified else 'Not certified'} at tol={self.tol:g}\n{table(rows)}"
