"""The duality gap of a primal point and a dual point.

For a feasible α the gap is a sum of terms ≥ 0, so nothing cancels and no term needs an absolute tolerance:

    primal − dual = ½‖w − Σ αᵢyᵢφ(xᵢ)‖² + Σ costᵢ·[ℓ(rᵢ) + ℓ*(aᵢ) − aᵢrᵢ],   aᵢ = αᵢ/costᵢ
"""

from dataclasses import dataclass, field
from math import isfinite
from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, length, where_true
from ..losses import Piecewise
from ..objective import Objective, Risk
from ..spaces import WIDEST, FeatureSpace, Function, Space
from .intercept import best_intercepts
from .multipliers import balanced, feasible, realigned
from .record import Certificate, ratio

_NEAR = 0.02  # a row this close to being in doubt would be so for the next candidate
_INTERPOLATES = "zero loss holds only to the primal infeasibility shown, since it cannot hold exactly in float64"
_UNPENALIZED = "with no penalty, the dual's equalities hold only to the dual infeasibility shown"
_ZERO = "the objective is zero to within rounding, which counts as a gap of zero"


@dataclass(frozen=True, eq=False)
class Answer:
    """A judged candidate, in C units and on the rows of positive weight.

    `scores` lack the intercept, and may be rough for rows of zero loss and zero α.
    """

    function: Function
    b: float
    b_interval: tuple[float, float]
    alpha: Array
    scores: Array
    certificate: Certificate
    gamma: Array = field(default_factory=lambda: np.empty(0))  # the side constraints' multipliers

    @property
    def fit(self) -> Array:
        """The scores of the rows that have a loss, with the intercept."""
        return self.scores[: len(self.alpha)] + self.b


def better(first: Answer | None, second: Answer | None) -> Answer | None:
    answers = [answer for answer in (first, second) if answer]
    known = [answer.certificate for answer in answers]
    if all(one.shortfall >= 1 and not one.primal_infeasibility and one.primal < np.inf for one in known):
        return min(answers, key=lambda answer: answer.certificate.primal, default=None)  # neither proves anything
    return min(answers, key=lambda answer: (answer.certificate.shortfall, answer.certificate.gap))


class _Point(NamedTuple):
    """A primal point, `scale` times the candidate, with its gap to α."""

    scale: float
    r: Array
    noise: Array
    primal: float
    distance: float
    shares: Array
    gap: float


def _point(
    risk: Risk,
    scores: Array,
    noise: Array,
    norm: float,
    alpha: Array,
    distance: float,
    eps: float = EPS,
    enough: float = 0.0,
) -> _Point:
    """The candidate if its relative gap is small `enough`, or else the better of it and its rescaling that clears the
    margins which it misses by a hair.

    Such a miss costs C times its size, which swamps the objective when C is huge and is infinite when hard.
    """
    conjugates = risk.conjugates(alpha)

    def scaled(scale: float, noise: Array) -> _Point:
        r, apart = risk.residuals(scores if scale == 1 else scale * scores), distance
        if stretch := scale - 1:  # expand ‖(w − Σ αᵢyᵢφ(xᵢ)) + stretch·w‖²
            along = stretch * (norm**2 - (risk.sign * alpha) @ scores) + 2 * abs(stretch) * np.abs(alpha * noise).sum()
            apart = np.sqrt(abs(distance**2 + (stretch * norm) ** 2 + 2 * min(along, abs(stretch) * distance * norm)))
        shares = risk.shares(r, alpha, conjugates, losses := risk.losses(r))
        worst = _worst_total(risk, r, noise, alpha, conjugates, shares) if noise.any() else shares.sum()
        return _Point(scale, r, noise, (scale * norm) ** 2 / 2 + losses.sum(), apart, shares, worst + apart**2 / 2)

    plain = scaled(1.0, noise)
    if not risk.has_margins or (not risk.hard and plain.gap < enough * plain.primal):
        return plain
    noise = noise * (EPS / eps)  # rescaling rounds v to float64, however precise the scores are
    misses = (plain.r + 4 * noise)[(alpha < risk.box[1] / 2) & ((alpha != 0) | (plain.r + noise > 0))]
    miss = misses[risk.hard | (misses < 1e-2)].max(initial=-np.inf if risk.hard else 0)
    if miss >= risk.loss.margin:
        return plain._replace(primal=np.inf, gap=np.inf)
    if miss == 0:
        return plain
    scale = risk.loss.margin / (risk.loss.margin - miss) * (1 + 2 * EPS)
    cleared = scaled(scale, scale * noise * np.where(alpha != 0, 2, 1.02))
    return cleared if risk.hard or cleared.gap < plain.gap else plain


