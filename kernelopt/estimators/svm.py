"""Support vector machines, with scikit-learn's parameters and fitted attributes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from .. import inputs, losses, parallel
from ..arrays import Array, Points
from ..errors import InputError
from ..solution import Solution, joint
from .base import Classifier, Estimator, Regressor, side_by_side
from .subproblems import ClassPairs, OnDemand, Subproblem, every_pair
from .together import Together

_AMPLE = 100  # a max_iter that pairs solved together are taken not to reach


class _SupportVectors(Estimator):
    def _describe(self, support: Array, dual_coef: Array, X: Points, solutions: Iterable[Solution]) -> None:
        precomputed = self.__sklearn_tags__().input_tags.pairwise
        self.support_, self.dual_coef_, self.shape_fit_ = support.astype(np.int32), dual_coef, X.shape
        self.support_vectors_ = (
            np.empty((0, 0)) if precomputed else X[support].astype(float if X.dtype.kind in "biuf" else X.dtype)
        )
        self.fit_status_ = int(not all(solution.certificate.certified for solution in solutions))

    @property
    def coef_(self) -> Array:
        return self._linear_weights() * (1 if len(self.solutions_) == 1 else -1)


@lru_cache(maxsize=4)
def _sides(count: int) -> Points:
    """class × pair: −1 for the pair's first class, and 1 for its second."""
    pairs = every_pair(count)
    signs, ends = np.tile(np.array([-1, 1], np.int32), len(pairs)), np.arange(0, pairs.size + 1, 2)
    return sparse.csc_array((signs, pairs.ravel(), ends)).tocsr()


