"""Keeping a user's kernel from being solved as another: its parent class, or one that changes with the batch."""

from __future__ import annotations

from inspect import getattr_static
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Points
from ..errors import InputError

if TYPE_CHECKING:
    from .base import Kernel

_PACKAGE, _ROWS = "kernelopt.", 4


def forget_inherited(cls: type, base: type, source: str, *shortcuts: str) -> None:
    """What a parent knows about its own `source` method does not hold for another, so take that from `base`."""

    def place(name: str) -> int:
        return next(number for number, parent in enumerate(cls.__mro__) if name in vars(parent))

    for name in (*shortcuts, "evaluator", "feature_map", "recentered", "formula", "proof"):
        owner = cls.__mro__[place(name)]
        abstract = getattr(owner, source, None) is getattr(base, source) and not owner.__module__.startswith(_PACKAGE)
        if place(source) < min(place(name), cls.__mro__.index(base)) and not abstract:
            setattr(cls, name, getattr_static(base, name))


def require_pairwise(kernel: Kernel, X: Points) -> None:
    """Refuse a kernel whose value for two rows depends on the rows that come with them."""
    rows = X[np.linspace(0, X.shape[0] - 1, min(X.shape[0], _ROWS)).astype(int)]
    together = kernel(rows)
    allowed = 1e-3 * np.ptp(together) + 1e-5 * np.abs(together).max()  # float32 rounds each batch in its own way
    for i, j in ((0, len(together) - 1), (len(together) // 2,) * 2):
        alone = kernel(rows[i : i + 1], rows[j : j + 1]).item()
        if abs(alone - together[i, j]) > allowed:
            raise InputError(
                f"{kernel} gives {alone:.6g} for a pair of rows alone and {together[i, j]:.6g} among others, so it is "
                "not a kernel. Your function must treat each row on its own: compute means, scales and vocabularies "
                "once, outside it."
            )
