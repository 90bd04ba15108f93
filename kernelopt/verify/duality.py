"""Checks that tie the primal to the dual."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import inputs
from ..arrays import EPS, Array, Points, spans
from ..certificate import feasible
from ..constrained.multipliers import solve
from ..errors import InputError, NoSolution, NotCertified, Unavailable
from ..kernels import Kernel
from ..kernels.centers import Centers
from ..losses import Piecewise
from ..model import Model
from ..objective import Objective
from ..solution import Fitted, Solution
from .report import Report, require_model, require_own, solved


def _allowed_gap(solution: Solution, tol: float) -> float:
    """Nothing is allowed to an infeasible function, and its rounding to an objective of zero."""
    certificate, tol = solution.certificate, inputs.tolerance(tol)
    if not np.isfinite(certificate.primal):
        return 0.0
    return max(tol * certificate.primal, 0.0 if certificate.relative_gap else certificate.gap)


def weak_duality(model: Model, alpha: Any = None, coef: Any = None, b: float = 0.0) -> Report:
    """Any feasible α has a dual value no greater than the primal value of any function, given by `coef` and `b`.

    What you leave out is drawn at random. Nothing is repaired, so an α that is not feasible can break the claim.
    """
    require_model(model)
    objective, random = model._objective, np.random.default_rng(0)
    risk, claim = objective.risk, "Weak duality: a feasible dual value is at most any primal value."
    if objective.sides or not objective.penalized:
        return Report(claim, True, {}, "It needs a penalty and no side constraints. Try strong_duality.", empty=True)
    if risk.hard and coef is None:  # a random function would not be feasible
        solution = model.solve()
        coef, b = solution.coef, solution.intercept
    kernel, X, count = objective.kernel, objective.X, objective.size
    if alpha is None:
        size = 1 / kernel.evaluator(X, "exact").whole().diagonal(X).sum() if risk.hard else risk.cost
        multipliers = feasible(risk, size * random.uniform(-1, 1, count), objective.intercept)
    else:
        multipliers = objective.gathered("alpha", alpha) / objective.unit
    v = random.normal(size=count) / count if coef is None else objective.gathered("coef", coef)
    b = inputs.scalar("b", b, signed=True) * objective.intercept - objective.offset
    beta, (lower, upper) = risk.sign * multipliers, risk.box
    scores, implied, sizes = _products(kernel, X, v, beta)
    primal = objective.unit * (v @ scores / 2 + risk.total(risk.residuals(scores + b)))
    if risk.hard and risk.loss.slack(risk.residuals(scores + b)).max() > 1e-6 * risk.scale:
        return Report(claim, True, {}, "With C=inf the function must have zero loss, and this one has not.", empty=True)
    dual = objective.unit * (multipliers @ risk.target - risk.conjugates(multipliers).sum() - beta @ implied / 2)
    tolerance = 1e-12 * (abs(primal) + objective.unit * np.abs(beta) @ sizes)
    miss = max(np.max(lower - multipliers), np.max(multipliers - upper), abs(beta.sum()) * objective.intercept, 0)
    figures = {"primal": primal, "dual": dual, "dual infeasibility": objective.unit * miss, "tolerance": tolerance}
    note = "This α is not feasible, so the claim does not cover it." * bool(miss > 1e-9 * np.abs(beta).sum())
    return Report(claim, bool(dual <= primal + tolerance), figures, note)


def _products(kernel: Kernel, X: Points, v: Array, beta: Array) -> Array:
    """K·v, K·β and the size of the terms that are summed for the second, without holding K."""
    if isinstance(kernel, Centers):
        features = kernel.features(X)
        return np.array([A @ (u @ A) for A, u in ((features, v), (features, beta), (abs(features), abs(beta)))])
    blocks = (kernel(X[rows], X) for rows in spans(len(v), 1 + 2**24 // len(v)))
    return np.hstack([[K @ v, K @ beta, np.abs(K) @ np.abs(beta)] for K in blocks])


def strong_duality(
    model: Model, primal: Solution | None = None, dual: Solution | None = None, tol: float = 1e-6
) -> Report:
    """The least value of the primal equals the greatest of the dual.

    The two programs are solved apart, unless you give a solution to stand for one. Without a finite φ the
    representer problem stands for the primal.
    """
    require_model(model)
    form = model.dual()
    require_own(model, primal=primal, dual=dual)
    dual = dual or form.solve(tol=tol)  # first, since its size limit is the tighter
    if primal is None:
        primal = (model.representer() if model.kernel.dimension(model.X) is None else model.primal()).solve(tol=tol)
    lowest = primal.objective
    form.variables["alpha"].value = alpha = dual.alpha[model.sample_weight > 0]
    highest = form.problem.objective.value if not model._objective.sides else np.nan
    X = model._objective.X
    lengths = np.sqrt(model.kernel.evaluator(X, "exact").whole().diagonal(X))
    rounding = 4 * EPS * (np.abs(alpha) @ lengths) ** 2 / model._objective.unit
    # CVXPY's value is NaN if α/C is a hair outside the conjugate's domain, and αᵀQα loses digits on unscaled features.
    if np.isnan(highest) or (tol * lowest < rounding and abs(highest - dual.certificate.dual) <= rounding):
        highest = dual.certificate.dual
    tolerance = 2 * inputs.tolerance(tol) * lowest  # each side is within tol of the optimum
    figures = {"primal": lowest, "dual": highest, "difference": lowest - highest, "tolerance": tolerance}
    holds = abs(lowest - highest) <= tolerance < np.inf
    return Report("Strong duality: the primal and the dual have the same optimum.", bool(holds), figures)


def kkt(subject: Model | Solution, tol: float = 1e-6) -> Report:
    """The Karush–Kuhn–Tucker conditions hold at a solution, or at a model's `solve(tol)`."""
    certificate = (solution := solved(subject, tol)).certificate
    weight = "λ·" * (solution._predictor.penalty_weight != 1)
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
        f"KKT conditions: {weight}w = Σ αᵢyᵢφ(xᵢ), both points are feasible, and each αᵢ is a slope of its row's loss.",
        not failed,
        figures | {"tolerance": tol, "tolerance on stationarity": np.sqrt(tol)},
        f"Too large: {', '.join(failed)}." if failed else "",
    )


