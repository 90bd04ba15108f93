"""Checking what users pass in, and turning it into clean private arrays."""

import math
import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import parallel
from .arrays import BLOCK, Array, Points
from .errors import InputError

type Columns = tuple[Hashable, ...] | None


def _unwrapped(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def scalar(name: str, value: Any, *, zero: bool = False, infinite: bool = False, signed: bool = False) -> float:
    """A positive finite number, or also zero, infinite or negative where the flag allows it."""
    value = _unwrapped(value)
    if isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool):
        number = float(value)
        if (signed or number > 0 or (zero and number == 0)) and (math.isfinite(number) or infinite):
            return number
    wanted = "a finite number" if signed else "a number ≥ 0" if zero else "a number > 0"
    raise InputError(f"{name}={value!r} is not allowed. Give {wanted}{' or inf' if infinite else ''}.")


def tolerance(tol: Any) -> float:
    if scalar("tol", tol) >= 1:
        raise InputError(f"tol={tol!r} proves nothing. It is a relative gap: give a number below 1, such as 1e-6.")
    return float(tol)


def whole(name: str, value: Any, least: int = 1) -> int:
    value = _unwrapped(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value).is_integer():  # noqa: SIM102
        if float(value) >= least:
            return int(float(value))
    raise InputError(f"{name}={value!r} is not allowed. Give an integer ≥ {least}.")


def instance(name: str, value: Any, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        shown = f"a {type(value).__name__}" if "\n" in (text := repr(value)) or len(text) > 80 else text
        remedy = (
            "That is a class: call it, with (), to make one"
            if isinstance(value, type)
            else f"Give, for example, {example}"
        )
        raise InputError(f"{name}={shown} is not allowed. {remedy}.")


def detached[Part](part: Part) -> Part:
    """A shallow copy of a user's object. copy.copy would recurse without end in one that forwards attributes."""
    twin = object.__new__(type(part))
    state: Any = object.__getstate__(part)
    for attributes in state if isinstance(state, tuple) else [state]:  # the second holds those in slots
        for name, value in (attributes or {}).items():
            object.__setattr__(twin, name, value)
    return twin


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in options):
        raise InputError(f"{name}={value!r} is not allowed. Give one of {', '.join(map(repr, options))}.")
    return value


class Limits(NamedTuple):
    """When a solve is to stop, what it may spend, and whether it shows its progress."""

    tol: float
    seconds: float = np.inf
    iterations: float = np.inf
    memory: float | str | None = None
    progress: bool | None = None
    aim: float = np.inf  # a smaller gap for the engines to try for, which need not be proved

    def after(self, seconds: float, iterations: int) -> Limits:
        return self._replace(seconds=self.seconds - seconds, iterations=max(self.iterations - iterations, 1))


def floats(name: str, values: Any, first_row: int = 0) -> Array:
    """A finite float64 copy."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Drop or impute them.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmMSU":
            kind = {"c": "complex numbers", "m": "durations", "M": "dates"}.get(array.dtype.kind, "text")
            raise TypeError(f"it holds {kind}")
        array, finite = _copied(array)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is not a rectangular array of real numbers ({error}). "
            "Encode text and dates as numbers, fill in missing values, and give every row the same length."
        ) from error
    if not finite:
        position = tuple(np.argwhere(~np.isfinite(array))[0])
        raise _not_finite(name, position and (position[0] + first_row, *position[1:]), array[position])
    return array


def _copied(array: Array) -> tuple[Array, bool]:
    """In float64, and whether all is finite. Each block is checked while it is in the cache."""
    copy = np.empty(array.shape)

    def fill(rows: Any) -> bool:
        copy[rows] = array[rows]
        return bool(np.isfinite(copy[rows]).all())

    return copy, all(parallel.by_rows(fill, array)) if array.size > BLOCK else fill(...)


def _not_finite(name: str, position: tuple[int, ...], value: float) -> InputError:
    where = f"[{', '.join(map(str, position))}]" if position else ""
    return InputError(
        f"{name}{where} is {'NaN' if np.isnan(value) else value}. Drop or impute the values that are not finite."
    )


def require_table(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"{name} has shape {shape}, but it must have one row per sample and one column per feature. "
            "Use reshape(-1, 1) for a single feature or reshape(1, -1) for a single sample."
        )
    if shape[1] == 0:
        raise InputError(f"{name} has shape {shape}. Give it at least one column.")


def matrix(name: str, values: Any, first_row: int = 0) -> Points:
    """A finite float64 copy with one sample per row: C-ordered, or CSR if it was sparse."""
    array = values if sparse.issparse(values) else floats(name, values, first_row)
    require_table(name, array.shape)
    if sparse.issparse(array):
        if array.dtype == bool:  # whose duplicates add up to True
            (array := sparse.csr_array(array, copy=True)).sum_duplicates()
        array = sparse.csr_array(array, dtype=np.result_type(array.dtype, np.float64), copy=True)
        array.sum_duplicates()
        if array.dtype != np.float64 or not np.isfinite(array.data).all():
            for entry in np.flatnonzero(~np.isfinite(array.data))[:1]:
                row = int(np.searchsorted(array.indptr, entry, side="right")) - 1
                raise _not_finite(name, (row, array.indices[entry]), array.data[entry])
            array.data = floats(name, array.data)
    return array


def column_names(X: Any) -> Columns:
    """A data frame's column labels; None for anything else."""
    return tuple(X.columns) if hasattr(X, "columns") else None


def plain_labels(columns: Columns) -> Columns:
    return columns and tuple(map(_plain, columns))


def _plain(label: Any) -> Any:
    """As a number or text, which a file can hold and which equals itself, as NaN does not."""
    return label if isinstance(label, (str, numbers.Real)) and label == label else str(label)


