"""Many small problems at random settings, which finds poor routes that no list of named cases does."""

import warnings
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge

import kernelopt as ko
from kernelopt import kernels

from . import data
from .harness import duration, race
from .untuned import between, drawn

SETS = (*data.SIX, "pima", "vehicle", "diamonds", "diamonds", None, None)
CASES, SHOWN = 200, 12


def contenders(random):
    """A random problem's name, and both sides' calls."""
    if name := random.choice(SETS):
        case = drawn(random, name, 80, 3_000)
    else:
        case = data.generated(between(random, 80, 3_000), between(random, 2, 300), random.integers(2**32))
    C, gamma, degree = 10 ** random.uniform(-1.5, 2.5), case.gamma * 10 ** random.uniform(-1, 1), random.integers(2, 5)
    kinds = {
        "linear": kernels.Linear(),
        "poly": kernels.Polynomial(degree, gamma),
        "rbf": kernels.Gaussian(gamma=gamma),
    }
    settings = {"kernel": (kind := str(random.choice([*kinds]))), "gamma": gamma, "degree": degree, "coef0": 1}
    if random.random() < 0.3:
        label, state, peer = "ridge", partial(ko.kernel_ridge, intercept=False), KernelRidge(alpha=1 / C, **settings)
    else:
        label, state, peer = ("SVR", ko.svr, svm.SVR) if name == "diamonds" else ("SVM", ko.svm, svm.SVC)
        peer = peer(C=C, max_iter=100_000, **settings)  # or some would take hours
    calls = {
        "kernelopt": lambda: state(case.X, case.y, kernel=kinds[kind], C=C).solve(),
        "scikit-learn": lambda: peer.fit(case.X, case.y),
    }
    return f"{label}, {kind}{f' {degree}' * (kind == 'poly')}, C = {C:.3g}, {case.name}", calls


def scan():
    """Random sets, rows, kernels and C that --seed draws, against scikit-learn, the slowest first."""
    random, found = np.random.default_rng(data.seed), []
    for _ in range(CASES):
        name, calls = contenders(random)
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = (lap.seconds for lap in race(calls, rounds=2).values())
        found.append((theirs / ours, name, ours, theirs))
    print(f"\nRandom problems (seed {data.seed})\n  {'case':56}{'kernelopt':>10}{'scikit-learn':>14}{'ratio':>8}")
    for ratio, name, ours, theirs in sorted(found)[:SHOWN]:
        print(f"  {name:56}{duration(ours):>10}{duration(theirs):>14}{ratio:7.2f}×")
    ratios = np.array([ratio for ratio, *_ in found])
    print(f"  geometric mean {np.exp(np.log(ratios).mean()):.2f}×; {(ratios < 1).sum()} of {CASES} are slower")
