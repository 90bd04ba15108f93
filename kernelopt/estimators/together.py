"""Solving pairs of classes without a model for each, since stating and judging one can cost more than its moves."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from .. import parallel, statement
from ..arrays import Array, take
from ..interrupts import load_numba
from ..kernels import Linear
from ..kernels.base import finite
from ..objective import Risk
from ..pairs import Pairs
from ..solution import Solution
from ..solution.joint import Layer
from ..spaces import Gram
from ..spaces.bases import Basis
from ..spaces.functions import Expansion, Hyperplane
from ..storage.codec import has_user_code
from .subproblems import ClassPairs, Common, Deferred, every_pair

LARGEST_CLASS = 400  # rows
_GROUP = 800  # rows of a group of classes; a batch holds the Gram matrix of two groups
_LARGE_W = 2**23  # entries, beyond which many pairs on a large vocabulary keep their sparse support vectors instead
_HARD = 1e200  # a cost under which no gap is small unless every loss is zero
_CHEAP = 6  # the cost of an entry, past which a search in float32 saves more than a model for each pair costs


class Together(Deferred):
    """The pairs that were `certified` here, with their `intercepts`.

    `coef` is (rival class × row), where a row's own class is left out of its rivals. It is y·α, and 0 for other pairs.
    """

    def __init__(self, common: Common, problems: ClassPairs, C: float, tol: float, aim: float) -> None:
        self.common, self.problems, self.C, self.tol = common._replace(stored=None), problems, C, tol
        self.coef = np.zeros((len(problems.labels) - 1, len(problems.numbers)))
        self.certified, self.intercepts = np.zeros(len(problems.classes), bool), np.zeros(len(problems.classes))
        self._goal = min(tol / 2, aim)
        gram = common.gram
        finite(gram.diagonal[problems.sorted_rows] * 1e8, common.whole.kernel)
        batches = [*combinations_with_replacement(_groups(problems.sizes), 2)]
        parallel.run(lambda groups: self._solve_batch(gram, *groups), batches)
        cheap = gram.evaluator.cost <= _CHEAP and not sparse.issparse(common.whole.data.points)
        if cheap and problems.sizes.max() > LARGEST_CLASS:
            self._solve_larger(gram)

    @staticmethod
    def of(common: Common, problems: ClassPairs, tol: float, aim: float) -> Together | None:
        """It needs a kernel with no user's function, which could change before a later call."""
        costs = common.whole.data.y
        C = statement.weights_of_terms(problems.C, None, common.whole.loss, costs.sum(), costs)[1]
        if has_user_code(common.whole.kernel):
            return None
        return Together(common, problems, _HARD / costs.max() if C == np.inf else C, tol, aim)

    def _solve_batch(self, gram: Gram, one: Array, other: Array) -> None:
        load_numba()
        from ..certificate.pairs import relative_gaps, scores_of
        from ..engines.small import multipliers

        problems = self.problems
        classes = one if one is other else np.append(one, other)
        across = np.ones((len(one), len(other)), bool)
        first, second = (every_pair(len(one)) if one is other else np.argwhere(across) + np.array([0, len(one)])).T
        if not len(first):
            return
        rows, pairs = np.concatenate([*map(problems.members, classes)]), Pairs(problems.sizes[classes], first, second)
        K, risk = gram.block(rows, rows), self._risk(pairs.sign, rows[pairs.row])
        alpha = multipliers(K, pairs, risk, self._goal)

        def judged(alpha: Array) -> tuple[Array, Array]:
            return relative_gaps(scores_of(K, pairs, pairs.sign * alpha), gram.noise[rows], pairs, risk, alpha)

        gaps, b = judged(alpha)
        if (refused := gaps > 0.9 * self.tol).any():  # under a huge C, missing a margin by rounding is too much
            gaps, b = judged(alpha := alpha * (1 + refused * self.tol / 4)[pairs.pair])
        self._record(classes, rows, pairs, alpha, gaps, b)

    def _solve_larger(self, gram: Gram) -> None:
        """Each pair with a large class alone. They are judged at once, on their rows that are near a margin."""
        load_numba()
        from ..certificate.pairs import gaps_if_clear, near_margins
        from ..engines.lone import settled

        def solve(classes: Array) -> tuple[Array, ...] | None:
            rows = np.concatenate([*map(problems.members, classes)])
            risk = self._risk(np.repeat([-1.0, 1.0], problems.sizes[classes]), rows)
            if not (found := settled(Gram(gram.evaluator, take(gram.X, rows)), risk, self._goal)):
                return None
            alpha, scores, b = found
            near = near_margins(risk, alpha, scores + b)
            counts = np.bincount(risk.sign[near] > 0, minlength=2)
            return classes, counts, np.array([b]), rows[near], alpha[near], scores[near]

        problems, sizes = self.problems, self.problems.sizes[self.problems.classes]
        order = np.argsort(-sizes.sum(axis=1), kind="stable")  # so that the threads end together
        larger = problems.classes[order[sizes.max(axis=1)[order] > LARGEST_CLASS]]
        if solved := [*filter(None, parallel.run(solve, larger))]:
            classes, counts, guesses, rows, alpha, scores = map(np.concatenate, zip(*solved, strict=True))
            pairs = Pairs(counts, *np.arange(len(counts)).reshape(-1, 2).T)
            risk, loudest = self._risk(pairs.sign, rows), gram.noise[problems.sorted_rows].max()
            gaps, b = gaps_if_clear(scores, gram.noise[rows], pairs, risk, alpha, guesses, loudest)
            self._record(classes, rows, pairs, alpha, gaps, b)

    def _risk(self, signs: Array, rows: Array) -> Risk:
        return Risk.of(self.common.whole.loss, signs, self.C * self.common.whole.data.y[rows], 0.0)

    def _record(self, classes: Array, rows: Array, pairs: Pairs, alpha: Array, gaps: Array, b: Array) -> None:
        places, certified = self.problems.index(*classes[pairs.sides].T), gaps <= 0.9 * self.tol
        self.certified[places], self.intercepts[places] = certified, b
        self.coef[classes[pairs.rival] - (pairs.sign < 0), rows[pairs.row]] = pairs.sign * alpha * certified[pairs.pair]

    def layers(self, others: dict[int, Expansion]) -> list[Layer]:
        """Those of solution/joint.py, with the functions of some pairs that were solved elsewhere."""
        problems, points, coef = self.problems, self.common.whole.data.points, self.coef.copy()
        for index, function in others.items():
            coef[problems(index).places(problems.classes[index], function.rows)] = function.v
        found: list[Any] = []
        numbers, slots = np.arange(len(problems.labels))[:, None], np.arange(len(coef))
        outputs = problems.index(numbers, slots + (slots >= numbers))
        rows = problems.sorted_rows[np.count_nonzero(coef, axis=0)[problems.sorted_rows] > 0]
        points, weights = take(points, rows), coef.T[rows]
        ends = problems.numbers[rows].searchsorted(np.arange(len(numbers) + 1)).tolist()
        for number, own in enumerate(map(slice, ends, ends[1:], strict=False)):
            if own.start < own.stop:
                expansion = Expansion(self.common.whole.kernel, points[own], weights[own], rows[own], "fast", False)
                found.append((expansion, outputs[number]))
        if type(kernel := self.common.whole.kernel) is not Linear or not found or len(rows) < len(self.certified):
            return found
        if points.shape[1] * len(self.certified) > max(_LARGE_W, 8 * (points.size + weights.size)):
            return found
        w = np.zeros((points.shape[1], len(self.certified)))  # fewer products than there are support vectors
        for expansion, own in found:
            w[:, own] += expansion.points.T @ expansion.v
        return [(Hyperplane(Basis(kernel), w), np.arange(len(self.certified)))]

    def __call__(self, index: int) -> Solution:
        problem = self.problems(index)
        return self._judged(problem, self.coef[problem.places(self.problems.classes[index])], "working_set")


def _groups(sizes: Array) -> list[Array]:
    """The small classes, in runs."""
    small = np.flatnonzero(sizes <= LARGEST_CLASS)
    ends = sizes[small].cumsum()
    if not len(small) or ends[-1] <= _GROUP:
        return [small]
    return np.split(small, np.flatnonzero(np.diff((ends - 1) // _GROUP)) + 1)
