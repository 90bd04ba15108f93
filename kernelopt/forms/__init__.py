"""The primal, representer and dual programs, as CVXPY problems."""

from .form import Dual, Form, Primal, Representer

__all__ = ["Dual", "Form", "Primal", "Representer"]
