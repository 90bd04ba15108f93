"""What the estimators share: checking input, stating one `Model` per subproblem, solving, scoring and saving."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import inputs, parallel, statement, storage
from ..arrays import Array, Points, row_span, spans
from ..errors import InputError
from ..kernels import Kernel, Linear, domains
from ..losses import Loss
from ..model import Model
from ..network import features_fit
from ..objective import TrainingSet
from ..solution import Solution, joint
from ..storage.codec import has_user_code
from ..stored import Stored
from . import settings
from .subproblems import Common, OnDemand, Subproblem
from .targets import Targets

# On so few rows the engines aim at this gap, so that weights and repeated rows agree to scikit-learn's own standard.
_TINY, _ROUNDING = 100, 1e-13
_NESTED = "kernel", "loss"  # the parameters that have parameters of their own


def _is_clean(X: Any) -> bool:
    """Whether scikit-learn's checks would pass X as it is. They take as long as a small solve."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype == np.float64


def side_by_side(rows: int, kernel: Kernel) -> bool:
    """Whether problems are too small to keep two threads busy, and yet not mostly Python, nor call a user's."""
    return 800 < rows < 5_000 and not has_user_code(kernel)


def _share_features(kernel: Kernel, loss: Loss, X: Points) -> bool:
    """Unless they share a factor too, only where no thread would write to shared kernel values."""
    if (phi := kernel.feature_map(X)) is None:
        return False
    return loss.quadratic or (loss.differentiable and not phi.rounds and features_fit(X.shape[0], phi.size))


