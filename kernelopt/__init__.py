"""Kernel machines as convex programs: state one once, solve it in any form, and get a proof of optimality."""

import importlib
from types import ModuleType

from . import constraints, kernels, losses, verify
from .certificate import Certificate
from .errors import InputError, KernelOptError, NoSolution, NotCertified, TooLarge
from .loading import load
from .model import Model, kernel_logistic, kernel_ridge, svm, svr
from .network import rbf_network
from .solution import Solution

__all__ = [
    "Certificate",
    "InputError",
    "KernelOptError",
    "Model",
    "NoSolution",
    "NotCertified",
    "Solution",
    "TooLarge",
    "constraints",
    "kernel_logistic",
    "kernel_ridge",
    "kernels",
    "load",
    "losses",
    "rbf_network",
    "svm",
    "svr",
    "verify",
]


def __getattr__(name: str) -> ModuleType:
    """These modules load scikit-learn or matplotlib, so they wait for their first use."""
    if name in ("datasets", "estimators", "plot", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
