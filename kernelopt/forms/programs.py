"""The programs, derived from the loss.

Zero terms and infinite bounds are left out, which is all it takes for the textbook SVM to appear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..kernels.centers import Centers
from ..losses import Piecewise, Smooth
from ..notation import PRODUCT, SUM, Formula, words
from ..objective import Objective
from .terms import ONE, ZERO, Relation, Term, absolute, added, apply, constant, squared, symbol, total

Y = symbol("yᵢ", "y_i", "y")
B = symbol("b", "b", "b")
C = symbol("C", "C", "C")
ALPHA = symbol("αᵢ", r"\alpha_i", "alpha")
EPSILON = symbol("ε", r"\varepsilon", "epsilon")
LAMBDA = symbol("λ", r"\lambda", "lam")


@dataclass
class Program:
    maximizes: bool
    objective: Term = ZERO
    constraints: dict[str, Relation] = field(default_factory=dict)
    per_row: dict[str, Formula] = field(default_factory=dict)  # the variables with one entry per row
    side_unknowns: dict[str, tuple[Formula, int]] = field(default_factory=dict)


class Costs:
    """The weight of each row's loss, as the user stated it: C·sᵢ, or sᵢ/S for a mean."""

    def __init__(self, objective: Objective) -> None:
        weighted = (objective.data.weights[objective.rows] != 1).any()
        self.each = symbol("sᵢ", "s_i", "s") if weighted else ONE
        letter = "S" if weighted else "m"
        self.count = symbol(letter, letter, "S") if objective.averaged else None

    def total(self, term: Term, factor: float = 1.0) -> Term:
        if self.count:
            common = (
                ONE / (constant(2) * self.count) if factor == 0.5 else constant(factor) / self.count
            ).parenthesized()
        else:
            common = constant(factor) * C
        return common * total(self.each * term)

    def times(self, factor: float) -> Term:
        return constant(factor) * self.each / self.count if self.count else constant(factor) * C * self.each

    def divide(self, term: Term) -> Term:
        if self.count:
            return self.count * term if self.each is ONE else self.count * term / self.each
        return term / self.times(1)


class SideBlock(NamedTuple):
    """The side constraints of one kind: A·f(Z) ≥ l with multipliers μ, or E·f(Z) = d with multipliers ν."""

    name: str
    equal: bool
    size: int
    matrix: str
    values: Term
    level: Term
    variable: str
    multiplier: Term

    def dot(self, text: str, latex: str, key: str) -> Term:
        """The inner product of the multipliers with a vector."""
        formula = Formula(f"{text}ᵀ$m", rf"{latex}^\top $m", PRODUCT).fill(m=self.multiplier.formula)
        return Term(formula, lambda symbols: symbols[key] @ symbols[self.variable])


def side_blocks(objective: Objective) -> Iterator[SideBlock]:
    kinds = [("side", False, "A", "l", "mu", "μ"), ("side_equal", True, "E", "d", "nu", "ν")]
    for name, equal, matrix, level, variable, letter in kinds:
        if objective.sides and (count := np.count_nonzero(objective.sides.equal == equal)):

            def values(symbols: dict[str, Any], matrix: str = matrix) -> Any:
                return symbols[matrix] @ symbols["all_scores"] + symbols[matrix + "1"] * symbols.get("b", 0)

            term = Term(Formula(f"{matrix} f(Z)", f"{matrix} f(Z)", PRODUCT), values)
            multiplier = symbol(letter, "\\" + variable, variable)
            yield SideBlock(name, equal, int(count), matrix, term, symbol(level, level, level), variable, multiplier)


def minimization(objective: Objective, score: Term, squared_norm: Term, name_residuals: bool = False) -> Program:
    """The primal or the representer problem, which differ only in how they write w·φ(xᵢ) and ‖w‖².

    With `name_residuals`, a smooth loss takes a variable rᵢ, so that there is a constraint to give a multiplier.
    """
    loss, costs, program = objective.loss, Costs(objective), Program(maximizes=False)
    f = score + B if objective.intercept else score
    if isinstance(loss, Piecewise):
        risk = _slack_form(program, loss, f, costs, objective.risk.hard)
    else:
        assert isinstance(loss, Smooth)
        r = Y - f if not loss.classifies else constant(loss.margin) - Y * f if loss.margin else -(Y * f)
        if name_residuals:
            program.per_row["r"], named = Formula("r", "r"), symbol("rᵢ", "r_i", "r")
            program.constraints["fit"], r = r.equals(named), named
        risk = [costs.total(apply(loss.formula, loss.cvxpy_value, r=r))]
    for side in side_blocks(objective):
        program.constraints[side.name] = side.values.equals(side.level) if side.equal else side.values >= side.level
    if objective.averaged:
        program.objective = added(
            [*risk, (LAMBDA / constant(2)).parenthesized() * squared_norm if objective.penalized else None]
        )
    else:
        program.objective = added([constant(0.5) * squared_norm, *risk])
    return program


