"""Classifiers that choose their own C, in the style of scikit-learn's LogisticRegressionCV."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .. import inputs, parallel, tuning
from ..arrays import Array, Points
from ..errors import InputError
from ..scoring import get_scorer, labels_for
from .base import Classifier
from .smooth import KernelLogisticRegression
from .svm import SVC
from .together import LARGEST_CLASS

_MANY_CLASSES = 6  # small ones, whose pairs are solved in batches sooner than each along a path


class _Tuned(Classifier):
    """After fitting, `scores_` is fold × `Cs_`, and the estimator is refitted on all the rows at the best, `C_`."""

    Cs: Any
    cv: Any
    scoring: Any
    n_jobs: int | None

    @property
    def C(self) -> float:  # type: ignore[override]
        return vars(self).get("C_", 1.0)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        with self._all_or_nothing():
            self._choose(*self._checked(X, y, sample_weight), groups)
            return super().fit(X, y, sample_weight)

    def _choose(self, points: Points, labels: Array, weights: Array, groups: Any) -> None:
        if isinstance(self.cv, str):
            raise InputError(
                f"cv={self.cv!r} is text, which is also all that a saved file keeps of a splitter. Set cv to a number "
                "or a splitter, such as LeaveOneOut()."
            )
        self._subproblems(labels, weights)
        grid = tuning.Grid.of(
            np.logspace(-4, 4, inputs.whole("Cs", self.Cs)) if not np.iterable(self.Cs) else self.Cs, None
        )
        folds = tuning.folds_of(self.cv, labels, weights, True, groups, points)
        scores = Parallel(self.n_jobs)(delayed(self._fold)(points, labels, weights, grid, *fold) for fold in folds)
        self.Cs_, self.scores_ = grid.values, np.array(scores)
        mean = np.average(self.scores_, axis=0, weights=tuning.weights_of(folds, weights))
        self.C_ = float(grid.values[grid.winner(mean)[1]])

    def _fold(self, X: Points, y: Array, weights: Array, grid: tuning.Grid, train: Array, test: Array) -> list[float]:
        own, scoring, scores = copy.copy(self), self.scoring or "accuracy", []
        # scikit-learn's named scores take the label 1 for the positive class.
        renamed = isinstance(scoring, str) and self.classes_[1:].tolist() != [1] and len(self.classes_) == 2
        weighted = {"sample_weight": weights[test]} if np.ptp(weights[weights > 0]) else {}
        X_train, X_test = (
            X[rows][:, train] if self.__sklearn_tags__().input_tags.pairwise else X[rows] for rows in (train, test)
        )
        for _ in own._fits(X_train, y[train], weights[train], grid):
            scored: Any = copy.copy(own)
            for name in {"feature_names_in_", "n_features_in_"} & vars(own).keys():  # the rows are checked already
                delattr(scored, name)
            scored.classes_ = labels_for(scoring, own.classes_) if renamed else own.classes_
            truth = scored.classes_[own._numbers(y[test])] if renamed else y[test]
            scores.append(get_scorer(scoring, scored.classes_)(scored, X_test, truth, **weighted))
        return scores

    def _fits(self, X: Points, y: Array, weights: Array, grid: tuning.Grid) -> Iterator[None]:
        """Yields when it is fitted at each value in turn."""
        problems, models = self._state(X, y, weights)
        paths = [tuning.path(model._objective, grid, inputs.tolerance(self.tol)) for model in models]
        for solutions in zip(*paths, strict=True):
            self._adopt([*solutions], problems, X, y)
            yield


class SVCCV(_Tuned, SVC):
    """SVC with C chosen along a warm-started path. `Cs` is the values, or how many to take from 1e-4 to 1e4."""

    def __init__(
        self,
        *,
        Cs: Any = 10,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        tol: float = 1e-6,
    ) -> None:
        self.Cs, self.cv, self.scoring, self.n_jobs, self.class_weight = Cs, cv, scoring, n_jobs, class_weight
        self.kernel, self.degree, self.gamma, self.coef0, self.tol = kernel, degree, gamma, coef0, tol
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties

    def _fits(self, X: Points, y: Array, weights: Array, grid: tuning.Grid) -> Iterator[None]:
        sizes = np.unique(y, return_counts=True)[1]
        if np.count_nonzero(sizes <= LARGEST_CLASS) < _MANY_CLASSES:
            yield from super()._fits(X, y, weights, grid)
            return
        for self.C_ in grid.values.tolist():
            with parallel.numerics():
                self._fit(X, y, weights)
            yield


class KernelLogisticRegressionCV(_Tuned, KernelLogisticRegression):
    """KernelLogisticRegression with C chosen as in SVCCV."""

    def __init__(
        self,
        *,
        Cs: Any = 10,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
    ) -> None:
        self.Cs, self.cv, self.scoring, self.n_jobs, self.class_weight = Cs, cv, scoring, n_jobs, class_weight
        self.kernel, self.degree, self.gamma, self.coef0, self.tol = kernel, degree, gamma, coef0, tol
        self.fit_intercept = fit_intercept
