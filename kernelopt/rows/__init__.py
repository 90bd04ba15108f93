"""Training rows that are read in blocks: from an array, a memory map or Dask."""

from .local import Block, LocalRows, Rows
from .survey import Sample, Survey, survey

__all__ = ["Block", "LocalRows", "Rows", "Sample", "Survey", "survey"]