def complementary_slackness(subject: Model | Solution, tol: float = 1e-6) -> Report:
    """Row by row, αᵢ/C is a slope of the loss at that row's residual.

    For the SVM: α = 0 outside the margin, α = C inside it, and anything between only on it.
    """
    solution = solved(subject, tol)
    table, tolerance = solution.table(), _allowed_gap(solution, tol)
    shares = table["gap_share"] if "gap_share" in table else solution.certificate.shares  # which says why it has none
    worst, where = int(shares.argmax()), next(iter(table))
    figures: dict[str, Any] = {
        f"{role} rows": int(np.sum(table["role"] == role)) for role in ("inactive", "free", "bounded")
    }
    figures |= {"worst row": worst, f"its {where}": table[where][worst], "its α": table["alpha"][worst]}
    figures |= {"its share of the gap": shares[worst], "tolerance": tolerance}
    claim = "Complementary slackness: each αᵢ is the one that its row's residual calls for."
    return Report(claim, bool(shares[worst] <= tolerance), figures)


def sensitivity(model: Model, row: int | None = None, solution: Solution | None = None, tol: float = 1e-8) -> Report:
    """αᵢ is the rate at which the optimum rises as row i's required margin, or its target, is raised.

    The model is solved again on either side. The row is by default the one with the largest α that is not at a bound.
    """
    require_model(model)
    require_own(model, solution=solution)
    objective, solution = model._objective, solution or model.solve(tol)
    alpha, free = np.asarray(solution.alpha), np.asarray(solution.free)  # which may be Dask's
    if row is None:
        candidates = free if len(free) else objective.rows
        row = int(candidates[np.abs(alpha[candidates]).argmax()])
    if (row := inputs.whole("row", row, 0)) not in objective.rows:
        raise InputError(f"row={row} is not a training row of positive weight. Give one that is.")
    step, nudge = 1e-2 * objective.risk.scale, np.zeros(len(model.y))
    nudge[row] = -step * (model.y[row] if model.loss.classifies else 1)
    (low, middle, high), gaps = np.transpose([_optimum(objective, side * nudge, tol) for side in (-1, 0, 1)])
    # The optimum is convex in the target, so its slope lies between these two.
    below, above = (middle - low) / step, (high - middle) / step
    tolerance = (gaps.sum() + _allowed_gap(solution, tol)) / step
    figures = {"row": row, "α": alpha[row], "slope below": below, "slope above": above, "tolerance": tolerance}
    holds = below - tolerance <= alpha[row] <= above + tolerance
    empty = bool(low == high == np.inf)
    note = "No function has zero loss once this row's target moves." * empty
    return Report("Sensitivity: αᵢ is the price of demanding more of row i.", bool(holds), figures, note, empty)


