"""RBF networks: the same `Model` on a finite feature map, whose rows may stay on disk or on a cluster."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from . import inputs, kernels, losses, memory, outliers, parallel, placement, rows, statement, tuning
from .arrays import Array, Points, frozen, is_dask, quantile, ranked
from .errors import InputError, NotCertified, TooLarge
from .kernels import Kernel, domains
from .kernels.centers import Centers, CentersOnFeatures
from .kernels.validity import FULL_TEST_ROWS
from .losses import Loss
from .model import Model
from .objective import Objective
from .rows.survey import with_labels
from .solution import Solution
from .spaces import WIDEST
from .storage.codec import has_user_code
from .streaming import solve as streaming
from .streaming.passes import HEIGHT, Candidate, first_width

SAMPLE = 20_000  # distinct rows, or 20 per center if that is more, from which the centers and a default width come
_TARGETS = 10_000  # about so many show what a usual one is
_CHEAP = 1e9  # rows × centers × their rank, up to which holding φ(X) is faster than streaming
_NARROW = 450  # centers, up to which it is on any number of rows, if one factor solves the problem


def rbf_network(
    X: Any,
    y: Any,
    *,
    centers: Any = 100,
    kernel: Kernel | None = None,
    loss: Loss | None = None,
    C: float | None = None,
    lam: float | None = None,
    penalty: str = "kernel",
    placement: str = "kmeans",
    random_state: int = 0,
    intercept: bool = True,
    sample_weight: Any = None,
) -> Model:
    """f(x) = Σ αⱼ·k(centerⱼ, x) + b on t fixed centers: a `Model` for millions of rows.

    Args:
        X: as for `Model`. A memory map or a Dask array or frame is borrowed, and read in blocks.
        y: likewise
        centers: how many to place, or an array of them
        loss: logistic by default
        penalty: "kernel" for αᵀK_cc·α, which restricts the exact model to the centers' span, or "ridge" for ‖α‖²
        placement: "kmeans", "uniform" (rows at random) or "cholesky" (randomly pivoted), seeded by `random_state`
    """
    kernel, loss = kernels.Gaussian() if kernel is None else kernel, losses.Logistic() if loss is None else loss
    statement.require_parts(kernel, loss, intercept)
    inputs.choice("penalty", penalty, ("kernel", "ridge"))
    if kernel.domain is domains.Domain.PRECOMPUTED:
        raise InputError("A precomputed kernel has no values at new centers. Give the features and a kernel on them.")
    seed, columns = inputs.whole("random_state", random_state, 0), inputs.column_names(X)
    shape = (len(centers),) if isinstance(centers, list | tuple) else getattr(centers, "shape", ())
    count = shape[0] if shape else inputs.whole("centers", centers)
    if count > FULL_TEST_ROWS:
        raise TooLarge(
            f"{count:,} centers are more than the limit of {FULL_TEST_ROWS:,}. Use fewer, or an exact model."
        )
    source = _source(X, y, sample_weight, kernel, loss)
    with parallel.numerics():
        survey = rows.survey(source, loss.classifies, max(SAMPLE, 20 * count), seed)
        inputs.require_weight(survey.weight)
        classes = inputs.two_classes(survey.values) if loss.classifies else None
        kernel = statement.own_kernel(kernel, survey.sample.X, survey.sample.weights, columns)
        anchors = _centers(centers, count, placement, survey.sample, kernel, columns, seed)
        kernel = Centers.of(kernel, anchors, columns, penalty)
    terms = statement.weights_of_terms(C, lam, loss, survey.weight, survey.sample.weights)
    model = NetworkModel(
        source, survey, classes, statement.Terms(kernel, inputs.detached(loss), *terms, bool(intercept))
    )
    model._index = inputs.row_labels(X)
    return model


def features_fit(count: int, width: int, limit: float | str | None = None, beside: float = 0) -> bool:
    """Whether φ(X) of so many rows, its working copies and a step's factors can be held `beside` so many bytes."""
    return 24 * width * (count + 8 * width) + beside < memory.budget(limit) and width <= WIDEST


