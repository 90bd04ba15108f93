"""Compiling with numba at first use."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

# numba renews a cached function only when its own file changes, so its name also stands for the files it may call.
_CALLED = sorted(path for folder in ("engines", "kernels") for path in Path(__file__).parent.glob(f"{folder}/*.py"))
_VERSION = crc32(b"".join(path.read_bytes() for path in _CALLED))
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp"},
    "no_cfunc_wrapper": True,
}

# For a function that only compiled code calls. Its body is compiled as part of the caller, and so only once.
inlined = numba.njit(inline="always", **_OPTIONS)


def compiled(function: Callable[..., Any]) -> Any:
    function.__qualname__ = f"{function.__name__}_{_VERSION:x}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    # With no writable folder each process compiles for itself, and with NUMBA_DISABLE_JIT there is no dispatcher.
    with suppress(RuntimeError, AttributeError):
        dispatcher.enable_caching()
    return dispatcher
