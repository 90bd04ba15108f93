"""Checks on the feature map."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from .. import inputs
from ..arrays import EPS, Array, dense
from ..errors import InputError
from ..kernels import Explicit, Gaussian, Kernel, Taylor
from ..kernels.validity import examine
from ..model import Model
from ..solution import Solution
from .report import Report, require_model

if TYPE_CHECKING:
    from ..forms import Form

_TRICK_ROWS = 1_000
_EVERYTHING = "The span is everything, so any w is in it. Use fewer rows or more features."


def _span(features: Array) -> Array:
    """An orthonormal basis of the rows' span. Columns in very different units would hide directions from the rank."""
    sizes = np.linalg.norm(features, axis=0)
    sizes[sizes == 0] = 1
    return np.linalg.qr(sizes[:, None] * linalg.orth((features / sizes).T))[0]


def orthogonal_decomposition(model: Model, w: Any = None, inside: Any = None) -> Report:
    """Any w is a part in the span of the φ(xᵢ) plus a rest, which changes no training score and only adds norm.

    By default w is random, and its part `inside` the span is found by projection.
    """
    require_model(model)
    claim, points = (
        "Orthogonal decomposition: the part of w outside the data's span only adds norm.",
        model._objective.expanded.X,
    )
    if model.kernel.feature_map(points) is None:
        return Report(claim, True, {}, "This kernel has no finite φ. Try k.taylor(degree) or a polynomial.", empty=True)
    features = dense(model.kernel.features(points))
    span, size = _span(features), features.shape[1]
    w = np.random.default_rng(0).normal(size=size) if w is None else inputs.floats("w", w)
    kept = (
        span @ (w @ span)
        if inside is None and w.shape == (size,)
        else inputs.floats("inside", w if inside is None else inside)
    )
    if not w.shape == kept.shape == (size,):
        raise InputError(f"w and inside have shapes {w.shape} and {kept.shape}. Give each {size} entries, as φ has.")
    rest, reach = w - kept, np.linalg.norm(features, axis=1).max() * np.linalg.norm(w)
    figures = {
        "‖w‖²": w @ w,
        "‖inside‖² + ‖rest‖²": kept @ kept + rest @ rest,
        "‖rest‖²": rest @ rest,
        "largest score of the rest": np.abs(features @ rest).max(),
        "tolerance": 1e-10 * reach,
    }
    holds = figures["largest score of the rest"] <= 1e-10 * reach and abs(kept @ rest) <= 1e-10 * (w @ w)
    if holds and span.shape[1] == size:
        return Report(claim, True, figures, "The span is everything. Use fewer rows or more features.", empty=True)
    return Report(claim, bool(holds), figures)


def representer_theorem(subject: Model | Form, solution: Solution | None = None, tol: float = 1e-8) -> Report:
    """The optimal w lies in the span of the φ(xᵢ).

    The primal, where w is free to leave that span, is solved for this, unless you give a `solution` to examine.
    """
    from ..forms import Form, Primal

    inputs.instance("subject", subject, Model | Form, "a model, or its primal()")
    inputs.instance("solution", solution, Solution | None, "the result of model.primal().solve()")
    objective, claim = subject._objective, "Representer theorem: the optimal w is a combination of the φ(xᵢ)"
    claim += ", the constraints' points included." if objective.expanded.size > objective.size else "."
    points = objective.expanded.X  # those of side constraints join the span
    if (phi := objective.kernel.feature_map(points)) is None:
        note = "This kernel has no finite φ, so there is no w to solve for. Try k.taylor(degree) or a polynomial."
        return Report(claim, True, {}, note, empty=True)
    span_of_rows = cache(lambda: _span(dense(objective.kernel.features(points))))
    many = phi.size < _TRICK_ROWS < points.shape[0]  # on which the primal would take long, and in vain
    if many and span_of_rows().shape[1] == phi.size:
        return Report(claim, True, {"dimension of φ": phi.size}, _EVERYTHING, empty=True)
    solution = solution or (subject if isinstance(subject, Primal) else Primal(objective)).solve(tol=tol)
    w, span = solution.w, span_of_rows()
    if len(w) != phi.size:
        raise InputError(f"solution= has {len(w)} weights, but φ has {phi.size}. Give a solution with this kernel.")
    outside = float(np.linalg.norm(w - span @ (w @ span)))
    # A part outside the span adds half its squared norm to the objective and changes nothing else.
    tolerance = np.sqrt(2 * inputs.tolerance(tol) * solution.objective / objective.unit)
    figures = {
        "dimension of φ": len(w),
        "dimension of the data's span": span.shape[1],
        "‖w‖": float(np.linalg.norm(w)),
        "‖w outside the span‖": outside,
    }
    if span.shape[1] == len(w):
        return Report(claim, True, figures, _EVERYTHING, empty=True)
    if not objective.penalized:
        note = "With no penalty a part outside the span is free: dropping it gives another optimal w."
        return Report(claim, True, figures, note, empty=True)
    return Report(claim, bool(outside <= tolerance), figures | {"tolerance": tolerance})


