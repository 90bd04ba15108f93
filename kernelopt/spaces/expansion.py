"""Functions held as Σ vⱼ·k(xⱼ, x)."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import EPS, Array, Points, distinct_rows, sample_rows, squared_norms, take, typical, where_true
from ..kernels.base import finite, recentered_on
from ..kernels.rank import spans_features
from ..kernels.tiles import Evaluator, Lowered, Precision
from ..objective import Objective
from .base import Space
from .functions import Expansion, Function
from .gram import Gram
from .screening import Scorer
from .span import Span, require_factorable, spectrum

_WELL_CONDITIONED = 1e-9  # below it, the square of a direction could hide from the features too
_MODEST = 1e4  # a C under which a nearly constant kernel loses no digit that matters
_CLEAR = 100  # by how much an eigenvalue exceeds the rounding, if the next one down is to count as zero


def working_evaluator(objective: Objective, precision: Precision, recenters: bool = True) -> tuple[Evaluator, bool]:
    """The evaluator to work with and whether it measures φ from the anchor row."""
    kernel = objective.kernel
    moved = recentered_on(kernel, objective.X) if recenters and objective.intercept else kernel
    evaluator = moved.evaluator(objective.X, precision)
    alone = objective.grams is None  # or a later solve on a path, with a larger C, would take these values over
    spare_digits = isinstance(evaluator.tile, Lowered) and alone and objective.risk.cost.max() <= _MODEST
    if moved is not kernel or (evaluator.constant and objective.intercept and not spare_digits):
        # An intercept frees the origin of φ.
        return evaluator.anchored(objective.X[(row := _anchor_row(objective.X)) : row + 1]), True
    return evaluator.whole(), False


def _anchor_row(X: Points) -> int:
    """The first, unless it lies far from the others, as a placeholder may."""
    if not (isinstance(X, np.ndarray) and X.dtype == np.float64):
        return 0
    rows = np.append(0, np.arange(len(X))[sample_rows(len(X), 32)])
    distances = squared_norms(X[rows] - typical(X[rows]))
    return int(rows[np.argmax(distances <= 100 * typical(distances))])


def _scorer(objective: Objective, precision: Precision, recenters: bool) -> tuple[Scorer, bool]:
    if objective.stored and precision == "fast":
        gram, anchored = Gram(objective.stored.evaluator, objective.stored.index), False
    else:
        evaluator, anchored = working_evaluator(objective, precision, recenters)
        gram = Gram(evaluator, objective.X)
    finite(gram.diagonal * 1e8, objective.kernel)  # sums of kernel values need headroom too
    return Scorer(gram), anchored


class KernelSpace(Space):
    def __init__(self, objective: Objective, precision: Precision, recenters: bool = True) -> None:
        """If it `recenters` far rows, it suits only coefficients that sum to zero, as the engines' do."""
        super().__init__(objective)
        self.precision = precision
        grams = objective.grams if objective.grams is not None and precision == "fast" else {}
        shared: tuple[Scorer, bool] = grams.get(precision) or _scorer(objective, precision, recenters)
        self._scorer, self._anchored = grams[precision] = shared
        self._gram = self._scorer.gram
        self._scorer.forget_precise()
        self.eps = self._gram.eps

    @property
    def gram(self) -> Gram:
        return self._gram

    @cached_property
    def _twins(self) -> Array:
        """For each row, the first that is identical to it."""
        groups = twin_groups(self.objective)
        return np.unique(groups, return_index=True)[1][groups]

    def simplified(self, v: Array) -> Array:
        """Identical rows with conflicting targets carry huge coefficients that cancel: add those up first."""
        if self.precision == "fast":
            return v
        merged = np.bincount(self._twins, v, len(v))
        cancels = (np.abs(merged) < 1e-3 * np.bincount(self._twins, np.abs(v), len(v)))[self._twins]
        return np.where(cancels, merged, v)

    def scores(self, v: Array) -> Array:
        return self._gram.dot(v)

    def noise(self, v: Array) -> Array:
        gram = self._gram
        if self.precision != "fast" and (errors := gram.evaluator.relative_error):

            def tile(a: Points, b: Points, out: Array) -> None:
                gram.evaluator.tile(a, b, out)
                out[:] = errors(out)

            used = np.flatnonzero(v)
            return gram.eps * replace(gram.evaluator, tile=tile).product(gram.left, gram.right(used), np.abs(v[used]))
        return gram.error(v)

    def rough_scores(self, v: Array) -> Array:
        if not self._gram.rough:
            return self.scores(v)
        if self.objective.grams is not None:
            self._scorer.rescale(v)
        return self._scorer.roughly(v, np.zeros(len(v), bool))

    def screened(self, v: Array, needed: Array) -> tuple[Array, Array, Array]:
        return self._scorer(v, needed) if self.precision == "fast" else super().screened(v, needed)

    def squared_norm(self, v: Array, scores: Array) -> float:
        return max(float(v @ scores), 0.0)

    def lift(self, coef: Array) -> Array:
        return coef

    def distance(self, v: Array, coef: Array, negligible: float) -> float:
        difference = self.simplified(v - coef)
        bound = float(np.abs(difference) @ np.sqrt(np.abs(self._gram.diagonal)))
        if bound <= negligible:
            return bound
        return float(
            np.sqrt(abs(difference @ self._gram.dot(difference)) + EPS * (np.abs(difference) @ self._gram.noise) ** 2)
        )

    @cached_property
    def span(self) -> Span:
        objective, noise = self.objective, self._gram.noise
        require_factorable(objective.size)
        values, basis = spectrum(self._gram.block(), floor := 8 * EPS * (noise @ noise), objective.intercept)
        if phi := objective.kernel.feature_map(X := objective.X):
            plain = not phi.rounds or bool((values > _WELL_CONDITIONED * values.max(initial=0)).all())
            exhaustive = plain and spans_features(basis, objective.intercept, phi, X)
        else:  # of a user's kernel K is all that is known, so its rank has to be plain
            exhaustive = not self.infinite and bool((values > _CLEAR * floor).all())
        return Span(basis, basis / values, exhaustive)

    @cached_property
    def infinite(self) -> bool:
        """Whether φ is infinite. Functions then take any values on distinct points, whatever float64 sees."""
        kernel = self.objective.kernel
        proof = kernel.proof()
        return proof is not None and not proof.declared and kernel.feature_map(self.objective.X) is None

    def reachable_part(self, coef: Array) -> float:
        if self.infinite or not self.span.exhaustive:
            return float(np.linalg.norm(np.bincount(self._twins, coef)))
        return super().reachable_part(coef)

    def function(self, v: Array) -> Function:
        X, rows = self.objective.X, where_true(v != 0)
        first = _anchor_row(X) if self._anchored else 0
        if self._anchored or not len(rows):
            rows = np.append(first, rows[rows != first])
        points = X if len(rows) == len(v) and not first else take(X, rows)
        return Expansion(self.objective.kernel, points, v[rows], rows, self.precision, self._anchored)


def twin_groups(objective: Objective) -> Array:
    """A number for each row, shared by the rows that the kernel cannot tell apart."""
    groups = [_groups(view) for view in objective.kernel.view(objective.X)]
    return distinct_rows(np.column_stack(groups).astype(np.float64))[1]


def _groups(X: Points) -> Array:
    if sparse.issparse(X):
        X = X.copy()
        X.eliminate_zeros()
        keys = [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
        return np.unique(np.array(keys, dtype=object), return_inverse=True)[1]
    X = np.asarray(X)
    return np.arange(len(X)) if X.dtype == object else distinct_rows(X)[1]
