"""scikit-learn estimators, as thin adapters over `Model`. Each keeps its certified `solutions_`."""

from typing import Any

import sklearn  # noqa: F401  (before sklearn.base, or this can deadlock with another thread's import)

from ..errors import InputError
from ..solution import Solution
from .base import Estimator
from .networks import RBFNetworkClassifier, RBFNetworkRegressor
from .smooth import KernelLogisticRegression, KernelRidge
from .svm import SVC, SVR
from .tuned import SVCCV, KernelLogisticRegressionCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "KernelLogisticRegression",
    "KernelLogisticRegressionCV",
    "KernelRidge",
    "RBFNetworkClassifier",
    "RBFNetworkRegressor",
]


def restore(content: dict[str, Any], solutions: list[Solution]) -> Estimator:
    if content["estimator"] not in __all__:
        raise InputError(f"The file holds a {content['estimator']}, which this kernelopt does not have. Upgrade it.")
    estimator = globals()[content["estimator"]](**content["parameters"])
    vars(estimator).update(content["attributes"], solutions_=solutions)
    estimator._score_by(estimator._layers)
    return estimator
