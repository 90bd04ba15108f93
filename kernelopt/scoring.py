"""A solution as scikit-learn's scorers expect an estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .arrays import Array
from .solution import Solution


class Scorable(BaseEstimator):
    """Its classes are −1 and +1, so that every scorer knows the positive one, whatever the labels are."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.classes_ = solution, None if solution.classes is None else np.array([-1.0, 1.0])
        self.decision_function, self.predict_proba = solution.decision_function, solution.predict_proba

    def predict(self, X: Any) -> Array:
        scores = self.solution.decision_function(X)
        return scores if self.classes_ is None else np.where(scores > 0, 1.0, -1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
