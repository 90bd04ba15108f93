"""A trained function with its certificate."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import storage
from ..arrays import Array, Points, frozen
from ..certificate import Certificate
from ..errors import InputError, NotCertified, NotStored
from ..kernels import Kernel, domains
from ..kernels.centers import Centers
from ..notation import Tabular
from ..predictor import Predictor
from ..sides import Binding
from ..storage.codec import has_user_code
from .exact_bound import ExactBound


class Step(NamedTuple):
    """One iteration. The values are the solver's running estimates; only the certificate proves anything."""

    solver: str
    seconds: float
    primal: float
    dual: float


class Network(NamedTuple):
    """f(x) = activations(x)·weights + bias: a hidden unit for each center, and one output."""

    kernel: Kernel
    centers: Points
    weights: Array
    bias: float
    read: Any

    def activations(self, X: Any) -> Array:
        """k(x, center), with a row for each row of X."""
        return self.kernel(self.read(X), self.centers)


class Solution(Tabular):
    """f(x) = Σ coefⱼ·k(pointsⱼ, x) + intercept, with its multipliers and its certificate.

    Per-sample arrays have one entry for each of the caller's rows, those of weight zero included. A loaded
    solution has no training rows, and so none of them.
    """

    def __init__(
        self, predictor: Predictor, certificate: Certificate, solver: str, trace: tuple[Step, ...] = ()
    ) -> None:
        self._predictor, self.certificate, self.solver, self.trace = predictor, certificate, solver, trace

    @property
    def objective(self) -> float:
        """The primal value, in the convention in which the model was stated."""
        return self.certificate.primal

    @property
    def classes(self) -> Array | None:
        """The negative and the positive label; None for regression."""
        return None if self._predictor.classes is None else frozen(self._predictor.classes)

    @property
    def kernel(self) -> Kernel:
        """The k of the expansion. For an RBF network it is the hidden units' kernel."""
        kernel = self._predictor.kernel
        return kernel.kernel if isinstance(kernel, Centers) else kernel

    @property
    def points(self) -> Points:
        """The training rows, then any points of side constraints; or an RBF network's centers."""
        if not isinstance(points := self._terms()[0], domains.PrecomputedRows):
            return points
        return self._without_rows("points") if sparse.issparse(points.values) else points.values

    @property
    def coef(self) -> Array:
        points, coef = self._terms()
        if isinstance(points, domains.PrecomputedRows):  # one for each column of the matrix
            coef = np.bincount(points.index, coef, points.shape[1])
        return frozen(coef)

    def _terms(self) -> tuple[Points, Array]:
        return self._predictor.function.terms() or self._without_rows("points and coef, but w")

    @property
    def w(self) -> Array:
        """The weights on `model.kernel.features(X)`, where φ is finite."""
        return np.array(self._predictor.function.w())

    @property
    def intercept(self) -> float:
        return self._predictor.b + self._origin

    @property
    def intercept_interval(self) -> tuple[float, float]:
        """All the intercepts that are optimal for this w. `intercept` is the midpoint."""
        low, high = self._predictor.b_interval
        return low + self._origin, high + self._origin

    @property
    def _origin(self) -> float:
        return self._predictor.function.shift + self._predictor.offset

    @property
    def alpha(self) -> Array:
        """The dual program's variables: ≥ 0 for classification, signed for regression."""
        return self._per_sample("alpha")

    @property
    def slack(self) -> Array:
        """How far each row is from zero loss; for the logistic or another `Smooth` loss, the loss itself."""
        return self._per_sample("slack")

    @property
    def support(self) -> Array:
        """The rows whose α is not zero."""
        return np.flatnonzero(self.alpha)

    @property
    def bounded(self) -> Array:
        """The support vectors whose α is at its bound. A `Smooth` loss has none."""
        return np.flatnonzero(self._per_sample("bounded"))

    @property
    def free(self) -> Array:
        """The other support vectors."""
        return np.flatnonzero((self.alpha != 0) & (self._per_sample("bounded") == 0))

    @property
    def constraints(self) -> tuple[Binding, ...]:
        """The value, slack and multiplier of each side constraint, in the order given."""
        return self._without_rows("constraints")

    def table(self) -> dict[str, Array]:
        """A column each for the rows' margins (residuals, for regression), α, slack, role and share of the gap.

        The role is "free", "bounded", "inactive" or, for a row of weight zero, "dropped".
        """
        alpha, bounded, counted = (np.asarray(self._per_sample(name)) for name in ("alpha", "bounded", "counted"))
        return {
            "residual" if self.classes is None else "margin": np.asarray(self._per_sample("margin")),
            "alpha": alpha,
            "slack": np.asarray(self.slack),
            "role": np.select([bounded != 0, alpha != 0, counted != 0], ["bounded", "free", "inactive"], "dropped"),
        } | ({} if self.certificate.per_row is None else {"gap_share": np.asarray(self.certificate.shares)})

    def _per_sample(self, name: str) -> Any:
        return self._without_rows(name)

    def _without_rows(self, name: str) -> Any:
        raise NotStored(
            f"This solution was stored without its training rows, so it has no {name}. Solve the model again."
        )

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X. A data frame's columns are matched to training by name."""
        return self._predictor.apply(Predictor.scores, X)

    def predict(self, X: Any) -> Array:
        """A label for each row of X, the larger one where f(x) > 0; for regression, f(x)."""
        return self._predictor.apply(Predictor.labels, X)

    def predict_proba(self, X: Any) -> Array:
        """The probabilities of the two `classes`, 1 − σ(f) and σ(f), as columns."""
        return self._predictor.apply(Predictor.probabilities, X)

    def error_bound(self, X: Any) -> Array:
        """√(2·gap·k(x, x)) in C units: how far f(x) − intercept can be from that of the exact optimum."""
        predictor = self._predictor
        if not predictor.penalty_weight or predictor.kernel.domain is domains.Domain.PRECOMPUTED:
            raise InputError("The gap bounds a score only with a penalty (lam > 0) and a kernel that knows k(x, x).")
        if not (points := predictor.read(X)).shape[0]:
            return np.empty(0)
        diagonal = predictor.kernel.evaluator(points, "exact").whole().diagonal(points)
        return np.sqrt(2 * self.certificate.gap / predictor.penalty_weight * np.abs(diagonal))

    def network(self) -> Network:
        """The same function as a two-layer network, with a hidden unit for each point whose coefficient is not 0."""
        points, coef = self._terms()
        used = np.flatnonzero(coef) if coef.any() else np.arange(1)
        return Network(self.kernel, points[used], coef[used], self.intercept, self._predictor.read)

    def exact_bound(self) -> ExactBound:
        """For an RBF network with penalty="kernel": how far its optimum is from that of the exact kernel machine."""
        kernel = self._predictor.kernel
        if not (isinstance(kernel, Centers) and kernel.whitened and self._predictor.penalty_weight):
            raise InputError(
                'Only an RBF network with penalty="kernel" and lam > 0 restricts an exact kernel machine. '
                "For any other model, solution.certificate is the whole story."
            )
        return ExactBound.of(kernel, self.certificate, self._predictor.penalty_weight, *self._support_sample())

    def _support_sample(self) -> tuple[Points, Array, float]:
        """Support vectors, their β in C units, and the share of all support vectors that they are."""
        return self._without_rows("exact bound")

    def save(self, path: str | PathLike[str]) -> None:
        """Write what prediction needs, and the certificate, to one file that `ko.load` reads."""
        storage.write(path, {"solutions": [self._record()]})

    def _record(self) -> dict[str, Any]:
        """With user code in the kernel it has a probe, by which loading tells whether it was given the same."""
        predictor, probe = self._predictor, None
        if has_user_code(predictor.kernel) and (points := self._some_points()) is not None:
            probe = points, predictor.function(points)
        return {"predictor": predictor, "certificate": self.certificate, "solver": self.solver, "probe": probe}

    def _some_points(self) -> Points:
        return terms[0][:2] if (terms := self._predictor.function.terms()) else None

    def _counts(self) -> tuple[int, int, int] | None:
        """Of free support vectors, bounded ones and rows."""
        return None

    def _title(self) -> str:
        return "Solution"

    def _rows(self) -> list[tuple[str, ...]]:
        certificate, counts = self.certificate, self._counts()
        low, high = (f"{end:.6g}" for end in self.intercept_interval)
        verdict = "certified" if certificate.certified else "NOT certified"
        return [
            ("objective", f"{self.objective:.10g}"),
            ("relative gap", f"{certificate.relative_gap:.1e} ({verdict} at tol={certificate.tol:g})"),
            ("intercept", f"{self.intercept:.6g}" + f" (any in [{low}, {high}])" * (low != high)),
            *([("support vectors", "{} free and {} bounded, of {} rows".format(*counts))] if counts else []),
            ("solver", self.solver),
            *(("assuming", assumption) for assumption in certificate.assumptions),
        ]


def not_certified(solution: Solution, tried: list[str], advice: str = "") -> NotCertified:
    certificate = solution.certificate
    if solution.solver in ("gradient_descent", "functional_gradient"):
        advice += "Gradient descent ran out of steps: give max_iter= to study it, or leave the solver out. Otherwise: "
    if type(solution._predictor.loss).__module__.partition(".")[0] != "kernelopt":
        advice += "Test your loss with ko.testing.check_loss. "
    if any("side constraints" in assumption for assumption in certificate.assumptions):
        advice += "If C=inf, check that the constraints allow zero loss. " * (certificate.primal_infeasibility > 1e-3)
        advice += "If constraints are on points very close together, use a larger step or fewer points, "
        advice += "or pin them to a narrow range instead of one value. "
    return NotCertified(
        f"No route ({', '.join(dict.fromkeys(tried))}) could prove an answer within tol={certificate.tol:g}; the best "
        f"reached {certificate.shortfall:.3g} and is this error's .solution. {advice}"
        "The problem may need more digits than float64 has: standardize the features, regularize more "
        "(a smaller C, a larger lam), or raise tol.",
        solution,
    )
