"""Figures in the space of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.spatial import ConvexHull

from .. import inputs
from ..arrays import Array, dense
from ..errors import InputError, NoSolution
from ..kernels import Kernel, Linear
from ..kernels.centers import Centers
from ..kernels.features import numbered
from ..losses import Piecewise
from ..model import Model, svm
from ..solution import Fitted, Solution
from .style import BLUE, GRAY, GREEN, ORANGE, axes, finish

_NOISE = 1e-9  # in a score
_SHADES = LinearSegmentedColormap.from_list("classes", ["#9CC8E2", "white", "#F5D79B"])


def _rows(solution: Solution, X: Any, y: Any, width: int) -> tuple[Array, Array, Sequence[Any]]:
    """The points to draw, their targets or ±1, and the axes' names."""
    inputs.instance("solution", solution, Solution, "the result of model.solve()")
    if (X is None) != (y is None):
        raise InputError("Only one of X and y is given. Give both, or neither for the training rows. Axes go in ax=.")
    if X is not None:
        points = solution._predictor.read(X)
        inputs.require_order("y", y, inputs.row_labels(X))
        y = inputs.per_row("y", np.asarray(y), points.shape[0])
        if (classes := solution.classes) is not None:
            if unknown := {*y.tolist()} - {*classes.tolist()}:
                raise InputError(
                    f"y holds {unknown.pop()!r}, which is not a class. Give labels from {classes.tolist()}."
                )
            y = np.where(y == classes[1], 1, -1)
    elif isinstance(solution, Fitted):
        points, y = solution._objective.X, solution._objective.data.y[solution._objective.rows]
    else:
        raise InputError("This solution does not hold its training rows. Give X= and y=, or a sample of them.")
    if points.shape[1:] != (width,):
        raise InputError(
            f"This figure needs {width} numeric feature(s), but X has shape {points.shape}. Fit on so many."
        )
    return dense(points), y, solution._predictor.columns or ("x₁", "x₂")[:width] * (width > 1) or ("x",)


def _classes(ax: Any, points: Array, y: Array, classes: Any) -> None:
    for sign, label, color, marker in zip((-1, 1), classes, (BLUE, ORANGE), "o^", strict=True):
        ax.scatter(
            *points[y == sign].T, color=color, marker=marker, s=22, linewidths=0, label=f"class {label}", zorder=3
        )


def _support(ax: Axes, solution: Solution, points: Array, own: bool) -> None:
    if own and isinstance(solution, Fitted) and isinstance(loss := solution._predictor.loss, Piecewise):
        counted = solution._objective.rows
        for name, rows, marker in (("free", solution.free, "o"), ("bounded", solution.bounded, "s")):
            if len(rows) and (loss.epsilon or not loss.lower or not loss.q):  # otherwise every row is one
                marks: Any = {"s": 85, "facecolors": "none", "edgecolors": "black" if name == "free" else GRAY}
                ax.scatter(
                    *points[np.searchsorted(counted, rows)].T,
                    marker=marker,
                    linewidths=0.8,
                    label=f"{name} support",
                    **marks,
                )


def _span(values: Array, count: int) -> Array:
    room = 0.12 * (np.ptp(values) or 1)
    return np.linspace(values.min() - room, values.max() + room, count)


