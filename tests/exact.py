"""An independent audit of a solution, in 150-digit arithmetic and from its public values alone."""

from collections import Counter
from itertools import combinations_with_replacement
from math import factorial, prod

import mpmath as mp
import numpy as np

from kernelopt import kernels, losses
from kernelopt.spaces.functions import Hyperplane

DIGITS = 150
EPS = np.finfo(float).eps
exact = np.vectorize(lambda value: mp.mpf(float(value)), otypes=[object])


def each(function, *arrays):
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def gram(kernel, X):
    if isinstance(kernel, kernels.Linear):
        return X @ X.T
    if isinstance(kernel, kernels.Polynomial):
        return (X @ X.T * kernel.gamma + kernel.coef0) ** kernel.degree
    differences = X[:, None] - X
    if isinstance(kernel, kernels.Laplacian):
        return each(mp.exp, -abs(differences).sum(axis=2) * kernel.gamma)
    squares = (differences**2).sum(axis=2)
    if isinstance(kernel, kernels.Gaussian):
        return each(mp.exp, -squares * kernel.gamma)
    assert kernel.nu == 1.5
    r = each(mp.sqrt, 3 * squares) / kernel.length_scale
    return (1 + r) * each(mp.exp, -r)


def features(kernel, X):
    if isinstance(kernel, kernels.Linear):
        return X
    columns = []
    for n in range(kernel.degree + 1):
        for chosen in combinations_with_replacement(range(X.shape[1]), n):
            ways = factorial(kernel.degree) // prod(map(factorial, [kernel.degree - n, *Counter(chosen).values()]))
            if weight := ways * mp.mpf(kernel.gamma) ** n * mp.mpf(kernel.coef0) ** (kernel.degree - n):
                columns.append([mp.sqrt(weight) * prod(row[list(chosen)]) for row in X])
    return np.array(columns).T


def describe(loss):
    """The loss of a residual, the bounds on a, and the conjugate with its first two derivatives."""
    if isinstance(loss, losses.Logistic):
        return (
            lambda r: max(r, 0) + mp.log1p(mp.exp(-abs(r))),
            (0, 1),
            lambda a: sum(p * mp.log(p) for p in (a, 1 - a) if p > 0),
            lambda a: mp.log(a / (1 - a)),
            lambda a: 1 / (a * (1 - a)),
        )
    delta, tau, tube = (mp.mpf(getattr(loss, name, 0)) for name in ("delta", "tau", "epsilon"))
    value, bounds, q = {
        losses.Hinge: (lambda r: max(r, 0), (0, 1), 0),
        losses.SquaredHinge: (lambda r: max(r, 0) ** 2, (0, mp.inf), 0.5),
        losses.Squared: (lambda r: r * r / 2, (-mp.inf, mp.inf), 1),
        losses.Huber: (lambda r: r * r / 2 if abs(r) < delta else delta * (abs(r) - delta / 2), (-delta, delta), 1),
        losses.Pinball: (lambda r: max(tau * r, (tau - 1) * r), (tau - 1, tau), 0),
        losses.EpsilonInsensitive: (lambda r: max(abs(r) - tube, 0), (-1, 1), 0),
    }[type(loss)]
    return value, bounds, lambda a: tube * abs(a) + q * a * a / 2, lambda a: tube * mp.sign(a) + q * a, lambda a: q


def linear_solve(A, rhs):
    rows = np.column_stack([A, rhs])
    for k in range(len(rows)):
        rows[k + 1 :, k:] -= np.outer(rows[k + 1 :, k] / rows[k, k], rows[k, k:])
    x = rows[:, -1]
    for k in range(len(rows))[::-1]:
        x[k] = (x[k] - rows[k, k + 1 : -1] @ x[k + 1 :] if k + 1 < len(x) else x[k]) / rows[k, k]
    return x


@mp.workdps(DIGITS)
def bounds(model, solution, enough=1e-6):
    """The true objective of the returned function, and a true lower bound on the optimum, for a finite C.

    The lower bound starts from the solution's α and is raised by damped Newton steps until it is near `enough`.
    """
    kept = model.sample_weight > 0
    X, y, cost = exact(model.X[kept]), exact(model.y[kept]), exact(model.sample_weight[kept]) * mp.mpf(model.C)
    value, (low, high), conjugate, slope, curvature = describe(model.loss)
    sign, target = (y, exact(np.full(len(y), model.loss.margin))) if model.loss.classifies else (y * 0 + 1, y)
    K, predicted = gram(model.kernel, X), solution.decision_function(model.X[kept])

    # The function is held as w or as coef. Either defines it only to its own rounding, as the predictions do.
    explicit = isinstance(solution._predictor.function, Hyperplane)
    basis, weights = (features(model.kernel, X), exact(solution.w)) if explicit else (K, exact(solution.coef[kept]))
    scores = basis @ weights + solution.intercept
    squared_norm = weights @ weights if explicit else weights @ K @ weights
    blur = 4 * EPS * (abs(basis) @ abs(weights) + abs(solution.intercept))
    assert (abs(scores - predicted) <= 1e6 * blur + 1e-9 * np.abs(predicted).max()).all(), "predictions disagree"
    near = [scores, *(exact(np.nextafter(predicted, side)) for side in (-np.inf, np.inf)), exact(predicted)]
    risks = [each(value, target - sign * f) * cost for f in near]
    primal = squared_norm / 2 + min(risks[0].sum(), np.minimum.reduce(risks[1:]).sum())

    alpha = np.clip(exact(solution.alpha[kept]), cost * low, cost * high)
    if model.intercept and (excess := sign @ alpha):
        heavy = sign * alpha * excess > 0
        inside = heavy & (alpha > cost * low) & (alpha < cost * high)
        heavy = inside if abs(alpha[inside]).sum() > abs(excess) else heavy
        alpha[heavy] *= 1 - abs(excess) / abs(alpha[heavy]).sum()
    Q, best = K * np.outer(sign, sign), mp.mpf(0)
    for _ in range(8):
        best = max(best, target @ alpha - cost @ each(conjugate, alpha / cost) - alpha @ Q @ alpha / 2)
        room = np.minimum(np.minimum(alpha - cost * low, cost * high - alpha), abs(alpha))
        free = np.flatnonzero(room > abs(alpha).max() * mp.mpf(10) ** -40)
        if primal - best <= enough * primal or not len(free):
            break
        a = alpha[free] / cost[free]
        gradient = (target - Q @ alpha)[free] - each(slope, a)
        hessian = Q[np.ix_(free, free)] + np.diag(each(curvature, a) / cost[free] + primal * enough / room[free] ** 2)
        if model.intercept:
            hessian = np.block([[hessian, sign[free, None]], [sign[free], 0]])
        step = linear_solve(hessian, np.append(gradient, [0] * model.intercept))[: len(free)]
        alpha[free] += step / max(1, abs(step / room[free]).max() / 0.9)
    return float(primal), float(best)
