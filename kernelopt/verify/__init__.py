"""Numerical checks of the theory, on your own data. Each returns a printable `Report` with `.holds`."""

from .duality import kkt, strong_duality
from .features import kernel_trick, representer_theorem
from .report import Report

__all__ = ["Report", "kernel_trick", "kkt", "representer_theorem", "strong_duality"]
