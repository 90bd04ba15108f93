"""The root of a function of one number."""

from collections.abc import Callable
from typing import Any

from scipy.optimize import brentq


def root_between(function: Callable[[float], float], low: float, high: float, **tolerances: Any) -> float:
    """It is passed as an argument, since SciPy keeps what it calls in a cycle, and so would keep its arrays too."""
    return brentq(lambda x, at: at(x), low, high, (function,), maxiter=2000, disp=False, **tolerances)
