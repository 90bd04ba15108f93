"""The answer that every route returns."""

from .base import Network, Solution, Step, not_certified
from .fitted import Fitted

__all__ = ["Fitted", "Network", "Solution", "Step", "not_certified"]
