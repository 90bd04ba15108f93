"""Every feature through every interface, ranked against its peer or, where it has none, the nearest tuned case."""

import io
import pickle
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets, kernel_approximation, kernel_ridge, linear_model, pipeline, svm

import kernelopt as ko
from kernelopt import constraints, kernels, losses
from kernelopt.notation import table

from . import data
from .harness import duration

SIZES = (200, 5_000, 50_000)
WIDTH = 12
PATIENCE = 20  # seconds after which a solve is cut short
GAUSSIAN, LINEAR = kernels.Gaussian(gamma=1 / WIDTH), kernels.Linear()
KERNELS = {
    "Gaussian": GAUSSIAN,
    "linear": LINEAR,
    "quadratic": kernels.Polynomial(2, 1 / WIDTH),
    "Laplacian": kernels.Laplacian(1 / WIDTH),
    "Matérn": kernels.Matern(1.5, 4),
    "composite": GAUSSIAN.on(slice(6)) * GAUSSIAN + 0.1 * LINEAR,
    "sparse Gaussian": GAUSSIAN,
    "sparse linear": LINEAR,
}
LOSSES = [
    losses.Hinge(),
    losses.Logistic(),
    losses.SquaredHinge(),
    losses.Squared(),
    losses.Huber(),
    losses.EpsilonInsensitive(),
    losses.Pinball(0.7),
]
SETTINGS = {
    "Gaussian": {"kernel": "rbf", "gamma": 1 / WIDTH},
    "linear": {"kernel": "linear"},
    "quadratic": {"kernel": "poly", "degree": 2, "gamma": 1 / WIDTH, "coef0": 1},
}


def sample(rows, is_sparse=False):
    random = np.random.default_rng(8)
    X = random.uniform(-1.7, 1.7, (rows, WIDTH))
    y = np.sin(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] / 2 + X[:, 4] / 2 + 0.1 * random.normal(size=rows)
    if is_sparse:  # the same signal among 2,000 columns, with two rare entries in each row
        places = np.repeat(np.arange(rows, dtype=np.int32), 2), random.integers(0, 2000, 2 * rows, np.int32)
        X = sparse.hstack([X, sparse.csr_matrix((np.full(2 * rows, 0.5), places), (rows, 2000))], "csr")
    return X, y


def seconds(work):
    """The best of a first run, which may load compiled code, and unless that is long of a third of a second more."""
    times = []
    while sum(times[1:]) < 0.33 and len(times) < 20 and sum(times[:1]) < 2:
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            work()
        times.append(time.perf_counter() - started)
    return min(times)


def solve(X, y, kernel, loss):
    return ko.Model(X, y, kernel=kernel, loss=loss).solve(time_limit=PATIENCE)


def against(ours, other, X, y):
    """Our time, and the peer's name and time. Quick ones take turns, so that a slow spell of the machine hits both."""
    theirs = partial(other.fit, X, y)
    times = [[seconds(ours), seconds(theirs)]]
    if times[0][1] < 0.03:
        times += [[seconds(ours), seconds(theirs)] for _ in range(3)]
    own, peers = np.min(times, axis=0)
    return own, type(other).__name__, peers


def peer(loss, kind, rows):
    """scikit-learn's estimator for the same problem, where it has one that can run at this size."""
    settings, name = SETTINGS.get(kind.removeprefix("sparse ")), type(loss).__name__
    if settings and settings["kernel"] == "linear" and name in ("Logistic", "Squared"):
        return linear_model.LogisticRegression(tol=1e-6, max_iter=10**4) if name == "Logistic" else linear_model.Ridge()
    if (
        settings
        and name in ("Hinge", "EpsilonInsensitive")
        and (rows <= 5_000 or (kind, name) == ("Gaussian", "Hinge"))
    ):
        return (svm.SVC if name == "Hinge" else svm.SVR)(cache_size=4000, **settings)
    return kernel_ridge.KernelRidge(**settings) if settings and name == "Squared" and rows <= 5_000 else None


