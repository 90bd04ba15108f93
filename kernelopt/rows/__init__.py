"""Training rows that are read in blocks: from an array, a memory map or Dask."""

from typing import Any

from ..arrays import is_dask
from .local import Block, LocalRows, Rows
from .survey import Sample, Survey, survey

__all__ = ["Block", "LocalRows", "Rows", "Sample", "Survey", "borrow", "survey"]


def borrow(X: Any, y: Any, weights: Any) -> Rows:
    """The rows as they are, neither copied nor checked beyond their shapes."""
    if is_dask(X):
        from .distributed import DaskRows

        return DaskRows(X, y, weights)
    return LocalRows(X, y, weights)
