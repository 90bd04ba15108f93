"""The primal, representer and dual programs, as CVXPY problems."""

from .form import Form
from .kinds import Dual, Primal, Representer

__all__ = ["Dual", "Form", "Primal", "Representer"]
