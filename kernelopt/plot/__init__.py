"""Figures, in matplotlib. Each function draws on `ax=`, or on a new figure, and returns the axes."""

from importlib.util import find_spec

if not find_spec("matplotlib"):
    raise ModuleNotFoundError('ko.plot needs matplotlib. In the kernelopt folder, run: pip install ".[plot]"')

from .curves import conjugate, convergence, cross_validation, gram, loss, multipliers, path, spectrum
from .data import boundary, hulls, lift, regression

__all__ = [
    "boundary",
    "conjugate",
    "convergence",
    "cross_validation",
    "gram",
    "hulls",
    "lift",
    "loss",
    "multipliers",
    "path",
    "regression",
    "spectrum",
]