def models(rows):
    """Each loss with each kernel. At the largest size, only pairs with a linear or Gaussian kernel, or the hinge."""
    own = {}
    for kind, kernel in KERNELS.items():
        X, target = sample(rows, kind.startswith("sparse"))
        for loss in LOSSES:
            if rows > 5_000 and kind not in ("Gaussian", "linear", "sparse linear") and loss != LOSSES[0]:
                continue
            y = target > 0 if loss.classifies else target
            ours, other = partial(solve, X, y, kernel, loss), peer(loss, kind, rows)
            if other:
                own[kind, loss], *rival = against(ours, other, X, y)
            elif kind == "Gaussian":
                own[kind, loss], nearest = seconds(ours), LOSSES[1] if loss.differentiable else LOSSES[0]
                rival = f"our {type(nearest).__name__}", own[kind, nearest]
            else:
                own[kind, loss] = seconds(ours)
                rival = "our Gaussian", own["Gaussian", loss]
            yield f"{type(loss).__name__}, {kind}", own[kind, loss], *rival


def public():
    """The models that have a peer, on the public sets. At the largest size, only the linear ones with a smooth loss."""
    for name, rows in product((*data.SIX, "diamonds"), (300, 1_500, 12_000)):
        _, X, target, _, gamma = data.case(name, rows, None if name == "shuttle" else lambda number: number % 3 == 1)
        X, labels = sparse.csr_matrix(X) if name == "adult" else X, target > target.mean()
        own = {"Gaussian": kernels.Gaussian(gamma=gamma), "linear": LINEAR, "quadratic": kernels.Polynomial(2, gamma)}
        for (kind, kernel), loss in product(own.items(), LOSSES):
            other, y = peer(loss, kind, rows), labels if loss.classifies else 1.0 * target
            crawls = name == "fashion" and isinstance(other, svm.SVR) and kind == "linear"
            if other is None or crawls or (rows > 5_000 and kind != "linear"):
                continue
            other.set_params(**{"gamma": gamma} if kind != "linear" else {})
            case = f"{type(loss).__name__}, {kind}, {name}"
            yield len(y), case, *against(partial(solve, X, y, kernel, loss), other, X, y)


