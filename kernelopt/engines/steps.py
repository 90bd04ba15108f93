"""The linear system behind every Newton-type step, solved directly.

With signed multipliers β, weights h ≥ 0, and Δf the change in scores that Δv makes, a step solves

    Δβ = e + h·(u − Δf − Δb),    v + Δv = Σ (β + Δβ)ᵢ·φ(xᵢ),    Σ (β + Δβ) = total.

Without a penalty the second equation has 0 on its left; without an intercept Δb = 0 and the third goes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import cholesky, tall
from ..arrays import EPS, Array, Points, dense, spans, squared_norms, take, where_true


class Step(NamedTuple):
    v: Array
    b: float
    beta: Array
    scores: Array
    miss: float = 0.0  # the squared length by which an inexact step in w misses its second equation


type Solve = Callable[[Array, Array, Array, Array], Step]  # of u, e, v and β


class Steps(ABC):
    intercept: bool
    width: int  # the length of v
    diagonal: Array  # k(xᵢ, xᵢ)
    penalized = True
    total = 0.0
    expands = True  # whether v is itself a vector of coefficients
    weights: Any = None  # if v is in a basis of the steps' own, the matrix that takes it to the space's
    softest: Array | float = 0.0  # the least 1/h that the factorization can tell from zero
    direct = False  # whether a step is as exact as a factor can make it
    enough = 0.0  # a duality gap that an inexact step may leave

    @abstractmethod
    def scores(self, v: Array) -> Array: ...

    def sharper_scores(self, change: Array, h: Array, primal: float, gap: float) -> Array | None:
        """The scores of `change`, a sum of steps, if theirs were rough and it is time to correct them."""
        return None

    @abstractmethod
    def factor(self, h: Array) -> Solve: ...

    def inner(self, v: Array, other: Array, other_scores: Array) -> float:
        """The inner product of two functions, as the penalty sees it."""
        return float(v @ (other_scores if self.expands else other)) * self.penalized


class _DirectSteps(Steps):
    """They keep their last factor, since a quadratic loss asks for the same again."""

    direct = True
    _last: tuple[Array, Array] | None = None  # h and its factor

    @abstractmethod
    def _triangle(self, h: Array) -> Array: ...

    def _factored(self, h: Array) -> Array:
        if not (self._last and np.array_equal(h, self._last[0])):
            self._last = None  # which frees it first
            self._last = h.copy(), np.asfortranarray(self._triangle(h))
        return self._last[1]


class DenseSteps(_DirectSteps):
    """On a Gram matrix held whole: a Cholesky factor of I + √h·K·√h, over the rows where h > 0."""

    def __init__(self, K: Array, intercept: bool, total: float = 0.0) -> None:
        self.given, self.intercept, self.total, self.width = K, intercept, total, len(K)
        self.K = K.astype(np.float64, copy=False)  # if K has more digits, the scores keep them
        self.diagonal = np.abs(self.K.diagonal())
        self.softest = 8 * EPS * np.sqrt(len(K)) * (self.diagonal + self.diagonal.mean() * 1e-3) + 1e-300

    def scores(self, v: Array) -> Array:
        return (self.given @ v).astype(np.float64, copy=False)

    def _triangle(self, h: Array) -> Array:
        used = np.flatnonzero(h)
        root, jitter = np.sqrt(h[used]), 0.0
        while True:
            M = self.K * root if len(used) == len(h) else self.K[used].take(used, axis=1) * root
            M *= root[:, None]
            M.flat[:: len(M) + 1] += 1 + jitter * M.diagonal()
            if cholesky.factor(M.T):
                return M.T
            if (jitter := 30 * jitter or 1e-14) > 1:
                raise np.linalg.LinAlgError("the Gram matrix has no Cholesky factor")

    def factor(self, h: Array) -> Solve:
        L, root = self._factored(h), np.sqrt(h[used := np.flatnonzero(h)])

        def inverse(rhs: Array) -> Array:
            return root * cholesky.solve(L, root * rhs) if len(used) else rhs

        per_intercept = inverse(np.ones(len(used))) if self.intercept and len(used) else None

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            known = beta - v + e
            change = inverse((u - self.K @ known)[used] if known.any() else u[used])
            b = 0.0
            if per_intercept is not None:
                b = (beta.sum() + e.sum() + change.sum() - self.total) / per_intercept.sum()
                change -= b * per_intercept
            delta_beta = e.copy()
            delta_beta[used] += change
            known[used] += change
            return Step(known, b, delta_beta, self.K @ known)

        return solve


class FeatureSteps(_DirectSteps):
    """On explicit features: a triangular factor of I + Φᵀ·h·Φ, which is as accurate in any units of Φ's columns."""

    expands = False

    def __init__(
        self,
        features: Points,
        intercept: bool,
        penalized: bool,
        diagonal: Array | None = None,
        lean: Points = None,
        weights: Any = None,
    ) -> None:
        """`lean` is the same features in a form that is faster to multiply by."""
        self.features, self.intercept, self.penalized = features, intercept, penalized
        self.width, self.weights = features.shape[1], weights
        self.lean = features if lean is None else lean
        self.diagonal = squared_norms(self.lean) if diagonal is None else diagonal
        self.ridge = np.zeros(self.width + intercept)
        self.ridge[: self.width] = penalized

    def scores(self, v: Array) -> Array:
        return tall.times(self.lean, v)

    @cached_property
    def _single(self) -> Array:
        return self.features.astype(np.float32)

    def _triangle(self, h: Array) -> Array:
        M, width = np.diag(self.ridge), self.width
        # While float32's rounding of M is small beside the ridge, it only makes the step slightly inexact.
        rough = (
            self.penalized
            and self.features.size > 2**20
            and isinstance(self.features, np.ndarray)
            and 1e-6 < h @ self.diagonal < 3e6
            and 1e-6 < h.max() < 1e6
        )
        if np.count_nonzero(curved := h != 0) < len(h) / 3:
            features = lean = take(self.features, where_true(curved))
            weights = h[curved]
        else:
            features, lean, weights = self._single if rough else self.features, self.lean, h
        M[:width, :width] += tall.square(features, weights)
        if self.intercept:
            M[:width, width], M[width, width] = tall.combination(weights, lean), h.sum()
        sizes = M.diagonal().copy()
        if cholesky.factor(M.T) and (M.diagonal() ** 2 > 1e-11 * sizes).all():
            return M.T
        # Forming M has squared away too many digits, so factor the rows themselves.
        R = np.diag(np.sqrt(self.ridge + 1e-28 * sizes + 1e-300))
        used = where_true(curved)
        for part in spans(len(used), max(len(M), 2**17 // len(M))):
            block = np.hstack([dense(self.features[used[part]]), np.ones((part.stop - part.start, len(M) - width))])
            R = np.linalg.qr(np.vstack([R, np.sqrt(h[used[part], None]) * block]), mode="r")
        return R.T

    def factor(self, h: Array) -> Solve:
        L = self._factored(h) if len(self.ridge) else self.ridge
        # Where h·Δf nearly cancels h·u, a second round refines the first.
        rounds = 0 if not len(L) else 1 if self.penalized and h @ self.diagonal < 1e9 else 2

        def solve(u: Array, e: Array, v: Array, beta: Array) -> Step:
            x, scores, delta_beta = np.zeros(len(self.ridge)), np.zeros(len(h)), h * u
            delta_beta += e
            for _ in range(rounds):
                moved = beta + delta_beta
                mismatch = tall.combination(moved, self.lean) - self.penalized * (v + x[: self.width])
                change = cholesky.solve(L, np.concatenate([mismatch, [moved.sum()] * self.intercept]))
                change_in_scores = self.scores(change[: self.width])
                x += change
                scores += change_in_scores
                delta_beta -= h * (change_in_scores + change[self.width :].sum())
            return Step(x[: self.width], x[self.width :].sum(), delta_beta, scores)

        return solve
