"""Convex losses. Subclass `Piecewise` or `Smooth` to add your own."""

from .base import Loss
from .piecewise import EpsilonInsensitive, Hinge, Huber, Piecewise, Pinball, Squared, SquaredHinge
from .smooth import Logistic, Smooth

__all__ = [
    "EpsilonInsensitive",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "Piecewise",
    "Pinball",
    "Smooth",
    "Squared",
    "SquaredHinge",
]