def _worst_total(risk: Risk, r: Array, noise: Array, alpha: Array, conjugates: Array, shares: Array) -> float:
    """The sum of the shares, if each residual is off by its noise in the worse direction."""
    if risk.loss.quadratic and not risk.hard:  # the root of that sum is a distance in r
        return (np.sqrt(shares.sum()) + np.sqrt(risk.total(noise))) ** 2
    return np.maximum(*(risk.shares(r + off, alpha, conjugates) for off in (noise, -noise))).sum()


def estimate(risk: Risk, scores: Array, squared_norm: float, alpha: Array) -> tuple[float, float]:
    """The primal value and the gap, trusting an engine's own scores (intercept included). It proves nothing."""
    point = _point(risk, scores, np.zeros(1), np.sqrt(abs(squared_norm)), risk.boxed(alpha), 0.0)
    return point.primal, point.gap


def training_scores(space: Space, v: Array, alpha: Array) -> tuple[Array, Array, tuple[float, float]]:
    """The scores of v, how far each may be off, and the best intercepts for them.

    A row with α = 0 that is well inside its zone of zero loss adds nothing to the gap, whatever its exact score.
    For such rows, and no others, a space may give a rough score with a wide error bound.
    """
    risk, intercept = space.objective.risk, space.objective.intercept
    needed = alpha != 0 if isinstance(risk.loss, Piecewise) else np.ones(len(alpha), bool)
    while True:
        scores, noise, precise = space.screened(v, needed)
        usable = intercept and isfinite(scores.dot(scores))
        # The rough rows have no say in b if they turn out to have no loss.
        everyone = risk.hard or precise.all() or not alpha.any()
        voters = (risk, scores) if everyone else (risk.take(rows := where_true(precise)), scores[rows])
        low, high = best_intercepts(*voters) if usable else (0.0, 0.0)
        if precise.all():
            return scores, noise, (low, high)
        assert isinstance(risk.loss, Piecewise)
        r, blur = risk.residuals(scores + (low + high) / 2), 1.05 * noise + (high - low) / 2
        room = np.minimum(r - risk.loss.free_zone[0], risk.loss.free_zone[1] - r) - blur
        if (precise | (room >= 0)).all():
            return scores, noise, (low, high)
        needed = precise | ~(room >= _NEAR * risk.scale)


def judge(space: Space, v: Array, alpha: Array, tol: float) -> Answer:
    """Certify the function v against the multipliers α. Neither is trusted; both may come back improved."""
    objective = space.objective
    risk = objective.risk
    if constant_suffices(objective) or not isfinite(v.sum() + alpha.sum()):
        v, alpha = np.zeros_like(v), np.zeros_like(alpha)
    v = space.simplified(v)
    alpha = feasible(risk, alpha, objective.intercept)
    scores, noise, (low, high) = training_scores(space, v, alpha)
    if not isfinite(scores.dot(scores)):
        return judge(space, np.zeros_like(v), np.zeros_like(alpha), tol)
    b = (low + high) / 2
    shifted = scores + b
    noise = noise + EPS * (abs(b) + np.abs(shifted)) if v.any() else noise
    norm = np.sqrt(space.squared_norm(v, scores)) if objective.penalized else 0.0
    assumptions, unbalanced = objective.assumptions, 0.0
    if objective.penalized:
        alpha, point = _with_penalty(space, v, shifted, noise, norm, alpha, tol)
    else:
        alpha, point, unbalanced = _without_penalty(space, scores, b, noise, alpha, tol)
        assumptions += (_UNPENALIZED,) * bool(alpha.any())

    excess = abs(float(risk.sign @ alpha)) * objective.intercept
    # The objective's own value is a sum over rows of errors that are themselves sums, all of random sign.
    value_noise = 2 * length(alpha * point.noise) / np.sqrt(np.count_nonzero(v) or 1) + 8 * EPS * point.primal
    gap = point.gap + excess * (abs(b) + risk.scale) + value_noise
    missed = float(risk.loss.slack(point.r).max()) / risk.scale if risk.hard else 0.0
    if risk.hard and not risk.has_margins:
        missed += float(point.noise.max()) / risk.scale
        assumptions += (_INTERPOLATES,)
    relative_gap, complementarity = ratio(gap, point.primal), ratio(point.shares.sum(), point.primal)
    if relative_gap > tol and not norm and _is_rounded_zero(risk, point, tol):
        relative_gap, complementarity, assumptions = 0.0, 0.0, (*assumptions, _ZERO)

    dual = point.primal - gap if isfinite(point.primal) and isfinite(gap) else 0.0
    unbalanced = max(unbalanced, ratio(excess, np.abs(alpha).sum()))
    certificate = Certificate(
        primal=float(objective.unit * point.primal),
        dual=float(objective.unit * dual),
        gap=float(objective.unit * gap) if gap >= 0 else np.inf,
        relative_gap=relative_gap,
        tol=tol,
        rounding=float(objective.unit * max(gap - point.shares.sum() - point.distance**2 / 2, 0)),
        stationarity=ratio(point.distance, np.sqrt(2 * point.primal)) if objective.penalized else unbalanced,
        complementarity=complementarity,
        primal_infeasibility=missed,
        dual_infeasibility=unbalanced,
        assumptions=assumptions,
        per_row=objective.spread(objective.unit * point.shares),
    )
    scale, interval = point.scale, (float(point.scale * low), float(point.scale * high))
    if risk.hard and risk.has_margins:  # the rescaled margins leave b no room
        interval = (float(scale * b),) * 2
    return Answer(space.function(scale * v), float(scale * b), interval, alpha, scale * scores, certificate)