def _source(X: Any, y: Any, weights: Any, kernel: Kernel, loss: Loss) -> rows.Rows:
    if is_dask(X):
        from .rows.distributed import DaskRows

        return DaskRows(X, y, weights)
    if isinstance(X, np.memmap):
        inputs.require_table("X", X.shape)
        y, weights = (part if part is None or isinstance(part, np.memmap) else np.array(part) for part in (y, weights))
    else:
        data = statement.training_set(X, y, weights, kernel, loss)
        X, weights = data.points, data.weights
        y = data.y if data.classes is None else data.classes[(data.y > 0).astype(int)]
    return rows.LocalRows(X, y, weights, threaded=not has_user_code(kernel))


def _centers(
    given: Any, count: int, method: str, sample: rows.Sample, kernel: Kernel, columns: inputs.Columns, seed: int
) -> Points:
    place = placement.METHODS[inputs.choice("placement", method, tuple(placement.METHODS))]
    if np.isscalar(given):
        centers = sample.X if count >= len(sample.weights) else place(sample, count, kernel, seed)
    elif not (centers := domains.read(kernel.domain, "centers", given, sample.X, columns)).shape[0]:
        raise InputError("centers has no rows. Give at least one, or a number of centers to place.")
    return frozen(centers) if isinstance(centers, np.ndarray) else centers


