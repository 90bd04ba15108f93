"""The binary problems or single targets into which an estimator divides its training set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import inputs, parallel, routing, statement
from ..arrays import Array, Points, take
from ..certificate import judge
from ..kernels import Linear, domains
from ..kernels.centers import Centers
from ..model import Model
from ..objective import Objective
from ..solution import Fitted, Solution
from ..spaces import FeatureSpace, Gram, KernelSpace
from ..stored import Stored


class Subproblem(NamedTuple):
    """Some of the training rows, with their targets or ±1. `classes` are the labels of −1 and +1."""

    rows: Array
    y: Array
    classes: Array | None
    C: float

    def places(self, pair: Array, own: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Of some of its `own` rows, in a table of (rival class × row) that leaves out each row's own class."""
        return np.where(self.y[own] > 0, pair[0], pair[1] - 1), self.rows[own]


class ClassPairs:
    """One class against one. `numbers` has each row's class, or −1 if the row does not count."""

    def __init__(self, numbers: Array, labels: Array, C: float) -> None:
        self.numbers, self.labels, self.C = numbers, labels, C
        self.sizes = np.bincount(numbers + 1, minlength=len(labels) + 1)[1:]
        self.sorted_rows = np.argsort(numbers, kind="stable")[len(numbers) - self.sizes.sum() :]
        self.ends, self.classes = self.sizes.cumsum(), every_pair(len(labels))

    def members(self, number: int) -> Array:
        return self.sorted_rows[self.ends[number] - self.sizes[number] : self.ends[number]]

    def index(self, first: Array | int, second: Array | int) -> Array:
        """The place of a pair among all of them."""
        low, high = np.minimum(first, second), np.maximum(first, second)
        return low * (2 * len(self.labels) - low - 3) // 2 + high - 1

    def __call__(self, index: int) -> Subproblem:
        pair = self.classes[index]
        rows = np.sort(np.concatenate([*map(self.members, pair)]), kind="stable")
        return Subproblem(rows, 2.0 * (self.numbers[rows] == pair[1]) - 1, self.labels[pair], self.C)


def every_pair(count: int) -> Array:
    return np.array((np.arange(count)[:, None] < np.arange(count)).nonzero()).T


class Common(NamedTuple):
    """What the subproblems share. `whole` has all the rows, with the weights of their losses as its y."""

    whole: Objective
    stored: Stored | None = None

    @property
    def gram(self) -> Gram:
        if self.stored:
            return Gram(self.stored.evaluator, self.stored.index)
        return Gram(self.whole.kernel.evaluator(points := self.whole.data.points, "fast").whole(), points)

    def model(self, problem: Subproblem) -> Model:
        (rows, targets, classes, C), whole, data = problem, self.whole, self.whole.data
        points = data.points if len(rows) == len(data.y) else take(data.points, rows)
        own = replace(data, points=points, y=targets, classes=classes, weights=data.y[rows])
        weights = statement.weights_of_terms(C, None, whole.loss, own.weights.sum(), own.weights)
        terms = statement.Terms(whole.kernel, whole.loss, *weights, whole.intercept)
        objective = terms.objective(own, whole.assumptions)
        shared = self.stored and replace(objective, stored=self.stored.take(rows[objective.rows]))
        return Model._of(terms, shared or objective)

    def lightened(self, solution: Solution, problem: Subproblem) -> Solution:
        """Without its own copy of the rows, of which k classes would need k − 1."""
        assert isinstance(solution, Fitted)
        whole = len(problem.rows) == len(self.whole.data.y)
        return solution if whole else solution._borrowing(self.whole.data.points, problem.rows)


class Deferred:
    """Subproblems that were solved and certified together. Each becomes a solution of its own when asked for."""

    common: Common
    tol: float

    def read(self, X: Any) -> Points:
        """New rows, checked as a solution would check them."""
        whole = self.common.whole
        return domains.read(whole.kernel.domain, "X", X, whole.data.points[:0], whole.data.columns)

    def _judged(self, problem: Subproblem, coef: Array, solver: str, shared: dict[str, Any] | None = None) -> Solution:
        objective = replace(self.common.model(problem)._objective, grams=shared)
        coef, explicit = coef[objective.rows], type(objective.kernel) is Linear or isinstance(objective.kernel, Centers)
        with parallel.numerics():
            space = FeatureSpace.of(objective) if explicit else KernelSpace(objective, "fast")
            answer = judge(space, space.lift(coef), objective.risk.signed(coef), self.tol)
        if answer.certificate.certified:
            return self.common.lightened(Fitted(objective, answer, solver), problem)
        again = routing.solve(objective, None, answer.alpha, inputs.Limits(self.tol))  # its rounding has differed
        return self.common.lightened(again, problem)


@dataclass(eq=False, repr=False)
class OnDemand[Item](Sequence[Item]):
    """A list whose items are each made when first asked for."""

    length: int
    make: Any  # called with an index
    made: dict[int, Item] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index := range(self.length)[index], range):
            return [self[position] for position in index]
        return self.made[index] if index in self.made else self.made.setdefault(index, self.make(index))

    def __repr__(self) -> str:
        return repr([*self])
