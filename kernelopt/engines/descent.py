"""Gradient descent on the representer coefficients β. It is here to be studied, and is used only when named.

The gradient is K·(β − pull), where pull is the β that the residuals call for. Dropping its factor K gives the
gradient in the space of functions, whose convergence does not suffer from K's small eigenvalues.
"""

from collections.abc import Iterator

import numpy as np

from ..certificate.intercept import best_intercept
from ..spaces import Space
from .protocol import Iterate, Job

_MOST_ITERATIONS = 100_000


def descent(space: Space, job: Job, drops_k: bool) -> Iterator[Iterate]:
    objective, K = space.objective, space.gram.block()
    risk, largest = objective.risk, max(np.linalg.eigvalsh(K)[-1], 1e-300)
    beta, stiffest = np.zeros(len(K)) if job.state is None else job.state, risk.stiffest
    for _ in range(_MOST_ITERATIONS):
        scores = K @ beta
        r = risk.residuals(scores + best_intercept(risk, scores, objective.intercept))
        alpha = risk.cost * risk.loss.slope(r)
        mismatch = beta - risk.sign * alpha
        gradient = K @ mismatch
        primal, gap = float(beta @ scores) / 2 + risk.total(r), float(mismatch @ gradient) / 2
        yield Iterate(beta, alpha, primal, gap, gap <= 0.9 * job.tol * primal, beta)
        # The step is one over the largest curvature.
        stiffest = max(stiffest, np.max(risk.cost * risk.loss.curvature(r)))
        beta = beta - (mismatch if drops_k else gradient / largest) / (1 + stiffest * largest)
