"""Threads over tiles, with BLAS held to one thread meanwhile.

NumPy and SciPy each bring an OpenBLAS whose idle threads fight each other and ours. Our thread count is
the one BLAS had, so OMP_NUM_THREADS, CPU affinity, threadpoolctl and joblib's limits all apply to it.
"""

import ctypes
import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from queue import SimpleQueue
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController

from .arrays import BLOCK, Points, row_blocks
from .interrupts import unwrapped

_local = threading.local()
_LONGEST_TURN = 2e-3  # seconds; a thread that takes longer is at work that needs no GIL


class _Process:
    """What all threads share: BLAS limits are global, so the first in sets them and the last out restores."""

    def __init__(self) -> None:
        every = ThreadpoolController().select(user_api="blas").lib_controllers
        # A BLAS built without threads, as SCS's is, says nothing of the user's limit.
        self.blas = [one for one in every if getattr(one, "threading_layer", None) != "disabled"] or every
        self.cores = os.cpu_count() or 1
        self.helpers: dict[Any, set[int]] = {}  # each helper thread's cores, once they have been set
        self.calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.lock = threading.RLock()
        self.users: set[object] = set()
        self.blas_threads: list[int] = []  # the limits to restore, until that has been done
        # See crew.py. The board's first entry counts the calls for helpers.
        self.board, self.watchers, self.wanted = np.zeros(8, np.int64), set[int](), 0
        self.address = self.board.ctypes.data
        self.watch: Callable[[int, int], None] | None = None

    @property
    def threads(self) -> int:
        """How many we may use."""
        return min(self.blas_threads or [one.num_threads for one in self.blas], default=self.cores)

    def enter(self, user: object) -> None:
        with self.lock:
            if not self.users:
                self.blas_threads = self.blas_threads or [library.num_threads for library in self.blas]
                self.set_blas_threads([1] * len(self.blas))
                if self.watchers:  # which will take parts without being called
                    self.send_helpers_elsewhere()
            self.users.add(user)

    def leave(self, user: object) -> None:
        """Ctrl-C may have stopped `enter` or this anywhere, even between taking the lock and guarding it."""
        self.lock.acquire()
        self.users.discard(user)
        if self.blas_threads and not self.users:
            self.set_blas_threads(self.blas_threads)
            self.blas_threads = []
        with suppress(RuntimeError):  # once this thread no longer holds it
            while True:
                self.lock.release()

    def set_blas_threads(self, counts: Iterable[int]) -> None:
        try:
            for library, count in zip(self.blas, counts, strict=True):
                library.set_num_threads(count)
            OpenBLASController.clear_controlling_thread()  # or no other thread could change the limit again
        except KeyboardInterrupt:  # which can leave threadpoolctl's lock taken
            (lock := OpenBLASController._SHARED_STATE.lock).acquire(timeout=0.1)
            lock.release()
            raise

    def call_helpers(self, count: int, call: Callable[[], None]) -> None:
        """A ThreadPoolExecutor would take twice as long to hand over, which a solve does hundreds of times."""
        self.wake(count, count, functools.partial(self._call_and_stay, call))
        self.board[0] += 1

    def wake(self, count: int, among: int, call: Callable[[], None]) -> None:
        while len(self.helpers) < among:
            (helper := threading.Thread(target=self._serve, name="kernelopt", daemon=True)).start()
            self.helpers[helper.native_id] = set()
        self.send_helpers_elsewhere()
        for _ in range(count):
            self.calls.put(call)

    def _serve(self) -> None:
        np.seterr(all="ignore")
        while True:
            self.calls.get()()

    def _call_and_stay(self, call: Callable[[], None]) -> None:
        call()
        calls = int(self.board[0])
        if self.calls.empty():
            self.stay(calls)

    def stay(self, calls: int) -> None:
        """Watch the board, if this helper is wanted there, until there have been more than so many `calls`."""
        if self.watch and len(self.watchers) < self.wanted:
            self.watchers.add(threading.get_ident())
            self.watch(self.address, calls)
            self.watchers.remove(threading.get_ident())

    def send_helpers_elsewhere(self) -> None:
        """Linux wakes a thread on its waker's core and, in a virtual machine, may leave it there for a whole solve."""
        if sys.platform == "linux":
            others = (allowed := os.sched_getaffinity(0)) - {_libc().sched_getcpu()} or allowed
            for helper in [helper for helper, cores in [*self.helpers.items()] if cores != others]:
                self.helpers[helper] = others
                with suppress(OSError):  # a sandbox may forbid it
                    os.sched_setaffinity(helper, others)


@functools.cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


@functools.cache
def _process() -> _Process:
    return _Process()


def _start_afresh() -> None:
    """A forked child inherits no threads, and so none that would restore BLAS."""
    if (inherited := _process()).blas_threads:
        inherited.set_blas_threads(inherited.blas_threads)
    inherited.lock.release()
    _process.cache_clear()
    _process()


