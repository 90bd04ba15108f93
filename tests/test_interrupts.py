"""Ctrl-C and users' exceptions, at the worst moments."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import numba
import pytest
from numba.core import event
from threadpoolctl import OpenBLASController, threadpool_info

import kernelopt as ko
from kernelopt import parallel
from kernelopt.compiled import compiled

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT or sys.platform == "win32", reason="it signals numba")


def printed(program):
    return subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent.parent, timeout=200)


def test_ctrl_c_does_not_break_into_the_compiler(tmp_path, monkeypatch):
    class Interrupter(event.Listener):
        def on_start(self, _):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        def on_end(self, _):
            compiled_whole.set()

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    double, compiled_whole = compiled(lambda x: 2 * x), threading.Event()
    with event.install_listener("numba:compile", Interrupter()):
        with pytest.raises(KeyboardInterrupt):
            double(1)
        assert compiled_whole.wait(60)
    assert double.signatures
    assert double(21) == 42


@pytest.mark.parametrize(
    ("module", "route"), [("numba.core.types", "model"), ("cvxpy.reductions.solvers.defines", "model.dual()")]
)
def test_ctrl_c_during_a_first_import_breaks_nothing(module, route):
    program = f"""
import signal, sys, threading, kernelopt as ko
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
model = ko.svm(*ko.datasets.moons(60))
try:
    {route}.solve()
except KeyboardInterrupt:
    print({route}.solve().certificate.certified)
"""
    assert printed(program) == b"True\n"


def test_a_first_solve_at_exit():
    solve = "lambda m=ko.svm(*ko.datasets.moons(60)): print(m.solve().certificate.certified)"
    assert printed(f"import atexit, kernelopt as ko; atexit.register({solve})") == b"True\n"


def test_an_interrupt_that_numba_has_wrapped_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt), parallel.numerics():
        raise SystemError from KeyboardInterrupt()


@pytest.mark.parametrize("moment", ["entering", "leaving"])
def test_an_interrupt_inside_threadpoolctl_leaves_the_limits_and_no_lock(moment, monkeypatch):
    clear, moments = OpenBLASController.clear_controlling_thread, iter(["entering", "leaving"])

    def interrupted():
        if next(moments, None) == moment:
            OpenBLASController._SHARED_STATE.lock.acquire()
            raise KeyboardInterrupt
        clear()

    before = threadpool_info()
    monkeypatch.setattr(OpenBLASController, "clear_controlling_thread", interrupted)
    with pytest.raises(KeyboardInterrupt), parallel.numerics():
        pass
    assert threadpool_info() == before
    (other := threading.Thread(target=ko.kernel_ridge([[0], [1]], [0, 1]).solve, daemon=True)).start()
    other.join(30)
    assert not other.is_alive()


def test_a_kernel_that_raises_stop_iteration_is_not_taken_to_have_finished():
    def exhausted(A, B):
        return next(iter([])) if broken else A @ B.T

    broken, (X, y) = False, ko.datasets.moons(30)
    solution, broken = ko.svm(X, y, kernel=ko.kernels.Custom(exhausted, vectorized=True)).solve(), True
    with pytest.raises(StopIteration):
        solution.decision_function(X)
