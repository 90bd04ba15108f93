"""Checks on the feature map."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from .. import inputs
from ..arrays import EPS, dense
from ..errors import InputError
from ..kernels import Explicit, Kernel
from ..model import Model
from ..solution import Solution
from .report import Report

if TYPE_CHECKING:
    from ..forms import Form

_TRICK_ROWS = 1_000


def representer_theorem(subject: Model | Form, solution: Solution | None = None, tol: float = 1e-8) -> Report:
    """The optimal w lies in the span of the φ(xᵢ).

    The primal, where w is free to leave that span, is solved for this, unless you give a `solution` to examine.
    """
    from ..forms import Primal

    claim = "Representer theorem: the optimal w is a combination of the φ(xᵢ)."
    objective = subject._objective
    points = objective.expanded.X  # those of side constraints join the span
    if objective.kernel.feature_map(points) is None:
        note = "This kernel has no finite φ, so there is no w to solve for. Try k.taylor(degree) or a polynomial."
        return Report(claim, True, {}, note, empty=True)
    solution = solution or (subject if isinstance(subject, Primal) else Primal(objective)).solve(tol=tol)
    features, w = dense(objective.kernel.features(points)), solution.w
    # Columns in very different units would hide directions from the rank.
    sizes = np.linalg.norm(features, axis=0)
    sizes[sizes == 0] = 1
    directions = linalg.orth((features / sizes).T)
    span = np.linalg.qr(sizes[:, None] * directions)[0]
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
        note = "The span is everything, so any w is in it. Use fewer rows or more features."
        return Report(claim, True, figures, note, empty=True)
    if not objective.penalized:
        note = "With no penalty a part outside the span is free: dropping it gives another optimal w."
        return Report(claim, True, figures, note, empty=True)
    return Report(claim, bool(outside <= tolerance), figures | {"tolerance": tolerance})


def kernel_trick(subject: Kernel | Model, X: Any = None, phi: Callable[[Any], Any] | None = None) -> Report:
    """k(a, b) equals φ(a)·φ(b) on the first 1,000 rows of X, for the kernel's own φ or a `phi` that you propose."""
    claim = "Kernel trick: k(a, b) = φ(a)·φ(b)."
    if isinstance(subject, Model):
        return kernel_trick(subject.kernel, subject.X if X is None else X, phi)
    if X is None:
        raise InputError("A kernel has no data of its own. Give rows to check it on: kernel_trick(k, X).")
    kernel, points = subject.bind(X)
    points = points[:_TRICK_ROWS]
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
