"""Many classes, grids and the adapters' overhead."""

import numpy as np
from sklearn.model_selection import GridSearchCV

import kernelopt as ko

from . import data
from .harness import Table, race
from .machines import LIBRARIES


def classes():
    """SVC on all the classes of letter, satellite and fashion, and what fit adds to model.solve()."""
    table = Table("SVC with many classes")
    for name in ("letter", "satellite", "fashion"):
        _, X, y, C, gamma = data.case(name, split=lambda number: number)
        kinds = {"kernelopt": ko.estimators.SVC} | {key: library.SVC for key, library in LIBRARIES.items()}
        laps = race(
            {
                key: lambda kind=kind, X=X, y=y, C=C, gamma=gamma: kind(C=C, gamma=gamma, cache_size=4000).fit(X, y)
                for key, kind in kinds.items()
            }
        )
        table.add(f"{name}, fit", laps)
        table.add(
            f"{name}, predict", race({key: lambda lap=lap, X=X: lap.result.predict(X) for key, lap in laps.items()})
        )

    table = Table("SVC.fit against model.solve()")
    for case in (data.case("spam", 200), data.case("spam"), data.case("letter")):
        contenders = {
            "kernelopt": lambda case=case: ko.estimators.SVC(C=case.C).fit(case.X, case.y),
            "model.solve()": lambda case=case: ko.svm(case.X, case.y, C=case.C).solve(),
        }
        table.add(f"{case.name}, {len(case.y):,} rows", race(contenders, 7, max(1, 10_000 // len(case.y))))


def grid():
    """20 values of C and 5 folds on spam and on part of satellite, against GridSearchCV on both cores."""
    table = Table("Cross-validation")
    for case in (data.case("spam"), data.case("satellite", 4_000)):
        _grid(table, case)


def _grid(table, case):
    (label, X, y, _, gamma), Cs = case, np.logspace(-2, 3, 20)

    def ours():
        found = ko.svm(X, y, kernel=ko.kernels.Gaussian(gamma=gamma)).cross_validate(C=Cs, cv=5)
        found.best_model.solve()
        return found.best, found.mean.max()

    def peer(library):
        found = GridSearchCV(library.SVC(gamma=gamma, cache_size=4000), {"C": Cs}, cv=5, n_jobs=2).fit(X, y)
        return found.best_params_["C"], found.best_score_

    laps = race({"kernelopt": ours} | {name: lambda one=one: peer(one) for name, one in LIBRARIES.items()}, 3)
    note = "; ".join(f"{name} C = {lap.result[0]:.3g}, accuracy {lap.result[1]:.4f}" for name, lap in laps.items())
    table.add(label, laps, note=note)
