"""Sharing tasks between the caller and the helper threads."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from kernelopt import parallel


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_either_thread_reaches_the_caller_and_leaves_the_helper_usable(in_caller):
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=30)

    def task(number):
        both.wait()
        if number and (threading.current_thread() is caller) == in_caller:
            raise IndexError("from a task")
        return threading.get_ident()

    with pytest.raises(IndexError, match="from a task"):
        parallel.run(task, [1, 1])
    assert len({*parallel.run(task, [0, 0])}) == 2


def test_callers_on_many_threads_each_get_their_own_results_in_order():
    def call(offset):
        return [parallel.run(lambda k: offset + sum(range(k)), range(40)) for _ in range(50)]

    with ThreadPoolExecutor(4) as callers:
        for offset, found in enumerate(callers.map(call, range(8))):
            assert found == [[offset + k * (k - 1) // 2 for k in range(40)]] * 50


def test_a_finished_call_holds_no_data_while_the_helper_is_busy_elsewhere():
    started, release = threading.Barrier(3, timeout=30), threading.Event()
    with ThreadPoolExecutor(1) as other:
        other.submit(parallel.run, lambda _: (started.wait(), release.wait(30)), range(2))
        started.wait()
        result = weakref.ref(parallel.run(np.ones, [3, 4])[0])
        freed = result() is None
        release.set()
    assert freed
