"""Turning what a user states into an objective."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import existence, inputs, memory, parallel
from .arrays import Array, Points, frozen, is_dask
from .constraints import Constraint, Context
from .errors import InputError, TooLarge
from .kernels import Kernel, domains
from .kernels.centers import Centers
from .kernels.rounded import mended
from .kernels.soundness import require_pairwise
from .kernels.validity import FULL_TEST_ROWS, most_tested, require_valid
from .losses import Loss, Piecewise
from .objective import Objective, TrainingSet
from .sides import Sides
from .storage.codec import has_user_code, user_code
from .stored import Stored

SIDE_ROWS = 2_000
GATHERED_ROWS = 500_000  # of a Dask collection, for an exact model


class Terms(NamedTuple):
    """An objective without its rows."""

    kernel: Kernel
    loss: Loss
    penalty_weight: float
    loss_weight: float
    averaged: bool
    intercept: bool

    @staticmethod
    def of(objective: Objective) -> Terms:
        return Terms(*(getattr(objective, name) for name in Terms._fields))

    def objective(self, data: TrainingSet, assumptions: tuple[str, ...]) -> Objective:
        return Objective(data, **self._asdict(), assumptions=assumptions)


def require_parts(kernel: Any, loss: Any, intercept: Any) -> None:
    inputs.instance("kernel", kernel, Kernel, "ko.kernels.Gaussian(gamma=0.5), or ko.kernels.Custom(function)")
    inputs.instance("loss", loss, Loss, "ko.losses.Hinge()")
    loss.check()
    inputs.instance("intercept", intercept, bool | np.bool_, "True or False")
    for part in (loss, *user_code(kernel)):
        _refuse_ignored_attributes(part)


def _refuse_ignored_attributes(part: Any) -> None:
    """A dataclass's constructor sets its own defaults over the class attributes of a subclass."""
    for field in fields(part) if is_dataclass(part) else ():
        default: Any = field.default
        stated = getattr(type(part), field.name, default)
        if np.isscalar(stated) and stated != default and np.array_equal(getattr(part, field.name), default):
            raise InputError(
                f"{type(part).__name__} sets {field.name} as a class attribute, which its parent's constructor "
                f"overwrites. Pass {field.name}={stated!r} as an argument instead."
            )


def training_set(X: Any, y: Any, sample_weight: Any, kernel: Kernel, loss: Loss) -> TrainingSet:
    columns = inputs.column_names(X)
    if is_dask(X):
        X, y, sample_weight = _gathered(X, y, sample_weight)
    points = domains.read(kernel.domain, "X", X)
    if not (count := points.shape[0]):
        raise InputError("X has no rows. Give at least one sample.")
    index = inputs.row_labels(X)
    inputs.require_order("y", y, index)
    inputs.require_order("sample_weight", sample_weight, index)
    weights = inputs.weights(sample_weight, count)
    classes, targets = inputs.labels(y, weights > 0) if loss.classifies else (None, inputs.vector("y", y, count))
    return TrainingSet(read_only(points), columns, frozen(targets), read_only(classes), frozen(weights), index)


def read_only(points: Points) -> Points:
    if isinstance(array := points.data if sparse.issparse(points) else getattr(points, "values", points), np.ndarray):
        frozen(array)
    return points


def _gathered(X: Any, y: Any, weights: Any) -> tuple[Array, Array, Array]:
    from .rows.distributed import DaskRows

    source, remedy = DaskRows(X, y, weights), "ko.rbf_network takes the same input and leaves it on the workers."
    if source.count > GATHERED_ROWS:
        raise TooLarge(
            f"An exact model gathers its rows on this machine, and {source.count:,} are more than the limit of "
            f"{GATHERED_ROWS:,}. {remedy}"
        )
    memory.require_fit("Gathered on this machine, X", source.count, source.arrays[0].shape[1], remedy)
    return source.gather()[:3]


def weights_of_terms(C: Any, lam: Any, loss: Loss, total: float, weights: Array) -> tuple[float, float, bool]:
    """The weights of ½‖w‖² and of the summed loss, and whether that sum is a mean. `weights` add up to `total`."""
    if C is not None and lam is not None:
        raise InputError(f"Both C={C!r} and lam={lam!r} are given. Give one: they are related by C = 1/(lam·Σsᵢ).")
    if lam is not None:
        terms = inputs.scalar("lam", lam, zero=True), 1 / total, True
    elif (C := inputs.scalar("C", 1 if C is None else C, infinite=True)) < np.inf:
        terms = 1.0, C, False
    else:  # a smooth loss is never zero on an open set, so its limit is the unpenalized problem
        return (1.0, C, False) if isinstance(loss, Piecewise) else (0.0, 1 / total, True)
    least, most = (
        float(s) * terms[1] / (terms[0] or 1) for s in (weights.min() or weights[weights > 0].min(), weights.max())
    )
    if not 1e-150 < least <= most < 1e150:
        raise InputError(
            f"C times sample_weight runs from {least:g} to {most:g}, which would under- or overflow. Keep it within "
            "1e-150 to 1e150, or use C=inf for zero loss."
        )
    return terms


