"""Solving a form that carries the user's own CVXPY constraints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import Array
from ..certificate import Answer, Certificate, snapped
from ..errors import NotCertified
from ..losses import Piecewise
from ..solution import Fitted, Solution
from . import solvers

if TYPE_CHECKING:
    from .form import Form

_NO_GAP = "nothing: the program has added CVXPY constraints, so no gap is claimed and only its residuals are checked"


def solve(form: Form, names: list[str], tol: float, options: dict[str, Any]) -> Solution:
    """A solver's answer as it stands, provided that the changed program's relative KKT residuals are within tol."""
    problem, found = form._textbook.problem, []
    names = names if problem.is_qp() else names[:1]
    for name in names:
        for number, settings in enumerate(solvers.settings(name, tol)):
            if outcome := solvers.run(problem, name, settings | (options if name == names[0] else {}), number > 0):
                found.append(Fitted(form._objective, _answer(form, _residuals(name, *outcome), tol), name))
                if not _largest_residual(found[-1]) > tol:
                    return found[-1]
    raise NotCertified(
        f"{' and '.join(names)} found no point that meets the changed program's KKT conditions within tol={tol:g}. "
        "Check that the added constraints do not make it infeasible. It is solved as written, so standardize the "
        "features and the targets.",
        min(found, key=_largest_residual, default=None),
    )


def _largest_residual(solution: Solution) -> float:
    certificate = solution.certificate
    return np.nanmax([certificate.stationarity, certificate.complementarity, certificate.primal_infeasibility])


def _answer(form: Form, residuals: tuple[float, float], tol: float) -> Answer:
    objective, instance, space = form._objective, form._textbook, form._space
    v = form._function(instance)
    function, scores = space.function(v.copy()), space.scores(v)
    b = float(instance.value("b") if "b" in form.variables else instance.multiplier("balance"))
    b -= function.shift + objective.offset
    r = objective.risk.residuals(scores[: objective.size] + b)
    certificate = Certificate(
        primal=float(instance.problem.value),
        dual=-np.inf,
        gap=np.inf,
        relative_gap=np.inf,
        tol=tol,
        rounding=0.0,
        stationarity=residuals[0],
        complementarity=residuals[1],
        primal_infeasibility=float(_missed(instance.problem.constraints)),
        assumptions=(*objective.assumptions, _NO_GAP),
    )
    alpha = _tidied(form, form._multipliers(instance, r), r, tol)
    return Answer(function, b, (b, b), alpha, scores, certificate, form._gamma(instance))


def _missed(constraints: Iterable[cp.Constraint]) -> float:
    """The largest relative violation."""
    return max(
        np.max(one.violation()) / (1 + max(np.abs(side.value).max() for side in one.args)) for one in constraints
    )


def _tidied(form: Form, alpha: Array, r: Array, tol: float) -> Array:
    """α with exact zeros and bounds where it is near them, as far as the constraints on it allow."""
    objective, size = form._objective, np.abs(alpha).max()
    if not isinstance(objective.loss, Piecewise):
        return alpha
    exact = np.where(np.abs(alpha) <= tol * size, 0, snapped(objective.risk, alpha, r))
    for reach in (np.sqrt(tol), tol):
        tidy = np.where(np.abs(exact - alpha) <= reach * size, exact, alpha)
        if not form._program.maximizes or _allows(form, objective.unit * tidy, tol):
            return tidy
    return alpha


def _allows(form: Form, alpha: Array, tol: float) -> bool:
    variable = form.variables["alpha"]
    solved, variable.value = variable.value, alpha
    missed, variable.value = _missed(form._extra.values()), solved
    return missed <= tol


def _residuals(solver: str, data: dict[str, Any], raw: Any) -> tuple[float, float]:
    """Stationarity and complementarity of min ½xᵀPx + cᵀx subject to b − Ax in a cone, which is what the solver got.

    They are NaN for a solver whose multipliers CVXPY does not hand over in this form.
    """
    if solver == cp.CLARABEL:
        x, z, c, A, b = np.array(raw.x), np.array(raw.z), data["c"], data["A"], data["b"]
    elif solver == cp.OSQP:
        x, z, c, A, b = raw.x, raw.y, data["q"], sparse.vstack([data["A"], data["F"]]), np.append(data["b"], data["G"])
    else:
        return np.nan, np.nan
    bend: Array = data["P"] @ x if "P" in data else 0 * x
    parts = np.array([bend, c, A.T @ z])
    size = abs(x @ bend) + abs(c @ x) + abs(b @ z) + 1e-300
    return float(np.abs(parts.sum(axis=0)).max() / (np.abs(parts).max() + 1e-300)), float(abs(z @ (b - A @ x)) / size)
