"""Side constraints on the trained function f, for `model.subject_to`. Each is a case of lower ≤ A·f(Z) ≤ upper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from . import inputs
from .arrays import Array, Points, dense
from .errors import InputError
from .sides import Binding, Bounds

__all__ = ["Binding", "Constraint", "equal_means", "linear", "monotone", "value_at"]


@dataclass(frozen=True)
class Context:
    """What a constraint may need of the model. `read` checks points as prediction would."""

    read: Callable[[Any], Points]
    weights: Array
    columns: inputs.Columns
    index: Array | None


@dataclass(frozen=True)
class Constraint:
    """A statement that becomes numbers when a model takes it."""

    bind: Callable[[Context], Bounds]


def linear(A: Any, Z: Any, lower: Any = None, upper: Any = None) -> Constraint:
    """lower ≤ A·f(Z) ≤ upper, where A has a column for each row of Z. A bound is a number or one per row of A."""
    matrix = sparse.csr_array(inputs.matrix("A", A if sparse.issparse(A) or np.ndim(A) != 1 else [A]))
    Z, lower, upper = map(_snapshot, (Z, lower, upper))
    return Constraint(partial(_linear, matrix, Z, lower, upper))


def _linear(matrix: Any, Z: Any, lower: Any, upper: Any, context: Context) -> Bounds:
    if (points := context.read(Z)).shape[0] != matrix.shape[1]:
        raise InputError(f"A has {matrix.shape[1]} columns but Z has {points.shape[0]} rows. Give A one for each.")
    return _bounds(f"linear: bounds on A f(Z) for {_count(points)}", matrix, points, lower, upper)


def value_at(Z: Any, lower: Any = None, upper: Any = None) -> Constraint:
    """lower ≤ f(z) ≤ upper at each row z of Z. Equal bounds pin the value."""
    Z, lower, upper = map(_snapshot, (Z, lower, upper))
    return Constraint(partial(_value_at, Z, lower, upper))


def _value_at(Z: Any, lower: Any, upper: Any, context: Context) -> Bounds:
    points = context.read(Z)
    for name, bound in (("lower", lower), ("upper", upper)):
        inputs.require_order(name, bound, inputs.row_labels(Z), "Z")
    identity = sparse.eye_array(points.shape[0], format="csr")
    return _bounds(f"value_at: bounds on f at {_count(points)}", identity, points, lower, upper)


def equal_means(mask: Any, tolerance: float = 0) -> Constraint:
    """The mean of f over the training rows in `mask` is within `tolerance` of its mean over the others.

    The means are weighted by `sample_weight`.
    """
    tolerance, inside = inputs.scalar("tolerance", tolerance, zero=True), inputs.floats("mask", mask)
    mask = _snapshot(mask)
    return Constraint(partial(_equal_means, mask, inside, tolerance))


def _equal_means(mask: Any, inside: Array, tolerance: float, context: Context) -> Bounds:
    inputs.require_order("mask", mask, context.index)
    flags = inputs.per_row("mask", inside, len(context.weights))
    if not np.isin(flags, (0, 1)).all():
        raise InputError("mask holds values other than True and False. Give a comparison such as group == 'a'.")
    first, second = context.weights * flags, context.weights * (1 - flags)
    if not (first.any() and second.any()):
        raise InputError("mask leaves one group empty, so it has no mean. Give a mask with True and False in it.")
    row = (first / first.sum() - second / second.sum())[None, context.weights > 0]
    text = f"equal_means: the two groups' mean scores differ by at most {tolerance:g}"
    return _bounds(text, sparse.csr_array(row), None, -tolerance, tolerance)


def monotone(Z: Any, feature: int | str, step: float, increasing: bool = True) -> Constraint:
    """f(z + step along `feature`) ≥ f(z) at each row z of Z, or ≤ if not `increasing`.

    It holds at those points only. Between them f may still turn, so cover the range that matters closely.
    """
    step, Z = inputs.scalar("step", step), _snapshot(Z)
    inputs.instance("increasing", increasing, bool | np.bool_, "True or False")
    return Constraint(partial(_monotone, Z, feature, step, increasing))


def _monotone(Z: Any, feature: int | str, step: float, increasing: bool, context: Context) -> Bounds:
    points, column = dense(context.read(Z)), inputs.column_position(feature, context.columns)
    is_position = isinstance(column, int) and not isinstance(column, bool)
    if points.dtype == object or not is_position or not -points.shape[1] <= column < points.shape[1]:
        raise InputError(f"feature={feature!r} is not a column of numbers. Give its position, or its name in a frame.")
    moved = points.copy()
    moved[:, column] += step
    for value in points[moved[:, column] == points[:, column], column][:1]:
        raise InputError(f"step={step:g} is lost to rounding beside the value {value:g}. Give a larger step.")
    identity = sparse.eye_array(len(points)) * (1 if increasing else -1)
    text = (
        f"monotone: f does not {'fall' if increasing else 'rise'} over a step of {step:g} in feature {feature!r} "
        f"from {_count(points)}, and only there"
    )
    return _bounds(text, sparse.hstack([-identity, identity], "csr"), np.vstack([points, moved]), 0, None)


def _snapshot(values: Any) -> Any:
    """They are read only when a model takes the constraint, by when the caller may have reused them."""
    if isinstance(values, list):
        return [*map(_snapshot, values)]
    return values.copy() if hasattr(values, "shape") and hasattr(values, "copy") else values


def _count(points: Points) -> str:
    if not points.shape[0]:
        raise InputError("Z has no rows. Give at least one point.")
    return f"{points.shape[0]} point" + "s" * (points.shape[0] > 1)


def _bounds(text: str, A: Any, points: Points, lower: Any, upper: Any) -> Bounds:
    def side(name: str, value: Any, absent: float) -> Array:
        try:
            values = np.asarray(absent if value is None else value, np.float64).squeeze()
            values = np.broadcast_to(values, A.shape[:1]).copy()
        except TypeError, ValueError:
            values = np.array([np.nan])
        if (np.isnan(values) | (values == -absent)).any():
            raise InputError(
                f"{name}={value!r} is not allowed. Give a number, or one for each of the {A.shape[0]} rows."
            )
        return values

    low, high = side("lower", lower, -np.inf), side("upper", upper, np.inf)
    if np.isinf(low).all() and np.isinf(high).all():
        raise InputError(f"No bound is given ({text}). Give lower=, upper= or both.")
    for row in np.flatnonzero(low > high)[:1]:
        raise InputError(f"In row {row}, lower={low[row]:g} is above upper={high[row]:g} ({text}). Swap them.")
    return Bounds(text, A, points, low, high)
