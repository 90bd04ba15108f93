"""Proving that a problem has no solution, with evidence that has been checked."""

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from .arrays import EPS, Array, dense
from .errors import NoSolution
from .kernels.rank import has_plain_rank, random_powers
from .losses import Piecewise
from .objective import Objective
from .spaces import WIDEST, FeatureSpace, KernelSpace, Space
from .spaces.expansion import twin_groups
from .spaces.span import SPAN_BYTES, SPAN_ROWS


def refuse_conflicting_twins(objective: Objective) -> None:
    """Zero loss is impossible under any kernel if identical rows demand different scores."""
    risk = objective.risk
    if not (risk.hard and isinstance(risk.loss, Piecewise)):
        return
    ends = risk.sign[:, None] * (risk.target[:, None] - risk.loss.free_zone)
    low, high, groups = ends.min(axis=1), ends.max(axis=1), twin_groups(objective)
    ceiling = np.full(groups.max() + 1, np.inf)
    np.minimum.at(ceiling, groups, high)
    for first in np.flatnonzero(low > ceiling[groups])[:1]:
        second = np.flatnonzero((groups == groups[first]) & (high == ceiling[groups]))[0]
        coef = np.zeros(objective.size)
        coef[[first, second]] = 1, -1
        one, two = sorted(objective.rows[[first, second]])
        differ = "labels" if risk.loss.classifies else "targets"
        raise _infeasible(objective, coef, f"rows {one} and {two} are the same point with different {differ}")


def refuse_infeasible(space: Space, memory: float = np.inf) -> None:
    """Look for a feasible ray of the dual: coefficients with Σ coefᵢ·φ(xᵢ) = 0 along which it grows forever."""
    objective = space.objective
    risk = objective.risk
    if not (risk.hard and _can_span(space, memory) and space.span.exhaustive):
        return
    columns = _columns(space)
    if columns.shape[1] >= objective.size:
        return
    sides = np.array([np.sign(end) for end in (risk.loss.upper, risk.loss.lower) if end])[:, None]
    rewards = (sides * risk.target - risk.epsilon).ravel() / risk.scale
    system = np.vstack([np.vstack([(side * risk.sign)[:, None] * columns for side in sides]).T, rewards])
    amounts = nnls(system, np.eye(len(system))[-1], maxiter=30 * len(rewards))[0]
    coef = risk.sign * (sides * amounts.reshape(len(sides), -1)).sum(axis=0)
    coef[np.abs(coef) < 1e-14 * np.abs(coef).max()] = 0
    gain = (risk.sign * coef) @ risk.target - risk.epsilon * np.abs(coef).sum()
    if gain > 1e-9 * risk.scale * np.abs(coef).sum() and _cancels(space, coef):
        used = objective.rows[np.flatnonzero(coef)].tolist()
        rows = ", ".join(map(str, used[:12])) + ", …" * (len(used) > 12)
        if risk.loss.classifies and objective.intercept:
            raise _infeasible(
                objective, coef, f"rows {rows} put one point of feature space in both classes' convex hulls"
            )
        raise _infeasible(objective, coef, f"the features of rows {rows} cancel in a combination in which y does not")


def _can_span(space: Space, memory: float) -> bool:
    size = space.objective.size
    if isinstance(space, FeatureSpace) and not space.wide:
        return 40 * size * space.matrix.shape[1] <= memory
    infinite = isinstance(space, KernelSpace) and space.infinite
    return not infinite and size <= SPAN_ROWS and SPAN_BYTES * size**2 <= memory


def _cancels(space: Space, coef: Array) -> bool:
    """Whether Σ coefᵢ·φ(xᵢ) = 0 to within rounding, judged on the features themselves."""
    mass = np.abs(coef).sum()
    if space.objective.intercept and abs(coef.sum()) > 256 * EPS * mass:
        return False
    if isinstance(space, FeatureSpace):
        typical = space.lift_noise(np.abs(coef) + mass / len(coef))
        return bool((np.abs(space.lift(coef)) <= 256 * typical).all())
    return bool((np.abs(space.scores(coef)) <= 256 * space.noise(coef)).all())


def _infeasible(objective: Objective, coef: Array, reason: str) -> NoSolution:
    witness = np.zeros(len(objective.data.y))
    witness[objective.rows] = 2 * coef / np.abs(coef).sum()
    claim = "The classes are not separable" if objective.loss.classifies else "The targets cannot be interpolated"
    return NoSolution(f"{claim} with this kernel, so C=inf has no solution: {reason}. Use a finite C.", witness)


