"""Kernel machines as convex programs: state one once, solve it in any form, and get a proof of optimality."""

from . import constraints, kernels, losses, verify
from .certificate import Certificate
from .errors import InputError, KernelOptError, NoSolution, NotCertified, TooLarge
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
    "losses",
    "rbf_network",
    "svm",
    "svr",
    "verify",
]