class SVC(Classifier, _SupportVectors):
    """scikit-learn's SVC: one class against one. `tol` is the relative duality gap.

    `shrinking`, `cache_size` and `random_state` are accepted, and have no effect.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0, self.tol = C, kernel, degree, gamma, coef0, tol
        self.class_weight, self.verbose, self.max_iter, self.probability = class_weight, verbose, max_iter, probability
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.shrinking, self.cache_size, self.random_state = shrinking, cache_size, random_state

    def _loss(self) -> losses.Loss:
        inputs.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if vars(self).get("probability", False) not in (False, "deprecated"):
            raise InputError(
                "probability=True is not supported, and scikit-learn has deprecated it. Use "
                "CalibratedClassifierCV(SVC(), ensemble=False), or KernelLogisticRegression."
            )
        return losses.Hinge()

    def _splits(self, numbers: Array) -> Sequence[Subproblem]:
        if len(self.classes_) == 2:
            return super()._splits(numbers)
        pairs = ClassPairs(numbers, self.classes_, self.C)
        return OnDemand(len(pairs.classes), pairs)

    def _groups(self, y: Array) -> Array:
        return self._numbers(y)

    def _fit(self, X: Points, y: Array, weights: Array) -> None:
        problems, costs = self._subproblems(y, weights)
        common, together = self._common(X, costs, weights, len(problems)), None
        plain = (limits := self._limits(len(y))).iterations >= _AMPLE and not limits.progress
        if plain and isinstance(pairs := getattr(problems, "make", None), ClassPairs):
            together = Together.of(common, pairs, limits.tol, limits.aim)
        rest = np.flatnonzero(~together.certified).tolist() if together else range(len(problems))

        def solve(index: int) -> Solution:
            return common.lightened(self._solve(common.model(problems[index]), limits), problems[index])

        threaded = len(rest) > 1 and side_by_side(len(problems[rest[0]].y), common.whole.kernel)
        solutions = parallel.run(solve, rest, threaded)
        if together:
            self._adopt_together(together, dict(zip(rest, solutions, strict=True)), problems, X, y)
        else:
            self._adopt(solutions, problems, X, y)

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        self._tabulate(np.zeros((len(self.classes_) - 1, len(y))), dict(enumerate(solutions)), problems, X, y)

    def _adopt_together(
        self, together: Together, apart: dict[int, Solution], problems: Sequence[Subproblem], X: Points, y: Array
    ) -> None:
        solutions = OnDemand(len(problems), together, dict(apart))
        functions = {index: one._predictor.function for index, one in apart.items()}
        plain = {index: function for index, function in functions.items() if joint.is_plain(function)}
        if not (together.certified.any() and (shared := together.layers(plain))):
            self._adopt([*solutions], problems, X, y)
            return
        rest = [index for index in apart if index not in plain]
        places, rows = np.array(rest, int), [problems[index].rows for index in rest]
        others = joint.layers([apart[index] for index in rest], rows, self._groups(y)) if rest else []
        each = [] if others else [(functions[index], np.array([k])) for k, index in enumerate(rest)]
        self.solutions_ = solutions
        self._score_by(shared + [(layer, places[outputs]) for layer, outputs in others + each])
        self.intercept_, self._intercepts = together.intercepts.copy(), together.intercepts.copy()
        self.n_iter_ = np.ones(len(problems), int)
        for index, one in apart.items():
            self.intercept_[index], self._intercepts[index] = one.intercept, one._predictor.b if each else one.intercept
            self.n_iter_[index] = max(1, len(one.trace))
        self._tabulate(together.coef.copy(), apart, problems, X, y)

    def _tabulate(
        self, coef: Array, solutions: dict[int, Solution], problems: Sequence[Subproblem], X: Points, y: Array
    ) -> None:
        """Add these solutions to `coef`. With more than two classes, scikit-learn's sign favors each pair's first."""
        numbers, sign, pairs = self._numbers(y), 1 if len(problems) == 1 else -1, every_pair(len(self.classes_))
        for index, solution in solutions.items():
            problem, used = problems[index], np.flatnonzero((alpha := solution.alpha) != 0)
            coef[problem.places(pairs[index], used)] = problem.y[used] * alpha[used]
        support = np.flatnonzero(coef.any(axis=0))
        support = support[np.argsort(numbers[support], kind="stable")]
        self.n_support_ = np.bincount(numbers[support], minlength=len(self.classes_)).astype(np.int32)
        self.intercept_ *= sign
        self._describe(support, sign * coef[:, support] + 0.0, X, solutions.values())

    def _votes(self, scores: Array, confident: bool) -> Array:
        """Each class's wins. If `confident`, its summed scores add less than half a win, to break ties."""
        count, wins = len(self.classes_), scores > 0 if confident else scores >= 0  # as in scikit-learn
        votes = (_sides(count) @ wins.T.astype(np.int32, order="C")).T + np.arange(count - 1.0, -1, -1)
        if not confident:
            return votes
        total = (_sides(count) @ scores.T).T
        return votes + total / (3 * (np.abs(total) + 1))

    def decision_function(self, X: Any) -> Array:
        if not self.__sklearn_is_fitted__() or len(self.classes_) == 2:
            return super().decision_function(X)
        return self._scores(X, np.negative if self.decision_function_shape == "ovo" else lambda f: self._votes(f, True))

    def predict(self, X: Any) -> Array:
        numbers = self._scores(X, lambda scores: self._votes(scores, self.break_ties).argmax(axis=1))
        return self.classes_[numbers]


class SVR(Regressor, _SupportVectors):
    """scikit-learn's SVR. `tol` is the relative duality gap; `shrinking` and `cache_size` have no effect."""

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0, self.tol = C, kernel, degree, gamma, coef0, tol
        self.epsilon, self.verbose, self.max_iter = epsilon, verbose, max_iter
        self.shrinking, self.cache_size = shrinking, cache_size

    def _loss(self) -> losses.Loss:
        return losses.EpsilonInsensitive(self.epsilon)

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        support = solutions[0].support
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), self.n_iter_[0]
        self._describe(support, solutions[0].alpha[None, support], X, solutions)
