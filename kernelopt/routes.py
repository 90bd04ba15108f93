"""Which engines to try on an objective, in which space and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .arrays import dense
from .engines.descent import descent
from .engines.interior_point import interior_point
from .engines.iterative import IterativeSteps
from .engines.newton import newton
from .engines.protocol import Iterate, Job
from .engines.steps import DenseSteps, FeatureSteps, Steps
from .kernels.features import LINEAR
from .losses import Piecewise
from .objective import Objective
from .spaces import WIDEST, FeatureSpace, KernelSpace, ShiftedBasis, Space, shifted

DESCENTS = {"gradient_descent": False, "functional_gradient": True}  # whether each drops the factor K
ENGINES = ("working_set", "newton", "interior_point", *DESCENTS)

NARROW = 300  # features, up to which a step in w is cheaper than passes over the Gram matrix
SMALL = 400  # rows, up to which factoring the Gram matrix is cheaper than conjugate gradients
EXTENDED = 1_000  # rows whose scores are computed in np.longdouble as a last resort
LARGEST = 3_000  # rows whose Gram matrix is factored at all


class Route(NamedTuple):
    engine: str
    space: Callable[[], Space]
    run: Callable[[Space, Job], Iterator[Iterate]]


@dataclass
class Planner:
    objective: Objective
    memory: float

    def routes(self) -> list[Route]:
        """The fastest first, then those that keep more digits or stall less. Nothing is computed until one runs."""
        objective, size = self.objective, self.objective.size
        phi = objective.kernel.feature_map(objective.X)
        width = phi.size if phi else np.inf
        explicit = width <= WIDEST and 8 * width * (2 * size + 16 * width) <= self.memory
        if not objective.penalized:
            return self._direct(lambda: self.features if explicit else self.exact)

        in_w = self._direct(lambda: self.features) if explicit else []
        if phi and (series := phi.series) and explicit and not sparse.issparse(objective.X):  # noqa: SIM102
            if comb(objective.X.shape[1] + len(series) - 1, objective.X.shape[1]) <= shifted.LARGEST:
                in_w += self._direct(lambda: FeatureSpace(objective, ShiftedBasis(objective, series)))
        # Its features are the data, however wide, or its values are computed from its features anyway.
        linear = phi is not None and (phi.series == LINEAR or (explicit and not phi.rounds))
        # Nanoseconds, roughly, that an interior-point iteration takes in w, on a factored K and by conjugate gradients.
        iteration = min(
            size * width**2 / 100 if explicit else np.inf, size**3 / 150 if self.factorable else 20 * size**2
        )
        on_gram = self._iterative(lambda: self.features if linear else self.fast, linear, 15 * (iteration + 1e6))
        if self.factorable:
            careful = self._direct(lambda: self.features if linear else self.exact, on_gram=True)
            if size <= EXTENDED and phi is None:
                careful += self._direct(lambda: self.extended, on_gram=True)
        else:
            careful = []
            if isinstance(objective.loss, Piecewise):
                method = _stepping(
                    interior_point, lambda space, job: IterativeSteps(space.gram, objective.intercept, job, 1e-4)
                )
                careful += [Route("interior_point", lambda: self.features if linear else self.fast, method)]
            careful += self._iterative(lambda: self.features if linear else self.exact, linear)
        # On a few hundred rows, one block of pairwise moves ends before the interior-point method has got going.
        one_block = 100 < size <= 400 and not objective.loss.differentiable
        narrow = width <= NARROW and (linear or size * width**2 <= 2e8) and not one_block
        # A dense dual costs passes over all of K, which steps in w avoid.
        narrow |= objective.loss.differentiable and width**2 <= 30 * size
        if narrow and not sparse.issparse(objective.X):
            return in_w + on_gram + careful
        return on_gram + in_w + careful

    def on_request(self) -> list[Route]:
        risk = self.objective.risk
        applies = self.factorable and self.objective.penalized and risk.loss.differentiable and not risk.hard
        return [
            Route(name, lambda: self.exact, partial(descent, drops_k=drops)) for name, drops in DESCENTS.items()
        ] * applies

    @property
    def factorable(self) -> bool:
        return self.objective.size <= LARGEST and 32 * self.objective.size**2 <= self.memory

    @cached_property
    def features(self) -> Space:
        return FeatureSpace(self.objective)

    @cached_property
    def fast(self) -> Space:
        return KernelSpace(self.objective, "fast")

    @cached_property
    def exact(self) -> Space:
        return KernelSpace(self.objective, "exact")

    @cached_property
    def extended(self) -> Space:
        return KernelSpace(self.objective, "extended")

    def _direct(self, space: Callable[[], Space], on_gram: bool = False) -> list[Route]:
        risk = self.objective.risk
        methods = [newton] * (risk.loss.differentiable and not risk.hard)
        methods += [interior_point] * isinstance(risk.loss, Piecewise)
        return [Route(method.__name__, space, _stepping(method, _dense if on_gram else _natural)) for method in methods]

    def _iterative(self, space: Callable[[], Space], linear: bool, patience: float = np.inf) -> list[Route]:
        risk, loss = self.objective.risk, self.objective.loss
        routes = []
        if loss.differentiable and not risk.hard:
            routes.append(
                Route("newton", space, _stepping(newton, _dense if len(risk.cost) <= SMALL else _conjugate_gradients))
            )
        if isinstance(loss, Piecewise):
            sparse_dual = (loss.lower == 0 or loss.epsilon > 0) and not linear  # a linear kernel's products are cheap
            routes.insert(
                0 if sparse_dual else len(routes), Route("working_set", space, partial(_working_set, patience=patience))
            )
        return routes


def _working_set(space: Space, job: Job, patience: float) -> Iterator[Iterate]:
    from .engines.working_set import working_set  # loads numba

    return working_set(space, job, patience)


def _natural(space: Space, job: Job) -> Steps:
    objective = space.objective
    if not objective.penalized:
        return FeatureSteps(space.span.basis, objective.intercept, penalized=False)
    assert isinstance(space, FeatureSpace)
    return FeatureSteps(dense(space.matrix), objective.intercept, penalized=True)


def _dense(space: Space, job: Job) -> Steps:
    return DenseSteps(space.gram.block(), space.objective.intercept)


def _conjugate_gradients(space: Space, job: Job) -> Steps:
    return IterativeSteps(space.gram, space.objective.intercept, job, 0.03, space.objective.risk.stiffest)


def _stepping(
    method: Callable[..., Iterator[Iterate]], make_steps: Callable[[Space, Job], Steps]
) -> Callable[[Space, Job], Iterator[Iterate]]:
    """Run a Newton-type method, translating between its own unknowns and the space's."""

    def run(space: Space, job: Job) -> Iterator[Iterate]:
        objective, steps = space.objective, make_steps(space, job)
        if job.state is None and job.alpha is not None and objective.penalized and method is newton:
            coef = objective.risk.sign * job.alpha
            job = Job(job.tol, job.memory, job.deadline, state=coef if steps.expands else space.lift(coef))
        for iterate in method(objective.risk, steps, job):
            if not objective.penalized:
                yield iterate._replace(v=space.span.weights @ iterate.v)
            else:
                yield iterate._replace(v=space.lift(iterate.v)) if steps.expands else iterate

    return run
