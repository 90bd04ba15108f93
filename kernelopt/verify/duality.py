"""Checks that tie the primal to the dual."""

import numpy as np

from .. import inputs
from ..model import Model
from ..solution import Solution
from .report import Report


def strong_duality(
    model: Model, primal: Solution | None = None, dual: Solution | None = None, tol: float = 1e-6
) -> Report:
    """The least value of the primal equals the greatest of the dual.

    The two programs are solved apart, unless you give a solution to stand for one. Without a finite φ the
    representer problem stands for the primal.
    """
    form = model.dual()
    if primal is None:
        primal = (model.representer() if model.kernel.dimension(model.X) is None else model.primal()).solve(tol=tol)
    lowest, dual = primal.objective, dual or form.solve(tol=tol)
    form.variables["alpha"].value = dual.alpha[model.sample_weight > 0]
    highest = form.problem.objective.value
    if np.isnan(highest):  # rounding took α/C just outside the domain of the conjugate
        highest = dual.certificate.dual
    tolerance = 2 * inputs.tolerance(tol) * lowest  # each side is within tol of the optimum
    figures = {"primal": lowest, "dual": highest, "difference": lowest - highest, "tolerance": tolerance}
    holds = abs(lowest - highest) <= tolerance < np.inf
    return Report("Strong duality: the primal and the dual have the same optimum.", bool(holds), figures)


def kkt(subject: Model | Solution, tol: float = 1e-6) -> Report:
    """The Karush–Kuhn–Tucker conditions hold at a solution, or at a model's `solve(tol)`."""
    certificate = (subject.solve(tol) if isinstance(subject, Model) else subject).certificate
    tol = inputs.tolerance(tol)
    # Stationarity enters the gap squared; the other conditions enter it directly.
    conditions = {
        "stationarity": (certificate.stationarity, np.sqrt(tol)),
        "complementary slackness": (certificate.complementarity, tol),
        "primal feasibility": (certificate.primal_infeasibility, tol),
        "dual feasibility": (certificate.dual_infeasibility, tol),
    }
    failed = [name for name, (residual, limit) in conditions.items() if not residual <= limit]
    figures = {name: residual for name, (residual, _) in conditions.items()}
    return Report(
        "KKT conditions: w = Σ αᵢyᵢφ(xᵢ), both points are feasible, and each αᵢ is a slope of its row's loss.",
        not failed,
        figures | {"tolerance": tol, "tolerance on stationarity": np.sqrt(tol)},
        f"Too large: {', '.join(failed)}." if failed else "",
    )
