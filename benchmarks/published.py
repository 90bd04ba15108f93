"""Figures published by others: LIBSVM's examples, The Elements of Statistical Learning, and two closed forms."""

import numpy as np

import kernelopt as ko
from kernelopt.kernels import Gaussian, Linear, Polynomial
from kernelopt.notation import table

from . import data


def fit(X, y, kernel, C):
    return ko.svm(X, y, kernel=kernel, C=C).solve(tol=1e-9)


def figures():
    """Each figure's name, its published digits, and our value."""
    heart = fit(**data.raw("heart"), kernel=Gaussian(gamma=1 / 13), C=1)
    yield "heart: objective", "100.8773", heart.objective
    yield "heart: intercept", "-0.4245", heart.intercept
    yield "heart: support vectors", "132", len(heart.support)
    yield "heart: at the bound", "107", len(heart.bounded)

    train, test = data.raw("svmguide1"), data.raw("svmguide1_test")
    stored = fit(**train, kernel=Gaussian(gamma=0.25), C=1)
    yield "svmguide1: objective", "1061.529", stored.objective
    yield "svmguide1: test accuracy, %", "66.925", 100 * np.mean(stored.predict(test["X"]) == test["y"])
    low, width = train["X"].min(axis=0), np.ptp(train["X"], axis=0)
    X, X_test = (2 * (part["X"] - low) / width - 1 for part in (train, test))
    scaled = fit(X, train["y"], Gaussian(gamma=2), 2)
    yield "svmguide1 scaled: test accuracy, %", "96.875", 100 * np.mean(scaled.predict(X_test) == test["y"])

    mixture = data.raw("esl_mixture")
    for name, kernel, C, training, testing in [
        ("linear, C = 10⁴", Linear(), 1e4, "0.270", "0.288"),
        ("linear, C = 0.01", Linear(), 0.01, "0.260", "0.300"),
        ("Gaussian, C = 1", Gaussian(gamma=1), 1, "0.160", "0.218"),
    ]:
        solution = fit(mixture["X"], mixture["y"], kernel, C)
        mistake = np.where(solution.predict(mixture["lattice"]) == 1, 1 - mixture["prob"], mixture["prob"])
        yield f"mixture, {name}: training error", training, np.mean(solution.predict(mixture["X"]) != mixture["y"])
        yield f"mixture, {name}: test error", testing, np.average(mistake, weights=mixture["marginal"])

    xor = fit([[1, 1], [1, -1], [-1, 1], [-1, -1]], [-1, 1, 1, -1], Polynomial(2), np.inf)
    yield "XOR: least α", "0.125000", xor.alpha.min()
    yield "XOR: greatest α", "0.125000", xor.alpha.max()
    yield "XOR: objective", "0.250000", xor.objective
    yield "XOR: f(2, 3) = −x₁x₂", "-6.000000", xor.decision_function([[2, 3]])[0]
    yield (
        "x = ±1: objective = 1 + e⁻⁴",
        f"{1 + np.exp(-4):.8f}",
        fit([[1], [-1]], [1, -1], Gaussian(gamma=1), 1).objective,
    )


def published():
    """Reproduce figures that others have published, to their last digit."""
    rows = [(name, digits, f"{value:.{len(digits.partition('.')[2])}f}") for name, digits, value in figures()]
    print(table([("figure", "published", "kernelopt", ""), *((*row, "DIFFERS" * (row[1] != row[2])) for row in rows)]))