def _with_penalty(
    space: Space, v: Array, scores: Array, noise: Array, norm: float, alpha: Array, tol: float
) -> tuple[Array, _Point]:
    risk = space.objective.risk
    distance = space.distance(v, risk.signed(alpha), negligible=np.sqrt(tol) * norm / 100)
    point = _point(risk, scores, noise, norm, alpha, distance, space.eps, 0.9 * tol)
    if (
        isinstance(space, FeatureSpace)
        and distance**2 > tol * point.primal
        and _worth_realigning(space, alpha, distance)
    ):
        moved, radius, distance = realigned(space, v, alpha, point.primal)
        other = _point(risk, scores, noise, norm, moved, distance)
        widening = np.maximum(*(risk.shares(other.r, moved + off) for off in (radius, -radius))) - other.shares
        if (gap := other.gap + np.abs(widening).sum()) < point.gap:
            return moved, other._replace(gap=gap)
    return alpha, point


def _worth_realigning(space: FeatureSpace, alpha: Array, distance: float) -> bool:
    """It factors the features, so a wide φ gets it only if rounding is what keeps w and α apart."""
    width = space.matrix.shape[1]
    return width <= 300 or (width <= WIDEST and 1e4 * float(np.linalg.norm(space.lift_noise(alpha))) > distance)


def _without_penalty(
    space: Space, scores: Array, b: float, noise: Array, alpha: Array, tol: float
) -> tuple[Array, _Point, float]:
    """Also by how much α misses Σ αᵢyᵢφ(xᵢ) = 0."""
    risk, intercept = space.objective.risk, space.objective.intercept
    columns = np.hstack([space.span.basis, np.ones((len(alpha), int(intercept))) / np.sqrt(len(alpha))])
    alpha = feasible(risk, balanced(risk, alpha, columns), intercept)
    unbalanced = ratio(space.reachable_part(risk.sign * alpha), float(np.linalg.norm(alpha)))
    point = _point(risk, scores + b, noise, 0.0, alpha, 0.0)
    point = point._replace(gap=point.gap + abs((risk.sign * alpha) @ scores))
    if point.gap >= point.primal or unbalanced > tol:  # α = 0 always proves that the optimum is ≥ 0
        return 0 * alpha, _point(risk, scores + b, noise, 0.0, 0 * alpha, 0.0), 0.0
    return alpha, point, unbalanced


def constant_suffices(objective: Objective) -> bool:
    """Whether w = 0 has zero loss. No relative gap could confirm a solver's approximation of that."""
    if objective.loss.classifies or not isinstance(objective.loss, Piecewise):
        return False
    (least, most), target = objective.loss.free_zone, objective.risk.target
    return (
        target.max() - target.min() <= most - least
        if objective.intercept
        else least <= target.min() and target.max() <= most
    )


def _is_rounded_zero(risk: Risk, point: _Point, tol: float) -> bool:
    """Whether residuals the size of the rounding error explain the whole loss, and that loss is negligible."""
    if not isinstance(risk.loss, Piecewise) or risk.hard:
        return False
    blur = 16 * (point.noise + EPS * risk.scale)
    allowance = max(
        risk.total(end + np.sign(side) * blur)
        for end, side in zip(risk.loss.free_zone, (-1, 1), strict=True)
        if np.isfinite(end)
    )
    return bool(point.primal <= allowance and blur.max() <= tol * risk.scale)