_process()  # at import, so that two threads cannot race to create it
if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: _process().lock.acquire(),  # or the limits could be half set
        after_in_parent=lambda: _process().lock.release(),
        after_in_child=_start_afresh,
    )


@contextmanager
def numerics() -> Iterator[int]:
    """Hold BLAS to one thread and silence floating-point warnings; yields how many threads we may use."""
    process, user = _process(), object()
    try:
        process.enter(user)
        with np.errstate(all="ignore"):
            yield process.threads
    except SystemError as error:
        raise unwrapped(error) from None
    finally:
        try:
            process.leave(user)
        except BaseException:
            process.leave(user)
            raise


def run[Task, Result](function: Callable[[Task], Result], tasks: Iterable[Task], threaded: bool = True) -> list[Result]:
    """`function` of each task, in order. The caller works too, so Ctrl-C waits for one task at most."""
    stop_if_abandoned()
    tasks = [*tasks]
    with np.errstate(all="ignore"):
        if threaded and len(tasks) > 1 and not in_task():  # an enclosing run already keeps the threads busy
            return _shared(function, tasks)
        return [function(task) for task in tasks]  # map would take a user's StopIteration for the end


def stop_if_abandoned() -> None:
    """A helper in a long task stops once its caller has been interrupted."""
    if (flag := getattr(_local, "running", None)) and not flag.locked():
        raise CancelledError


def by_rows[Result](
    function: Callable[[slice], Result], X: Points, entries: int = BLOCK, threaded: bool = True
) -> list[Result]:
    """`run` on the blocks of X's rows, for light work. A few of them take less time than a handover."""
    return run(function, row_blocks(X, entries), threaded and X.size > 3 * BLOCK)


def _shared[Task, Result](function: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    process = _process()
    queue = deque(enumerate(tasks))
    results: list[Any] = [None] * len(queue)
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
    running, turns = threading.Lock(), threading.Lock()

    def drain() -> None:
        _local.running, _local.turns = running, turns
        try:
            for position, task in _taken(queue):
                results[position] = function(task)
        finally:
            queue.clear()
            _local.running = None
            _end_turn()

    with numerics() as threads, running:
        # A busy helper may get to this call much later, so the call holds only the offers, which can be withdrawn.
        offers = deque([drain] * (helpers := min(threads, len(tasks)) - 1))
        try:
            process.call_helpers(helpers, functools.partial(_assist, offers, outcomes))
            drain()
        finally:
            helpers -= len([*_taken(offers)])
        for _ in range(helpers):
            if error := outcomes.get():
                raise error
    return results


def _assist(offers: deque[Any], outcomes: SimpleQueue[BaseException | None]) -> None:
    for work in islice(_taken(offers), 1):
        try:
            work()
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)


def _taken[Task](queue: deque[Task]) -> Iterator[Task]:
    """Its items, which other threads may be taking too."""
    with suppress(IndexError):
        while True:
            yield queue.popleft()


def in_task() -> bool:
    """Whether an enclosing `run` keeps the threads busy, however many they are."""
    return bool(getattr(_local, "running", None))


def board(watch: Callable[[int, int], None], parts: int) -> int:
    """The address of crew.py's board, with helpers called to `watch` it, or 0 if this thread is to work alone."""
    process = _process()
    if (allowed := process.threads - 1) < 1:
        return 0
    if (missing := min(allowed, parts - 1) - len(process.watchers)) > 0 and process.calls.empty():
        watch(process.address, -1)  # so that this thread is the one to compile it
        process.watch, process.wanted = watch, min(allowed, parts - 1)
        process.wake(missing, process.wanted, functools.partial(process.stay, int(process.board[0])))
    elif len(process.watchers) > allowed:  # the limit has just been lowered
        process.wanted = allowed
        process.board[0] += 1
    elif not process.users:
        process.send_helpers_elsewhere()
    return process.address


@contextmanager
def aside() -> Iterator[None]:
    """Around a long call without the GIL, in a task that is otherwise Python.

    Such tasks take turns at their Python. Left to the GIL, they would wake each other at every NumPy call.
    """
    _end_turn()
    yield
    if in_task():
        _local.has_turn = _local.turns.acquire(timeout=_LONGEST_TURN)


def _end_turn() -> None:
    if vars(_local).pop("has_turn", False):
        _local.turns.release()


def finish[Result](jobs: list[Iterator[Result]], half: int, threaded: bool) -> list[Result]:
    """The last item of each job. The first pauses after `half` items and resumes last, so that threads end together."""
    turn = threading.Lock()

    def work(task: tuple[Iterator[Result], int | None]) -> list[Result]:
        with turn if task[0] is jobs[0] else nullcontext():
            return [*islice(*task)][-1:]

    tasks = [(jobs[0], half), *((job, None) for job in [*jobs[1:], jobs[0]])]
    early, *others, late = run(work, tasks, threaded)
    return [(late or early)[0], *(last for (last,) in others)]
