"""Random hard problems, each audited in 150-digit arithmetic."""

import time
from collections import Counter

from joblib import Parallel, delayed

import kernelopt as ko
from tests import exact
from tests.nasty import nasty_model
from tests.samples import classification

PROBLEMS = 2_000
HANG = 30  # seconds


def outcome(seed):
    started = time.perf_counter()
    try:
        model = nasty_model(seed, most_rows=60)
        solution = model.solve(time_limit=HANG)
    except ko.KernelOptError as error:
        return type(error).__name__, time.perf_counter() - started
    except Exception as error:
        return f"foreign {type(error).__name__}", time.perf_counter() - started
    seconds = time.perf_counter() - started
    if not solution.certificate.certified:
        return "hang", seconds
    try:
        primal, dual = exact.bounds(model, solution)
    except AssertionError:
        return "wrong", seconds
    primal = max(primal, solution.objective)
    return "right" if primal - dual <= 1e-6 * primal else "wrong", seconds


def stalls():
    """A huge C on kernels of low rank, at 20,000 rows."""
    gaussian = ko.kernels.Gaussian
    for width, kernel, C in [
        (10, ko.kernels.Linear(), 1e8),
        (10, ko.kernels.Polynomial(2), 1e6),
        (2, gaussian(gamma=1), 1e6),
        (10, gaussian(gamma=0.001), 1e6),
        (5, gaussian(gamma=0.02), 1e6),
    ]:
        for preset in (ko.svm, ko.kernel_logistic):
            solution = preset(*classification(20_000, width, noise=1), kernel=kernel, C=C).solve()
            print(
                f"  {preset.__name__:16} {width:2} features, C = {C:g}, {kernel}: {solution.trace[-1].seconds:.1f} s, "
                f"gap {solution.certificate.relative_gap:.0e}, {solution.solver}",
                flush=True,
            )


def stress():
    """2,000 random problems with extreme scales, offsets and C, audited in exact arithmetic."""
    results = Parallel(-1)(delayed(outcome)(seed) for seed in range(PROBLEMS))
    for name, count in Counter(name for name, _ in results).most_common():
        seeds = [seed for seed, (other, _) in enumerate(results) if other == name]
        print(f"  {count:5} {name}" + ("" if name.startswith("right") else f": seeds {seeds}"))
    print(f"  slowest solve: {max(seconds for _, seconds in results):.1f} s")