def _on_rows(subject: Kernel | Model, X: Any) -> tuple[Kernel, Any]:
    if isinstance(subject, Model):
        return _on_rows(subject.kernel, subject._objective.X if X is None else X)
    inputs.instance("subject", subject, Kernel, "a model, a kernel or ko.kernels.Custom(function)")
    if X is None:
        raise InputError("A kernel has no data of its own. Give rows to check it on, as X.")
    kernel, points = subject.bind(X)
    return kernel, points[:_TRICK_ROWS]


def kernel_trick(subject: Kernel | Model, X: Any = None, phi: Callable[[Any], Any] | None = None) -> Report:
    """k(a, b) equals φ(a)·φ(b) on the first 1,000 rows of X, for the kernel's own φ or a `phi` that you propose."""
    claim = "Kernel trick: k(a, b) = φ(a)·φ(b)."
    kernel, points = _on_rows(subject, X)
    if phi is None and kernel.feature_map(points) is None:
        return Report(
            claim, True, {}, "This kernel has no finite φ. Try k.taylor(degree), or propose a phi.", empty=True
        )
    features, K = (kernel if phi is None else Explicit(phi)).features(points), kernel(points)
    products = dense(features @ features.T)
    lengths = np.sqrt(np.maximum(np.abs(K.diagonal()), products.diagonal())) + 1e-150
    difference = float((np.abs(K - products) / lengths / lengths[:, None]).max())
    tolerance = 1e3 * EPS * np.sqrt(features.shape[1])
    figures = {"dimension of φ": features.shape[1], "largest relative difference": difference, "tolerance": tolerance}
    return Report(claim, bool(difference <= tolerance), figures)


def kernel_validity(subject: Kernel | Model, X: Any = None) -> Report:
    """The Gram matrix of the first 1,000 rows of X is positive semidefinite. That can refute, never prove."""
    kernel, points = _on_rows(subject, X)
    K = kernel(points)
    values, validity = np.linalg.eigvalsh((K + K.T) / 2), examine(K.copy(), np.arange(len(K)), len(K))
    figures = {
        "least eigenvalue": values[0],
        "greatest eigenvalue": values[-1],
        "rounding": len(K) * EPS * np.abs(values).max(),
    }
    proved = (proof := kernel.proof()) and not proof.declared
    note = (
        f"Refuted: {validity.reason}."
        if not validity
        else "It is also valid by construction."
        if proved
        else "Not refuted on these rows."
    )
    return Report("Validity: the kernel's Gram matrix is positive semidefinite.", bool(validity), figures, note)


def taylor_features(kernel: Gaussian, X: Any, degree: int, bound: float | None = None) -> Report:
    """The Gaussian is within the Taylor tail, or a `bound` that you propose, of its features up to `degree`."""
    inputs.instance("kernel", kernel, Gaussian, "ko.kernels.Gaussian(sigma=1)")
    gaussian, points = _on_rows(kernel, X)
    truncated = Taylor(gaussian, degree)
    features = truncated.features(points)
    error, bound = (
        np.abs(gaussian(points) - features @ features.T).max(),
        truncated.error_bound(points) if bound is None else bound,
    )
    figures = {"features": features.shape[1], "largest error": error, "bound": bound, "tolerance": 1e3 * EPS}
    holds, claim = (
        bool(error <= bound + 1e3 * EPS),
        "Taylor features: the Gaussian is the limit of these inner products.",
    )
    empty = bool(holds and bound > 0.999)
    note = "The bound is the Gaussian's whole range. Center the features, or raise the degree or sigma." * empty
    return Report(claim, holds, figures, note, empty)
