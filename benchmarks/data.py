"""The public data sets, and the settings under which they are measured.

With a folder, each set is read from `<name>.npz`, which holds `X` and `y`. Otherwise it is downloaded.
"""

import functools
import io
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np
from sklearn.datasets import fetch_openml, load_svmlight_file
from sklearn.preprocessing import OrdinalEncoder, scale

SIX = ("spam", "satellite", "letter", "adult", "shuttle", "fashion")
ROWS = {"adult": 16_000, "fashion": 8_000}

OPENML = {
    "spam": "spambase",
    "satellite": "satimage",
    "letter": "letter",
    "shuttle": "shuttle",
    "fashion": "Fashion-MNIST",
    "diamonds": "diamonds",
    "sonar": "sonar",
    "pima": "diabetes",
    "vehicle": "vehicle",
}
LIBSVM = {"adult": "a9a", "heart": "heart_scale", "svmguide1": "svmguide1", "svmguide1_test": "svmguide1.t"}

folder, seed = None, 0


class Case(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    C: float
    gamma: float


@functools.cache
def raw(name):
    arrays = dict(np.load(Path(folder) / f"{name}.npz")) if folder else download(name)
    return arrays | {"X": arrays["X"].astype(np.float64)}


def download(name):
    if name in LIBSVM:
        with urlopen(f"https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/{LIBSVM[name]}") as file:
            X, y = load_svmlight_file(io.BytesIO(file.read()))
        return {"X": X.toarray(), "y": y}
    if name == "esl_mixture":
        import rdata

        with urlopen("https://hastie.su.domains/ElemStatLearn/datasets/ESL.mixture.rda") as file:
            fields = rdata.read_rda(io.BytesIO(file.read()))["ESL.mixture"]
        names = {"X": "x", "y": "y", "lattice": "xnew", "prob": "prob", "marginal": "marginal"}
        return {ours: np.asarray(fields[theirs]) for ours, theirs in names.items()}
    X, y = fetch_openml(OPENML[name], version=1, return_X_y=True)
    for column in X.select_dtypes("category"):
        X[column] = OrdinalEncoder().fit_transform(X[[column]])
    order = np.random.default_rng(0).permutation(len(y))
    return {"X": X.to_numpy()[order], "y": (np.log(y.to_numpy(float)) if name == "diamonds" else np.asarray(y))[order]}


def case(name, rows=None, split=None):
    """These `rows` of a set, or so many, scaled, with two classes. `split` turns class numbers into the labels."""
    rows = rows if np.ndim(rows) else slice(rows or ROWS.get(name))
    X, y = raw(name)["X"][rows], raw(name)["y"][rows]
    X = X if name == "adult" else X / 255 if name == "fashion" else scale(X)
    if name != "diamonds":
        _, number, counts = np.unique(y, return_inverse=True, return_counts=True)
        y = (split(number) if split else number == counts.argmax() if name == "shuttle" else number % 2).astype(int)
    return Case(name, X, y, 1 if name == "adult" else 10, 1 / (X.shape[1] * X.var()))


def generated(rows, width, seed=0):
    """Two overlapping classes with a curved boundary in the first few of `width` standard normal features."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 0]) + X[:, :5].sum(axis=1) / 2
    return Case(
        f"generated {rows:,} × {width:,}", X, (signal > 0.3 * random.normal(size=rows)).astype(int), 10, 1 / width
    )
