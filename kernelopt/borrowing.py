"""Points that are rows of a larger matrix, and so need no copy of their own while they are not in use."""

from copy import copy
from typing import Any, Self

from .arrays import Array, Points, take


class _Gathered:
    def __get__(self, owner: Any, kind: type | None = None) -> Points:
        return take(*owner._loan)  # on the class this is an AttributeError, which a dataclass takes for no default


class MayBorrow:
    """For a dataclass with the field `points`."""

    points: Points = _Gathered()

    def borrowing(self, source: Points, rows: Array) -> Self:
        """A twin that gathers these rows each time that it is asked for its points."""
        twin = copy(self)
        del vars(twin)["points"]
        vars(twin)["_loan"] = source, rows
        return twin
