"""Kernels and their algebra. Subclass `Radial`, `DotProduct` or `Kernel` to add your own."""

from .approximations import Fourier, Taylor
from .base import Kernel
from .custom import Custom, Precomputed
from .dot import Bilinear, Constant, DotProduct, Explicit, Linear, Polynomial, Sigmoid
from .radial import Gaussian, Laplacian, Matern, Radial
from .validity import Validity

__all__ = [
    "Bilinear",
    "Constant",
    "Custom",
    "DotProduct",
    "Explicit",
    "Fourier",
    "Gaussian",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Precomputed",
    "Radial",
    "Sigmoid",
    "Taylor",
    "Validity",
]
