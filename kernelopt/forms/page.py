"""Laying a program out as text and as LaTeX."""

from typing import Any

from ..notation import Formula, aligned, superscript, table, words
from ..objective import Objective
from . import programs
from .programs import Program


class Page:
    """Lines of a keyword, a formula, and the name under which code finds it."""

    def __init__(
        self,
        objective: Objective,
        program: Program,
        unknowns: dict[str, tuple[Formula, int]],
        definition: Formula,
        extra: dict[str, Any],
    ) -> None:
        constraints = {name: term.formula for name, term in program.constraints.items()}
        if "lower" in constraints and "upper" in constraints:  # αᵢ ≥ l and αᵢ ≤ u read better as one chain
            lower, upper = constraints.pop("lower"), constraints.pop("upper")
            text, latex = lower.text.split(" ≥ ")[1], lower.latex.split(r" \ge ")[1]
            constraints["lower, upper"] = Formula(f"{text} ≤ {upper.text}", rf"{latex} \le {upper.latex}")
        constraints |= {name: words(" ".join(str(one).split())[:200]) for name, one in extra.items()}
        kernel = objective.kernel
        known = [definition, Formula(str(kernel), kernel.latex()), *programs.definitions(objective, program)]
        sections = {
            "maximize" if program.maximizes else "minimize": [("", program.objective.formula)],
            "subject to": list(constraints.items()),
            "over": [(name, _membership(*unknown)) for name, unknown in unknowns.items()],
            "where": [("", formula) for formula in known],
        }
        self.lines = [
            (keyword * (not index), formula, name)
            for keyword, entries in sections.items()
            for index, (name, formula) in enumerate(entries)
        ]

    def text(self) -> str:
        width = max(len(formula.text) for _, formula, name in self.lines if name)
        rows = [
            (word, f"{formula.text:{width}}  [{name}]" if name else formula.text) for word, formula, name in self.lines
        ]
        return table(rows, indent="")

    def latex(self) -> str:
        return aligned([(word, formula, name and f"[{name}]") for word, formula, name in self.lines])


def _membership(variable: Formula, size: int) -> Formula:
    space = Formula(f"$x ∈ ℝ{superscript(size) if size else ''}", rf"$x \in \mathbb{{R}}^{{{size or ''}}}")
    return space.fill(x=variable)
