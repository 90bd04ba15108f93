"""Judging any candidate answer, whoever found it."""

from .gap import Answer, better, estimate, judge
from .multipliers import feasible, snapped
from .record import Certificate

__all__ = ["Answer", "Certificate", "better", "estimate", "feasible", "judge", "snapped"]
