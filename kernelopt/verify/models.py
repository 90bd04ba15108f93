"""Checks that compare a model with a related one."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import inputs, statement
from ..arrays import EPS
from ..errors import InputError, NoSolution, NotCertified
from ..kernels import Kernel
from ..kernels.centers import Centers
from ..kernels.domains import PrecomputedRows
from ..losses import Hinge
from ..model import Model
from ..solution import Solution
from .report import Report, require_model, require_own, solved

_WHITENING = 1e-9  # by how much of itself the rounding of a network's features may lower its objective


def _variant(model: Model, **changes: Any) -> Model:
    terms = model._terms._replace(**changes)
    return Model._of(terms, statement.restated(model._objective, terms))


def separability(model: Model, tol: float = 1e-6) -> Report:
    """Some function of this kernel has yᵢf(xᵢ) > 0 on every row. If none has, the note says which rows prevent it.

    The model's loss, C and side constraints play no part.
    """
    require_model(model)
    claim = "Separability: some f in this kernel's space puts every row strictly on its own side."
    if model.classes is None:
        return Report(claim, True, {}, "This model has no classes.", empty=True)
    terms = model._terms._replace(loss=Hinge(), penalty_weight=1.0, loss_weight=np.inf, averaged=False)
    try:
        solution = Model._of(terms, replace(model._objective, **terms._asdict(), sides=None)).solve(tol)
    except NoSolution as error:
        return Report(claim, False, {"rows in the witness": np.count_nonzero(error.witness)}, str(error))
    except NotCertified as error:
        solution = error.solution
    least = solution.table()["margin"][model.sample_weight > 0].min()
    if not least > 0:
        return Report(claim, True, {"least y·f": least}, "float64 can neither show nor refute it here.", empty=True)
    return Report(claim, True, {"least y·f": least, "geometric margin": 1 / np.sqrt(2 * solution.objective)})


def c_lambda_equivalence(model: Model, lam: float | None = None, tol: float = 1e-8) -> Report:
    """The model stated with C has the same minimizer as with λ = 1/(C·Σsᵢ), or with a `lam` that you propose."""
    require_model(model)
    claim = "C and λ: the sum of losses with C and their mean with λ = 1/(C·Σsᵢ) have the same minimizer."
    if not np.isfinite(model.C):
        return Report(claim, True, {}, "C=inf demands zero loss and lam=0 drops the penalty; they differ.", empty=True)
    lam = model.lam if lam is None else inputs.scalar("lam", lam)
    summed = _variant(model, penalty_weight=1.0, loss_weight=model.C, averaged=False).solve(tol)
    averaged = _variant(model, penalty_weight=lam, loss_weight=1 / model._size[1], averaged=True).solve(tol)
    figures = {
        "C": model.C,
        "λ": lam,
        "optimum with C": summed.objective,
        "optimum with λ, over λ": averaged.objective / lam,
    }
    one, two = (solution.decision_function(model.X) - solution.intercept for solution in (summed, averaged))
    reach = np.sqrt(
        np.abs(model.kernel.evaluator(model._objective.X, "exact").whole().diagonal(model._objective.data.points).max())
    )
    tolerance = reach * sum(np.sqrt(2 * gap) for gap in (summed.certificate.gap, averaged.certificate.gap / lam))
    figures |= {"largest score difference": (difference := np.abs(one - two).max()), "tolerance": tolerance}
    # Large features make that tolerance wide, so the one minimizer must also be as good in the other's objective.
    share = model.C * lam * model._size[1]
    excess = averaged.objective / lam + (share - 1) * _mean_loss(averaged) / lam - summed.objective
    allowed = summed.certificate.gap + max(share, 1) * averaged.certificate.gap / lam + tol * summed.objective
    figures |= {"what λ's minimizer loses with C": excess, "its tolerance": allowed}
    return Report(claim, bool(difference <= tolerance and excess <= allowed), figures)


def _mean_loss(solution: Any) -> float:
    risk = solution._objective.risk
    return solution._objective.unit * risk.total(risk.residuals(solution._answer.fit))


def absorbed_bias(model: Model, kernel: Kernel | None = None, tol: float = 1e-8) -> Report:
    """With the kernel k + 1 and no intercept, b is penalized: the optimum rises, by at most b²/2.

    You may propose another `kernel` in place of k + 1.
    """
    require_model(model)
    inputs.instance("kernel", kernel, Kernel | None, "model.kernel + 1")
    claim = "Absorbed bias: a constant feature acts as a penalized intercept."
    if not (model.intercept and model._objective.penalized) or isinstance(model.kernel, Centers):
        return Report(claim, True, {}, "It needs an exact model with an intercept and a penalty.", empty=True)
    free, absorbed = (
        model.solve(tol),
        _variant(model, kernel=(kernel or model.kernel + 1).bind(model._objective.X)[0], intercept=False).solve(tol),
    )
    most, tolerance = (
        free.objective + model._objective.unit * free.intercept**2 / 2,
        free.certificate.gap + absorbed.certificate.gap,
    )
    figures = {
        "free intercept": free.objective,
        "absorbed": absorbed.objective,
        "at most": most,
        "tolerance": tolerance,
    }
    return Report(claim, bool(free.objective - tolerance <= absorbed.objective <= most + tolerance), figures)


def restriction(network: Model, exact: Solution | None = None, tol: float = 1e-6) -> Report:
    """An RBF network with penalty="kernel" is the exact model on a subspace, so its optimum is no lower."""
    require_model(network)
    claim = "Restriction: the network's optimum bounds the exact model's from above."
    if not isinstance(centers := network.kernel, Centers):
        raise InputError("This model is not an RBF network. Give one from ko.rbf_network.")
    require_own(whole := _variant(network, kernel=centers.kernel), exact=exact)
    restricted = network.solve(tol)
    try:
        exact = exact or whole.solve(tol)
    except NoSolution as error:
        return Report(claim, True, {"network": restricted.objective}, f"For the exact model: {error}", empty=True)
    tolerance = exact.certificate.gap + _WHITENING * restricted.objective
    figures = {"network": restricted.objective, "exact": exact.objective, "tolerance": tolerance}
    note = "" if centers.whitened else 'With penalty="ridge" it is a different model, which the claim does not cover.'
    return Report(claim, bool(exact.objective <= restricted.objective + tolerance), figures, note)


def expansion(subject: Model | Solution, X: Any = None, coef: Any = None) -> Report:
    """Predictions are Σ coefⱼ·k(pointsⱼ, x) + b, on the rows of X or else on those points. You may propose `coef`."""
    solution = solved(subject, 1e-6)
    points, own = solution._terms()
    if isinstance(points, PrecomputedRows):  # its coefficients are by column
        points, own = PrecomputedRows(points.values, np.arange(points.shape[1])), solution.coef
    rows = points[:1000] if X is None else solution._predictor.read(X)
    K, coef = solution.kernel(rows, points), own if coef is None else inputs.vector("coef", coef, len(own))
    difference = np.abs(K @ coef + solution.intercept - (scores := solution.decision_function(rows))).max()
    noise = solution.kernel.evaluator(points, "fast").whole().noise
    rounding = 16 * EPS * noise(rows).max() * (noise(points) @ np.abs(coef))
    size = np.abs(scores - solution.intercept).max()
    tolerance = rounding + 1e-10 * size + 16 * EPS * abs(solution.intercept)
    if coef is own and solution._predictor.function.terms() is None and (unit := solution._predictor.penalty_weight):
        # Found in w, the function is this far from the one that its support vectors give.
        apart = solution.certificate.stationarity * np.sqrt(2 * solution.objective / unit)
        tolerance += apart * np.sqrt(solution.kernel.evaluator(rows, "exact").whole().diagonal(rows).max())
    figures = {"hidden units": np.count_nonzero(coef), "largest difference": difference, "tolerance": tolerance}
    claim = "Expansion: f is a weighted sum of kernel values, a two-layer network."
    if size and max(difference, size / 10) < tolerance:
        return Report(claim, True, figures, "Its terms cancel beyond float64's digits. Scale the features.", empty=True)
    return Report(claim, bool(difference <= tolerance), figures)