def _optimum(objective: Objective, baseline: Array, tol: float) -> tuple[float, float]:
    """And its gap. It is infinite where zero loss is demanded and out of reach."""
    try:
        found = solve(replace(objective, baseline=baseline), None, None, inputs.Limits(inputs.tolerance(tol)))
    except NoSolution:
        if not (objective.risk.hard and baseline.any()):
            raise
        return np.inf, 0.0
    except NotCertified as error:  # a larger gap only widens the check's tolerance
        if not (found := error.solution).certificate.shortfall <= 1e-5:
            raise
    return found.objective, found.certificate.gap


def intercept_recovery(subject: Model | Solution, rows: Any = None, tol: float = 1e-6) -> Report:
    """Each free support vector s gives the intercept: for the SVM, b = yₛ − w·φ(xₛ). Other `rows` need not."""
    solution, claim = solved(subject, tol), "Intercept recovery: each free support vector determines b."
    if not isinstance(solution, Fitted):
        raise Unavailable("This solution does not hold its training rows. Give one that was found in memory.")
    objective, (low, high) = solution._objective, solution.intercept_interval
    if (rows := solution.free if rows is None else np.ravel(rows)).dtype == bool:
        rows = np.flatnonzero(inputs.per_row("rows", rows, len(objective.data.y)))
    if not np.isin(rows, objective.rows).all():
        raise InputError(f"rows={rows.tolist()} are not all training rows of positive weight. Give some that are.")
    rows = rows.astype(int)
    if not (objective.intercept and isinstance(objective.loss, Piecewise) and len(rows)):
        note = "It needs an intercept, a piecewise loss and a free support vector. Without the last, b is an interval."
        return Report(claim, True, {"least b": low, "greatest b": high}, note, empty=True)
    risk, alpha = objective.risk_of(rows), solution.alpha[rows] / objective.unit
    scores = solution.decision_function(objective.data.points[rows]) - solution.intercept
    implied = (
        risk.sign * (risk.target - risk.epsilon * np.sign(alpha) - risk.stiffness * alpha) + objective.offset - scores
    )
    # A row that misses by d has a share of the gap of at least d times its α's room to move.
    allowed = _allowed_gap(solution, tol) / objective.unit
    room = np.minimum(np.abs(alpha), np.minimum(alpha - risk.box[0], risk.box[1] - alpha))
    tolerances = np.sqrt(2 * allowed * risk.stiffness) + allowed / np.where(
        room > 0, room, np.abs(solution.alpha).max() / objective.unit or 1
    )
    worst = int(np.argmax(np.abs(implied - solution.intercept) / (tolerances + 1e-300)))
    figures = {"rows": len(rows), "intercept": solution.intercept, f"b from row {rows[worst]}": implied[worst]}
    holds = abs(implied[worst] - solution.intercept) <= tolerances[worst]
    return Report(claim, bool(holds), figures | {"tolerance": tolerances[worst]})
