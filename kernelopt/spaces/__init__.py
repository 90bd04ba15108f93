"""Where a candidate function lives: as coefficients on the training points, or as weights on explicit features."""

from ..objective import Objective
from .base import Space
from .expansion import KernelSpace
from .explicit import FeatureSpace
from .functions import Function
from .gram import Gram
from .shifted import ShiftedBasis
from .span import WIDEST

__all__ = ["WIDEST", "FeatureSpace", "Function", "Gram", "KernelSpace", "ShiftedBasis", "Space", "careful_space"]


def careful_space(objective: Objective) -> Space:
    """The space in which to judge a candidate that comes from outside the engines."""
    phi = objective.kernel.feature_map(objective.X)
    if phi and phi.size <= WIDEST:
        return FeatureSpace(objective)
    space = KernelSpace(objective, "fast", recenters=False)
    has_digits_to_spare = space.gram.rough and objective.penalized and objective.risk.cost.max() <= 1e3
    return space if has_digits_to_spare else KernelSpace(objective, "exact", recenters=False)
