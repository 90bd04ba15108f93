"""Starting an engine on a space: the steps that it takes there, and its unknowns in the space's terms."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from .arrays import dense
from .engines.iterative import IterativeSteps
from .engines.newton import newton
from .engines.protocol import Iterate, Job
from .engines.sparse_steps import SparseSteps
from .engines.steps import DenseSteps, FeatureSteps, Steps
from .interrupts import load_numba
from .spaces import FeatureSpace, Space
from .spaces.bases import Basis
from .spaces.wide import large_features, narrowed, rotated

type Run = Callable[[Space, Job], Iterator[Iterate]]
type MakeSteps = Callable[[Space, Job], Steps]

_LOPSIDED = 15  # by how much less patient pairwise moves are on rows of unequal length, if Newton's method is next


def pairwise(space: Space, job: Job, patience: float) -> Iterator[Iterate]:
    load_numba()
    from .engines.working_set import working_set

    lopsided = not space.gram.linear and (diagonal := space.gram.diagonal).max() > 2 * diagonal.min()
    if lopsided and space.objective.loss.differentiable:
        patience /= _LOPSIDED  # they then end soon or crawl
    return working_set(space, job, patience)


def coordinatewise(space: Any, job: Job, patience: float) -> Iterator[Iterate]:
    load_numba()
    from .engines.coordinates import coordinate_ascent

    return coordinate_ascent(space, job, patience)


def feature_factor(space: Space, job: Job) -> Steps:
    objective = space.objective
    if not objective.penalized:
        return FeatureSteps(space.span.basis, objective.intercept, penalized=False, weights=space.span.weights)
    assert isinstance(space, FeatureSpace)
    reusable = objective.loss.quadratic and type(space.basis) is Basis
    shared = objective.grams if objective.grams is not None and reusable else {}
    if "steps" not in shared:  # which keep their last factor
        matrix = dense(space.matrix)
        shared["steps"] = FeatureSteps(matrix, objective.intercept, True, space.squared_lengths, space.lean)
    return shared["steps"]


def narrowed_factor(space: Any, job: Job) -> Steps:
    coordinates, basis = narrowed(space.matrix, large_features(space.matrix))
    return FeatureSteps(coordinates, space.objective.intercept, penalized=True, weights=basis)


def rotated_factor(space: Any, job: Job) -> Steps:
    coordinates, basis = rotated(dense(space.matrix))
    return FeatureSteps(coordinates, space.objective.intercept, penalized=True, weights=basis)


def sparse_factor(space: Any, job: Job) -> Steps:
    return FeatureSteps(space.matrix, space.objective.intercept, True, space.squared_lengths)


def sparse_gradients(space: Any, job: Job) -> Steps:
    return SparseSteps(space, job)


def gram_factor(space: Space, job: Job) -> Steps:
    return DenseSteps(space.gram.matrix, space.objective.intercept)


def conjugate_gradients(space: Space, job: Job) -> Steps:
    return IterativeSteps(space, job, 0.03, space.objective.risk.stiffest)


def at_most(count: int | None, run: Run) -> Run:
    return lambda space, job: islice(run(space, job), count)


def stepping(method: Callable[..., Iterator[Iterate]], make_steps: MakeSteps) -> Run:
    """Run a Newton-type method, translating between its own unknowns and the space's."""

    def run(space: Space, job: Job) -> Iterator[Iterate]:
        objective, steps = space.objective, make_steps(space, job)
        if job.state is None and job.alpha is not None and objective.penalized and method is newton:
            coef = objective.risk.sign * job.alpha
            start = coef if steps.expands else space.lift(coef)
            start = start if steps.weights is None else start @ steps.weights
            job = Job(job.tol, job.memory, job.deadline, state=start)
        for iterate in method(objective.risk, steps, job):
            assert iterate.v is not None
            if steps.weights is not None:
                yield iterate._replace(v=steps.weights @ iterate.v)
            else:
                yield iterate._replace(v=space.lift(iterate.v)) if steps.expands else iterate

    return run
