"""Running the streaming engine until it is certified, and the solution that it gives."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import parallel
from ..arrays import Array, Points, stack
from ..certificate import Certificate
from ..errors import NotCertified
from ..inputs import Limits
from ..predictor import Predictor
from ..recorder import Recorder
from ..rows import Block, Rows
from ..solution import Solution, Step, exact_bound, not_certified
from ..spaces.bases import Basis
from ..spaces.functions import Hyperplane
from .gap import judge
from .newton import newton
from .passes import HEIGHT, Candidate, Sums, add

ENGINE = "streaming"
_PATIENCE = 25  # iterations in which neither the gap nor the objective has changed much


class Streamed(Solution):
    """Its per-sample results cost a pass over the rows, and are Dask arrays if the rows are."""

    constraints = ()
    _reach = np.inf  # to which the solve drew its targets in

    def __init__(
        self, rows: Rows, candidate: Candidate, sums: Sums, certificate: Certificate, unit: float, trace: list[Step]
    ) -> None:
        kernel, (*w, b) = candidate.kernel, candidate.theta.tolist()
        predictor = Predictor(
            kernel,
            candidate.loss,
            candidate.classes,
            kernel.columns,
            kernel.anchors[:0],
            Hyperplane(Basis(kernel), np.array(w)),
            b,
            (b, b),
            candidate.offset,
            unit,
        )
        self._source, self._candidate, self._sums = rows, candidate, sums._replace(hessian=None)
        shares = partial(rows.each, partial(candidate.per_row, "share", unit))
        super().__init__(predictor, replace(certificate, per_row=shares), ENGINE, tuple(trace))

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, (self._predictor, self.certificate.stored(), self.solver, self.trace)

    def _per_sample(self, name: str) -> Any:
        return self._source.each(partial(self._candidate.per_row, name, self._predictor.penalty_weight))

    def _counts(self) -> tuple[int, int, int]:
        return self._sums.support - self._sums.bounded, self._sums.bounded, self._source.count

    def _support_sample(self) -> tuple[Points, Array, float]:
        stride = 1 + self._sums.support // exact_bound.LARGEST
        X, beta = self._source.total(partial(_support, self._candidate), _join, HEIGHT, stride)
        if self._predictor.b and (mass := np.abs(beta).sum()) and stride == 1:  # as the certificate balances them
            heavy = beta * beta.sum() > 0
            beta[heavy] *= (mass - abs(beta.sum())) / (mass + abs(beta.sum()))
        return X, beta, 1 / stride


def _support(candidate: Candidate, block: Block) -> tuple[Points, Array]:
    (X, risk), alpha = candidate.read(block), candidate.per_row("alpha", 1, block)
    return X[np.flatnonzero(alpha)], (risk.sign * alpha)[alpha != 0]


def _join(one: tuple[Points, Array], two: tuple[Points, Array]) -> tuple[Points, Array]:
    return stack([one[0], two[0]]), np.append(one[1], two[1])


def solve(rows: Rows, start: Candidate, cold: bool, intercept: bool, unit: float, limits: Limits) -> Solution:
    """If targets are drawn in, one more pass judges the answer on the true ones, which must call for the same α."""
    true, started = replace(start, reach=np.inf), time.perf_counter()
    if start.reach < np.inf:
        with suppress(NotCertified):
            near = _certified(rows, start, cold, intercept, unit, limits)
            whole = _restated(near, intercept, unit)
            if not near.certificate.certified or np.allclose(whole._sums.pulls, near._sums.pulls, 1e-9, 0):
                return whole
        limits = limits.after(time.perf_counter() - started, 0)
    return _certified(rows, true, cold, intercept, unit, limits)


def _restated(near: Streamed, intercept: bool, unit: float) -> Streamed:
    rows, true, known = near._source, replace(near._candidate, reach=np.inf), near.certificate
    with parallel.numerics():
        sums = rows.total(partial(true.sums, 0.0, False), add, HEIGHT)
        certificate = judge(true, sums, intercept, unit, known.tol)
    if not known.certified:  # so that it does not pass too soon
        certificate = replace(certificate, tol=known.tol * known.primal / certificate.primal)
    more = certificate.primal - known.primal
    trace = [step._replace(primal=step.primal + more, dual=step.dual + more) for step in near.trace]
    whole = Streamed(rows, true, sums, certificate, unit, trace)
    whole._reach = near._candidate.reach
    return whole


def _certified(rows: Rows, start: Candidate, cold: bool, intercept: bool, unit: float, limits: Limits) -> Streamed:
    """Unless it runs into the limits first."""
    trace, best = Recorder(limits), None
    gap, last, idle = np.inf, np.inf, 0
    with parallel.numerics(), closing(trace), suppress(np.linalg.LinAlgError):
        for number, (candidate, sums) in enumerate(newton(rows, start, intercept, limits.tol, cold)):
            certificate = judge(candidate, sums, intercept, unit, limits.tol)
            if not (number or cold or certificate.certified):  # stopping at a warm start would gain nothing
                best = candidate, sums, certificate
                continue
            trace.add(ENGINE, certificate.primal, certificate.dual, certificate.relative_gap)
            if best is None or certificate.gap < best[2].gap:
                best = candidate, sums, certificate
            if certificate.certified or trace.spent:
                return Streamed(rows, candidate, sums, certificate, unit, trace.steps)
            value = certificate.primal + unit * (sums.smoothed_risk - sums.risk)
            progressed = certificate.gap < gap / 2 or abs(value - last) > 1e-5 * limits.tol * value
            gap, last, idle = best[2].gap, value, 0 if progressed else idle + 1
            if idle > _PATIENCE:
                break
    assert best
    raise not_certified(Streamed(rows, *best, unit, trace.steps), [ENGINE])
