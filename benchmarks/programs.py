"""The engine and the dual form against the SVM dual written by hand in CVXPY."""

import warnings

import cvxpy as cp
import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import kernelopt as ko

from . import audit, data
from .harness import Table, race


def by_hand(case, solver, **options):
    _, X, labels, C, gamma = case
    y, alpha = 2.0 * labels - 1, cp.Variable(len(labels))
    Q = np.outer(y, y) * rbf_kernel(X, gamma=gamma)
    balance = y @ alpha == 0
    value = cp.sum(alpha) - cp.quad_form(alpha, cp.psd_wrap(Q)) / 2
    with warnings.catch_warnings(action="ignore"):
        cp.Problem(cp.Maximize(value), [balance, alpha >= 0, alpha <= C]).solve(solver, **options)
    return y * alpha.value, float(balance.dual_value)


def compare(table, case, route, label):
    _, X, y, C, gamma = case

    def ours():
        solution = route(ko.svm(X, y, kernel=ko.kernels.Gaussian(gamma=gamma), C=C)).solve()
        return (2 * y - 1) * solution.alpha, solution.intercept

    def gap(answer):
        return audit.gap("hinge", X, y, C, *answer, metric="rbf", gamma=gamma)

    # OSQP starts at CVXPY's default tolerance, which is tightened until it reaches the gap.
    settings = (
        {"eps_abs": eps, "eps_rel": eps, "polishing": True, "max_iter": 10**5} for eps in 10.0 ** -np.arange(5, 10)
    )
    options = next(options for options in settings if gap(by_hand(case, "OSQP", **options)) <= 1e-6)
    contenders = {
        "kernelopt": ours,
        "OSQP": lambda: by_hand(case, "OSQP", **options),
        "Clarabel": lambda: by_hand(case, "CLARABEL"),
    }
    table.add(f"{label}, {len(y):,} rows", race(contenders, 3 if len(y) > 400 else 9), dict.fromkeys(contenders, gap))


def cvxpy():
    """model.solve() and model.dual().solve() against hand-written CVXPY."""
    table = Table("The SVM dual on spam, against CVXPY by hand")
    compare(table, data.case("spam", 2_000), lambda model: model, "solve()")
    for rows in (200, 700, 2_000):
        compare(table, data.case("spam", rows), ko.Model.dual, "dual().solve()")


def algebra():
    """(K₁ + K₂)·v against K₁·v and K₂·v."""
    X = data.case("letter", 10_000).X
    v, table = np.random.default_rng(0).normal(size=len(X)), Table("A sum of kernels times a vector, against its parts")

    def product(kernel):
        function = ko.kernel_ridge(X, v, kernel=kernel, intercept=False).certify(alpha=v)
        return lambda: function.decision_function(X)

    gaussian = ko.kernels.Gaussian(gamma=0.1)
    for name, other in {"Gaussian": ko.kernels.Gaussian(gamma=1), "quintic": ko.kernels.Polynomial(5, 0.1)}.items():
        first, second = product(gaussian), product(other)
        laps = race({"kernelopt": product(gaussian + other), "the two apart": lambda f=first, g=second: f() + g()})
        table.add(f"Gaussian + {name}", laps)
