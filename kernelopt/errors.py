"""The exceptions that kernelopt raises."""

from typing import Any


class KernelOptError(Exception):
    """Base of every error that kernelopt raises."""


class InputError(KernelOptError, ValueError):
    """The data or a setting cannot be used. The message names the cause and the remedy."""


class TooLarge(InputError):
    """The request would pass a size limit. Nothing has been allocated."""


class Unavailable(InputError):
    """The request needs what this model or solution lacks: CVXPY expressions for its loss, or its training rows."""


class NotStored(InputError, AttributeError):
    """A loaded solution lacks this attribute, since a file leaves out the training rows."""


class NoSolution(InputError):
    """The stated problem has no minimizer. `witness` is the checked evidence."""

    def __init__(self, message: str, witness: Any = None) -> None:
        super().__init__(message)
        self.witness = witness


class NotCertified(KernelOptError):
    """No route proved an answer optimal. `solution` is the best one found, with its true gap."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution
