"""A solution as scikit-learn's scorers expect an estimator."""

from typing import Any

from sklearn.base import BaseEstimator

from .solution import Solution


class Scorable(BaseEstimator):
    def __init__(self, solution: Solution) -> None:
        self.solution, self.classes_ = solution, solution.classes
        self.predict, self.predict_proba = solution.predict, solution.predict_proba
        self.decision_function = solution.decision_function

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
