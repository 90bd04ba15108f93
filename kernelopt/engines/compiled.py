"""Compiling with numba at first use.

numba renews a cached function only when that function's own file changes, so one never calls into another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "arcp"})(function)
    with suppress(RuntimeError):  # raised when no folder is writable; each process then compiles for itself
        dispatcher.enable_caching()
    return dispatcher
