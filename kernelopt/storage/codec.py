"""Objects as JSON. Only the classes listed here can be written or built.

A tag and its fields are part of the format: renaming either needs a new version and a migration.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Never

import numpy as np
from scipy import sparse

from .. import inputs, kernels, losses
from ..arrays import Array, dense
from ..certificate import Certificate
from ..errors import InputError
from ..kernels import algebra, approximations, maps
from ..kernels.centers import Centers, CentersOnFeatures
from ..kernels.domains import PrecomputedRows
from ..predictor import Predictor
from ..spaces import ShiftedBasis
from ..spaces.bases import Basis
from ..spaces.functions import Expansion, Hyperplane

_EMPIRICAL = "base kernel anchors columns projection label"
_CLASSES: dict[str, tuple[type, str]] = {
    "Predictor": (Predictor, "kernel loss classes columns template function b b_interval offset penalty_weight"),
    "Certificate": (
        Certificate,
        "primal dual gap relative_gap tol rounding stationarity complementarity primal_infeasibility "
        "dual_infeasibility assumptions",
    ),
    "Expansion": (Expansion, "kernel points v rows precision anchored"),
    "Hyperplane": (Hyperplane, "basis v"),
    "Basis": (Basis, "kernel origin"),
    "ShiftedBasis": (ShiftedBasis, "kernel degree center spread Q R constant"),
    "Linear": (kernels.Linear, ""),
    "Polynomial": (kernels.Polynomial, "degree gamma coef0"),
    "Sigmoid": (kernels.Sigmoid, "gamma coef0"),
    "Constant": (kernels.Constant, "value"),
    "Gaussian": (kernels.Gaussian, "sigma gamma"),
    "Laplacian": (kernels.Laplacian, "gamma"),
    "Matern": (kernels.Matern, "nu length_scale"),
    "Bilinear": (kernels.Bilinear, "base root"),
    "Explicit": (kernels.Explicit, "base transform"),
    "Custom": (kernels.Custom, "fn vectorized"),
    "Precomputed": (kernels.Precomputed, ""),
    "Taylor": (kernels.Taylor, "gaussian degree"),
    "Fourier": (kernels.Fourier, "gaussian size random_state"),
    "Empirical": (approximations.Empirical, _EMPIRICAL),
    "Centers": (Centers, _EMPIRICAL),
    "CentersOnFeatures": (CentersOnFeatures, f"{_EMPIRICAL} directions"),
    "Declared": (algebra.Declared, "base"),
    "PolynomialOf": (algebra.PolynomialOf, "base coefficients"),
    "Exp": (algebra.Exp, "base"),
    "Sum": (algebra.Sum, "first second"),
    "Product": (algebra.Product, "first second"),
    "Weighted": (maps.Weighted, "base f"),
    "Normalized": (maps.Normalized, "base"),
    "After": (maps.After, "base transform"),
    "On": (maps.On, "base columns positions"),
    "Hinge": (losses.Hinge, ""),
    "SquaredHinge": (losses.SquaredHinge, ""),
    "Logistic": (losses.Logistic, ""),
    "Squared": (losses.Squared, ""),
    "Huber": (losses.Huber, "delta lower upper"),
    "EpsilonInsensitive": (losses.EpsilonInsensitive, "epsilon"),
    "Pinball": (losses.Pinball, "tau lower upper"),
}
_TAGS = {kind: tag for tag, (kind, _) in _CLASSES.items()}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def user_code(kernel: Any) -> Iterator[Any]:
    """The user's own functions and kernel classes in a kernel, from left to right."""
    if tag := _TAGS.get(type(kernel)):
        for name in _CLASSES[tag][1].split():
            yield from user_code(getattr(kernel, name))
    elif callable(kernel):
        yield kernel


def has_user_code(kernel: Any) -> bool:
    return next(user_code(kernel), None) is not None


def _name(code: Any) -> str:
    return getattr(code, "__name__", type(code).__name__)


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._keys: dict[int, str] = {}
        self._pool: dict[bytes, int] = {}  # the points of all expansions, each once
        self._code: list[Any] = []  # of the last whole kernel met; a model holds a copy of the one that it was given

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, kernels.Kernel) and len(own := [*user_code(value)]) >= len(self._code):
            self._code = own
        if tag := _TAGS.get(type(value)):
            fields = {name: getattr(value, name) for name in _CLASSES[tag][1].split()}
            return {
                tag: {name: (self._points if name == "points" else self.encode)(one) for name, one in fields.items()}
            }
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: [self.encode(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, slice):
            return {"slice": [self.encode(end) for end in (value.start, value.stop, value.step)]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            rows = sparse.csr_array(value)
            return {"csr": self.encode((rows.data, rows.indices, rows.indptr, rows.shape))}
        if isinstance(value, PrecomputedRows):  # of the matrix, prediction reads at most the first point's column
            column = dense(value.values[np.ix_(value.index, value.index[:1])]).ravel()
            return {"precomputed": self.encode((value.index, column, value.shape[1]))}
        if isinstance(value, losses.Loss):
            return {"user_loss": _name(value)}
        if callable(value):
            self._code = self._code or [value]
            for position, code in enumerate(self._code):
                if code is value:
                    gamma = self.encode(value.gamma) if isinstance(value, kernels.Gaussian) else None
                    body = [position, [*map(_name, self._code)], gamma]
                    return {"user_code": body[:2] if isinstance(value, _Inherited) else body}  # as it was read
        raise InputError(
            f"A {type(value).__name__} cannot be saved without pickle. Use numbers, text, arrays, lists, tuples, sets "
            "and dicts for samples, labels and settings, or pickle the model."
        )

    def _points(self, points: Any) -> Any:
        if not (isinstance(points, np.ndarray) and points.dtype == np.float64):
            return self.encode(points)
        places = [self._pool.setdefault(row.tobytes(), len(self._pool)) for row in points.astype("<f8", copy=False)]
        return {"pooled": [points.shape[1], self._array(np.array(places, np.int32))]}

    def finished(self) -> dict[str, Any]:
        return self.arrays | {"pool": np.frombuffer(b"".join(self._pool), "<f8")}

    def _array(self, array: Array) -> Any:
        if array.dtype == object or array.dtype.kind == "T":
            return {"objects": [list(array.shape), [self.encode(item) for item in array.flat]]}
        # A few numbers take less room than an archive entry, which however also keeps the memory order.
        if array.size <= 64 and array.dtype.kind in "if" and array.itemsize <= 8 and array.flags.c_contiguous:
            return {"numbers": [array.dtype.name, list(array.shape), array.ravel().tolist()]}
        key = self._keys.setdefault(id(array), f"array{len(self._keys)}")
        self.arrays[key] = array
        return {"array": key}


class _LossLeftOut(losses.Piecewise):
    def check(self) -> Never:
        raise InputError("This model has a loss of your own, which a file cannot hold. Use ko.load(path, loss=...).")

    def probability(self, scores: Array) -> Array:
        self.check()


class _Inherited:
    """Marks what `_as_inherited` has made."""


def _as_inherited(code: Any) -> Any:
    """Before 0.2.5 a subclass kept a built-in parent's tiles and φ, and a model saved then was solved with those."""
    parent = next((kind for kind in type(code).__mro__ if kind in _TAGS), None)
    lost = [
        name
        for name in ("evaluator", "feature_map")
        if parent and getattr(parent, name) is not getattr(type(code), name)
    ]
    if not lost:
        return code
    members = {name: getattr(parent, name) for name in lost} | {"__reduce__": lambda _: (_as_inherited, (code,))}
    twin = inputs.detached(code)
    object.__setattr__(twin, "__class__", type(_name(code), (type(code), _Inherited), members))
    return twin


class _Loan(NamedTuple):
    pool: Array
    places: Array


class Decoder:
    def __init__(self, arrays: Any, kernel: Any, loss: Any) -> None:
        self.arrays, self.loss = dict(arrays), loss and inputs.detached(loss)
        self.code = [inputs.detached(code) if isinstance(code, kernels.Kernel) else code for code in user_code(kernel)]

    def decode(self, node: Any, migrates: bool = True) -> Any:
        """An estimator's parameters are for its next fit, so their kernel never `migrates`."""
        if not isinstance(node, dict):
            return node
        ((tag, body),) = node.items()
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](map(self.decode, body))
        match tag:
            case "dict":
                return {self.decode(key): self.decode(item, migrates and key != "parameters") for key, item in body}
            case "slice":
                return slice(*body)
            case "array":
                return self.arrays[body]
            case "numbers":
                return np.array(body[2], body[0]).reshape(body[1])
            case "pooled":
                pool, places = self.arrays["pool"].reshape(-1, body[0]), self.decode(body[1])
                if not 0 <= places.min() <= places.max() < len(pool):
                    raise IndexError("a point is missing")
                return _Loan(pool, places)
            case "objects":
                return np.fromiter(map(self.decode, body[1]), object).reshape(body[0])
            case "csr":
                *parts, shape = self.decode(body)
                (rows := sparse.csr_array(tuple(parts), shape)).check_format(full_check=True)
                return rows
            case "precomputed":
                index, column, size = self.decode(body)
                return PrecomputedRows(
                    sparse.csr_array((column, (index, index[:1].repeat(len(index)))), (size, size)), index
                )
            case "user_loss":
                return self.loss or _LossLeftOut()
            case "user_code":
                if (given := [*map(_name, self.code)]) != body[1]:
                    raise InputError(
                        f"This model's kernel uses your own {body[1]}, which a file cannot hold, and kernel= has "
                        f"{given}. Pass the same kernel again: ko.load(path, kernel=...)."
                    )
                code = self.code[body[0]]
                if len(body) == 2:
                    return _as_inherited(code) if migrates else code
                if body[2] is not None and code.sigma is None and code.gamma is None:  # its width came from the data
                    vars(code := inputs.detached(code)).update(gamma=self.decode(body[2]))
                return code
        kind, fields = _CLASSES[tag]
        built: Any = object.__new__(kind)
        vars(built).update({name: self.decode(body[name], migrates) for name in fields.split()})
        return built.borrowing(*built.points) if isinstance(vars(built).get("points"), _Loan) else built
