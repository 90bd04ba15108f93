"""Regularization paths and cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import inputs, leave_one_out, parallel, robust, statement
from .arrays import Array, Points, frozen
from .errors import InputError, NoSolution, NotCertified
from .kernels import Kernel
from .kernels.domains import PrecomputedRows
from .losses import Loss, Squared
from .notation import Tabular
from .objective import Objective
from .solution import Fitted, Solution, joint
from .storage.codec import has_user_code
from .stored import Stored


class Path(tuple[Solution, ...]):
    """A solution for each of `values`, which are of the `parameter` "C" or "lam"."""

    parameter: str
    values: Array

    @staticmethod
    def of(solutions: Sequence[Solution], grid: Grid) -> Path:
        path = Path(solutions)
        path.parameter, path.values = grid.parameter, grid.values
        return path


@dataclass(frozen=True)
class Grid:
    parameter: str
    values: Array

    @staticmethod
    def of(C: Any, lam: Any) -> Grid:
        if (C is None) == (lam is None):
            raise InputError("Give the values to try as either C= or lam=, for example C=np.logspace(-2, 3, 20).")
        name, given = ("lam", lam) if C is None else ("C", C)
        given = np.ravel(given if np.ndim(given) or not np.iterable(given) or isinstance(given, str) else [*given])
        values = [inputs.scalar(name, value, zero=C is None, infinite=lam is None) for value in given.tolist()]
        if not values:
            raise InputError(f"{name} is empty. Give at least one value.")
        return Grid(name, frozen(np.array(values)))

    @property
    def order(self) -> Array:
        """From the strongest penalty, whose problem is the easiest."""
        return np.argsort(self.values if self.parameter == "C" else -self.values, kind="stable")

    def winner(self, scores: Array) -> tuple[int, int]:
        """The kernel and the value with the highest score. A tie, to within rounding, goes to the stronger penalty."""
        if np.isnan(scores).all():
            raise InputError("Every mean score is NaN. Use a scorer that is defined on each fold, or larger folds.")
        near = scores[..., self.order] >= np.nanmax(scores) - 1e-12 * abs(np.nanmax(scores))
        kernel, rank = divmod(int(near.argmax()), len(self.values))
        return kernel, int(self.order[rank])

    def terms(self, position: int, terms: statement.Terms, total: float, weights: Array) -> statement.Terms:
        given = {"C": None, "lam": None, self.parameter: self.values[position]}
        new = statement.weights_of_terms(given["C"], given["lam"], terms.loss, total, weights)
        return statement.Terms(terms.kernel, terms.loss, *new, terms.intercept)


def path(objective: Objective, grid: Grid, tol: float) -> list[Fitted]:
    return [solution for _, solution in sorted(zip(grid.order, _walk(objective, grid, tol), strict=True))]


def _walk(objective: Objective, grid: Grid, tol: float) -> Iterator[Fitted]:
    """In `grid.order`, each from the last one's multipliers, scaled so that those at a bound stay there."""
    weights, earlier = objective.data.weights, None
    if objective.stored is None and len(grid.values) > 2:
        objective = replace(objective, stored=Stored.of(objective.kernel, objective.X))
    objective = replace(objective, grams=None if objective.sides else {})
    for position in grid.order:
        current = statement.restated(
            objective, grid.terms(position, statement.Terms.of(objective), weights.sum(), weights)
        )
        start = None
        if earlier and current.penalized and not current.risk.hard:
            start = earlier._answer.alpha / earlier._objective.risk.cost * current.risk.cost
        try:
            earlier = robust.solve(current, None, start, inputs.Limits(tol, progress=False))
        except (NotCertified, NoSolution) as error:
            error.add_note(
                f"This was at {grid.parameter}={grid.values[position]:g}. Leave out the values from there on."
            )
            raise
        yield earlier


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Tabular):
    """`scores` is fold × value, or fold × kernel × value if kernels were given. A higher score is better."""

    parameter: str
    values: Array
    kernels: tuple[Kernel, ...]
    scores: Array
    scoring: str
    _model: Callable[[int, int], Any] = field(repr=False)
    _weights: Array | None = field(default=None, repr=False)  # of the folds

    @property
    def mean(self) -> Array:
        return np.average(self.scores, axis=0, weights=self._weights)

    @property
    def _standard_error(self) -> Array:
        shares = np.ones(len(self.scores)) if self._weights is None else self._weights
        return np.sqrt((shares / shares.sum()) ** 2 @ (self.scores - self.mean) ** 2)

    @property
    def _winner(self) -> tuple[int, int]:
        return Grid(self.parameter, self.values).winner(self.mean)

    @property
    def best(self) -> float:
        """The value of C or lam with the highest mean score."""
        return float(self.values[self._winner[1]])

    @property
    def best_kernel(self) -> Kernel:
        return self.kernels[self._winner[0]]

    @property
    def best_model(self) -> Any:
        """The model on all the rows with those settings, ready to solve."""
        return self._model(*self._winner)

    def _title(self) -> str:
        return f"Cross-validation over {len(self.scores)} folds"

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (f"best {self.parameter}", f"{self.best:.6g}"),
            ("kernel", str(self.best_kernel)),
            (self.scoring, f"{np.nanmax(self.mean):.6g}"),
        ]


