"""A solution as scikit-learn's scorers expect an estimator."""

from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator

from .arrays import Array, Points
from .solution import Solution


def get_scorer(scoring: Any, labels: Array | None) -> Any:
    """scikit-learn's, except that its accuracy is slow to check labels, and its log loss needs all in each fold."""
    if scoring == "neg_log_loss" and labels is not None:
        return metrics.make_scorer(
            metrics.log_loss, response_method="predict_proba", greater_is_better=False, labels=labels
        )
    if scoring != "accuracy":
        return metrics.check_scoring(scoring=metrics.get_scorer(scoring))  # which refuses a plain metric
    if labels is None:
        raise ValueError('accuracy is for classes, and this is a regression. Use "r2", or leave scoring out.')
    return _accuracy


def labels_for(scoring: Any, classes: Array | None) -> Array | None:
    """A named score sees −1 and +1, so that it knows the positive class whatever the labels are."""
    return np.array([-1.0, 1.0]) if classes is not None and isinstance(scoring, str) else classes


def _accuracy(estimator: Any, X: Points, y: Array, sample_weight: Array | None = None) -> float:
    return float(np.average(estimator.predict(X) == y, weights=sample_weight))


class Scorable(BaseEstimator):
    """It is told its `scores` on the `held_out` rows, which a whole path computes together."""

    def __init__(self, solution: Solution, classes: Array | None, held_out: Points, scores: Array) -> None:
        self.solution, self.classes_ = solution, classes
        self.held_out, self.scores, self.predict_proba = held_out, scores, solution.predict_proba

    def decision_function(self, X: Any) -> Array:
        return self.scores if X is self.held_out else self.solution.decision_function(X)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return scores if self.classes_ is None else self.classes_[(scores > 0).astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
