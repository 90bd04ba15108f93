"""The primal, representer and dual programs, as CVXPY problems."""

from .derivation import Derivation
from .form import Form
from .kinds import Dual, Primal, Representer

__all__ = ["Derivation", "Dual", "Form", "Primal", "Representer"]