class NetworkModel(Model):
    """It gathers its rows only for a route that needs them together: a form, or a problem small enough."""

    _one_of_many = False  # on the same rows, which can share φ(X)
    _index: Array | None = None  # a pandas frame's row labels

    def __init__(self, source: rows.Rows, survey: rows.Survey, classes: Array | None, terms: statement.Terms) -> None:
        self._source, self._survey, self._classes, self._terms = source, survey, classes, terms

    @cached_property
    def _objective(self) -> Objective:  # type: ignore[override]
        kernel, loss = self._terms.kernel, self._terms.loss
        assert isinstance(kernel, Centers)
        remedy = "Only model.solve() with a finite C, lam > 0 and no side constraints works without that."
        memory.require_fit("Held in memory, X", self._source.count, 80 + kernel.anchors[:1].size, remedy)
        if isinstance(source := self._source, rows.LocalRows) and not isinstance(source.X, np.memmap):
            blank = np.zeros((source.count, 1))  # X is a checked, private copy already
            data = statement.training_set(blank, source.y, source.weights, kernels.Linear(), loss)
            data = replace(data, points=source.X)
        else:
            data = statement.training_set(*source.gather()[:3], kernel, loss)
        return self._terms.objective(replace(data, columns=kernel.columns, index=self._index), kernel.scope)

    def _relabeled(self, y: Array, weights: Array, one_of_many: bool) -> NetworkModel:
        """With the same C or lam and hidden layer, on the same copy of X."""
        assert isinstance(self._source, rows.LocalRows)
        source, loss = rows.LocalRows(self._source.X, y, weights, threaded=self._source.threaded), self._terms.loss
        survey = with_labels(self._survey.sample, y, weights, loss.classifies)
        classes = inputs.two_classes(survey.values) if loss.classifies else None
        terms = self._terms._replace(loss_weight=1 / survey.weight) if self._terms.averaged else self._terms
        model = NetworkModel(source, survey, classes, terms)
        model._one_of_many = one_of_many
        return model

    @property
    def classes(self) -> Array | None:
        return self._classes

    @property
    def _size(self) -> tuple[int, float]:
        return self._source.count, self._survey.weight

    def _path(self, grid: tuning.Grid, tol: float) -> list[Solution]:
        found, earlier = {}, None
        for position in grid.order:
            found[position] = earlier = self._at(grid, 0, position).solve(tol, warm_start=earlier, progress=False)
        return [found[position] for position in range(len(found))]

    def _on_grid(self, objectives: list[Objective], grid: tuning.Grid) -> Callable[[int, int], Model]:
        return partial(self._at, grid)

    def _at(self, grid: tuning.Grid, kernel: int, position: int) -> Model:
        terms = grid.terms(position, self._terms, self._survey.weight, self._survey.sample.weights)
        model = NetworkModel(self._source, self._survey, self._classes, terms)
        model._index = self._index
        return model

    def _solve(self, solver: str | None, warm_start: Solution | None, limits: inputs.Limits) -> Solution:
        terms, count = self._terms, self._source.count
        assert isinstance(terms.kernel, Centers)
        width = len(terms.kernel.projection)
        streams = 0 < terms.penalty_weight and terms.loss_weight < np.inf
        if solver == streaming.ENGINE and not streams:
            raise InputError(f"solver={solver!r} needs a finite C and lam > 0. Leave the solver out.")
        beside = memory.working_copies(self._survey.sample.X, count) + memory.SMALLEST_BUDGET / 4
        fits = features_fit(count, width, limits.memory, 0 if limits.memory is None else beside)
        fits &= self._source.local or count <= statement.GATHERED_ROWS
        repays = self._one_of_many or (terms.loss.quadratic and width <= _NARROW)
        repays |= isinstance(terms.kernel, CentersOnFeatures)  # whose digits the engines keep better
        cheap = count * terms.kernel.projection.size < _CHEAP
        prefers_memory = fits and self._source.local and (cheap or repays or not terms.loss.differentiable)
        if solver != streaming.ENGINE and (solver or not streams or prefers_memory):
            return super()._solve(solver, warm_start if hasattr(warm_start, "_answer") else None, limits)
        memory.require_budget(limits.memory, 130 * width**2 + 4e7, f"{width:,} centers need")
        if warm_start and not (isinstance(warm_start._predictor.kernel, Centers) and len(warm_start.coef) == width):
            warm_start = None  # only output weights can start a stream
        try:
            return streaming.solve(
                self._source, self._start(warm_start), warm_start is None, terms.intercept, terms.penalty_weight, limits
            )
        except NotCertified:
            if solver or not fits:
                raise
        return super()._solve(None, None, limits)

    def _start(self, earlier: Solution | None) -> Candidate:
        terms, survey = self._terms, self._survey
        kernel, loss = terms.kernel, terms.loss
        assert isinstance(kernel, Centers)
        offset, reach = self._usual_targets(cost := terms.loss_weight / terms.penalty_weight)
        scale = 1.0 if loss.classifies else min(float(np.abs(survey.values - offset).max()), reach) or 1.0
        theta, width = np.zeros(kernel.projection.shape[1] + 1), first_width(loss, scale)
        if earlier is not None:
            theta = np.append(
                np.linalg.lstsq(kernel.projection, earlier.coef)[0], (earlier.intercept - offset) * terms.intercept
            )
        start = Candidate(kernel, loss, self._classes, cost, offset, scale, theta, width, reach)
        if (
            isinstance(earlier, streaming.Streamed)
            and earlier._source is self._source
            and earlier._candidate.loss is loss
        ):
            return replace(earlier._candidate, reach=earlier._reach) if earlier._candidate.cost == start.cost else start
        return start

    def _usual_targets(self, cost: float) -> tuple[float, float]:
        """The offset, and how far from it outliers are to be drawn in."""
        survey, loss, intercept = self._survey, self._terms.loss, self._terms.intercept
        if (share := loss._quantile) is not None:
            some = self._source.total(partial(_some_targets, _TARGETS / self._source.count), np.append, HEIGHT)
            y, weights = some.reshape(-1, 2).T
            offset = quantile(*ranked(y, weights), share) * intercept if len(y) else 0.0
            reach = outliers.least_reach(loss, y - offset, weights, cost, usual_share=0.9) if len(y) else np.inf
            if reach < np.abs(survey.values - offset).max():
                return offset, reach
        return survey.target_sum / survey.weight * intercept, np.inf


def _some_targets(share: float, block: rows.Block) -> Array:
    """Each beside its weight."""
    drawn = (np.random.default_rng(block.start).random(len(block.y)) < share) & (block.weights > 0)
    return np.column_stack([block.y[drawn], block.weights[drawn]]).astype(np.float64)