def interfaces(rows, folder):
    X, target = sample(rows)
    y, Cs, path = target > 0, [0.1, 0.3, 1, 3], Path(folder) / "model"
    model, flat = ko.svm(X, y, kernel=GAUSSIAN), ko.svm(X[:, 2:4], y).solve()
    solution, one = model.solve(), seconds(model.solve)
    fitted, thirds = svm.SVC(gamma=1 / WIDTH, cache_size=4000), np.digitize(target, [-0.5, 0.5])
    solution.save(path)

    def drawn(figure, *arguments):
        import matplotlib.pyplot as plt

        figure(*arguments).figure.savefig(io.BytesIO())
        plt.close()

    features = {
        "path, 4 values": lambda: model.path(C=Cs),
        "cross_validate, 4 values × 3 folds": lambda: model.cross_validate(C=Cs, cv=3),
        "svr, no intercept": lambda: ko.svr(X, target, kernel=GAUSSIAN, intercept=False).solve(time_limit=PATIENCE),
        "equal_means": lambda: model.subject_to(constraints.equal_means(X[:, 4] > 0)).solve(),
        "monotone at 50 points": lambda: model.subject_to(constraints.monotone(X[:50], 2, 0.5)).solve(
            time_limit=PATIENCE
        ),
        "rbf_network, 100 centers": lambda: ko.rbf_network(X, y).solve(),
        "rbf_network, hinge": lambda: ko.rbf_network(X, y, loss=LOSSES[0]).solve(),
        "table": lambda: pickle.loads(pickle.dumps(solution)).table(),
        "plot.boundary": lambda: drawn(ko.plot.boundary, flat),
        "plot.multipliers": lambda: drawn(ko.plot.multipliers, solution),
        "verify.kkt": lambda: ko.verify.kkt(solution),
        "verify.sensitivity": lambda: ko.verify.sensitivity(model, solution=solution),
        "save": lambda: solution.save(path),
        "load": lambda: ko.load(path),
        "estimators.KernelLogisticRegression": lambda: ko.estimators.KernelLogisticRegression().fit(X, y),
    }
    if rows <= 5_000:
        features["verify.all"] = lambda: ko.verify.all(model)
    if rows <= 4_000:
        quadratic = ko.svm(X, y, kernel=KERNELS["quadratic"])
        features |= {
            name: lambda name=name: getattr(quadratic, name)().solve() for name in ("primal", "representer", "dual")
        }
    for name, work in features.items():
        yield name, seconds(work), "our solve()", one
    ours = ko.estimators.SVC(gamma=1 / WIDTH)
    yield "estimators.SVC, 3 classes", *against(partial(ours.fit, X, thirds), fitted, X, thirds)
    yield "its predict", seconds(lambda: ours.predict(X[:2000])), "SVC", seconds(lambda: fitted.predict(X[:2000]))
    if rows <= 5_000:
        many = target.argsort().argsort() * 20 // rows
        yield "estimators.SVC, 20 classes", *against(partial(ours.fit, X, many), fitted, X, many)
        own, peers = (seconds(partial(model.predict, X[:1])) for model in (ours, fitted))
        yield "its predict, one row", own, "SVC", peers
        ours, theirs = (make.SVC(C=1e6) for make in (ko.estimators, svm))
        few = X[: rows * 2 // 5], many[: rows * 2 // 5]
        yield "SVC, 20 classes, C = 1e6, 40% of the rows", *against(partial(ours.fit, *few), theirs, *few)
        ours, theirs = (make.KernelRidge(**SETTINGS["Gaussian"]) for make in (ko.estimators, kernel_ridge))
        targets = np.sin(X @ X[:30].T / 3)
        yield "KernelRidge, 30 targets", *against(partial(ours.fit, X, targets), theirs, X, targets)
        ours = ko.estimators.RBFNetworkRegressor(gamma=1 / WIDTH, placement="uniform")
        theirs = pipeline.make_pipeline(kernel_approximation.Nystroem(gamma=1 / WIDTH), linear_model.Ridge())
        yield "RBFNetworkRegressor, 30 targets", *against(partial(ours.fit, X, targets), theirs, X, targets)
        K = GAUSSIAN(X)
        ours, theirs = (make.SVC(kernel="precomputed") for make in (ko.estimators, svm))
        yield "SVC, precomputed", *against(partial(ours.fit, K, thirds), theirs, K, thirds)
    for classes, kind in product((2, 5), ("rbf", "linear")):
        blobs, labels = datasets.make_blobs(rows, WIDTH, centers=classes, random_state=8)
        ours, theirs = (make.SVC(kernel=kind, cache_size=4000) for make in (ko.estimators, svm))
        yield f"SVC, {kind}, {classes} far blobs", *against(partial(ours.fit, blobs, labels), theirs, blobs, labels)


def width():
    """Every loss, kind of kernel and interface on generated and public data, slowest against its peer first."""
    X, target = sample(SIZES[1], is_sparse=True)
    solve(X, target > 0, LINEAR, LOSSES[0])  # compiles coordinate ascent, which would pass for one long run
    with tempfile.TemporaryDirectory() as folder:
        found = [
            (rows, *row) for rows in SIZES for source in (models(rows), interfaces(rows, folder)) for row in source
        ]
    found += public()
    print(f"A time over {PATIENCE} s is that of a solve cut short.")
    for title, ours in (("Against scikit-learn", False), ("With no peer, against the nearest tuned case", True)):
        ranked = sorted((row for row in found if row[3].startswith("our") == ours), key=lambda row: row[4] / row[2])
        lines = [
            (name, f"{rows:,}", duration(own), other, duration(theirs), f"{theirs / own:.3g}×")
            for rows, name, own, other, theirs in ranked
        ]
        print(f"\n{title}\n{table([('case', 'rows', 'kernelopt', 'against', 'time', 'ratio'), *lines])}")
