"""Time and memory at large sizes, start-up cost, and how soon Ctrl-C is heard."""

import os
import signal
import subprocess
import sys
import tempfile
import time

import kernelopt as ko

from . import data
from .harness import duration, measured


def growth():
    """Exact models at full size and from a tenth of it, within memory="2 GB"."""
    ko.svm(*data.generated(2_000, 10)[1:3]).solve()  # loads numba
    cases = [(ko.kernel_logistic, data.case("shuttle", rows)) for rows in (5_800, 18_000, 58_000)]
    cases += [(ko.svm, data.generated(rows, 10)) for rows in (20_000, 63_000, 200_000)]
    for preset, (name, X, y, C, gamma) in cases:
        model = preset(X, y, kernel=ko.kernels.Gaussian(gamma=gamma), C=C)
        seconds, solution, peak = measured(lambda model=model: model.solve(memory="2 GB"))
        print(
            f"  {preset.__name__:16}{name.split()[0]:10}{len(y):8,} rows{duration(seconds):>10}{peak:7.0f} MB"
            f"   gap {solution.certificate.relative_gap:.0e}",
            flush=True,
        )


SETUP = """
import time, numpy as np, kernelopt as ko
X = np.random.default_rng(0).normal(size=({rows}, {width}))
y = X[:, 0] * X[:, 1] > X[:, 2] * X[:, 3]
"""


def startup():
    """What numba costs in the first process after installing, and in later ones."""
    timed = "t = time.perf_counter(); ko.svm(X, y).solve(); print(time.perf_counter() - t)"
    for rows, width in ((500, 5), (1_000, 5), (5_000, 10), (2_000, 300)):  # each takes other compiled code
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", SETUP.format(rows=rows, width=width) + timed]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            first, later = (duration(float(subprocess.check_output(command, env=environment))) for _ in range(2))
        print(f"  an SVM on {rows:,} × {width}: {first} in the first process, {later} in a later one")


def interrupt():
    """The longest wait between Ctrl-C and the KeyboardInterrupt."""
    for rows, call in [
        (100_000, "ko.svm(X, y, C=1000)"),
        (60_000, "ko.kernel_logistic(X, y, C=1000)"),
        (30_000, "ko.svm(X, y, kernel=ko.kernels.Polynomial(4), C=1e6)"),
        (700, "ko.svm(X, y, C=1e4).dual()"),
    ]:
        code = SETUP.format(rows=rows, width=12) + f"ko.svm(X[:999], y[:999]).solve(); route = {call}\n"
        code += "print(flush=True); end = time.time() + 9\ntry:\n while time.time() < end: route.solve()\n"
        code += "except KeyboardInterrupt: print('stopped', flush=True)"
        waits = []
        for delay in (1, 2.5, 4, 7):
            with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
                child.stdout.readline()
                time.sleep(delay)
                child.send_signal(signal.SIGINT)
                sent = time.perf_counter()
                assert child.stdout.readline() == "stopped\n"
                waits.append(time.perf_counter() - sent)
        print(f"  {call} on {rows:,} rows: {duration(max(waits))}", flush=True)