def _slack_form(program: Program, loss: Piecewise, f: Term, costs: Costs, hard: bool) -> list[Term]:
    """ℓ(r) = min of e²/2q + upper·ξ − lower·ξ* subject to −ε − ξ* ≤ r − e ≤ ε + ξ and ξ, ξ* ≥ 0."""
    risk: list[Term] = []

    def variable(name: str, text: str, latex: str) -> Term:
        program.per_row[name] = Formula(text, latex)
        return symbol(text + "ᵢ", latex + "_i", name)

    def slack(name: str, text: str, latex: str, price: float) -> Term | None:
        if hard or not 0 < price < np.inf:
            return None
        risk.append(costs.total(term := variable(name, text, latex), price))
        signs[name.replace("xi", "slack")] = term >= ZERO
        return term

    signs: dict[str, Relation] = {}
    over, under = slack("xi", "ξ", r"\xi", loss.upper), slack("xi_star", "ξ*", r"\xi^*", -loss.lower)
    error = None
    if loss.q and not hard:
        error = variable("e", "e", "e") if over or under else variable("xi", "ξ", r"\xi")
        risk.insert(0, costs.total(squared(error), 0.5 / loss.q))
    tube = EPSILON if loss.epsilon else None
    if loss.classifies and not loss.lower:
        allowed = [term for term in (tube, error, over) if term]
        program.constraints["margin"] = Y * f >= (
            constant(loss.margin) - added(allowed) if allowed else constant(loss.margin)
        )
    else:
        r = constant(loss.margin) - Y * f if loss.classifies else Y - f
        if loss.lower and loss.upper and not (tube or over or under):
            program.constraints["fit"] = r.equals(error or ZERO)
        else:
            if loss.upper:
                program.constraints["above"] = r <= added([tube, error, over])
            if loss.lower:
                allowance = added([tube, under])
                below = (
                    (error - allowance if tube or under else error) if error else -allowance if tube or under else ZERO
                )
                program.constraints["below"] = r >= below
    program.constraints |= signs
    return risk


def dual(objective: Objective) -> Program:
    """maximize Σ [targetᵢ·αᵢ − costᵢ·ℓ*(αᵢ/costᵢ)] − ½αᵀQα over the box in which ℓ* is finite."""
    loss, costs, hard = objective.loss, Costs(objective), objective.risk.hard
    program = Program(maximizes=True, per_row={"alpha": Formula("α", r"\alpha")})
    reward = total(Y * ALPHA) if not loss.classifies else constant(loss.margin) * total(ALPHA) if loss.margin else None
    charges = []
    if isinstance(loss, Piecewise):
        if loss.epsilon:
            charges.append(EPSILON * total(absolute(ALPHA)))
        if loss.q and not hard:
            charges.append(constant(loss.q / 2) * total(costs.divide(squared(ALPHA))))
    else:
        assert isinstance(loss, Smooth)
        ratio = Term(Formula("aᵢ", "a_i"), costs.divide(ALPHA).build)
        charges.append(costs.total(apply(loss.conjugate_formula, loss.cvxpy_conjugate, a=ratio)))
    sides = list(side_blocks(objective))
    program.side_unknowns = {side.variable: (side.multiplier.formula, side.size) for side in sides}
    if sides:
        reward = added([reward, *(side.dot(*[side.level.formula.text] * 3) for side in sides)])
    quadratic = symbol(*("uᵀQu", r"u^\top Q u") if sides else ("αᵀQα", r"\alpha^\top Q \alpha"), "quadratic", PRODUCT)
    charges.append(
        (ONE / (constant(2) * LAMBDA)).parenthesized() * quadratic if objective.averaged else constant(0.5) * quadratic
    )
    program.objective = reward or -charges.pop(0)
    for charge in charges:
        program.objective -= charge

    if objective.intercept:
        signed = Term(Formula("yᵀα", r"y^\top \alpha"), lambda symbols: symbols["y"] @ symbols["alpha"])
        tilts = [side.dot(f"({side.matrix}·1)", rf"({side.matrix} \mathbf{{1}})", side.matrix + "1") for side in sides]
        program.constraints["balance"] = added([signed if loss.classifies else total(ALPHA), *tilts]).equals(ZERO)
    if sides and not sides[0].equal:
        program.constraints["side"] = sides[0].multiplier >= ZERO
    if not loss.lower or (np.isfinite(loss.lower) and not hard):
        program.constraints["lower"] = ALPHA >= (-costs.times(-loss.lower) if loss.lower else ZERO)
    if not loss.upper or (np.isfinite(loss.upper) and not hard):
        program.constraints["upper"] = ALPHA <= (costs.times(loss.upper) if loss.upper else ZERO)
    return program


