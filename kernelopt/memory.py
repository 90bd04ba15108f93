"""How much memory a computation may use, and refusing what would not fit."""

import functools
import re
import time

import numpy as np
import psutil
from scipy import sparse

from .arrays import Points
from .errors import InputError, TooLarge

_UNITS = {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12, "KIB": 2**10, "MIB": 2**20, "GIB": 2**30}
# With a ceiling the default, and so the route taken, does not vary with the machine's load.
DEFAULT_CEILING = 2 * 10**9
SMALLEST_BUDGET = 16 * 10**6

# Until it has seen a block this large freed, glibc returns each solve's vectors to the system, and the page faults of
# getting them back can take longer than the solve.
np.empty(31 * 2**20, np.uint8)


@functools.lru_cache(maxsize=1)
def _free(second: int) -> float:
    """Asked at most once a second, since asking takes a tenth as long as a small solve."""
    return psutil.virtual_memory().available


def budget(memory: float | str | None = None) -> float:
    """`memory` in bytes. The default is a quarter of what is free, and at most 2 GB."""
    if memory is None:
        return min(_free(int(time.monotonic())) / 4, DEFAULT_CEILING)
    found = re.fullmatch(r"(\d+\.?\d*(?:E\+?\d+)?) *([A-Z]*)", str(memory).strip().upper())
    size = float(found[1]) * _UNITS.get(found[2] or "B", 0) if found else 0
    if size < SMALLEST_BUDGET:
        raise InputError(
            f"memory={memory!r} is not a size of at least {describe(SMALLEST_BUDGET)}. "
            "Give a number of bytes, or text such as '500 MB' or '2 GB'."
        )
    return size


def describe(size: float) -> str:
    unit = next((name for name in ("TB", "GB", "MB", "KB") if size >= _UNITS[name]), "B")
    return f"{min(size, 1e300) / _UNITS[unit]:.3g} {unit}"


def require_fit(what: str, rows: int, columns: int, remedy: str) -> None:
    """Refuse a float64 matrix that would take more than half of the free memory."""
    size = 8 * rows * columns
    if size > SMALLEST_BUDGET and size > (limit := psutil.virtual_memory().available / 2):
        raise TooLarge(
            f"{what} would be {rows:,} × {columns:,} ({describe(size)}); "
            f"the limit is half of the free memory, {describe(limit)}. {remedy}"
        )


def require_budget(limit: float | str | None, needed: float, what: str) -> None:
    """Refuse a user's `limit` that cannot hold what is `needed` however little else is kept."""
    if limit is not None and budget(limit) < needed:
        raise TooLarge(f"memory={limit!r} is less than the {describe(needed)} that {what}. Give at least that much.")


def working_copies(sample: Points, count: int) -> float:
    """The bytes that an engine needs for its copies of so many rows like these, and for its per-row vectors."""
    per_row = (48 if sparse.issparse(sample) else 32) * sample.size / sample.shape[0]
    return (per_row + 600) * count + SMALLEST_BUDGET / 2