def boundary(solution: Solution, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The decision boundary in two features, with margins, support vectors and a network's centers."""
    (points, signs, names), ax = _rows(solution, X, y, 2), axes(ax)
    if solution.classes is None:
        raise InputError("This is a regression, which has no boundary. Use ko.plot.regression.")
    grid = np.meshgrid(*(_span(column, 160) for column in points.T))
    scores = solution.decision_function(np.column_stack([part.ravel() for part in grid])).reshape(160, 160)
    ax.contourf(*grid, np.tanh(scores / 2).round(9), np.linspace(-1, 1, 21), cmap=_SHADES)
    margin = solution._predictor.loss.margin
    for level, style in [(0, "-")] + [(-margin, "--"), (margin, "--")] * bool(margin):
        if scores.min() + _NOISE < level < scores.max() - _NOISE:
            ax.contour(*grid, scores, [level], colors="black", linestyles=style, linewidths=0.7 if level else 1.4)
    _classes(ax, points, signs, solution.classes)
    _support(ax, solution, points, X is None)
    if isinstance(solution._predictor.kernel, Centers):
        ax.scatter(
            *dense(solution.points).T, marker="X", s=90, color=GREEN, edgecolors="black", label="centers", zorder=4
        )
    return finish(ax, *names)


def regression(solution: Solution, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The fitted curve in one feature, with its tube and support vectors."""
    (points, targets, names), ax = _rows(solution, X, y, 1), axes(ax)
    x = _span(points, 400)
    curve = solution.decision_function(x[:, None])
    if tube := getattr(solution._predictor.loss, "epsilon", 0):
        ax.fill_between(x, curve - tube, curve + tube, color=ORANGE, alpha=0.3, linewidth=0, label="tube")
    ax.plot(x, curve, color="black", label="f")
    ax.scatter(points[:, 0], targets, color=BLUE, s=16, linewidths=0, zorder=3)
    _support(ax, solution, np.column_stack([points, targets]), X is None)
    return finish(ax, names[0], "y")


def lift(model: Model, features: Sequence[int | str] | None = None, *, ax: Axes | None = None) -> Axes:
    """The rows in two or three coordinates of φ: by default those that vary, or the three that the solution uses most.

    Where those are all that vary, the separating line or plane is drawn too.
    """
    inputs.instance("model", model, Model, "ko.svm(X, y, kernel=ko.kernels.Polynomial(2))")
    kernel: Kernel = model.kernel
    phi, solution, data = dense(kernel.features(model.X)), model.solve(), model._objective.data
    columns = data.columns or numbered("x", data.points.shape[-1])
    names = kernel.finite_map(data.points).names([*map(str, columns)])
    varying = np.flatnonzero(np.ptp(phi, axis=0))
    chosen = (
        np.sort(varying[np.argsort(-np.abs(solution.w * phi.std(axis=0))[varying])[:3]])
        if features is None
        else np.array([inputs.column_position(one, tuple(names)) for one in np.array(features, object, ndmin=1)])
    )
    if chosen.size and (chosen.dtype.kind != "i" or chosen.max() >= len(names) or chosen.min() < -len(names)):
        raise InputError(f"features={features!r} are not all in φ. Give positions or names from {names[:20]}.")
    if model.classes is None or len(chosen) not in (2, 3):
        raise InputError("The lift needs two classes, and two or three features that vary. Try Polynomial(2).")
    ax = axes(ax, **{"projection": "3d"} if len(chosen) == 3 else {})
    if len(chosen) == 3 and ax.name != "3d":
        raise InputError('Three features need axes made with projection="3d". Give such axes, or features= with two.')
    points, w = phi[:, chosen], solution.w[chosen]
    _classes(ax, points, model.y * (model.sample_weight > 0), model.classes)
    if set(varying) <= set(chosen) and w.any():
        offset, last = (
            solution.decision_function(model.X[:1])[0] - points[0] @ w,
            int(np.abs(w * points.std(axis=0)).argmax()),
        )
        plane = [*np.meshgrid(*(_span(column, 2) for column in np.delete(points, last, axis=1).T))]
        plane.insert(
            last,
            -(offset + sum(weight * part for weight, part in zip(np.delete(w, last), plane, strict=True))) / w[last],
        )
        draw = getattr(ax, "plot" if len(chosen) == 2 else "plot_surface")
        draw(*plane, color="black", alpha=1 if len(chosen) == 2 else 0.2)
    if len(chosen) == 3:
        ax.set(zlabel=names[chosen[2]].replace("$", r"\$"))
        ax.locator_params(nbins=3)
        ax.set_box_aspect(None, zoom=0.88)
    return finish(ax, names[chosen[0]], names[chosen[1]])


def hulls(X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The two classes' convex hulls and their nearest points, which the hard-margin dual finds."""
    try:
        solution = svm(X, y, kernel=Linear(), C=np.inf).solve()
    except NoSolution as error:
        raise NoSolution(
            "The hulls overlap, so they have no nearest points. Give classes that a line separates.", error.witness
        ) from error
    (points, signs, names), ax = _rows(solution, None, None, 2), axes(ax)
    _classes(ax, points, signs, solution.classes)
    nearest = []
    for sign, color in ((-1, BLUE), (1, ORANGE)):
        own = points[signs == sign]
        nearest.append(np.average(own, axis=0, weights=solution.alpha[signs == sign]))
        even = (own - own[0]) / (np.ptp(own, axis=0) + 1e-300)  # Qhull's jitter is the same along both axes
        outline = own[ConvexHull(even, qhull_options="QJ").vertices] if len(own) > 3 else own
        ax.fill(*outline.T, color=color, alpha=0.2)
    ax.plot(*np.transpose(nearest), "k-D", markersize=5, label="nearest points", zorder=4)
    middle = np.mean(nearest, axis=0)
    ax.set(xlim=_span(points[:, 0], 2), ylim=_span(points[:, 1], 2))
    ax.axline(
        tuple(middle),
        tuple(middle + solution.w[::-1] * [1, -1] / (solution.w @ solution.w)),
        color=GRAY,
        linestyle="--",
        label="boundary",
    )
    if (ranges := np.ptp(points, axis=0)).max() < 10 * ranges.min():  # or the figure would be a sliver
        ax.set_aspect("equal")
    return finish(ax, *names)