def definitions(objective: Objective, program: Program) -> list[Formula]:
    """What the program's constants stand for."""
    loss, costs = objective.loss, Costs(objective)
    lines = []
    if isinstance(centers := objective.kernel, Centers):
        text, latex = ("K_cc^(−1/2) ", "K_{cc}^{-1/2} ") if centers.whitened else ("", "")
        meaning = Formula(
            f"φ(x) = {text}h(c, x) for $t centers c, h(a, b) = $h",
            rf"\varphi(x) = {latex}h(c, x) \text{{ for $t centers }} c, \; h(a, b) = $h",
        )
        lines.append(
            meaning.fill(t=len(centers.projection), h=centers.kernel.formula(Formula("a", "a"), Formula("b", "b")))
        )
    if objective.sides:
        if program.maximizes:
            parts = [Formula("α", r"\alpha"), *(formula for formula, _ in program.side_unknowns.values())]
            lines.append(
                Formula(f"u = ({', '.join(p.text for p in parts)})", f"u = ({', '.join(p.latex for p in parts)})")
            )
        lines += [words(f"side constraint {k}, {one.text}") for k, one in enumerate(objective.sides.bounds)]
    if program.maximizes and isinstance(loss, Smooth):
        lines.append(Formula("aᵢ = $a", "a_i = $a", SUM).fill(a=costs.divide(ALPHA).formula))
    constants: list[tuple[Formula, float]] = [(Formula("m", "m"), objective.size)]
    if objective.averaged and objective.penalized:
        constants.append((LAMBDA.formula, objective.penalty_weight))
    if not objective.averaged and not objective.risk.hard:
        constants.append((C.formula, objective.loss_weight))
    if objective.averaged and costs.each is not ONE:
        constants.append((Formula("S = Σᵢ sᵢ", r"S = \sum_i s_i"), 1 / objective.loss_weight))
    if objective.risk.epsilon:
        constants.append((EPSILON.formula, objective.risk.epsilon))
    return lines + [
        Formula("$name = $value", "$name = $value").fill(name=name, value=value) for name, value in constants
    ]


def require_dual(objective: Objective) -> None:
    if not objective.penalized:
        raise InputError(
            "With no penalty (lam=0) the dual has no Q and does not determine the function. "
            "Use model.primal(), model.representer() or model.solve(), or give lam > 0."
        )


def matrix_q(objective: Objective) -> Formula:
    own, other = (("yᵢ", "y_i "), ("yⱼ", "y_j ")) if objective.loss.classifies else (("", ""),) * 2
    if objective.sides:
        blocks = [f"{side.matrix} $phi(Z)" for side in side_blocks(objective)]
        text, latex = ("; ".join([f"{sign}$phi({x})", *blocks]) for sign, x in zip(own, ("xᵢ", "x_i"), strict=True))
        formula = Formula(f"Q = ΨΨᵀ, for Ψ with the rows ({text})", rf"Q = \Psi \Psi^\top, \; \Psi = ({latex})")
        return formula.fill(phi=Formula("φ", r"\varphi"))
    return Formula(f"Qᵢⱼ = {own[0]}{other[0]}k(xᵢ, xⱼ)", f"Q_{{ij}} = {own[1]}{other[1]}k(x_i, x_j)")
