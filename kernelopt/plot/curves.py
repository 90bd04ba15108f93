"""Figures of multipliers, solvers, grids, kernels and losses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import inputs
from ..arrays import EPS, Array
from ..errors import InputError
from ..kernels import Kernel
from ..losses import Loss, Piecewise
from ..solution import Solution
from ..tuning import CrossValidation, Path
from .style import BLUE, GRAY, GREEN, ORANGE, axes, finish


def multipliers(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Each row's α against its margin or residual. Complementary slackness puts them on the loss's slope."""
    inputs.instance("solution", solution, Solution, "the result of model.solve()")
    table, ax = solution.table(), axes(ax)
    where = next(iter(table))
    for role, color, marker in (("inactive", BLUE, "."), ("free", GREEN, "o"), ("bounded", ORANGE, "s")):
        if (rows := table["role"] == role).any():
            ax.scatter(table[where][rows], table["alpha"][rows], color=color, marker=marker, s=24, label=role)
    return finish(ax, "margin y·f(x)" if where == "margin" else "residual y − f(x)", "α")


def convergence(solution: Solution, *, gap: bool = False, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The solver's primal and dual values by iteration, or with `gap` their relative difference on a log scale."""
    if not getattr(solution, "trace", ()):
        raise InputError("This solution has no trace. Give one straight from solve().")
    (primal, dual), ax = np.array([(step.primal, step.dual) for step in solution.trace]).T, axes(ax)
    steps, marker = np.arange(1, len(primal) + 1), "." if len(primal) < 60 else ""
    if gap:
        color, style = _next_style(ax)
        ax.loglog(
            steps,
            np.maximum(1 - dual / primal, EPS),
            color=color,
            linestyle=style,
            marker=marker,
            label=label or solution.solver,
        )
        return finish(ax, "iteration", "relative gap")
    ax.plot(steps, primal, color=ORANGE, marker=marker, label="primal")
    ax.plot(steps, dual, color=BLUE, marker=marker, linestyle="--", label="dual")
    ax.axhspan(max(solution.certificate.dual, 0), solution.objective, color=GRAY, alpha=0.25, label="optimum")
    ax.set_ylim(0, 2.5 * solution.objective or 1)
    ax.locator_params("x", integer=True)
    return finish(ax, "iteration", "value")


def path(solutions: Path, *, ax: Axes | None = None) -> Axes:
    """How many rows are free and bounded support vectors, and how many are inactive, along a path."""
    inputs.instance("solutions", solutions, Path, "the whole result of model.path()")
    order, ax = np.argsort(solutions.values), axes(ax)
    roles = np.array([solutions[k].table()["role"] for k in order])
    places = _on_log_axis(ax, solutions.values[order])
    for role, color, style in (("inactive", BLUE, ".:"), ("free", GREEN, "o-"), ("bounded", ORANGE, "s--")):
        ax.plot(places, (roles == role).sum(axis=1), style, color=color, markersize=4, label=role)
    return finish(ax, solutions.parameter, "rows")


def cross_validation(result: CrossValidation, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """The mean score against C or λ; over several kernels, a surface whose rows have these `labels`."""
    inputs.instance("result", result, CrossValidation, "the result of model.cross_validate()")
    order, ax = np.argsort(result.values), axes(ax)
    values, mean = result.values[order], result.mean[..., order]
    if mean.ndim == 1:
        error = result._standard_error[order]
        values, best = _on_log_axis(ax, values), np.searchsorted(values, result.best)
        ax.fill_between(
            values, mean - error, mean + error, color=BLUE, alpha=0.2, linewidth=0, label="± standard error"
        )
        ax.plot(values, mean, "o-", color=BLUE, markersize=4)
        ax.axvline(values[best], color=GRAY, linestyle="--", label="best")
        return finish(ax, result.parameter, result.scoring)
    image, every = ax.imshow(mean, cmap="cividis", aspect="auto", origin="lower"), 1 + len(values) // 8
    ax.figure.colorbar(image, ax=ax).set_label(result.scoring, parse_math=False)
    ax.set_xticks(range(0, len(values), every), [f"{value:.3g}" for value in values[::every]])
    ax.set_yticks(range(len(mean)), [*map(str, result.kernels if labels is None else labels)], parse_math=False)
    ax.scatter(
        np.searchsorted(values, result.best),
        result._winner[0],
        marker="*",
        s=160,
        color="white",
        edgecolors="black",
        label="best",
    )
    return finish(ax, result.parameter, "kernel")


def _on_log_axis(ax: Axes, values: Array) -> Array:
    """Where to draw these sorted values. 0 and ∞ stand a decade beyond the rest, with ticks of their own."""
    ax.set_xscale("log")
    inner = values[(values > 0) & np.isfinite(values)]
    places = values.clip(min(inner, default=1) / 10, max(inner, default=1) * 10)
    if len(inner) < len(values):
        shown = np.unique(np.linspace(0, len(values) - 1, 5).round()).astype(int)
        ax.set_xticks(places[shown], [f"{value:.3g}".replace("inf", "∞") for value in values[shown]])
        ax.minorticks_off()
    return places


def gram(kernel: Kernel, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The Gram matrix, with its rows sorted by `y` if that is given."""
    K, ax = _gram(kernel, X), axes(ax)
    order = np.arange(len(K)) if y is None else np.argsort(inputs.per_row("y", np.asarray(y), len(K)), kind="stable")
    ax.figure.colorbar(ax.imshow(K[np.ix_(order, order)], cmap="cividis"), ax=ax, label="k(xᵢ, xⱼ)")
    ax.locator_params(integer=True)
    return finish(ax, "j", "i")


def _gram(kernel: Kernel, X: Any) -> Array:
    inputs.instance("kernel", kernel, Callable, "model.kernel")
    return kernel(X)


def spectrum(kernel: Kernel, X: Any, *, ax: Axes | None = None) -> Axes:
    """The sizes of the Gram matrix's eigenvalues. A negative one above the level of rounding refutes the kernel."""
    values, ax = np.linalg.eigvalsh(_gram(kernel, X)), axes(ax)
    values = values[np.argsort(-np.abs(values))]
    rounding, rank = len(values) * EPS * abs(values[0]), np.arange(1, len(values) + 1)
    for name, chosen, color, marker in (
        ("positive", values > rounding, BLUE, "o"),
        ("negative", values < -rounding, ORANGE, "v"),
        ("rounding", np.abs(values) <= rounding, GRAY, "."),
    ):
        if chosen.any():
            ax.semilogy(
                rank[chosen],
                np.abs(values[chosen]).clip(1e-3 * rounding),
                marker,
                color=color,
                markersize=4,
                label=name,
            )
    return finish(ax, "rank", "|eigenvalue|")


def loss(loss: Loss, *, ax: Axes | None = None) -> Axes:
    """The loss against the margin or the residual. Draw `conjugate` on the axes beside it."""
    inputs.instance("loss", loss, Loss, "ko.losses.Hinge()")
    ends = [abs(end) for end in (loss.lower, loss.upper) if np.isfinite(end)]
    bend = loss.epsilon + loss.q * max(ends, default=0) if isinstance(loss, Piecewise) else 0  # the last one
    reach = max(2 * bend, 3 if loss.classifies or not bend else min(3, 30 * bend))
    x, ax = np.linspace(-reach, reach, 601), axes(ax)
    _curve(ax, x, loss.value(loss.margin - x if loss.classifies else x), loss)
    return finish(ax, "margin y·f" if loss.classifies else "residual y − f", "loss ℓ")


def conjugate(loss: Loss, *, ax: Axes | None = None) -> Axes:
    """ℓ*(a) where it is finite, which is the range of αᵢ/C. Dots mark the ends of that range."""
    inputs.instance("loss", loss, Loss, "ko.losses.Hinge()")
    bounds = np.array([loss.lower, loss.upper])
    least, most = np.where(np.isfinite(bounds), bounds, [-3, 3])
    a, ax = np.linspace(least, most, 601), axes(ax)
    ends = np.array([0, 600])[np.isfinite(bounds)].tolist()
    _curve(ax, a, loss.conjugate(a), loss, marker="o", markevery=ends)
    return finish(ax, "a = α/C", "conjugate ℓ*")


def _curve(ax: Axes, x: Any, y: Any, loss: Loss, **marks: Any) -> None:
    color, style = _next_style(ax)
    ax.plot(x, y, color=color, linestyle=style, label=repr(loss), **marks)


def _next_style(ax: Axes) -> tuple[str, str]:
    return [(BLUE, "-"), (ORANGE, "--"), (GREEN, ":"), (GRAY, "-.")][len(ax.lines) % 4]
