"""Mathematics written once for both plain text and LaTeX."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import Template

# How tightly a formula holds together, which decides where it needs parentheses.
SUM, PRODUCT, ATOM = range(3)

_LATEX_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "{}$&#%_"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "\n": " "}
)
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Formula:
    """A piece of mathematics. `$name` in either spelling is a place that `fill` fills."""

    text: str
    latex: str
    binding: int = ATOM

    def __str__(self) -> str:
        return self.text

    def fill(self, **parts: Formula | float) -> Formula:
        formulas = {name: part if isinstance(part, Formula) else number(part) for name, part in parts.items()}
        return Formula(
            Template(self.text).substitute({name: part.text for name, part in formulas.items()}),
            Template(self.latex).substitute({name: part.latex for name, part in formulas.items()}),
            self.binding,
        )

    def grouped(self, binding: int) -> Formula:
        """In parentheses, if it binds less tightly than `binding`."""
        return self if self.binding >= binding else Formula(f"({self.text})", rf"\left({self.latex}\right)")

    def power(self, exponent: int) -> Formula:
        if exponent == 1:
            return self
        base = self.grouped(ATOM)
        return Formula(base.text + superscript(exponent), f"{{{base.latex}}}^{{{exponent}}}", PRODUCT)


def superscript(exponent: int) -> str:
    return str(exponent).translate(_SUPERSCRIPTS)


def number(value: float) -> Formula:
    text = f"{value:.6g}"
    mantissa, _, exponent = text.partition("e")
    latex = rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else text
    return Formula(text.replace("-", "−"), latex, SUM if value < 0 else PRODUCT if exponent else ATOM)


def words(text: str) -> Formula:
    """A user's text, such as a function's name, which stays text in LaTeX."""
    return Formula(text, rf"\text{{{text.translate(_LATEX_ESCAPES)}}}")


def added(terms: Sequence[Formula]) -> Formula:
    if len(terms) == 1:
        return terms[0]
    return Formula(
        " + ".join(term.text for term in terms).replace("+ −", "− "),
        " + ".join(term.latex for term in terms).replace("+ -", "- "),
        SUM,
    )


def multiplied(*factors: Formula | float) -> Formula:
    """A product, without its factors of one."""
    kept = [factor if isinstance(factor, Formula) else number(factor) for factor in factors if factor != 1]
    if len(kept) < 2:
        return kept[0] if kept else number(1)
    kept = [factor.grouped(PRODUCT) for factor in kept]
    return Formula("·".join(f.text for f in kept), r" \cdot ".join(f.latex for f in kept), PRODUCT)


def aligned(lines: Iterable[tuple[str, Formula, str]]) -> str:
    """A LaTeX `aligned` environment of lines that each have words, a formula and a remark."""
    rows = [
        f"& {words(lead).latex} && {formula.latex}" + (f" && {words(remark).latex}" if remark else "")
        for lead, formula, remark in lines
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def table(rows: Iterable[Sequence[str]], indent: str = "  ") -> str:
    """Rows of text in left-aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths, strict=True))).rstrip() for row in rows)


class Tabular:
    """Prints as a title over a table, in a terminal and in a notebook."""

    def _title(self) -> str:
        raise NotImplementedError

    def _rows(self) -> list[tuple[str, ...]]:
        raise NotImplementedError

    def _verdict(self) -> str:
        return ""

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._title(), table(self._rows()), self._verdict()]))

    def _repr_html_(self) -> str:
        def cells(row: Sequence[str]) -> str:
            return "".join(f'<td style="text-align: left; padding-right: 1em">{html.escape(cell)}</td>' for cell in row)

        body = "".join(f"<tr>{cells(row)}</tr>" for row in self._rows())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self._title())}</b>'
            f"<table>{body}</table>{html.escape(self._verdict())}</div>"
        )
