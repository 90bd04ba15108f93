"""What a check found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import inputs
from ..arrays import dense
from ..errors import InputError
from ..model import Model
from ..notation import Tabular
from ..objective import Objective
from ..solution import Fitted, Solution
from ..statement import Terms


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


def solved(subject: Any, tol: float) -> Solution:
    """The solution itself, or that of a model or a form."""
    if hasattr(subject, "_objective") and not isinstance(subject, Solution):
        return subject.solve(tol=tol)
    inputs.instance("subject", subject, Solution, "a model, a form or a solution")
    return subject


def require_model(model: Any) -> None:
    inputs.instance("model", model, Model, "ko.svm(X, y)")


def require_own(model: Model, **solutions: Any) -> None:
    """A solution's numbers say nothing about another model."""
    for name, solution in solutions.items():
        if solution is not None and not (isinstance(solution, Fitted) and _same(solution._objective, model._objective)):
            raise InputError(
                f"{name}= is not a solution of this model. Make one with model.certify(alpha=..., coef=...)."
            )


def _same(one: Objective, two: Objective) -> bool:
    def summary(objective: Objective) -> tuple[Any, ...]:
        terms = Terms.of(objective)
        return str(terms.kernel), repr(terms.loss), terms[2:], objective.sides, objective.X.shape

    arrays = [
        (objective.data.y, objective.data.weights, dense(objective.X)) for objective in (one, two) if one is not two
    ]
    return summary(one) == summary(two) and all(np.array_equal(*pair) for pair in zip(*arrays, strict=True))
