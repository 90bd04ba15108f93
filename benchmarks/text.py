"""Linear models on sparse rows with the word frequencies of text."""

import warnings

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.feature_extraction.text import TfidfTransformer

import kernelopt as ko
from kernelopt import losses

from . import data
from .harness import Table, race

PEERS = {
    losses.Hinge(): svm.LinearSVC(loss="hinge"),
    losses.SquaredHinge(): svm.LinearSVC(),
    losses.EpsilonInsensitive(0.1): svm.LinearSVR(epsilon=0.1),
    losses.Logistic(): linear_model.LogisticRegression(solver="liblinear"),
    losses.Squared(): linear_model.Ridge(),
}


def documents(random, rows, width=50_000, topics=20):
    """tf-idf. Each topic reorders the words' Zipf frequencies, and gives a third of its documents' words."""
    lengths, topic = 1 + random.lognormal(4, 0.7, rows).astype(int), random.integers(topics, size=rows)
    row, frequencies = np.repeat(np.arange(rows, dtype=np.int32), lengths), 1 / np.arange(5, width + 5)
    words = random.choice(width, len(row), p=frequencies / frequencies.sum())
    own = np.array([random.permutation(width) for _ in range(topics)])[topic[row], words]
    words = np.where(random.random(len(row)) < 1 / 3, own, words).astype(np.int32)
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(len(row)), (row, words)), (rows, width)))
    return X, random.normal(size=topics)[topic] + 0.3 * random.normal(size=rows)


def compare(table, X, target, loss, peer):
    """Without an intercept, which LIBLINEAR would penalize. Each gap is from the dual value that kernelopt proves."""
    y = np.where(target > np.median(target), 1.0, -1.0) if loss.classifies else target
    name = type(peer).__name__
    laps = race(
        {
            "kernelopt": lambda: ko.Model(X, y, kernel=ko.kernels.Linear(), loss=loss, intercept=False).solve(),
            name: lambda: peer.set_params(fit_intercept=False).fit(X, y),
        }
    )

    def gap(w):
        r = loss.margin - y * (X @ w) if loss.classifies else y - X @ w
        return 1 - laps["kernelopt"].result.certificate.dual / (w @ w / 2 + loss.value(r).sum())

    gaps = {"kernelopt": lambda solution: gap(solution.w), name: lambda fitted: gap(fitted.coef_.ravel())}
    table.add(f"{type(loss).__name__}, {len(y):,}", laps, gaps)


def text():
    """Each loss with a linear kernel on generated tf-idf rows, against LIBLINEAR and Ridge."""
    random, table = np.random.default_rng(data.seed), Table(f"Linear models on text (seed {data.seed})")
    for rows in (2_000, 50_000):
        X, target = documents(random, rows)
        for loss, peer in PEERS.items():
            with warnings.catch_warnings(action="ignore"):  # LIBLINEAR's, when it runs out of iterations
                compare(table, X, target, loss, peer)
    table.summarize()