def resolve(data: TrainingSet, terms: Terms, stores: bool = False) -> tuple[Terms, Objective]:
    """Fit the kernel's defaults to the rows that count, and test it on them.

    If it `stores`, the objective keeps the values that a user's function gave for the test.
    """
    counted = data.weights > 0
    everyone = counted.all()
    points, weights = (rows if everyone else rows[np.flatnonzero(counted)] for rows in (data.points, data.weights))
    with np.errstate(all="ignore"):
        kernel = own_kernel(terms.kernel, points, weights, data.columns)
        terms = terms._replace(kernel=kernel, loss=inputs.detached(terms.loss))
        keeps = stores and everyone and has_user_code(kernel) and not kernel.proof() and len(weights) <= FULL_TEST_ROWS
        K = kernel(points) if keeps else None
        try:
            objective = terms.objective(data, require_valid(kernel, points, K))
        except InputError:
            if repaired := _mended(data, terms):
                return terms, repaired
            raise
        if K is not None:
            noise = kernel.evaluator(points, "exact").whole().noise(points)
            objective = replace(objective, stored=Stored.holding(K, noise))
        return terms, objective


def _mended(data: TrainingSet, terms: Terms) -> Objective | None:
    points, counted = data.points, data.weights > 0
    if not (isinstance(points, domains.PrecomputedRows) and (found := mended(terms.kernel, points, counted))):
        return None
    points, share = found
    note = f"K's diagonal is raised by {share:.1e} of itself, since rounding to float32 had made K indefinite"
    sampled = len(rows := np.flatnonzero(counted)) > most_tested(terms.kernel)
    assumptions = require_valid(terms.kernel, points[rows]) if sampled else ()
    diagonal = terms.kernel.evaluator(points, "exact").whole().diagonal(points[rows])
    data = replace(data, points=points, raised=share * float(diagonal.mean()))
    return terms.objective(data, (*assumptions, note))


def own_kernel(kernel: Kernel, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
    kernel = kernel.resolved(X, weights, columns)
    if has_user_code(kernel):
        require_pairwise(kernel, X)
    return kernel


def restated(objective: Objective, terms: Terms) -> Objective:
    """With other weights on the penalty and the loss."""
    _require_penalty(bool(terms.penalty_weight) or not objective.sides)
    return replace(objective, **terms._asdict())


def _require_penalty(holds: bool) -> None:
    if not holds:
        raise InputError("Side constraints need a penalty. Give lam > 0, however small, or a finite C.")


def constrained(objective: Objective, constraints: Sequence[Constraint]) -> Objective:
    data, kernel = objective.data, objective.kernel
    _require_penalty(objective.penalized)

    def read(Z: Any) -> Points:
        if kernel.domain is domains.Domain.PRECOMPUTED:
            raise InputError("A precomputed kernel has no values between new points Z. Give a kernel on the features.")
        return domains.read(kernel.domain, "Z", Z, data.points, data.columns)

    context = Context(read, data.weights, data.columns, data.index)
    bounds = (*(objective.sides.bounds if objective.sides else ()), *(one.bind(context) for one in constraints))
    if (count := sum(len(one.lower) for one in bounds)) > SIDE_ROWS:
        raise TooLarge(f"The side constraints have {count:,} rows; the limit is {SIDE_ROWS:,}. Use fewer points.")
    objective = replace(objective, sides=Sides(bounds, objective.size))
    memory.require_fit("The constraints' kernel values", objective.expanded.size, 8 * count, "Use fewer points.")
    with parallel.numerics():
        if objective.expanded.size > objective.size:
            require_valid(kernel, objective.expanded.X)
        existence.refuse_conflicting_sides(objective)
    return objective


def with_kernels(objective: Objective, kernels: Sequence[Kernel]) -> list[Objective]:
    kernels = [*kernels] if np.iterable(kernels) else kernels
    inputs.instance("kernels", kernels or None, Sequence, "[ko.kernels.Gaussian(sigma=s) for s in (0.5, 1, 2)]")
    if isinstance(objective.kernel, Centers):
        raise InputError("An RBF network's centers belong to its kernel. State a network for each kernel instead.")
    found = []
    for kernel in kernels:
        require_parts(kernel, objective.loss, True)
        if kernel.domain < objective.kernel.domain == domains.Domain.PRECOMPUTED:
            raise InputError(f"This model holds a Gram matrix, and {kernel} needs features. State the model on those.")
        data = replace(objective.data, points=domains.read(kernel.domain, "X", objective.data.points))
        found.append(replace(resolve(data, Terms.of(objective)._replace(kernel=kernel))[1], sides=objective.sides))
    return found