@dataclass(frozen=True)
class _MeanLoss:
    loss: Loss

    def __call__(self, estimator: Any, X: Points, y: Array, sample_weight: Array | None = None) -> float:
        return -float(np.average(self.loss.value(y - estimator.predict(X)), weights=sample_weight))

    def __str__(self) -> str:
        return "neg_mean_loss"


def default_scoring(loss: Loss) -> Any:
    """The squared error would favor the fit nearest the mean, at which only a symmetric loss aims."""
    if loss.classifies:
        return "accuracy"
    with np.errstate(all="ignore"):
        symmetric = np.allclose(loss.value(r := np.logspace(-3, 3, 13)), loss.value(-r), rtol=1e-6, atol=0)
    symmetric &= -loss.lower == loss.upper  # the slopes at either end, which may lie beyond those residuals
    return "neg_mean_squared_error" if symmetric else _MeanLoss(loss)


type Fold = list[Array]  # the rows to train on, and those held out


def folds_of(cv: Any, y: Array, weights: Array, classifies: bool, groups: Any, X: Points) -> list[Fold]:
    """Without the rows of weight zero, or the folds that hold out no others."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

    splitter, groups = cv, np.ravel(groups) if isinstance(groups, np.ndarray) and groups.size == len(y) else groups
    if groups is not None and isinstance(cv, int | np.integer | None):  # scikit-learn's would part a group's rows
        splitter = (StratifiedGroupKFold if classifies else GroupKFold)(5 if cv is None else cv)
    try:
        splits = check_cv(splitter, y, classifier=classifies).split(X, y, groups)
        parts = ([np.arange(len(y))[part,] for part in split] for split in splits)
        folds = [[rows[weights[rows] > 0] for rows in (train, test)] for train, test in parts]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"cv={cv!r:.80} cannot be used: {str(error).rstrip('.')}. Give a number of folds, a splitter such as "
            "KFold(5) or PredefinedSplit(fold_of_each_row), or pairs of row numbers."
        ) from error
    if not (kept := [fold for fold in folds if len(fold[1])]):
        raise InputError("No fold holds out a row of positive weight. Give a cv whose folds do.")
    return kept


def weights_of(folds: list[Fold], weights: Array) -> Array | None:
    """For the mean of their scores. Within a fold of one row, its weight cancels."""
    return weights[[test[0] for _, test in folds]] if all(len(test) == 1 for _, test in folds) else None


def fold_scores(
    objectives: Sequence[Objective], grid: Grid, cv: Any, scoring: Any, groups: Any, n_jobs: int | None, tol: float
) -> tuple[Array, Array | None]:
    """fold × objective × value, and the weights of the folds. The objectives differ only in their kernels."""
    from joblib import Parallel, delayed
    from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

    from .scoring import get_scorer, labels_for

    data = objectives[0].data
    if objectives[0].sides and any(bounds.points is None for bounds in objectives[0].sides.bounds):
        raise InputError(
            "equal_means is a statement about all the training rows, so a fold cannot keep it. Use path()."
        )
    if isinstance(cv, str) and cv == "loo":
        cv = LeaveOneOut() if groups is None else LeaveOneGroupOut()
    plain = isinstance(cv, LeaveOneOut) and groups is None and scoring == "neg_mean_squared_error"
    if plain and _has_closed_form(objectives[0], grid):
        found = [scores for one in objectives if (scores := _left_out_scores(one, grid, tol)) is not None]
        if len(found) == len(objectives):
            return np.stack(found, axis=1), data.weights[objectives[0].rows]
    inputs.require_order("groups", groups, data.index)
    try:
        scorer = get_scorer(scoring, labels := labels_for(scoring, data.classes)), labels
    except ValueError as error:
        raise InputError(f"scoring={scoring!r} cannot be used: {error}") from error
    folds, columns = folds_of(cv, data.y, data.weights, data.classes is not None, groups, data.y[:, None]), []
    for objective in objectives:
        if n_jobs is None:  # one process, in which the folds share kernel values
            shared = replace(objective, stored=Stored.of(objective.kernel, objective.X))
            threaded = 800 < objective.size < 10_000 and not has_user_code(objective.kernel)
            jobs = [_scoring(shared, grid, scorer, tol, fold) for fold in folds]
            columns.append(parallel.finish(jobs, 3 * len(grid.values) // 4, threaded))
        else:
            columns.append(Parallel(n_jobs)(delayed(_score)(objective, grid, scorer, tol, fold) for fold in folds))
    return np.stack(columns, axis=1), weights_of(folds, data.weights)


def _score(objective: Objective, grid: Grid, scorer: Any, tol: float, fold: Fold) -> Array:
    return [*_scoring(objective, grid, scorer, tol, fold)][-1]


def _scoring(objective: Objective, grid: Grid, scorer: Any, tol: float, fold: Fold) -> Iterator[Any]:
    """Yields after each solve, and lastly the fold's scores."""
    from .scoring import Scorable

    data, (train, test), (score, classes) = objective.data, fold, scorer
    X, y = data.points[test], data.y[test] if classes is None else classes[(data.y[test] > 0).astype(int)]
    weights = {"sample_weight": data.weights[test]} if np.ptp(data.weights[objective.rows]) else {}
    if data.classes is not None and len(np.unique(data.y[train])) < 2:
        raise InputError(
            f"A fold's {len(train):,} training rows have only one class. Give folds that each train on both, such as "
            "StratifiedKFold's."
        )
    own, solutions = objective.on_rows(train), []
    for solution in _walk(own, grid, tol):
        solutions.append(solution)
        yield None
    rows = np.arange(own.expanded.size)
    layers = joint.layers(solutions, [rows] * len(solutions), 0 * rows)
    scores = joint.scores(solutions, layers, np.array([solution.intercept for solution in solutions]), X)
    X = np.asarray(X) if isinstance(X, PrecomputedRows) else X  # as a scorer would get it from scikit-learn
    scorables = (Scorable(one, classes, X, known) for one, known in zip(solutions, scores.T, strict=True))
    found = [score(scorable, X, y, **weights) for scorable in scorables]
    yield np.array(found)[np.argsort(grid.order)]


def _has_closed_form(objective: Objective, grid: Grid) -> bool:
    finite = np.isfinite(grid.values).all() and grid.values.all()
    same_c = grid.parameter == "C" or not np.ptp(objective.data.weights[objective.rows])
    return isinstance(objective.loss, Squared) and not objective.sides and bool(finite and same_c)


def _left_out_scores(objective: Objective, grid: Grid, tol: float) -> Array | None:
    weights = objective.data.weights[objective.rows]
    costs = grid.values if grid.parameter == "C" else 1 / (grid.values * (weights.sum() - weights[0]))
    with np.errstate(all="ignore"):
        residuals = leave_one_out.residuals(objective, costs, tol)
    return None if residuals is None else -(residuals**2)
