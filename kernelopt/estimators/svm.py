"""Support vector machines, with scikit-learn's parameters and fitted attributes."""

from itertools import combinations
from typing import Any

import numpy as np

from .. import inputs, kernels, losses
from ..arrays import Array, Points
from ..errors import InputError
from ..solution import Solution
from .base import Classifier, Estimator, Regressor, Subproblem


class _SupportVectors(Estimator):
    def _describe(self, support: Array, dual_coef: Array, X: Points) -> None:
        precomputed = self.__sklearn_tags__().input_tags.pairwise
        self.support_, self.dual_coef_, self.shape_fit_ = support.astype(np.int32), dual_coef, X.shape
        self.support_vectors_ = (
            np.empty((0, 0)) if precomputed else X[support].astype(float if X.dtype.kind in "biuf" else X.dtype)
        )
        self.fit_status_ = int(not all(solution.certificate.certified for solution in self.solutions_))

    @property
    def coef_(self) -> Array:
        if not isinstance(self.solutions_[0].kernel, kernels.Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return np.array([solution.w for solution in self.solutions_]) * (1 if len(self.solutions_) == 1 else -1)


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

    @property
    def _pairs(self) -> Array:
        return np.array([*combinations(range(len(self.classes_)), 2)])

    def _splits(self, numbers: Array) -> list[Subproblem]:
        if len(self.classes_) == 2:
            return super()._splits(numbers)
        members = [np.flatnonzero(numbers == k) for k in range(len(self.classes_))]
        rows = [np.sort(np.append(members[i], members[j]), kind="stable") for i, j in self._pairs]
        return [
            Subproblem(own, 2.0 * (numbers[own] == pair[1]) - 1, self.classes_[pair], self.C)
            for own, pair in zip(rows, self._pairs, strict=True)
        ]

    def _groups(self, y: Array) -> Array:
        return self._numbers(y)

    def _adopt(self, solutions: list[Solution], problems: list[Subproblem], X: Points, y: Array) -> None:
        """With more than two classes, scikit-learn's sign is positive for the first class of each pair."""
        super()._adopt(solutions, problems, X, y)
        numbers, sign = self._numbers(y), 1 if len(solutions) == 1 else -1
        coef = np.zeros((len(self.classes_) - 1, len(y)))
        for (i, j), problem, solution in zip(self._pairs, problems, solutions, strict=True):
            used = np.flatnonzero((alpha := solution.alpha) != 0)
            coef[np.where(problem.y[used] > 0, i, j - 1), problem.rows[used]] = sign * problem.y[used] * alpha[used]
        support = np.flatnonzero(coef.any(axis=0))
        support = support[np.argsort(numbers[support], kind="stable")]
        self.n_support_ = np.bincount(numbers[support], minlength=len(self.classes_)).astype(np.int32)
        self.intercept_ *= sign
        self._describe(support, coef[:, support], X)

    def _votes(self, scores: Array, confident: bool) -> Array:
        """Each class's wins. If `confident`, its summed scores add less than half a win, to break ties."""
        first, second = np.eye(len(self.classes_), dtype=np.float32)[self._pairs.T]
        votes = ((scores > 0).astype(np.float32) @ (second - first) + first.sum(axis=0)).astype(float)
        if not confident:
            return votes
        total = scores @ (second - first)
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

    def _adopt(self, solutions: list[Solution], problems: list[Subproblem], X: Points, y: Array) -> None:
        super()._adopt(solutions, problems, X, y)
        support = solutions[0].support
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), self.n_iter_[0]
        self._describe(support, solutions[0].alpha[None, support], X)
