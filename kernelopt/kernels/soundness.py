"""Keeping a user's kernel from being solved as another: its parent class, or one that changes with the batch."""

from __future__ import annotations

from inspect import getattr_static
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Points
from ..errors import InputError

if TYPE_CHECKING:
    from .base import Kernel

_ROWS = 4
_ROUNDING = 1e-3  # a network in float32 gives other last digits in another batch


def forget_inherited(cls: type, base: type, source: str, *shortcuts: str) -> None:
    """What a parent knows about its own `source` method does not hold for another, so take that from `base`."""

    def place(name: str) -> int:
        return next(number for number, parent in enumerate(cls.__mro__) if name in vars(parent))

    for name in (*shortcuts, "evaluator", "feature_map", "formula", "proof"):
        if place(source) < place(name) and place(source) < cls.__mro__.index(base):
            setattr(cls, name, getattr_static(base, name))


def require_pairwise(kernel: Kernel, X: Points) -> None:
    """Refuse a kernel whose value for two rows depends on the rows that come with them."""
    rows = X[np.linspace(0, X.shape[0] - 1, min(X.shape[0], _ROWS)).astype(int)]
    together = kernel(rows)
    for i, j in ((0, len(together) - 1), (len(together) // 2,) * 2):
        alone = kernel(rows[i : i + 1], rows[j : j + 1]).item()
        if abs(alone - together[i, j]) > _ROUNDING * np.abs(together).max():
            raise InputError(
                f"{kernel} gives {alone:.6g} for a pair of rows alone and {together[i, j]:.6g} among others, so it is "
                "not a kernel. Your function must treat each row on its own: compute means, scales and vocabularies "
                "once, outside it."
            )
