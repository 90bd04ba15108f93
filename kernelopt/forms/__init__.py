"""The primal, representer and dual programs, as CVXPY problems."""

from importlib import import_module

from ..interrupts import sheltered

sheltered(import_module, "cvxpy")  # which, once half imported, cannot be imported again

from .derivation import Derivation  # noqa: E402
from .form import Form  # noqa: E402
from .kinds import Dual, Primal, Representer  # noqa: E402

__all__ = ["Derivation", "Dual", "Form", "Primal", "Representer"]
