"""Conformance checks for a loss or a kernel of your own. Each raises AssertionError, saying what is wrong."""

from typing import Any

import numpy as np
from scipy import sparse

from . import inputs, verify
from .arrays import Array
from .errors import KernelOptError
from .kernels import Kernel
from .kernels.domains import Domain
from .kernels.validity import examine
from .losses import Hinge, Loss, Piecewise, Smooth
from .model import Model

_ON_RANDOM_ROWS = ". That is on random rows of either sign. If the kernel is meant for others, give some as X."


def _require(holds: Any, message: str) -> None:
    if not np.all(holds):
        raise AssertionError(message)


def _require_close(actual: Array, expected: Array, tolerance: float, message: str) -> None:
    error = np.abs(actual - expected) / (1 + np.abs(expected))
    _require(error <= tolerance, f"{message} (off by {np.max(error):.3g})")


def check_loss(loss: Loss) -> None:
    """The loss is convex, its derivatives and conjugate match its value, and all routes agree on a small problem."""
    _require(isinstance(loss, Piecewise | Smooth), f"{loss!r} must subclass losses.Piecewise or losses.Smooth")
    try:
        loss.check()
    except KernelOptError as error:
        raise AssertionError(str(error)) from error
    r, step = np.random.default_rng(0).uniform(-4, 4, 200), 1e-6
    value, slope = loss.value(r), loss.slope(r)
    _require(value >= 0, "value(r) must be ≥ 0")
    _require_close(
        slope, (loss.value(r + step) - loss.value(r - step)) / (2 * step), 1e-5, "slope is not value's derivative"
    )
    bend = (loss.slope(r + step) - loss.slope(r - step)) / (2 * step)
    _require_close(loss.curvature(r), bend, 1e-5, "curvature is not slope's derivative")
    _require(bend >= -1e-6, "the loss is not convex")
    _require((loss.lower <= slope) & (slope <= loss.upper), "slope(r) must lie between lower and upper")
    _require_close(loss.conjugate(slope), slope * r - value, 1e-9, "conjugate(slope(r)) is not slope(r)·r − value(r)")
    ends = np.array([0.0, *(end for end in (loss.lower, loss.upper) if np.isfinite(end))])
    with np.errstate(all="ignore"):
        floor = (np.outer(ends, r) - value).max(axis=1)
        _require(
            loss.conjugate(ends) >= floor - 1e-9,
            "conjugate must be right at 0 and at the bounds: try scipy.special.xlogy",
        )
    if isinstance(loss, Smooth):
        import cvxpy as cp

        for name, points, expected in (("cvxpy_value", r, value), ("cvxpy_conjugate", slope, loss.conjugate(slope))):
            variable = cp.Variable(len(points), value=points)
            expression = getattr(loss, name)(variable)
            _require(expression.is_convex(), f"{name} must be convex by CVXPY's rules")
            _require_close(expression.value, expected, 1e-9, f"{name} disagrees with its array version")
    X = _sample()
    y = (X[:, 0] * X[:, 1] + X[:, 2]) * (1 + getattr(loss, "epsilon", 0))  # so that no tube holds them all
    intercept = loss.classifies or loss.lower < 0 < loss.upper  # or it alone would remove all of the loss
    _require_routes_agree(Model(X, y > 0 if loss.classifies else y, loss=loss, intercept=intercept))


def check_kernel(kernel: Kernel, X: Any = None) -> None:
    """On the rows of X, by default random vectors of length 3, the kernel is positive semidefinite, evaluates alike
    by every path, equals φ·φ if it has a φ, and gives an SVM on which all routes agree."""
    inputs.instance("kernel", kernel, Kernel, "ko.kernels.Custom(function)")
    kernel, points = kernel.bind(_sample() if X is None else X)
    K, count = kernel(points), points.shape[0]
    validity = examine(K.copy(), np.arange(count), count)
    _require(bool(validity), validity.reason + _ON_RANDOM_ROWS * (X is None))
    scale = np.abs(K).max()
    _require_close(
        kernel(points[1:4], points[::-1]) / scale, K[1:4, ::-1] / scale, 1e-12, "k(a, b) depends on the other rows"
    )
    fast = kernel.evaluator(points, "fast").whole()
    _require_close(
        fast.matrix(fast.left(points), fast.right(points)) / scale, K / scale, 1e-9, "the tiles disagree with k(X)"
    )
    _require_close(fast.diagonal(points) / scale, K.diagonal() / scale, 1e-12, "the diagonal disagrees with k(X)")
    if kernel.domain is Domain.VECTORS and kernel.proof():
        _require_close(kernel(sparse.csr_array(points)) / scale, K / scale, 1e-12, "sparse rows give other values")
    if (size := kernel.dimension(points)) is not None:
        _require(kernel.features(points).shape == (count, size), f"features(X) must have {size} columns")
        _require(len(kernel.feature_names(points)) == size, f"there must be {size} feature names")
        _require((report := verify.kernel_trick(kernel, points)).holds, str(report))
    _require(str(kernel) and kernel.latex(), "the kernel must print")
    _require_routes_agree(Model(points, np.arange(count) % 2, kernel=kernel, loss=Hinge(), C=1 / scale))


def _sample() -> Array:
    return np.random.default_rng(0).normal(size=(24, 3))


def _require_routes_agree(model: Model) -> None:
    try:
        values = np.array([route.solve().objective for route in (model, model.representer(), model.dual())])
    except KernelOptError as error:
        raise AssertionError(f"a small model could not be solved: {error}") from error
    _require_close(values / values[0], np.ones(3), 2e-6, "the engine, the representer problem and the dual disagree")
