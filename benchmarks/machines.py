"""Support vector machines against scikit-learn and scikit-learn-intelex."""

import numpy as np
import sklearn.svm
import sklearnex.svm
from scipy import sparse
from sklearn.preprocessing import normalize

import kernelopt as ko
from kernelopt import kernels

from . import audit, data
from .harness import Table, duration, race

LIBRARIES = {"scikit-learn": sklearn.svm, "intelex": sklearnex.svm}
VARIANTS = (("C", 0.01), ("C", 100), ("gamma", 0.1), ("gamma", 10), ("cubic", None))


def compare(table, case, kind="rbf", label=None, regression=False, rounds=3, calls=1, libraries=LIBRARIES):
    _, X, y, C, gamma = case
    kernel = {"rbf": kernels.Gaussian(gamma=gamma), "poly": kernels.Polynomial(3, gamma), "linear": kernels.Linear()}
    settings = {"gamma": gamma, "degree": 3, "coef0": 1}

    def peer(library):
        return lambda: (library.SVR if regression else library.SVC)(C=C, kernel=kind, cache_size=4000, **settings).fit(
            X, y
        )

    def ours():
        return (ko.svr if regression else ko.svm)(X, y, kernel=kernel[kind], C=C).solve()

    def gap(coef, b):
        return audit.gap("tube" if regression else "hinge", X, y, C, coef, b, metric=kind, **settings)

    laps = race({"kernelopt": ours} | {name: peer(library) for name, library in libraries.items()}, rounds, calls)
    solution = laps["kernelopt"].result
    floor = race({"kernelopt": lambda: solution.decision_function(X)}, 2)["kernelopt"].seconds
    gaps = dict.fromkeys(libraries, lambda fitted: gap(*audit.expansion(fitted, len(y))))
    gaps["kernelopt"] = lambda solution: gap(solution.coef, solution.intercept)
    table.add(label or case.name, laps, gaps, f"one pass {duration(floor)}")


def svm():
    """The Gaussian SVM on the six benchmark sets."""
    table = Table("Gaussian SVM")
    for name in data.SIX:
        compare(table, data.case(name), rounds=5)
    table.summarize()


def compare_variant(table, case, setting, factor):
    if setting == "cubic":
        compare(table, case, "poly", f"{case.name}, cubic", rounds=2)
    else:
        changed = case._replace(**{setting: factor * getattr(case, setting)})
        compare(table, changed, label=f"{case.name}, {setting} × {factor}", rounds=2)


def variants():
    """The same with other values of C and gamma, and with a cubic kernel."""
    table = Table("SVM, other settings")
    for case in map(data.case, data.SIX):
        for variant in VARIANTS:
            compare_variant(table, case, *variant)
    table.summarize()


def svr():
    """Support vector regression on diamonds."""
    compare(Table("SVR"), data.case("diamonds", 15_000)._replace(C=1), regression=True)


def linear():
    """The linear SVM on all of adult."""
    case, table = data.case("adult", 32_561), Table("Linear SVM")
    compare(table, case, "linear", "adult, all rows")
    contenders = {
        "kernelopt": lambda: ko.svm(case.X, case.y, kernel=kernels.Linear()).solve(),
        "LinearSVC": lambda: sklearn.svm.LinearSVC(loss="hinge", max_iter=10**6).fit(case.X, case.y),
    }
    table.add("adult, all rows", race(contenders), note="LinearSVC penalizes the intercept")


def sparse_rows():
    """A Gaussian SVM on 20,000 × 50,000 sparse rows with the word frequencies of text."""
    # scikit-learn's own SVC takes minutes here.
    compare(Table("Sparse SVM"), documents(), rounds=2, libraries={"intelex": sklearnex.svm})


def documents():
    random, rows, width, length = np.random.default_rng(0), 20_000, 50_000, 60
    frequencies = 1 / np.arange(10, width + 10)
    words = random.choice(width, rows * length, p=frequencies / frequencies.sum()).astype(np.int32)
    places = np.repeat(np.arange(rows, dtype=np.int32), length), words
    X = normalize(sparse.csr_matrix((np.ones(len(words)), places), (rows, width)))
    y = (X @ (random.normal(size=width) * (np.arange(width) < 500)) > 0).astype(int)
    return data.Case("20,000 × 50,000", X, y, 10, 1.0)


def compare_predictions(table, case):
    name, X, y, C, gamma = case
    ours = ko.svm(X, y, kernel=kernels.Gaussian(gamma=gamma), C=C).solve()
    fitted = {"kernelopt": ours, "intelex": sklearnex.svm.SVC(C=C, gamma=gamma).fit(X, y)}
    table.add(name, race({key: lambda one=one: one.decision_function(X) for key, one in fitted.items()}))


def compare_small(table, case):
    name, (_, X, y, C, gamma) = case.name.partition(",")[0], case
    compare(table, case, label=f"{name}, fit 200 rows", rounds=5, calls=50, libraries={"scikit-learn": sklearn.svm})
    ours = ko.svm(X, y, kernel=kernels.Gaussian(gamma=gamma), C=C).solve()
    fitted = {"kernelopt": ours, "scikit-learn": sklearn.svm.SVC(C=C, gamma=gamma).fit(X, y)}
    calls = {key: lambda one=one: one.predict(X[:1]) for key, one in fitted.items()}
    table.add(f"{name}, predict one row", race(calls, 5, 300))


def predict():
    """decision_function on whole sets, and the smallest calls."""
    table = Table("decision_function on the training rows")
    for name in data.SIX:
        compare_predictions(table, data.case(name))
    table.summarize()

    table = Table("Small calls")
    for name in ("spam", "letter", "sonar"):
        compare_small(table, data.case(name, 200))
