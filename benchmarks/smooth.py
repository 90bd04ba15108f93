"""Kernel logistic regression and ridge against scikit-learn's best routes to the same models."""

import numpy as np
from scipy import linalg
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import kernelopt as ko

from . import audit, data
from .harness import Table, race


def compare_logistic(table, case):
    name, X, y, C, gamma = case

    def peer():
        L = linalg.cholesky(rbf_kernel(X, gamma=gamma) + 1e-9 * np.eye(len(X)), lower=True)
        return L, LogisticRegression(alpha=1 / C, solver="newton-cg", tol=1e-6).fit(L, y)

    def gap(coef, b):
        return audit.gap("logistic", X, y, C, coef, b, metric="rbf", gamma=gamma)

    def excess(result):
        """The peer has no multipliers, so this is its distance from the certified optimum."""
        L, fitted = result
        value = (fitted.coef_**2).sum() / 2 + C * np.logaddexp(0, (1 - 2 * y) * fitted.decision_function(L)).sum()
        return abs(value / model().solve(tol=1e-10).objective - 1)

    def model():
        return ko.kernel_logistic(X, y, kernel=ko.kernels.Gaussian(gamma=gamma), C=C)

    laps = race({"kernelopt": lambda: model().solve(), "scikit-learn": peer})
    table.add(name, laps, {"kernelopt": lambda found: gap(found.coef, found.intercept), "scikit-learn": excess})


def logistic():
    """Kernel logistic regression."""
    table = Table("Kernel logistic regression")
    for case in (data.case("spam"), data.case("satellite")):
        compare_logistic(table, case)


def compare_ridge(table, case):
    name, X, y, C, gamma = case
    contenders = {
        "kernelopt": lambda: (
            ko.kernel_ridge(X, y, kernel=ko.kernels.Gaussian(gamma=gamma), C=C, intercept=False).solve().coef
        ),
        "scikit-learn": lambda: KernelRidge(alpha=1 / C, kernel="rbf", gamma=gamma).fit(X, y).dual_coef_,
    }
    gaps = dict.fromkeys(contenders, lambda coef: audit.gap("squared", X, y, C, coef, 0, metric="rbf", gamma=gamma))
    table.add(name, race(contenders), gaps)


def ridge():
    """Kernel ridge regression."""
    table = Table("Kernel ridge regression")
    compare_ridge(table, data.case("diamonds", 10_000))