class Estimator(BaseEstimator):
    kernel: Any
    tol: float
    solutions_: Sequence[Solution]
    _several_targets: ClassVar[bool] = False
    _axes = 0  # of the training samples as an array; 0 in a file from before 0.2.5, whose lists NumPy converted
    _columns: inputs.Columns = None  # a data frame's labels if they are not text, which scikit-learn ignores
    _merged: joint.Merged | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing(), parallel.numerics():  # once, rather than for each problem
            self._fit(*self._checked(X, y, sample_weight))
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails must not leave new classes beside old solutions."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _fit(self, X: Points, y: Array, weights: Array) -> None:
        self._solve_apart(*self._state(X, y, weights), X, y)

    def _solve_apart(self, problems: Sequence[Subproblem], models: list[Model], X: Points, y: Array) -> None:
        threaded = side_by_side(len(y), models[0].kernel)
        if len(models) > 1 and _share_features(models[0].kernel, self._loss(), X):
            shared: dict[str, Any] = {}
            for model in models:
                model._objective = replace(model._objective, grams=shared)
            threaded &= not self._loss().quadratic  # they then take turns at one factor too
        self._adopt(parallel.run(partial(self._solve, limits=self._limits(len(y))), models, threaded), problems, X, y)

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Points, Array, Array]:
        options = {"y_numeric": isinstance(self, RegressorMixin), "multi_output": self._several_targets}
        clean = _is_clean(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "biuU"
        clean = clean and not options["y_numeric"]
        columns = inputs.plain_labels(inputs.column_names(X))
        X, input_options = self._samples(X, 2)
        X, y = validate_data(self, X, y, skip_check_array=clean, **input_options, **options)
        self._axes, self._columns = X.ndim, None if hasattr(self, "feature_names_in_") else columns
        return X, y, inputs.weights(sample_weight, len(y))

    @property
    def _trained_columns(self) -> inputs.Columns:
        return tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else self._columns

    def _samples(self, X: Any, axes: int) -> tuple[Any, dict[str, Any]]:
        """X for scikit-learn's checks, and their options. `Model` copies X and checks it for NaN."""
        options: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}
        if isinstance(self.kernel, Kernel):
            takes_objects = self.kernel.domain <= domains.Domain.OBJECTS
        else:
            takes_objects = callable(self.kernel) and (axes == 1 or getattr(X, "ndim", 0) != 2)
        if not takes_objects:
            return X, options
        X = domains.as_array(X, loose=axes == 1) if axes else X
        return X, options | {"dtype": None, "ensure_2d": np.ndim(X) == 2}

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _subproblems(self, y: Array, weights: Array) -> tuple[Sequence[Subproblem], Array]:
        """Also the weights of the rows' losses."""
        raise NotImplementedError

    def _state(self, X: Points, y: Array, weights: Array) -> tuple[Sequence[Subproblem], list[Model]]:
        problems, costs = self._subproblems(y, weights)
        common = self._common(X, costs, weights, len(problems))
        return problems, [*map(common.model, problems)]

    def _common(self, X: Points, costs: Array, weights: Array, problems: int) -> Common:
        kernel, loss = settings.make_kernel(vars(self), X, weights), self._loss()
        intercept = getattr(self, "fit_intercept", True)
        statement.require_parts(kernel, loss, intercept)
        points = statement.read_only(domains.read(kernel.domain, "X", X))
        data = TrainingSet(points, self._trained_columns, costs, None, weights)
        _, whole = statement.resolve(data, statement.Terms(kernel, loss, 1.0, 1.0, False, bool(intercept)), stores=True)
        stored = whole.stored or (Stored.of(whole.kernel, data.points) if problems > 2 else None)
        return Common(replace(whole, stored=None), stored)

    def _limits(self, rows: int) -> inputs.Limits:
        limits = inputs.Limits(inputs.tolerance(self.tol), progress=bool(getattr(self, "verbose", False)))
        if (most := getattr(self, "max_iter", -1)) not in (-1, None):
            return limits._replace(iterations=inputs.whole("max_iter", most))
        return limits._replace(aim=_ROUNDING) if rows <= _TINY else limits

    def _solve(self, model: Model, limits: inputs.Limits) -> Solution:
        solution, most = model._solve(None, None, limits), limits.iterations
        if not solution.certificate.certified:
            warnings.warn(
                f"max_iter={most} ran out at a gap of {solution.certificate.shortfall:.1e}.", ConvergenceWarning, 2
            )
        return solution

    def _adopt(self, solutions: Sequence[Solution], problems: Sequence[Subproblem], X: Points, y: Array) -> None:
        self.solutions_, self.n_iter_ = solutions, np.array([max(1, len(one.trace)) for one in solutions])
        self._intercepts = np.array([solution.intercept for solution in solutions])
        self.intercept_ = self._intercepts.copy()
        rows = [problem.rows for problem in problems]
        self._score_by(joint.layers(solutions, rows, self._groups(y)) if len(solutions) > 1 else [])

    def _score_by(self, layers: list[joint.Layer]) -> None:
        self._layers, self._merged = layers, joint.Merged.of(layers, len(self.solutions_))

    def _groups(self, y: Array) -> Array:
        """A number for each row, shared by the rows that take part in the same subproblems."""
        return np.zeros(len(y), int)

    def _scores(self, X: Any, then: Any = lambda scores: scores) -> Array:
        """`then` of the solutions' scores, a block of rows at a time."""
        check_is_fitted(self, "solutions_")
        order = self._columns and inputs.column_order(inputs.column_names(X), self._columns)
        X, options = self._samples(np.asarray(X)[:, order] if order else X, self._axes)
        X = validate_data(self, X, reset=False, skip_check_array=_is_clean(X), **options)
        count = len(self.solutions_)
        blocks = spans(X.shape[0], min(max(2048, 2**21 // count), 1 + 2**24 // count))
        read = self.solutions_.make.read if isinstance(self.solutions_, OnDemand) else None
        score = partial(joint.scores, self.solutions_, self._layers, self._intercepts, read=read, merged=self._merged)
        return np.concatenate([then(score(row_span(X, rows))) for rows in blocks])

    def _linear_weights(self) -> Array:
        if not isinstance(self.solutions_[0].kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return np.array([solution.w for solution in self.solutions_])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        found = super().get_params(deep)
        for name in _NESTED if deep else ():
            found |= settings.parameters(found.get(name), name)
        return found

    def set_params(self, **params: Any) -> Self:
        """A name such as kernel__sigma or loss__tau replaces the kernel or the loss by a changed copy."""
        owners = tuple(f"{name}__" for name in _NESTED if name in vars(self))
        nested = {name: params.pop(name) for name in [*params] if name.startswith(owners)}
        super().set_params(**params)
        for name, value in nested.items():
            owner, _, rest = name.partition("__")
            setattr(self, owner, settings.changed(getattr(self, owner), owner, rest, value))
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters, the fitted attributes and the solutions to one file that `ko.load` reads."""
        check_is_fitted(self, "solutions_")
        parameters = self.get_params(deep=False)
        for name in {"cv", "scoring"} & parameters.keys():  # a splitter or scorer is code, and only fitting needs it
            parameters[name] = (
                parameters[name] if isinstance(parameters[name], int | str | None) else repr(parameters[name])
            )
        if hasattr(parameters.get("centers"), "columns"):
            parameters["centers"] = vars(self)["centers_"]
        for name, value in parameters.items():
            if isinstance(value, np.random.RandomState):  # the fit has used it up
                parameters[name] = None
            elif isinstance(value, range) or hasattr(value, "to_numpy"):
                parameters[name] = np.asarray(value)
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_") and name != "solutions_"}
        private = {name: getattr(self, name) for name in ("_layers", "_intercepts", "_axes", "_columns")}
        content = {
            "solutions": [solution._record() for solution in self.solutions_],
            "estimator": type(self).__name__,
            "parameters": parameters,
            "attributes": fitted | private,
        }
        storage.write(path, content)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "solutions_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = getattr(self.kernel, "domain", None) is domains.Domain.PRECOMPUTED or (
            isinstance(self.kernel, str) and self.kernel == "precomputed"
        )
        tags.input_tags.pairwise, tags.input_tags.sparse = precomputed, True
        tags.target_tags.multi_output = self._several_targets
        return tags


class Classifier(ClassifierMixin, Estimator):
    """One class against the rest."""

    C: float
    class_weight: Any

    def _subproblems(self, y: Array, weights: Array) -> tuple[Sequence[Subproblem], Array]:
        if y.dtype.kind not in "biuU" or 2 * len(np.unique(y)) > len(y):  # or it would neither object nor warn
            check_classification_targets(y)
        counted = weights > 0
        self.classes_ = inputs.distinct_labels(y, counted)
        inputs.two_classes(self.classes_[:2])
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            options = {"classes": self.classes_, "y": y[counted], "sample_weight": weights[counted]}
            self.class_weight_ = inputs.nonnegative(
                "class_weight", compute_class_weight(self.class_weight, **options), len(self.classes_)
            )
            if not self.class_weight_.all():
                raise InputError("A class_weight is 0, which leaves that class no examples. Drop its rows instead.")
        numbers = self._numbers(y)
        return self._splits(np.where(counted, numbers, -1)), weights * self.class_weight_[numbers]

    def _numbers(self, y: Array) -> Array:
        return np.minimum(np.searchsorted(self.classes_, y), len(self.classes_) - 1)

    def _splits(self, numbers: Array) -> Sequence[Subproblem]:
        rows, count = np.arange(len(numbers)), len(self.classes_)
        labels = self.classes_ if count == 2 else np.array([False, True])
        return [Subproblem(rows, np.where(numbers == k, 1.0, -1.0), labels, self.C) for k in range(count == 2, count)]

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores


class LogisticClassifier(Classifier):
    def _log_odds(self, scores: Array) -> Array:
        return np.vstack([-scores.T, scores.T]).T if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability against the rest, scaled so that they sum to one."""
        return self._scores(X, lambda scores: softmax(log_expit(self._log_odds(scores)), axis=1))

    def predict_log_proba(self, X: Any) -> Array:
        return self._scores(X, lambda scores: log_softmax(log_expit(self._log_odds(scores)), axis=1))

    def predict(self, X: Any) -> Array:
        """The class of the highest probability, also where rounding makes two of them equal."""
        numbers = self._scores(X, lambda scores: _likeliest(self._log_odds(scores)))
        return self.classes_[numbers]


def _likeliest(odds: Array) -> Array:
    """Probabilities take longer than a linear model's scores, so only rows where they could tie get them."""
    rivals = odds >= np.minimum(odds.max(axis=1, keepdims=True), 15) - 1e-3
    numbers, close = rivals.argmax(axis=1), np.count_nonzero(rivals, axis=1) > 1
    if close.any():
        numbers[close] = softmax(log_expit(odds[close]), axis=1).argmax(axis=1)
    return numbers


class Regressor(RegressorMixin, Estimator):
    def _costs(self, count: int) -> Array:
        """C for each target."""
        return np.full(count, vars(self)["C"])

    def _subproblems(self, y: Array, weights: Array) -> tuple[Sequence[Subproblem], Array]:
        targets, self.target_shape_ = inputs.floats("y", y).reshape(len(y), -1).T, y.shape[1:]
        rows, costs = np.arange(len(y)), self._costs(len(targets)).tolist()
        return [Subproblem(rows, target, None, C) for target, C in zip(targets, costs, strict=True)], weights

    def _solve_together(self, common: Common, problems: Sequence[Subproblem]) -> Targets | None:
        """For the squared loss. None if the targets are left to be solved apart."""
        if targets := Targets.of(common, problems, inputs.tolerance(self.tol)):
            self.solutions_, self.n_iter_ = OnDemand(len(problems), targets), np.ones(len(problems), int)
            self.intercept_, self._intercepts = targets.intercepts, targets.shifts
            self._score_by([(targets.layer, np.arange(len(problems)))])
        return targets

    def predict(self, X: Any) -> Array:
        return self._scores(X).reshape(-1, *self.target_shape_)
