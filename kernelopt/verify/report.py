"""What a check found."""

from dataclasses import dataclass
from typing import Any

from ..model import Model
from ..notation import Tabular
from ..solution import Solution


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    """`figures` holds the numbers by their printed names. An `empty` check could not have failed; `note` says why."""

    claim: str
    holds: bool
    figures: dict[str, Any]
    note: str = ""
    empty: bool = False

    def __bool__(self) -> bool:
        return self.holds

    def _title(self) -> str:
        return self.claim

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (name, f"{value:.10g}" if abs(value) > 1e-4 else f"{value:.3g}") for name, value in self.figures.items()
        ]

    def _verdict(self) -> str:
        return f"{'Nothing to check' if self.empty else 'Holds' if self.holds else 'FAILS'}. {self.note}".strip()


class Reports(dict[str, Report]):
    """Reports by the name of their check."""

    @property
    def holds(self) -> bool:
        return all(self.values())

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

    def _repr_html_(self) -> str:
        return "<br>".join(report._repr_html_() for report in self.values())


def solved(subject: Model | Solution, tol: float) -> Solution:
    return subject.solve(tol) if isinstance(subject, Model) else subject
