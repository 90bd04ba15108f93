"""RBF networks against scikit-learn's Nystroem pipeline, and on up to ten million rows."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

import kernelopt as ko

from . import data
from .harness import Table, duration, measured, race

CENTERS = 500


def fit(case, **options):
    return ko.rbf_network(case.X, case.y, kernel=ko.kernels.Gaussian(gamma=case.gamma), C=case.C, **options).solve()


def networks():
    """A logistic network on 500 given centers, and the accuracy of each way to place them."""
    table = Table("RBF network, 500 given centers")
    for case in (data.generated(500_000, 20), data.case("shuttle"), data.case("letter")):
        centers = case.X[:CENTERS]

        def peer(case=case, centers=centers):
            features = Nystroem(gamma=case.gamma, n_components=CENTERS).fit(centers).transform(case.X)
            return LogisticRegression(alpha=1 / case.C, solver="newton-cholesky", tol=1e-6).fit(features, case.y)

        def ours(case=case, centers=centers):
            return fit(case, centers=centers)

        peak, gaps = measured(ours)[2], {"kernelopt": lambda solution: solution.certificate.relative_gap}
        table.add(case.name, race({"kernelopt": ours, "scikit-learn": peer}, 2), gaps, f"{peak:.0f} MB")

    print("\nAccuracy on the last fifth of the rows, mean of 3 seeds")
    for case in (data.case("shuttle"), data.case("letter")):
        cut = len(case.y) * 4 // 5
        train = case._replace(X=case.X[:cut], y=case.y[:cut])
        for count in (50, CENTERS):
            line = f"  {case.name}, {count} centers:"
            for placement in ("kmeans", "uniform", "cholesky"):
                fits = (fit(train, centers=count, placement=placement, random_state=seed) for seed in range(3))
                line += f"  {placement} {np.mean([one.predict(case.X[cut:]) == case.y[cut:] for one in fits]):.2%}"
            print(line, flush=True)


def millions():
    """Networks with 500 k-means centers on memory maps of 1 to 10 million rows."""
    with tempfile.TemporaryDirectory() as folder:
        X, y = np.lib.format.open_memmap(Path(folder) / "X.npy", "w+", shape=(10**7, 20)), np.empty(10**7, np.int8)
        for k in range(10):
            case, part = data.generated(10**6, 20, seed=k), slice(k * 10**6, (k + 1) * 10**6)
            X[part], y[part] = case.X, case.y
        X.flush()
        runs = [(ko.losses.Logistic(), rows) for rows in (10**6, 3 * 10**6, 10**7)] + [(ko.losses.Hinge(), 10**6)]
        for loss, rows in runs:
            some = case._replace(X=X[:rows], y=y[:rows])
            seconds, solution, peak = measured(lambda some=some, loss=loss: fit(some, centers=CENTERS, loss=loss))
            print(
                f"  {loss!r:11}{rows:11,} rows{duration(seconds):>9}{peak:6.0f} MB{len(solution.trace):4} steps"
                f"   gap {solution.certificate.relative_gap:.0e}",
                flush=True,
            )


def constrained():
    """An SVM with equal mean scores for women and men, against the same SVM without."""
    _, X, y, C, gamma = data.case("adult")
    women = X[:, 71] == 1

    def model():
        return ko.svm(X, y, kernel=ko.kernels.Gaussian(gamma=gamma), C=C)

    contenders = {
        "kernelopt": lambda: model().subject_to(ko.constraints.equal_means(women)).solve(),
        "unconstrained": lambda: model().solve(),
    }
    gaps = dict.fromkeys(contenders, lambda solution: solution.certificate.shortfall)
    Table("SVM with equal_means").add("adult", race(contenders), gaps)
