"""Threads, processes, forks and installs."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

import kernelopt as ko
from kernelopt import losses, parallel
from tests.samples import model_for


def answer(number):
    loss = [losses.Hinge(), losses.Logistic()][number % 2]
    route = model_for(loss, 2000, 4) if number < 4 else model_for(loss).dual()
    return route.solve().coef.tobytes()


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


def test_threads_give_the_same_bits_and_leave_everything_as_it_was():
    expected = [answer(number) for number in range(8)]
    before = blas_threads(), sys.stdout
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(8))) == expected
    assert (blas_threads(), sys.stdout) == before


def test_the_thread_count_follows_threadpoolctl_and_does_not_change_the_answer():
    expected = answer(0), answer(1)
    with threadpool_limits(1):
        with parallel.numerics() as threads:
            assert threads == 1
        assert (answer(0), answer(1)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a thread choose its cores")
def test_helpers_stay_within_the_callers_cores_which_do_not_change():
    before, model = os.sched_getaffinity(0), model_for(losses.Hinge(), 4000, 6)
    try:
        for allowed in (before, {min(before)}):
            os.sched_setaffinity(0, allowed)
            model.solve()
            assert os.sched_getaffinity(0) == allowed
            helpers = [thread.native_id for thread in threading.enumerate() if thread.name.startswith("kernelopt")]
            assert all(os.sched_getaffinity(helper) <= allowed for helper in helpers)
    finally:
        os.sched_setaffinity(0, before)


def test_joblib_workers():
    assert Parallel(2)(delayed(answer)(number) for number in range(2)) == [answer(0), answer(1)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    expected = answer(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(answer, [0]).get(timeout=120) == expected


def keep_solving(stop, solving):
    while not stop.is_set():
        with parallel.numerics():
            solving.set()
            answer(4)


def answer_and_threads(number):
    return blas_threads(), answer(number)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_during_another_threads_solve():
    answer(4)  # which may load another BLAS
    expected, stop, solving = answer_and_threads(4), threading.Event(), threading.Event()
    (busy := threading.Thread(target=keep_solving, args=(stop, solving))).start()
    try:
        for _ in range(4):
            solving.wait()
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply_async(answer_and_threads, [4]).get(timeout=30) == expected
    finally:
        stop.set()
        busy.join()


def test_a_threads_own_output_is_kept_while_others_solve_forms(capsys):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: print(len(answer(4))), range(18)))
    assert len(capsys.readouterr().out.split()) == 18


def test_k_means_gives_the_same_bits_on_any_threads_and_leaves_blas_as_it_was():
    def centers(_=None):
        return ko.rbf_network(model.X, model.y, centers=20).kernel.anchors.tobytes()

    model = model_for(losses.Hinge(), 2500, 20)
    expected, before = centers(), blas_threads()
    with threadpool_limits(1):
        assert centers() == expected
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(centers, range(12))) == {expected}
    assert blas_threads() == before


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    ).stdout.strip()


def test_an_install_with_nowhere_to_write(tmp_path):
    # A file where each cache folder would go stops even root.
    shutil.copytree(Path(ko.__file__).parent, tmp_path / "kernelopt", ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := tmp_path / "kernelopt" / "engines" / "__pycache__").touch()
    environment = os.environ | {name: str(blocked) for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    code = "import kernelopt as ko; print(ko.__file__, ko.svm([[0], [1]], [0, 1]).solve().solver)"
    assert python(code, cwd=tmp_path, env=environment) == f"{tmp_path / 'kernelopt' / '__init__.py'} working_set"


def test_with_numba_switched_off_as_coverage_tools_do():
    code = (
        "import kernelopt as ko; from tests.samples import model_for; losses = ko.losses.Hinge(), ko.losses.Squared()\n"
        "print(*(model_for(loss, rows, 3).solve().objective for loss, rows in zip(losses, (40, 450))))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, cwd=Path(__file__).parents[1]
    )
    expected = [
        model_for(losses.Hinge(), 40, 3).solve().objective,
        model_for(losses.Squared(), 450, 3).solve().objective,
    ]
    assert [*map(float, output.split())] == pytest.approx(expected, rel=2e-6)


def test_predicting_a_few_rows_does_not_load_numba(tmp_path):
    model_for(losses.Squared(), 3000, 4).solve().save(tmp_path / "model")
    code = "import sys, kernelopt as ko; ko.load(sys.argv[1]).predict([[0] * 4] * 15); print('numba' in sys.modules)"
    command = [sys.executable, "-c", code, tmp_path / "model"]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True).strip() == "False"


def test_importing_loads_no_heavy_library():
    code = "import sys, kernelopt; print({'cvxpy', 'numba', 'sklearn', 'matplotlib', 'dask'} & set(sys.modules))"
    assert python(code) == "set()"


def test_each_signature_has_a_cache_file_of_its_own_which_may_be_damaged(tmp_path):
    (tmp_path / "halving.py").write_text("from kernelopt.compiled import compiled\nhalf = compiled(lambda x: x // 2)")
    code = "from halving import half; print(half({}), len(half.stats.cache_hits))"
    path = os.pathsep.join(map(str, (tmp_path, Path(ko.__file__).parents[1])))
    environment = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def halves(*numbers):
        return [python(code.format(number), env=environment) for number in numbers]

    assert halves(5) == ["2 0"]
    # As if another process had started before that one wrote.
    (first,) = tmp_path.rglob("*.nb?")
    kept = first.rename(tmp_path / "aside")
    assert halves(5.0) == ["2.0 0"]
    kept.rename(first)
    assert halves(5, 5.0) == ["2 1", "2.0 1"]
    first.write_bytes(first.read_bytes()[:100])
    assert halves(5, 5) == ["2 0", "2 1"]


FORK_DURING = """
import multiprocessing, threading, time, kernelopt as ko
from kernelopt.compiled import compiled
from numba.extending import overload

inside = threading.Event()

def slow(a=0, b=0):
    if not inside.is_set():
        inside.set()
        time.sleep(1)
    return 1.0

@overload(slow)
def typed():
    slow()
    return lambda: 1.0

def compiling():
    for _ in range(3):
        compiled(lambda: slow())()

def in_kernel():
    ko.kernels.Custom(slow)([[0]])

def in_child(work):
    for _ in range(4):  # or a new thread would get the lost one's number, and so its locks
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    work()

for work in compiling, in_kernel:
    inside.clear()
    threading.Thread(target=work).start()
    inside.wait()
    (child := multiprocessing.get_context("fork").Process(target=in_child, args=[work], daemon=True)).start()
    child.join(20)
    print(child.exitcode)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_fork_while_another_thread_compiles_or_calls_a_users_kernel():
    assert python(FORK_DURING).split() == ["0", "0"]


def test_a_blas_without_threads_does_not_limit_ours():
    code = "import {}kernelopt.parallel as p; print(p._process().threads)"
    assert python(code.format("cvxpy, scs, ")) == python(code.format(""))
