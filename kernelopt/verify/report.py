"""What a check found."""

from dataclasses import dataclass

from ..notation import table


@dataclass(frozen=True)
class Report:
    """`figures` holds the numbers by their printed names. An `empty` check could not have failed; `note` says why."""

    claim: str
    holds: bool
    figures: dict[str, float]
    note: str = ""
    empty: bool = False

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        rows = [
            (name, f"{value:.10g}" if abs(value) > 1e-4 else f"{value:.3g}") for name, value in self.figures.items()
        ]
        verdict = "Nothing to check" if self.empty else "Holds" if self.holds else "FAILS"
        return "\n".join(filter(None, [self.claim, table(rows), f"{verdict}. {self.note}".strip()]))
