"""Compiling with numba at first use."""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core import cgutils
from numba.core.caching import IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from .interrupts import sheltered
from .lowering import Pipeline

# numba renews a cached function only when its own file changes, so its name also stands for the files it may call.
_CALLED = sorted(
    path
    for name in ("compiled", "lowering", "crew", "engines/*", "kernels/*")
    for path in Path(__file__).parent.glob(f"{name}.py")
)
_VERSION = crc32(b"".join(path.read_bytes() for path in _CALLED))
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp"},
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}

# For a function that only compiled code calls. Its body is compiled as part of the caller, and so only once.
inlined = numba.njit(inline="always", **_OPTIONS)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Looking for garbage among the compiler's objects would take a fifth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _compile(plainly: Callable[[Any], Any], signature: Any) -> Any:
    """In one of LLVM's callbacks Ctrl-C would be swallowed, and leave broken code."""
    nested = global_compiler_lock.is_locked()  # by this thread, for which another would wait forever
    return plainly(signature) if nested else sheltered(plainly, signature)


class _NamedBySignature(IndexDataCacheFile):
    """numba numbers a function's files in an index, where two processes can leave one signature with another's code."""

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((key, self._version, self._source_stamp)).encode())
        return self._data_name(int(digest.hexdigest()[:12], 16))

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # as on a full disk
            self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))


def compiled(function: Callable[..., Any]) -> Any:
    function.__qualname__ = f"{function.__name__}_{_VERSION:x}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    # With no writable folder each process compiles for itself, and with NUMBA_DISABLE_JIT there is no dispatcher.
    with suppress(RuntimeError, AttributeError):
        dispatcher.compile = partial(_compile, _without_collecting()(dispatcher.compile))
        dispatcher.enable_caching()
        dispatcher._cache._cache_file.__class__ = _NamedBySignature
    return dispatcher


def standing_for(python: Callable[..., Any]) -> Callable[[Any], Any]:
    """For an intrinsic, in whose place `python` runs if numba is switched off."""
    return lambda definition: python if numba.config.DISABLE_JIT else intrinsic(definition)


@intrinsic
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call the compiled function at this address, which a call by name would compile into the caller once more.

    It must return nothing, and take arguments of just these types, though arrays may differ in layout.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention, kinds = context.call_conv, (numba.none, arguments.types)
        function = builder.inttoptr(values[0], convention.get_function_type(*kinds).as_pointer())
        status, _ = convention.call_function(builder, function, *kinds, cgutils.unpack_tuple(builder, values[1]))
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return numba.void(numba.int64, arguments), build


def address_of(dispatcher: Any, entry: Any) -> int:
    """Of the version that dispatcher.compile gave as `entry`."""
    (result,) = (result for result in dispatcher.overloads.values() if result.entry_point is entry)
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
