"""Terms that are text, LaTeX and a CVXPY expression at once, so that what is printed is what is solved."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import cvxpy as cp

from ..notation import ATOM, PRODUCT, SUM, Formula, number


@dataclass(frozen=True)
class Term:
    """`build` is given the symbols' values only when a problem is wanted: printing allocates nothing."""

    formula: Formula
    build: Callable[[Any], Any]

    def __add__(self, other: Term) -> Term:
        return apply(Formula("$p + $q", "$p + $q", SUM), operator.add, p=self, q=other)

    def __sub__(self, other: Term) -> Term:
        return apply(Formula("$p − $q", "$p - $q", SUM), operator.sub, p=self, q=other.grouped(PRODUCT))

    def __neg__(self) -> Term:
        return apply(Formula("−$p", "-$p", SUM), operator.neg, p=self.grouped(PRODUCT))

    def __mul__(self, other: Term) -> Term:
        if ONE in (self, other):
            return other if self is ONE else self
        p, q = self.grouped(PRODUCT), other.grouped(PRODUCT)
        tight = q.formula.text.startswith("(") or p.formula.text[-1] in "½¼" or p.formula.text.isdigit()
        return apply(Formula("$p$q" if tight else "$p $q", r"$p \, $q", PRODUCT), _multiply, p=p, q=q)

    def __truediv__(self, other: Term) -> Term:
        formula = Formula("$p/$q", r"\frac{$top}{$bottom}", PRODUCT).fill(
            p=self.formula.grouped(PRODUCT), q=other.formula.grouped(ATOM), top=self.formula, bottom=other.formula
        )
        return Term(formula, lambda symbols: self.build(symbols) / other.build(symbols))

    def __le__(self, other: Term) -> Relation:
        return _relation(Formula("$p ≤ $q", r"$p \le $q"), operator.le, self, other)

    def __ge__(self, other: Term) -> Relation:
        return _relation(Formula("$p ≥ $q", r"$p \ge $q"), operator.ge, self, other)

    def equals(self, other: Term) -> Relation:
        return _relation(Formula("$p = $q", "$p = $q"), operator.eq, self, other)

    def grouped(self, binding: int) -> Term:
        return Term(self.formula.grouped(binding), self.build)

    def parenthesized(self) -> Term:
        """A quotient that is about to multiply something. In LaTeX the fraction bar already groups it."""
        return Term(Formula(f"({self.formula.text})", self.formula.latex), self.build)


@dataclass(frozen=True)
class Relation(Term):
    """A constraint, which says that `excess` is at most zero or, for an `equality`, zero."""

    excess: Term
    equality: bool


def _relation(formula: Formula, compare: Callable[..., Any], p: Term, q: Term) -> Relation:
    whole, (less, more) = apply(formula, compare, p=p, q=q), (q, p) if compare is operator.ge else (p, q)
    excess = less if more is ZERO else -more if less is ZERO else less - more
    return Relation(whole.formula, whole.build, excess, compare is operator.eq)


def _multiply(p: Any, q: Any) -> Any:
    return cp.multiply(p, q) if isinstance(p, cp.Expression) or isinstance(q, cp.Expression) else p * q


def apply(formula: Formula, function: Callable[..., Any], **parts: Term) -> Term:
    """`function` of the parts, in order, written as `formula` with their places filled."""
    return Term(
        formula.fill(**{name: part.formula for name, part in parts.items()}),
        lambda symbols: function(*(part.build(symbols) for part in parts.values())),
    )


def symbol(text: str, latex: str, name: str, binding: int = ATOM) -> Term:
    return Term(Formula(text, latex, binding), lambda symbols: symbols[name])


def constant(value: float) -> Term:
    fractions = {0.5: Formula("½", r"\tfrac{1}{2}"), 0.25: Formula("¼", r"\tfrac{1}{4}")}
    return ONE if value == 1 else Term(fractions.get(value) or number(value), lambda symbols: value)


def total(term: Term) -> Term:
    inside = Formula("[$p]", r"\left[$p\right]") if term.formula.binding == SUM else Formula("$p", "$p")
    return apply(Formula(f"Σᵢ {inside.text}", rf"\sum_i {inside.latex}", PRODUCT), cp.sum, p=term)


def squared(term: Term) -> Term:
    return _homogeneous(term.formula.power(2), cp.square, 2, term)


def absolute(term: Term) -> Term:
    return _homogeneous(Formula("|$a|", r"\lvert $a \rvert").fill(a=term.formula), cp.abs, 1, term)


def _homogeneous(formula: Formula, atom: Callable[[Any], Any], degree: int, term: Term) -> Term:
    """CVXPY gives the atom's argument a variable of its own, so in a rescaled instance that must be of order one."""

    def build(symbols: dict[str, Any]) -> Any:
        unit, value = symbols["unit"], term.build(symbols)
        return atom(value) if unit == 1 else unit**degree * atom(value / unit)

    return Term(formula, build)


def added(terms: Iterable[Term | None]) -> Term:
    """The sum of the terms that are there."""
    present = [term for term in terms if term]
    return reduce(operator.add, present) if present else ZERO


ONE = Term(number(1), lambda symbols: 1.0)
ZERO = Term(number(0), lambda symbols: 0.0)
