"""The duality gap under side constraints A·f ≥ level, whose multipliers are γ.

To the terms in gap.py it adds Σ γⱼ·(A·f − level)ⱼ, and w is compared with Σ αᵢyᵢφ(xᵢ) + Σ γⱼψⱼ.
"""

import numpy as np

from ..arrays import EPS, Array
from ..spaces import FeatureSpace
from ..spaces.constrained import SideSpace
from .gap import Answer
from .intercept import best_intercepts
from .multipliers import feasible
from .record import Certificate, ratio

_ASSUMPTION = "the side constraints hold to the primal infeasibility shown"


def allowed_intercepts(side: SideSpace, scores: Array) -> tuple[float, float]:
    """The best intercepts among those that the constraints allow, or the one that misses them by least."""
    objective = side.objective
    if not objective.intercept:
        return 0.0, 0.0
    tilted = side.tilt != 0
    limits, rising = ((side.level - side.values(scores, 0)) / side.tilt)[tilted], side.tilt[tilted] > 0
    equal = side.sides.equal[tilted]
    least, most = limits[rising | equal].max(initial=-np.inf), limits[~rising | equal].min(initial=np.inf)
    if least >= most:
        return ((least + most) / 2,) * 2
    low, high = np.clip(best_intercepts(objective.risk, scores[: objective.size]), least, most)
    return float(low), float(high)


def judge(side: SideSpace, v: Array, alpha: Array, gamma: Array, tol: float) -> Answer:
    objective, space, sides = side.objective, side.space, side.sides
    risk, size = objective.risk, objective.size
    if not np.isfinite(v @ v + alpha.sum() + gamma.sum()):
        v, alpha, gamma = np.zeros_like(v), np.zeros_like(alpha), np.zeros_like(gamma)
    scores, noise = side.scores(v, gamma)
    gamma = np.where(sides.equal, gamma, np.maximum(gamma, 0)) * ~side.idle
    alpha = feasible(risk, alpha, objective.intercept, -side.tilt @ gamma)
    low, high = allowed_intercepts(side, scores)
    b = (low + high) / 2
    noise = noise + EPS * (abs(b) + np.abs(scores + b))
    r, norm = risk.residuals(scores[:size] + b), np.sqrt(space.squared_norm(v, scores))
    distance = space.distance(v, objective.coefficients(alpha, gamma), negligible=np.sqrt(tol) * norm / 100)
    primal, shares = norm**2 / 2 + risk.total(r), risk.shares(r, alpha)

    values, blur = side.values(scores, b), abs(sides.A) @ noise
    # A missed constraint's term is negative. Its size counts, so that the objective is near the optimum either way.
    complementarity = shares.sum() + np.abs(gamma) @ np.abs(values - side.level)
    excess = abs(float(risk.sign @ alpha + side.tilt @ gamma)) * objective.intercept
    worst = np.maximum(*(risk.shares(r + off, alpha) for off in (noise[:size], -noise[:size]))).sum() - shares.sum()
    rounding = worst + np.abs(gamma) @ blur + excess * (abs(b) + risk.scale) + 8 * EPS * primal
    gap = distance**2 / 2 + complementarity + rounding
    # A difference of nearby values is small for every function, so its miss is measured against its own reach.
    usual = max(norm, risk.scale / np.sqrt(space.gram.diagonal.mean() or 1))
    own = np.where(side.idle, np.inf, side.lengths * usual + np.abs(side.tilt) * risk.scale)
    reach = np.minimum(sides.sizes * risk.scale, own)
    misses = sides.misses(values, side.level) + blur * (side.lengths > 0 if isinstance(space, FeatureSpace) else 1)
    missed = float(np.max(misses / (np.maximum(reach, np.abs(side.level)) + 1e-300)))
    if risk.hard:
        missed = max(missed, float((risk.loss.slack(r) + noise[:size]).max()) / risk.scale)
    unit = objective.unit
    certificate = Certificate(
        primal=float(unit * primal),
        dual=float(unit * (primal - gap)),
        gap=float(unit * gap),
        relative_gap=ratio(gap, primal) if primal or alpha.any() or gamma.any() else 0.0,
        tol=tol,
        rounding=float(unit * rounding),
        stationarity=ratio(distance, np.sqrt(2 * primal)),
        complementarity=ratio(complementarity, primal),
        primal_infeasibility=missed,
        dual_infeasibility=ratio(excess, np.abs(alpha).sum() + np.abs(gamma) @ sides.sizes),
        assumptions=(*objective.assumptions, _ASSUMPTION),
        per_row=objective.spread(objective.unit * shares),
    )
    return Answer(space.function(v), b, (low, high), alpha, scores, certificate, gamma)
