"""From the primal to the dual, step by step, out of the same terms that the programs are made of."""

from typing import Any

import cvxpy as cp
import numpy as np

from .. import inputs
from ..arrays import Array
from ..errors import InputError
from ..losses import Piecewise, Smooth
from ..notation import PRODUCT, Formula, aligned, table, words
from ..objective import Objective
from . import programs
from .instances import constants
from .kinds import SCORE, SQUARED_NORM, Primal, Representer
from .programs import ALPHA, LAMBDA, Costs, Y
from .terms import ONE, Term, added, apply, symbol, total

_MULTIPLIERS = {
    "margin": ("alpha", "α", r"\alpha"),
    "fit": ("alpha", "α", r"\alpha"),
    "above": ("alpha_above", "α⁺", r"\alpha^+"),
    "below": ("alpha_below", "α⁻", r"\alpha^-"),
    "slack": ("eta", "η", r"\eta"),
    "slack_star": ("eta_star", "η*", r"\eta^*"),
    "side": ("mu", "μ", r"\mu"),
    "side_equal": ("nu", "ν", r"\nu"),
}


class Derivation:
    """The primal, its Lagrangian, the stationarity conditions, what is left after substituting them, and the dual.

    `multipliers` maps each primal constraint's name to its multiplier's.
    """

    def __init__(self, objective: Objective) -> None:
        programs.require_dual(objective)
        self._objective, self._dual = objective, programs.dual(objective)
        self._primal = programs.minimization(objective, SCORE, SQUARED_NORM, name_residuals=True)
        self.multipliers = {name: _MULTIPLIERS[name][0] for name in self._primal.constraints}
        self._lagrangian = added([self._primal.objective, *map(self._priced, self._primal.constraints)])

    def __reduce__(self) -> tuple[type, tuple[Objective]]:
        return Derivation, (self._objective,)

    def _multiplier(self, constraint: str) -> Term:
        name, text, latex = _MULTIPLIERS[constraint]
        return symbol(text, latex, name) if constraint.startswith("side") else symbol(text + "ᵢ", latex + "_i", name)

    def _priced(self, name: str) -> Term:
        excess, multiplier = self._primal.constraints[name].excess, self._multiplier(name)
        if name.startswith("side"):
            formula = Formula("${m}ᵀ($x)", r"$m^\top \left($x\right)", PRODUCT)
            return apply(formula, lambda m, x: m @ x, m=multiplier, x=-excess if name == "side_equal" else excess)
        return total(multiplier * excess)

    def _stationarity(self) -> list[Formula]:
        """What setting each derivative to zero says."""
        objective, loss, costs = self._objective, self._objective.loss, Costs(self._objective)
        named = self._primal.constraints
        features = total((ALPHA * Y if loss.classifies else ALPHA) * symbol("φ(xᵢ)", r"\varphi(x_i)", "φ"))
        sides = [
            symbol(f"φ(Z)ᵀ{side.matrix}ᵀ", rf"\varphi(Z)^\top {side.matrix}^\top", "", PRODUCT) * side.multiplier
            for side in programs.side_blocks(objective)
        ]
        w = (LAMBDA if objective.averaged else ONE) * symbol("w", "w", "w")
        lines = [(Formula("w", "w"), w.equals(added([features, *sides])))]
        if objective.intercept:
            lines.append((Formula("b", "b"), self._dual.constraints["balance"]))

        def cost(factor: float) -> Term:
            return costs.times(factor).parenthesized() if costs.count else costs.times(factor)

        own = {name: symbol(one.text + "ᵢ", one.latex + "_i", name) for name, one in self._primal.per_row.items()}
        if isinstance(loss, Piecewise):
            for constraint, variable, price, pushes in [
                ("slack", "xi", loss.upper, "margin" if "margin" in named else "above"),
                ("slack_star", "xi_star", -loss.lower, "below"),
            ]:
                if constraint in named:
                    both = self._multiplier(pushes) + self._multiplier(constraint)
                    lines.append((own.pop(variable).formula, costs.times(price).equals(both)))
            lines += [(error.formula, (cost(1 / loss.q) * error).equals(ALPHA)) for error in own.values()]
        else:
            assert isinstance(loss, Smooth)
            value = Term(loss.formula.fill(r=own["r"].formula).grouped(PRODUCT), float)
            slope = apply(Formula("d/drᵢ $v", r"\tfrac{d}{d r_i} $v", PRODUCT), float, v=value)
            lines.append((own["r"].formula, (cost(1) * slope).equals(ALPHA)))
        line = Formula("∂L/∂$x = 0:  $says", r"\partial L / \partial $x = 0: \quad $says")
        return [line.fill(x=variable, says=term.formula) for variable, term in lines]

    def _lines(self) -> list[tuple[str, Formula, str]]:
        primal, dual, named = self._primal, self._dual, self._primal.constraints
        split = [self._multiplier(name) for name in ("above", "below") if name in named]
        owners = []
        for name, term in named.items():
            multiplier = self._multiplier(name).formula
            sign = ("free", r"\text{ free}") if term.equality else ("≥ 0", r"\ge 0")
            owners.append(
                (
                    Formula(f"$m {sign[0]}  for  $c", rf"$m {sign[1]} \quad \text{{for}} \quad $c").fill(
                        m=multiplier, c=term.formula
                    ),
                    name,
                )
            )
        if split:
            signed = split[0] - split[1] if len(split) == 2 else split[0] if "above" in named else -split[0]
            owners.append((ALPHA.equals(signed).formula, ""))
        remarks = {
            "The terms in w become the quadratic.": True,
            "Minimizing over the residuals leaves the loss's conjugate.": isinstance(self._objective.loss, Smooth),
            "The slacks' multipliers drop out, and their signs become bounds.": {"slack", "slack_star"} & named.keys(),
            "Only one of a row's two multipliers is positive, so their sum is its size.": self._objective.risk.epsilon,
        }
        sections = {
            "1. Primal": [(Formula("minimize $p", r"\text{minimize } $p").fill(p=primal.objective.formula), "")],
            "2. Multipliers": owners,
            "3. Lagrangian": [(Formula("L = $p", "L = $p").fill(p=self._lagrangian.formula), "")],
            "4. Stationarity": [(formula, "") for formula in self._stationarity()],
            "5. Substitution": [
                (Formula("min L = $p", r"\min L = $p").fill(p=dual.objective.formula), ""),
                *((words(sentence), "") for sentence, applies in remarks.items() if applies),
            ],
            "6. Dual": [
                (Formula("maximize $p", r"\text{maximize } $p").fill(p=dual.objective.formula), ""),
                *((term.formula, name) for name, term in dual.constraints.items()),
            ],
            "where": [
                (formula, "")
                for formula in [programs.matrix_q(self._objective), *programs.definitions(self._objective, dual)]
            ],
        }
        return [(title * (not k), *entry) for title, entries in sections.items() for k, entry in enumerate(entries)]

    def __repr__(self) -> str:
        return table(
            [(title, formula.text + f"   [{name}]" * bool(name)) for title, formula, name in self._lines()], ""
        )

    def latex(self) -> str:
        return aligned([(title, formula, name and f"[{name}]") for title, formula, name in self._lines()])

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def lagrangian(self, **point: Any) -> float:
        """L at any point, feasible or not. Give the variables and multipliers by name; those left out are zero.

        The function is given by `w`, or by `coef` for w = Σ coefᵢ·φ(xᵢ).
        """
        objective, X = self._objective, self._objective.expanded.X
        sizes = dict.fromkeys([*self._primal.per_row, *self.multipliers.values()], objective.size)
        sizes |= {side.variable: side.size for side in programs.side_blocks(objective)} | {"coef": X.shape[0]}
        sizes |= {"b": 1} if objective.intercept else {}
        sizes |= {"w": phi.size} if (phi := objective.kernel.feature_map(X)) else {}
        if not point.keys() <= sizes.keys() or {"w", "coef"} <= point.keys():
            raise InputError(f"The Lagrangian was given {[*point]}. Give any of {[*sizes]}, but not both w and coef.")
        values = {name: _entries(name, point.get(name, 0), size, objective) for name, size in sizes.items()}
        if "w" in point:
            scores, norm = objective.kernel.features(X) @ values["w"], values["w"] @ values["w"]
        else:
            scores = objective.kernel(X) @ values["coef"]
            norm = values["coef"] @ scores
        symbols = constants(objective, values | {"all_scores": scores, "squared_norm": norm})
        return float(cp.Expression.cast_to_const(self._lagrangian.build(symbols)).value)

    def saddle_point(self, tol: float = 1e-8) -> dict[str, Array]:
        """The optimal variables and multipliers, as arguments for `lagrangian`."""
        objective = self._objective
        form = (Primal if objective.kernel.feature_map(objective.X) else Representer)(objective)
        solution = form.solve(tol=tol)
        point = {name: variable.value for name, variable in form.variables.items()}
        point |= {
            self.multipliers[name]: one.dual_value * (-1 if name == "side_equal" else 1)
            for name, one in form.constraints.items()
        }
        if "r" in self._primal.per_row:
            scores = solution.decision_function(objective.X) - objective.offset
            point |= {"r": objective.risk.residuals(scores), "alpha": solution.alpha[objective.rows]}
        return point


def _entries(name: str, given: Any, size: int, objective: Objective) -> Array:
    values = inputs.floats(name, given)
    if size == objective.size and values.shape == objective.data.y.shape:  # with the rows of weight zero
        values = values[objective.rows]
    if values.shape not in ((), (size,)):
        raise InputError(f"{name} has shape {values.shape}. Give one number, or {size}.")
    return np.broadcast_to(values, size)
