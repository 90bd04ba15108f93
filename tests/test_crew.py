"""Compiled loops that helpers take parts of."""

import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from kernelopt import crew, parallel
from kernelopt.crew import handed_out, portion


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


@numba.njit(nogil=True)
def add_up(team, values, factor, out, scratch):
    if handed_out(team):
        return
    start, stop = portion(team, len(values))
    out[start:stop] += factor * values[start:stop] + np.zeros(scratch if team[0] == 0 else 1)[0]


@numba.njit(nogil=True)
def meet(team, arrived, met):
    """Each of two parts waits a while for the other, which only another thread can bring."""
    if handed_out(team):
        return
    crew._write(np.int64(arrived.ctypes.data) + 8 * team[0], 1)
    for _ in range(100_000):
        crew._give_way()
        if crew._read(np.int64(arrived.ctypes.data) + 8 * (1 - team[0])):
            met[team[0]] = True
            return


def repeated_sums(seed):
    random = np.random.default_rng(seed)
    for _ in range(500):
        out = np.ones(len(values := np.arange(random.integers(300), dtype=float)))
        add_up(crew.team_for(10 ** random.uniform(3, 8)), values, seed, out, 1)
        assert (out == 1 + seed * values).all()


def test_every_part_is_done_once_however_many_call_at_a_time():
    repeated_sums(1)
    with ThreadPoolExecutor(4) as callers:
        [*callers.map(repeated_sums, range(2, 10))]
    parallel.run(repeated_sums, [2, 3])


def test_a_helper_takes_a_part_and_then_stops_spinning():
    def both_parts_met():
        meet(crew.team_for(1e5), np.zeros(2, np.int64), met := np.zeros(2, bool))
        return met.all()

    assert any(both_parts_met() for _ in range(100))  # a helper may come too late, or give up too early
    for _ in range(300):
        started = time.process_time()
        time.sleep(0.1)
        if time.process_time() - started < 0.02:
            return
    pytest.fail("a thread is still using the processor")


def test_one_thread_gets_no_board_but_the_same_parts():
    _, parts, board = crew.team_for(1e7)
    with threadpool_limits(1):
        assert board and crew.team_for(1e7)[1:] == (parts, 0)


def test_watchers_follow_the_limit_up_and_down():
    process, values = parallel._process(), np.ones(10)

    def reach(count):
        for _ in range(5000):
            add_up(crew.team_for(1e8), values, 0, values, 1)
            time.sleep(1e-4)
            if len(process.watchers) == count:
                return True
        return False

    with threadpool_limits(4):
        assert reach(3)
    assert reach(1)


def test_a_failed_allocation_in_one_part_reaches_the_caller_and_leaves_the_board_usable():
    with pytest.raises(MemoryError):
        add_up(crew.team_for(1e5), np.ones(10), 1, np.zeros(10), 2**58)
    repeated_sums(1)
