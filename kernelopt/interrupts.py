"""Keeping Ctrl-C out of code that it would leave broken. Python raises it in the main thread alone."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from importlib import import_module
from typing import Any

_running: set[Future[None]] = set()
_gate = threading.RLock()


def _before_fork() -> None:
    """A child would inherit their work half done, and their locks taken."""
    _gate.acquire()
    wait(_running.copy())


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_gate.release)


def sheltered[Result](function: Callable[[Any], Result], argument: Any) -> Result:
    """If the caller is interrupted, the call ends in the background."""
    if threading.current_thread() is not (main := threading.main_thread()) or not main.is_alive():  # as at exit
        return _delaying_forks(function, argument)
    call = (pool := ThreadPoolExecutor(1)).submit(_delaying_forks, function, argument)
    pool.shutdown(wait=False)
    return call.result()


def _delaying_forks[Result](function: Callable[[Any], Result], argument: Any) -> Result:
    with _gate:
        _running.add(ended := Future[None]())
    try:
        return function(argument)
    finally:
        _running.remove(ended)
        ended.set_result(None)


@cache
def load_numba() -> None:
    """Before importing compiled code. Once half imported, numba cannot be imported again."""
    sheltered(import_module, f"{__package__}.crew")


def unwrapped(error: BaseException) -> BaseException:
    """numba turns an interrupt into a SystemError if it comes while a compiled function returns arrays."""
    return unwrapped(error.__cause__) if isinstance(error, SystemError) and error.__cause__ else error
