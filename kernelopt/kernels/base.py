"""The `Kernel` base class: what users call, the algebra's operators, and the hooks that subclasses fill in."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .. import inputs, memory, parallel
from ..arrays import Array, Points, spans
from ..errors import InputError
from ..notation import Formula, words
from . import domains
from .domains import Domain
from .features import FeatureMap, numbered
from .soundness import forget_inherited
from .tiles import Evaluator, Precision
from .validity import Proof, Validity, judge


class Kernel:
    """A function k(a, b) whose Gram matrices are meant to be positive semidefinite.

    A subclass defines `gram`. A parameter that depends on the data, such as the Gaussian's default width,
    is taken from the training rows, and in `k(A, B)` from B.
    """

    __array_ufunc__ = None  # so that np.float64(2) * k comes to __rmul__

    def __init_subclass__(cls, **options: Any) -> None:
        forget_inherited(cls, Kernel, "gram", "view")
        super().__init_subclass__(**options)

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The Gram matrix of the rows of A against those of B, or against themselves."""
        kernel, right = self.bind(A if B is None else B, "A" if B is None else "B")
        left = right if B is None else domains.read(self.domain, "A", A, right, inputs.column_names(B))
        memory.require_fit("The Gram matrix", left.shape[0], right.shape[0], "Compute it in blocks of rows.")
        with parallel.numerics():
            evaluator = kernel.evaluator(right, "exact").whole()
            return finite(evaluator.matrix(evaluator.left(left), evaluator.right(right)), self)

    def features(self, X: Any) -> Points:
        """φ of each row of X, so that k(A, B) = φ(A)·φ(B)ᵀ."""
        kernel, points = self.bind(X)
        phi = kernel.finite_map(points)
        if not (sparse.issparse(points) and phi.size == points.shape[1]):
            memory.require_fit("φ(X)", points.shape[0], phi.size, "k(A, B) and model.solve() do not need φ.")
        with np.errstate(all="ignore"):
            return finite(phi.apply(points), self)

    def dimension(self, X: Any) -> int | None:
        """The length of φ(x) for rows like those of X, or None if there is no finite φ."""
        kernel, points = self.bind(X)
        phi = kernel.feature_map(points)
        return phi.size if phi else None

    def feature_names(self, X: Any) -> list[str]:
        """A name for each entry of φ, made from a data frame's column names or x1, x2, …"""
        kernel, points = self.bind(X)
        phi = kernel.finite_map(points)
        memory.require_fit("The list of names", phi.size, 16, "k.dimension(X) counts the features.")
        return phi.names([str(name) for name in inputs.column_names(X) or numbered("x", points.shape[-1])])

    def validity(self, X: Any = None) -> Validity:
        """Valid by construction, or else refuted or not refuted on the rows of X."""
        if X is None:
            return judge(self, None)
        return judge(*self.bind(X))

    def latex(self) -> str:
        return self._equation().latex

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __str__(self) -> str:
        return self._equation().text

    def __repr__(self) -> str:
        return f"<kernel {self}>"

    def _equation(self) -> Formula:
        return Formula("k(a, b) = $k", "k(a, b) = $k").fill(k=self.formula(Formula("a", "a"), Formula("b", "b")))

    def __add__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return algebra.Sum(self, other)
        return self.polynomial([other, 1]) if isinstance(other, numbers.Real) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return algebra.Product(self, other)
        return self.polynomial([0, other]) if isinstance(other, numbers.Real) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, divisor: float) -> Kernel:
        return self * (1 / inputs.scalar("divisor", divisor))

    def __pow__(self, exponent: int) -> Kernel:
        return self.polynomial([0] * inputs.whole("exponent", exponent) + [1])

    def __sub__(self, other: object = None) -> Kernel:
        raise InputError(
            "A difference or a negative multiple of kernels need not be positive semidefinite. Use sums and "
            "products, or wrap the function in kernels.Custom to have it tested on your data."
        )

    __rsub__ = __neg__ = __sub__

    def polynomial(self, coefficients: Sequence[float]) -> Kernel:
        """Σ coefficients[n]·kⁿ, for coefficients ≥ 0."""
        return algebra.PolynomialOf(self, tuple(coefficients))

    def exp(self) -> Kernel:
        """exp(k(a, b))."""
        return algebra.Exp(self)

    def weighted(self, f: Callable[[Any], Any]) -> Kernel:
        """f(a)·k(a, b)·f(b), where f takes n rows and returns n numbers."""
        return maps.Weighted(self, f)

    def normalized(self) -> Kernel:
        """k(a, b) / √(k(a, a)·k(b, b))."""
        return maps.Normalized(self)

    def after(self, transform: Callable[[Any], Any]) -> Kernel:
        """k(g(a), g(b)), where g = `transform` takes n rows and returns n rows."""
        return maps.After(self, transform)

    def on(self, columns: Any) -> Kernel:
        """k on some columns: positions, a slice, a boolean mask or a data frame's names."""
        return maps.On(self, columns)

    def empirical(self, X: Any) -> Kernel:
        """The kernel of φ(x) = K^(−1/2)·k(X, x), which is finite and equals k wherever one argument is in X."""
        return approximations.empirical(self, X, clip=False)

    def clipped(self, X: Any) -> Kernel:
        """The valid kernel nearest to k on X: its Gram matrix there is K without its negative eigenvalues."""
        return approximations.empirical(self, X, clip=True)

    def declared_valid(self) -> Kernel:
        """k, with your word that it is valid where the data is too large to test. Certificates record this."""
        return algebra.Declared(self)

    # Hooks. Their arguments are checked points.

    @property
    def domain(self) -> Domain:
        return Domain.VECTORS

    def gram(self, A: Points, B: Points) -> Array:
        """k(a, b) for each row a of A and b of B. It may be called from several threads at once."""
        raise InputError(f"{type(self).__name__} defines no gram(A, B) method. Define it to return the Gram matrix.")

    def formula(self, a: Formula, b: Formula) -> Formula:
        shown = ", ".join(_numbers_of(self))
        name = words(type(self).__name__ + f"[{shown}]" * bool(shown))
        return Formula("$k($a, $b)", "$k($a, $b)").fill(k=name, a=a, b=b)

    def feature_map(self, X: Points) -> FeatureMap | None:
        """φ for rows like those of X, if it is finite."""
        return None

    def proof(self) -> Proof | None:
        """Why this kernel is valid on all data."""
        return None

    def resolved(self, X: Points, weights: Array, columns: inputs.Columns) -> Kernel:
        """A copy, checked against the training data and with what depends on that data filled in."""
        return inputs.detached(self)

    def view(self, X: Points) -> list[Points]:
        """What k reads of X: rows that agree in all of these are the same point to it."""
        return [X]

    def stretches(self, width: int) -> Array:
        """How much a unit step in each feature counts for, or NaN if that is not known. k-means measures by these."""
        return np.full(width, np.nan)

    def recentered(self, X: Array) -> Kernel:
        """Itself, or else one whose φ differs by a constant vector and loses fewer digits on these few rows."""
        return self

    @property
    def _diagonal_rows(self) -> int:
        """In each block that `gram` is asked for, to find the diagonal. Calls cost time, and so do unused entries."""
        return 32

    def evaluator(self, X: Points, precision: Precision) -> Evaluator:
        """The kernel, made ready for points in the region of X."""

        def tile(a: Points, b: Points, out: Array) -> None:
            values = np.asarray(self.gram(a, b), dtype=np.float64)
            if values.squeeze().shape != out.squeeze().shape:
                raise InputError(
                    f"{self} returned shape {values.shape} for {out.shape[0]} rows against {out.shape[1]}. "
                    "Return one value for each pair of rows."
                )
            out[:] = values.reshape(out.shape)

        def diagonal(points: Points) -> Array:
            values = np.empty(points.shape[0])
            for rows in spans(len(values), self._diagonal_rows):
                block = np.empty((rows.stop - rows.start,) * 2)
                tile(points[rows], points[rows], block)
                values[rows] = block.diagonal()
            return values

        return Evaluator(tile, diagonal, lambda points: np.sqrt(np.abs(diagonal(points))))

    def bind(self, X: Any, name: str = "X") -> tuple[Kernel, Points]:
        """X as checked points, and this kernel resolved on them."""
        points = domains.read(self.domain, name, X)
        if not points.shape[0]:
            raise InputError(f"{name} has no rows. Give at least one.")
        return self.resolved(points, np.ones(points.shape[0]), inputs.column_names(X)), points

    def finite_map(self, X: Points) -> FeatureMap:
        if (phi := self.feature_map(X)) is None:
            raise InputError(
                f"The kernel {self} has no finite feature map φ, so there is no w to write down. Use "
                "model.representer() or model.dual(), or a finite stand-in: k.empirical(X), or for a Gaussian "
                "k.taylor(degree) or k.fourier(size)."
            )
        return phi


def _numbers_of(kernel: Any) -> Iterator[str]:
    """Those that a dataclass shows in its repr."""
    for field in fields(kernel) if is_dataclass(kernel) else ():
        if field.repr and isinstance(value := getattr(kernel, field.name, None), numbers.Real):
            yield f"{field.name}={value:g}" if isinstance(value, float) else f"{field.name}={value}"


def recentered_on(kernel: Kernel, X: Points) -> Kernel:
    """For use where the origin of φ is a free choice. Sparse rows stay where they are."""
    return kernel.recentered(X[:: 1 + len(X) // 32]) if isinstance(X, np.ndarray) else kernel


def finite(values: Points, kernel: Kernel) -> Points:
    if not np.isfinite(values.data if sparse.issparse(values) else values).all():
        raise InputError(
            f"The values of the kernel {kernel} overflow float64, or are undefined, on this data. "
            "Rescale the features, for example to unit variance."
        )
    return values


# The operators above build subclasses of Kernel, so their modules come last.
from . import algebra, approximations, maps  # noqa: E402