def refuse_conflicting_sides(objective: Objective) -> None:
    """Look for multipliers under which the constraints add up to 0 ≥ 1, whatever the function."""
    sides, expanded = objective.sides, objective.expanded
    assert sides
    if not sides.misses(0 * sides.level, sides.level).any():
        return
    phi = objective.kernel.feature_map(expanded.X)
    if phi and (phi.size <= WIDEST or phi.series):
        if phi.series and phi.size > WIDEST:  # as many random features show the same conflicts
            features = random_powers(expanded.X, phi.series, len(sides.level) + 4, objective.intercept)
        else:
            features = FeatureSpace(expanded).matrix
        rounded = phi.rounds
        reach = dense(sides.A @ features) / (np.abs(dense(abs(features).max(axis=0))) + 1e-300)
    else:  # any values on distinct points, since K cannot tell a tiny step between them from none
        groups, rounded = twin_groups(expanded), False
        reach = sparse.csr_array((sides.A.data, groups[sides.A.indices], sides.A.indptr), shape=sides.A.shape).toarray()
    level = sides.level - sides.tilt * objective.offset
    sizes = np.maximum(sides.sizes, np.abs(level) / objective.risk.scale) + 1e-300  # a loose bound hides no other
    reach = np.column_stack([reach[:, reach.any(axis=0)], sides.tilt * objective.intercept]) / sizes[:, None]
    basis, singular, _ = np.linalg.svd(reach, full_matrices=False)
    level = level / sizes
    system = np.column_stack([basis[:, singular > 1e-13 * max(singular[0], 1)], level / (np.abs(level).max() or 1)])
    rows = np.append(np.arange(len(level)), np.flatnonzero(sides.equal))
    signs = np.where(np.arange(len(rows)) < len(level), 1.0, -1.0)
    amounts = nnls((signs[:, None] * system[rows]).T, np.eye(system.shape[1])[-1], maxiter=30 * len(rows))[0]
    weights = np.bincount(rows, signs * amounts, len(level))
    mass = np.abs(weights).sum()
    if not (weights @ system[:, -1] > 1e-9 * mass and np.abs(weights @ reach).max() <= 1e-12 * mass):
        return
    singular = np.linalg.svdvals(reach[used := np.flatnonzero(np.abs(weights) > 1e-9 * mass)])
    if not rounded or has_plain_rank(singular[singular > 1e-13], dropped=True):
        raise NoSolution(
            f"These side constraints cannot hold together with this kernel: "
            f"{sides.name(used)}. Relax or drop one of them.",
            weights / sizes / mass,
        )


def refuse_unattained(space: Space) -> None:
    """With no penalty, a loss that falls forever has no minimizer if some direction lowers it and none raises it."""
    objective = space.objective
    risk, loss = objective.risk, objective.loss
    if objective.penalized or isinstance(loss, Piecewise) or loss.lower < 0:
        return
    if isinstance(space, KernelSpace) and space.infinite:
        groups = twin_groups(objective)
        margins = 1.0 * (np.abs(np.bincount(groups, risk.sign)) == np.bincount(groups))[groups]
    else:
        # By Stiemke's theorem, either positive multipliers balance the rows or what is left is such a direction.
        signed = risk.sign[:, None] * _columns(space)
        amounts = 1 + nnls(signed.T, -signed.sum(axis=0), maxiter=30 * len(signed))[0]
        margins = signed @ (amounts @ signed)
        rounding = 256 * EPS * np.linalg.norm(amounts)
        if margins.min() < -rounding or margins.max() < 1e3 * rounding:
            return
        margins[margins < rounding] = 0
    if margins.any():
        witness = np.zeros(len(objective.data.y))
        witness[objective.rows] = risk.sign * margins / margins.max()
        raise NoSolution(
            f"There is no minimizer: a function separates {np.count_nonzero(margins)} of the {objective.size} rows "
            "and misclassifies none, so with no penalty the loss keeps falling as it is scaled up. "
            "Use a finite C, or lam > 0.",
            witness,
        )


def _columns(space: Space) -> Array:
    """An orthonormal basis of all the training scores within reach, the intercept's included."""
    basis = dense(space.span.basis)
    return np.hstack([basis, np.full((len(basis), int(space.objective.intercept)), len(basis) ** -0.5)])
