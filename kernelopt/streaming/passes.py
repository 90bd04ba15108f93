"""What one block of rows adds to the objective, its derivatives and its duality gap.

A candidate is (w, b) and a smoothing width. Its multipliers are the smoothed loss's slopes at its residuals, so
nothing per row is ever stored, and a lost worker loses nothing.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import EPS, Array, Points, spans
from ..kernels.centers import Centers
from ..kernels.tiles import scratch
from ..losses import Loss, Piecewise
from ..objective import Risk
from ..rows import Block

HEIGHT = 2**15  # rows in a block
SHRINK = 1e-3
_SHARP = 300


class Sums(NamedTuple):
    risk: float
    smoothed_risk: float
    shares: float
    worst_shares: float  # with each score at the worse end of its rounding error
    shrunk_shares: float  # with each multiplier smaller by the fraction SHRINK
    pulls: Array  # Σ βᵢ·(activationsᵢ, 1), over the positive βᵢ, the negative, and those on a rounded kink
    pull_noise: float  # Σ |βᵢ|·noise(xᵢ)
    stiffness: float  # Σ hᵢ
    hessian: Any  # an estimate of Σ hᵢ·(φᵢ, 1)·(φᵢ, 1)ᵀ, or of the same for the activations
    support: int
    bounded: int


def add(one: Sums, two: Sums) -> Sums:
    return Sums(*map(operator.add, one, two, strict=True))


class _Smoothed(Piecewise):
    def __init__(self, loss: Piecewise, q: float) -> None:
        self.lower, self.upper, self.epsilon, self.q = loss.lower, loss.upper, loss.epsilon, q


def first_width(loss: Loss, scale: float) -> float:
    """For a kink, or a parabola that is as good as one beside residuals of this size."""
    if not isinstance(loss, Piecewise) or not loss.q:
        return 0.0 if loss.differentiable else scale / 3
    width = scale / 3 / max(-loss.lower, loss.upper)
    return width if width > _SHARP * loss.q else 0.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point of the problem ½‖w‖² + cost·Σ sᵢ·ℓ(rᵢ). It carries no rows, so it is all that travels to a worker."""

    kernel: Centers
    loss: Loss
    classes: Array | None
    cost: float
    offset: float  # taken from regression targets
    scale: float  # of the residuals before training
    theta: Array  # w, then b
    width: float = 0.0  # of the parabola that rounds a kink
    reach: float = np.inf  # from the offset, to which targets are drawn in

    def at(self, theta: Array) -> Candidate:
        return replace(self, theta=theta)

    @property
    def smoothed(self) -> Loss:
        return _Smoothed(self.loss, self.width) if self.width and isinstance(self.loss, Piecewise) else self.loss

    def read(self, block: Block) -> tuple[Points, Risk]:
        X = block.X if sparse.issparse(block.X) or block.X.ndim == 1 else np.asarray(block.X, np.float64)
        y = np.asarray(block.y, np.float64) if self.classes is None else np.where(block.y == self.classes[1], 1.0, -1.0)
        y = y if self.reach == np.inf else y.clip(self.offset - self.reach, self.offset + self.reach)
        return X, Risk.of(self.loss, y, self.cost * np.asarray(block.weights, np.float64), self.offset)

    def scores(self, X: Points, *thetas: Array) -> Array:
        """A column of scores for each θ."""
        (evaluator, right, P, *_), stacked = self.kernel.hidden_layer(), np.column_stack(thetas)
        return evaluator.product(evaluator.lazy_left(X), right, P @ stacked[:-1]) + stacked[-1]

    def sums(self, rate: float, by_row: bool, block: Block) -> Sums:
        """Each row enters the Hessian's sample with probability `rate` times its h, as φ if `by_row`."""
        (X, risk), smoothed = self.read(block), self.smoothed
        evaluator, right, P, unit_noise, _ = self.kernel.hidden_layer()
        coef, count = P @ self.theta[:-1], len(risk.cost)
        r, a, pulls = np.empty(count), np.empty(count), np.zeros((2 + bool(self.width), len(P) + 1))
        for rows in spans(count, 2**19 // len(P)):
            with scratch(rows.stop - rows.start, len(P)) as activations:
                evaluator.tile(evaluator.left(X[rows]), right, activations)
                r[rows] = risk.target[rows] - risk.sign[rows] * (activations @ coef + self.theta[-1])
                a[rows] = smoothed.slope(r[rows])
                beta = risk.sign[rows] * risk.cost[rows] * a[rows]
                kinked = [beta * (smoothed.curvature(r[rows]) > 0)] if self.width else []
                sides = np.array([np.maximum(beta, 0), np.minimum(beta, 0), *kinked])
                pulls += np.column_stack([sides @ activations, sides.sum(axis=1)])

        noise = evaluator.noise(X) if count else r
        blur = 2 * EPS * (noise * (np.abs(coef) @ unit_noise) + abs(self.theta[-1]))
        conjugates, h = self.loss.conjugate(a), risk.cost * smoothed.curvature(r)
        shares = [np.abs(self.loss.value(r + off) + conjugates - a * (r + off)) for off in (0, blur, -blur)]
        used = risk.cost * a != 0
        return Sums(
            risk.total(r),
            float(risk.cost @ smoothed.value(r)),
            float(risk.cost @ shares[0]),
            float(risk.cost @ np.maximum(*shares[1:])),
            float(risk.cost @ np.abs(self.loss.value(r) + self.loss.conjugate(less := (1 - SHRINK) * a) - less * r)),
            pulls,
            float(np.abs(risk.cost * a) @ noise),
            float(h.sum()),
            self._hessian(X, h, rate, by_row, block.start),
            int(np.count_nonzero(used)),
            int(np.count_nonzero(used & (h == 0))) if isinstance(self.loss, Piecewise) else 0,
        )

    def _hessian(self, X: Points, h: Array, rate: float, by_row: bool, seed: int) -> Any:
        chances = np.where(h > 0, np.minimum(rate * h, 1), 0)
        order = (random := np.random.default_rng(seed)).permutation(len(h))  # or periodic rows would show one phase
        drawn = np.sort(order[np.diff(np.floor(np.cumsum(np.append(random.random(), chances[order])))) > 0])
        evaluator, right, P, *_ = self.kernel.hidden_layer()
        total: Any = 0.0
        for part in spans(len(drawn), 2**20 // len(P)):
            rows = drawn[part]
            with scratch(len(rows), P.shape[by_row] + 1) as features:
                activations = evaluator.matrix(evaluator.left(X[rows]), right, None if by_row else features[:, :-1])
                if by_row:
                    np.matmul(activations, P, out=features[:, :-1])
                features[:, -1] = 1
                features *= np.sqrt(h[rows] / chances[rows])[:, None]
                total = features.T @ features if part.start == 0 else total + features.T @ features
        return total

    def slopes(self, direction: Array, lengths: Array, block: Block) -> Array:
        """The smoothed risk's derivative along `direction`, at each of these step lengths."""
        (X, risk), smoothed = self.read(block), self.smoothed
        scores, change = self.scores(X, self.theta, direction).T
        r, fall = risk.residuals(scores), risk.sign * change
        return np.array([-(risk.cost * fall) @ smoothed.slope(r - length * fall) for length in lengths])

    def per_row(self, name: str, unit: float, block: Block) -> Array:
        """Each row's "alpha", "margin", "slack" or "share" of the gap, or whether it is "bounded" or "counted"."""
        X, risk = self.read(block)
        if name == "counted":
            return 1.0 * (risk.cost > 0)
        r = risk.residuals(self.scores(X, self.theta)[:, 0])
        a = self.smoothed.slope(r)
        if name == "alpha":
            return unit * risk.cost * a
        if name == "bounded":
            return 1.0 * (risk.cost * a != 0) * (self.smoothed.curvature(r) == 0) * isinstance(self.loss, Piecewise)
        if name == "share":
            return unit * risk.cost * np.abs(self.loss.value(r) + self.loss.conjugate(a) - a * r)
        return self.loss.slack(r) if name == "slack" else r if self.classes is None else risk.target - r
