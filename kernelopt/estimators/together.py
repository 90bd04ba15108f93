"""Solving the pairs of small classes together, since stating and judging each alone costs far more than its moves."""

from itertools import combinations_with_replacement

import numpy as np

from .. import parallel, statement
from ..arrays import Array, take
from ..kernels.base import finite
from ..objective import Risk
from ..pairs import Pairs
from ..solution import Solution
from ..solution.joint import Layer
from ..spaces import Gram
from ..spaces.functions import Expansion
from ..storage.codec import has_user_code
from .subproblems import ClassPairs, Common, Deferred, every_pair

LARGEST_CLASS = 400  # rows
_GROUP = 800  # rows of a group of classes; a batch holds the Gram matrix of two groups


class Together(Deferred):
    """The pairs that were `certified` here, with their `intercepts`.

    `coef` is (rival class × row), where a row's own class is left out of its rivals. It is y·α, and 0 for other pairs.
    """

    def __init__(self, common: Common, problems: ClassPairs, C: float, tol: float, to_rounding: bool) -> None:
        self.common, self.problems, self.C, self.tol = common._replace(stored=None), problems, C, tol
        self.coef = np.zeros((len(problems.labels) - 1, len(problems.numbers)))
        self.certified, self.intercepts = np.zeros(len(problems.classes), bool), np.zeros(len(problems.classes))
        gram = common.gram
        finite(gram.diagonal[problems.sorted_rows] * 1e8, common.whole.kernel)
        goal, enough = (min(tol / 2, 1e-13), min(0.9 * tol, 1e-11)) if to_rounding else (tol / 2, 0.9 * tol)
        batches = [*combinations_with_replacement(_groups(problems.sizes), 2)]
        parallel.run(lambda groups: self._solve(gram, *groups, goal, enough), batches)

    @staticmethod
    def of(common: Common, problems: ClassPairs, tol: float, to_rounding: bool) -> Together | None:
        """It needs a finite C, two small classes, and no user's function, which could change before a later call."""
        costs = common.whole.data.y
        C = statement.weights_of_terms(problems.C, None, common.whole.loss, costs.sum(), costs)[1]
        if C == np.inf or np.count_nonzero(problems.sizes <= LARGEST_CLASS) < 2 or has_user_code(common.whole.kernel):
            return None
        return Together(common, problems, C, tol, to_rounding)

    def _solve(self, gram: Gram, one: Array, other: Array, goal: float, enough: float) -> None:
        from ..certificate.pairs import relative_gaps  # loads numba
        from ..engines.small import multipliers

        problems, whole = self.problems, self.common.whole
        classes = one if one is other else np.append(one, other)
        across = np.ones((len(one), len(other)), bool)
        first, second = (every_pair(len(one)) if one is other else np.argwhere(across) + np.array([0, len(one)])).T
        if not len(first):
            return
        rows, pairs = np.concatenate([*map(problems.members, classes)]), Pairs(problems.sizes[classes], first, second)
        K, entries = gram.block(rows, rows), rows[pairs.row]
        risk = Risk.of(whole.loss, pairs.sign, self.C * whole.data.y[entries], 0.0)
        alpha = multipliers(K, pairs, risk, goal)
        gaps, intercepts = relative_gaps(K, gram.noise[rows], pairs, risk, alpha)
        places, certified = problems.index(classes[first], classes[second]), gaps <= enough
        self.certified[places], self.intercepts[places] = certified, intercepts
        self.coef[classes[pairs.rival] - (pairs.sign < 0), entries] = pairs.sign * alpha * certified[pairs.pair]

    def layers(self) -> list[Layer]:
        """Those of solution/joint.py."""
        problems, points = self.problems, self.common.whole.data.points
        found: list[Layer] = []
        numbers, slots = np.arange(len(problems.labels))[:, None], np.arange(len(self.coef))
        outputs = problems.index(numbers, slots + (slots >= numbers))
        rows = problems.sorted_rows[np.count_nonzero(self.coef, axis=0)[problems.sorted_rows] > 0]
        points, weights = take(points, rows), self.coef.T[rows]
        ends = problems.numbers[rows].searchsorted(np.arange(len(numbers) + 1)).tolist()
        for number, own in enumerate(map(slice, ends, ends[1:], strict=False)):
            if own.start < own.stop:
                expansion = Expansion(self.common.whole.kernel, points[own], weights[own], rows[own], "fast", False)
                found.append((expansion, outputs[number]))
        return found

    def __call__(self, index: int) -> Solution:
        problem, (first, second) = self.problems(index), self.problems.classes[index]
        return self._judged(problem, self.coef[np.where(problem.y > 0, first, second - 1), problem.rows], "working_set")


def _groups(sizes: Array) -> list[Array]:
    """The small classes, in runs."""
    small = np.flatnonzero(sizes <= LARGEST_CLASS)
    ends = sizes[small].cumsum()
    if ends[-1] <= _GROUP:
        return [small]
    return np.split(small, np.flatnonzero(np.diff((ends - 1) // _GROUP)) + 1)