def column_position(label: Any, columns: Columns) -> Any:
    """Of a column given by its position or, in a data frame, by its name. Anything else is returned as it is."""
    label = label.item() if isinstance(label, np.bool_ | np.integer) else label
    name = label if columns and label in columns else _plain(label)
    if isinstance(label, bool) or not columns or name not in columns:
        return label
    if (position := columns.index(name)) != label and label in range(len(columns)):
        raise InputError(
            f"{label!r} is the name of one column and the position of another. Give the frame's columns names that are "
            "text, as with X.rename(columns=str), or pass X.to_numpy() and a position."
        )
    return position


def column_order(given: Columns, trained: Columns) -> list[int] | None:
    """Where each training column stands among those `given`; None if nothing needs to move."""
    if trained is None or given is None or given == trained:
        return None
    if set(given) != set(trained):  # an estimator keeps plain labels
        given, trained = tuple(map(_plain, given)), tuple(map(_plain, trained))
    position = {label: index for index, label in enumerate(given)}
    if len(position) < len(given) or len(given) != len(trained) or position.keys() != set(trained):
        missing = [label for label in trained if label not in position]
        unknown = [label for label in given if label not in trained]
        raise InputError(
            f"The columns differ from those in training (missing: {missing}, not seen in training: {unknown}). "
            "Give exactly the training columns, each once, or an array in the training order."
        )
    return [position[label] for label in trained]


def feature_labels(values: Any) -> Columns:
    """Of a pandas series with an entry for each feature, or of a frame with a row for each."""
    return plain_labels(tuple(values.index)) if hasattr(values, "reindex") else None


def require_feature_order(what: str, labels: Columns, columns: Columns) -> None:
    if labels and (columns := plain_labels(columns)) and labels != columns and set(labels) == set(columns):
        raise InputError(
            f"{what} have X's column labels in another order, and are matched by position. Reindex them by X.columns."
        )


def row_labels(X: Any) -> Array | None:
    """The index of a pandas frame or series; None for anything else."""
    return np.array(X.index) if hasattr(X, "reindex") else None


def require_order(name: str, values: Any, index: Array | None, table: str = "X") -> None:
    """Rows are matched by position, where pandas would match a series with X's `index` by its labels."""
    if index is None or (own := row_labels(values)) is None or own.shape != index.shape:
        return
    import pandas  # loaded already. It takes a missing label to equal itself

    labels, wanted = (pandas.Index(one, one.dtype, tupleize_cols=False) for one in (own, index))
    shuffled = not labels.equals(wanted) and labels.is_unique and labels.isin(wanted).all()
    if shuffled and (labels.get_indexer(wanted) != np.arange(len(index))).any():
        raise InputError(
            f"{name} has the same row labels as {table} in another order, and rows are matched by position. "
            f"Pass {name}.loc[{table}.index], or {name}.to_numpy() if its order is right."
        )


def per_row(name: str, array: Array, rows: int) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (rows,):
        raise InputError(f"X has {rows} rows but {name} has shape {array.shape}. Give one value per row of X.")
    return array


def vector(name: str, values: Any, rows: int, first_row: int = 0) -> Array:
    return per_row(name, floats(name, values, first_row), rows)


def nonnegative(name: str, values: Any, rows: int, first_row: int = 0) -> Array:
    array = vector(name, values, rows, first_row)
    if array.min(initial=0) < 0:
        raise InputError(
            f"{name}[{first_row + array.argmin()}] is negative ({array.min():g}), so the problem is not convex. "
            "Give weights ≥ 0; a weight of 0 drops its row."
        )
    return array


def require_weight(total: float) -> None:
    if not total:
        raise InputError("There are no rows, or every sample_weight is zero. Give at least one row a positive weight.")


def weights(values: Any, rows: int) -> Array:
    values = np.full(rows, values) if isinstance(values, numbers.Real) else values
    array = np.ones(rows) if values is None else nonnegative("sample_weight", values, rows)
    require_weight(array.sum())
    return array


def distinct_labels(values: Any, counted: Array) -> Array:
    """The labels of the `counted` rows, in sort order."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "SU" and isinstance(values, list | tuple):
            np.unique(np.asarray(values, dtype=object))  # raises on a mix that NumPy has turned into text
        missing = np.ma.is_masked(values) or (array != array).any()
        if not (missing or (array.dtype == object and any(label is None for label in array.flat))):
            labels = per_row("y", array, len(counted))[counted]
            others = labels[labels != labels[:1]]  # dropping the repeats of two is many times faster than sorting them
            rest = others[others != others[:1]]
            return (np.unique if len(rest) else np.sort)(np.concatenate([labels[:1], others[:1], rest]))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The labels in y cannot be sorted ({error}). Give labels of one type, with none missing."
        ) from error
    raise InputError("y has missing labels (NaN or None). Drop those rows or label them.")


def two_classes(classes: Array) -> Array:
    if len(classes) == 1:
        raise InputError(
            f"y has only one class ({classes.tolist()[0]!r}) among the rows with positive weight. "
            "Give examples of two classes."
        )
    if len(classes) > 2:
        shown = ", ".join(map(repr, classes[:5].tolist())) + (", …" if len(classes) > 5 else "")
        raise InputError(
            f"y has {len(classes) if len(classes) < 6 else 'more than 5'} classes ({shown}), but this loss separates "
            "two. Use ko.estimators for many classes, or a regression loss for a numeric target."
        )
    return classes


def labels(values: Any, counted: Array) -> tuple[Array, Array]:
    """The two classes among the `counted` rows in sort order, and each row's sign: +1 for the larger."""
    classes = two_classes(distinct_labels(values, counted))
    return classes, np.where(np.asarray(values).ravel() == classes[1], 1.0, -1.0)
