"""Which engines to try on an objective, in which space and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import linalg, sparse

from . import runs
from .arrays import EPS, Array, sample_rows, squared_norms, take
from .engines.descent import descent
from .engines.interior_point import interior_point
from .engines.iterative import IterativeSteps
from .engines.newton import newton
from .engines.separation import looks_separable
from .engines.sieve import curved_rows, sieve
from .kernels.features import LINEAR
from .losses import Piecewise
from .objective import Objective
from .spaces import WIDEST, FeatureSpace, KernelSpace, ShiftedBasis, Space, shifted
from .spaces.span import SPAN_BYTES, SPAN_ROWS
from .spaces.wide import large_features

DESCENTS = {"gradient_descent": False, "functional_gradient": True}  # whether each drops the factor K
ENGINES = ("working_set", "coordinate_ascent", "newton", "interior_point", *DESCENTS)

NARROW = 300  # features, up to which a step in w is cheaper than passes over the Gram matrix
_WIDE = 800  # and up to which it can be, if the rows are many
TINY = 30  # rows of an example to work by hand, which gets an exact answer without waiting for numba
SIEVED, SIEVED_FIRST = 4, 13  # Planner.tallness, from which the sieve beats steps on all rows, and pairwise moves
# Rows, up to which factoring the Gram matrix is cheaper than conjugate gradients: at every step, and just once.
SMALL, SMALL_IF_ONCE = 400, 650
LARGEST, LARGEST_IF_ONCE = 3_000, 8_000  # rows whose Gram matrix is factored at all
_CRAWL = 30  # Newton steps on K, after which those in w take over, or pairwise moves on a linear model's sparse dual
_ONE_BLOCK, _SPARSE = 700, 0.05  # coordinate ascent beats pairs on more rows, with no larger a share of nonzeros
_SAMPLE = 20_000  # nonzeros that show whether one column dominates
_PASSES = 60  # over X, in which coordinate ascent has to halve its gap
_MOST_ROTATED = 3e10  # rows² × features: the work of factoring them, which no time limit can cut short
_PROBE = 200  # rows
_RIVAL = 45  # Newton steps, which take as long as the interior-point method does in all


class Route(NamedTuple):
    engine: str
    space: Callable[[], Space]
    run: runs.Run


@dataclass
class Planner:
    objective: Objective
    memory: float
    engine: str | None = None  # the only one that may run
    blurred: bool = False  # whether the last route ended for want of digits alone

    def __post_init__(self) -> None:
        X, size = self.objective.X, self.objective.size
        self.phi = phi = self.objective.kernel.feature_map(X)
        self.width = width = phi.size if phi else np.inf
        self.explicit = self._bytes_in_w(copies=2) <= self.memory  # φ(X) can be dense
        # Its features are the data, however wide, or its values are computed from its features anyway.
        self.linear = phi is not None and (phi.series == LINEAR or (self.explicit and not phi.rounds))
        self.sparse_linear = phi is not None and phi.series == LINEAR and sparse.issparse(X)
        # The rows, in units of those that the sieve keeps on a rounded kink, and the share that its average step takes.
        loss, hard = self.objective.loss, self.objective.risk.hard
        self.tallness = size / curved_rows(width) if isinstance(loss, Piecewise) and not (loss.q or hard) else 0
        share = 0.15 + 3 / self.tallness if self.tallness > SIEVED else 1
        # Nanoseconds, roughly, that it takes to factor a step: in w on dense or on sparse features, and on K.
        self.dense_step, self.sparse_step = share * size * width**2 / 100 if self.explicit else np.inf, np.inf
        if self.sparse_linear and width <= WIDEST and 128 * width**2 <= self.memory:
            self.sparse_step = 5 * share * np.square(np.diff(X.indptr), dtype=float).sum() + width**3 / 100
        self.gram_step = size**3 / 150 if self.factorable else 20 * size**2

    def routes(self) -> Iterator[Route]:
        """The fastest first, then those that keep more digits or stall less. Nothing is computed until one runs."""
        if not self.objective.penalized:
            if not self.explicit:
                yield from self._direct(lambda: self.exact, runs.feature_factor)
            if self.explicit or (self.linear and self.objective.size <= SPAN_ROWS and self.width > WIDEST):
                yield from self._direct(lambda: self.features, runs.feature_factor)
                yield from self._shifted(shifted.QUICK)
            return
        on_gram = partial(self._iterative, self._quickest)
        first = (self._glance, self._in_w, on_gram) if self._prefers_w() else (on_gram, self._in_w)
        last = []
        for plan in (self._coordinates, self._sparse_newton, *first, self._careful, self._rotated):
            for route in plan():
                if route.engine == "working_set" and self._one_factor_will_do:
                    last.append(route)
                else:
                    yield route
        yield from last

    @property
    def _one_factor_will_do(self) -> bool:
        return self._one_system and self.factorable

    @property
    def _one_system(self) -> bool:
        return self.objective.loss.quadratic and not self.objective.risk.hard

    def _prefers_w(self) -> bool:
        size, width, loss = self.objective.size, self.width, self.objective.loss
        if sparse.issparse(self.objective.X) and not self.sparse_linear:
            return False
        if loss.differentiable and width**2 <= 30 * size:  # a dense dual costs passes over all of K
            return True
        if loss.differentiable and self.linear and not self.sparse_linear and width <= min(size, self._most_factored):
            return True
        widest = NARROW if self.sparse_linear and loss.classifies else _WIDE  # where pairs are cheap and few are free
        if self.linear and self.tallness > SIEVED_FIRST and width <= widest:
            return True
        if not loss.differentiable and size > 400 and self._is_mild():
            return False
        if self.sparse_step < np.inf and size >= (1 if loss.differentiable else 15) * width:  # the dual would crawl
            return True
        # On a few hundred rows, one block of pairwise moves ends before the interior-point method has got going.
        if TINY < size <= 400 and not loss.differentiable:
            return False
        return width <= NARROW and (self.linear or self.dense_step <= 2e6)

    @property
    def _most_factored(self) -> int:
        """Rows or features of a linear model, up to which factoring its steps beats conjugate gradients."""
        return 1_500 if self.objective.loss.quadratic else 800

    def _is_mild(self) -> bool:
        """Whether the rows per feature, and C times a feature's mean square, are so small that pairs do not crawl."""
        X, risk = self.objective.X, self.objective.risk
        if not (self.phi and self.phi.series) or self.objective.size > 200 * self.width:
            return False
        diagonal = polyval(squared_norms(take(X, np.arange(0, X.shape[0], 1 + X.shape[0] // 64))), self.phi.series)
        return bool(risk.cost.mean() * diagonal.mean() / self.width < (0.3 if risk.loss.lower else 3) * risk.scale)

    def _glance(self) -> list[Route]:
        """Where classes are separated by few rows, as a polynomial's often are, pairs end before a few steps in w."""
        risk, smooth = self.objective.risk, self.objective.loss.differentiable
        if risk.hard or self.objective.size <= TINY or not (self.phi and self.explicit and risk.has_margins):
            return []
        rich = not self.linear and self.width > (80 if smooth else 25)
        worth_a_look = not smooth and self.width <= _WIDE
        if not (rich or (worth_a_look and looks_separable(self.objective.X, risk.sign, self.phi))):
            return []
        return [Route("working_set", self._quickest, partial(runs.pairwise, patience=1e6 + 5 * self.dense_step))]

    def _quickest(self) -> Space:
        return self.features if self.linear else self.fast

    def _coordinates(self) -> list[Route]:
        """On many sparse rows, unless steps in w are cheap, or one column is so large that the rows look alike."""
        X, loss = self.objective.X, self.objective.loss
        if not (self.sparse_linear and isinstance(loss, Piecewise)):
            return []
        size, width = X.shape
        few, tall = size <= (SMALL if loss.differentiable else _ONE_BLOCK), loss.quadratic and size > 2 * width
        if few or tall or self.objective.risk.hard or X.nnz > _SPARSE * size * width or self._prefers_w():
            return []
        squares = np.bincount(X.indices[some := sample_rows(X.nnz, _SAMPLE)], X.data[some] ** 2, 1)
        return [self._by_coordinates(_PASSES)] * bool(squares.max() < squares.sum() / 2)

    def _by_coordinates(self, patience: float) -> Route:
        return Route("coordinate_ascent", lambda: self.features, partial(runs.coordinatewise, patience=patience))

    def _sparse_newton(self) -> list[Route]:
        risk = self.objective.risk
        applies = self.sparse_linear and self.width <= len(risk.cost) and risk.loss.differentiable and not risk.hard
        if not applies or self.dense_step < 20 * self.objective.X.nnz:  # a few columns are cheaper to factor
            return []
        return [Route("newton", lambda: self.features, runs.stepping(newton, runs.sparse_gradients))]

    def _in_w(self) -> list[Route]:
        routes = self._direct(lambda: self.features, runs.narrowed_factor) if self._narrows() else []
        if self.sparse_step < self.dense_step:
            return routes + self._on_features(runs.sparse_factor)
        return routes + (self._on_features(runs.feature_factor) + self._shifted() if self.explicit else [])

    def _shifted(self, most: int = shifted.LARGEST) -> list[Route]:
        objective, X, series = self.objective, self.objective.X, self.phi and self.phi.series
        if not series or sparse.issparse(X) or comb(X.shape[1] + len(series) - 1, X.shape[1]) > most:
            return []
        return self._direct(lambda: FeatureSpace(objective, ShiftedBasis(objective, series)), runs.feature_factor)

    def _narrows(self) -> bool:
        """For a few large columns among very many, whose digits a Gram matrix would lose."""
        X, size = self.objective.X, self.objective.size
        wide = self.phi is not None and self.phi.series == LINEAR and self.width > max(min(2 * size, WIDEST), _WIDE)
        return wide and size <= SPAN_ROWS and SPAN_BYTES * size**2 <= self.memory and len(large_features(X)) > 0

    def _on_features(self, steps: runs.MakeSteps) -> list[Route]:
        sifting = Route("interior_point", lambda: self.features, runs.stepping(sieve, steps))
        return [sifting] * (self.tallness > SIEVED) + self._direct(lambda: self.features, steps)

    def _careful(self) -> list[Route]:
        objective = self.objective

        def exact() -> Space:
            return self.features if self.linear else self.exact

        if self.factorable:
            extends = not self.linear and 56 * objective.size**2 <= self.memory and self.extended.eps < EPS
            spaces = [exact, lambda: self.extended] if extends else [exact]
            return [route for space in spaces for route in self._direct(space, runs.gram_factor)]
        method = runs.stepping(interior_point, partial(IterativeSteps, accuracy=1e-4))
        barrier = Route("interior_point", self._quickest, method)
        first, then = [barrier] * isinstance(objective.loss, Piecewise), self._iterative(exact, last=True)
        return then + first if self.blurred and not self.linear else first + then

    def _rotated(self) -> list[Route]:
        """For a φ too wide for steps in w, on rows few enough to factor it, where K has not had the digits."""
        size, width = self.objective.size, self.width
        fits = size < width and size**2 * width <= _MOST_ROTATED and 48 * size * width <= self.memory
        return self._direct(lambda: self.features, runs.rotated_factor) if fits and not self.explicit else []

    def on_request(self) -> list[Route]:
        risk = self.objective.risk
        small = self.factorable and self.objective.size <= LARGEST
        applies = small and self.objective.penalized and risk.loss.differentiable and not risk.hard
        routes = [Route(name, lambda: self.exact, partial(descent, drops_k=drops)) for name, drops in DESCENTS.items()]
        has_coordinates = self.sparse_linear and self.objective.penalized and isinstance(risk.loss, Piecewise)
        return routes * applies + [self._by_coordinates(30 * _PASSES)] * has_coordinates

    @property
    def affords(self) -> tuple[bool, ...]:
        """All that the routes owe to the memory."""
        return self.explicit, self.sparse_step < np.inf, self.factorable, self._holds_triangle

    @property
    def least_memory(self) -> float:
        """For what cannot be recomputed a tile at a time: features that define the kernel, or K's eigenvectors."""
        size, width, phi = self.objective.size, self.width, self.phi
        if not self.objective.penalized:
            return self._bytes_in_w(copies=5) if width <= WIDEST else SPAN_BYTES * min(size, SPAN_ROWS) ** 2
        defines_kernel = phi and not phi.rounds and phi.series != LINEAR
        return min(self._bytes_in_w(copies=2), 32 * size * width) if defines_kernel else 0.0

    def _bytes_in_w(self, copies: int) -> float:
        """For so many copies of φ(X), and a step's factors. Infinite if φ is too wide to be held."""
        return 8 * self.width * (copies * self.objective.size + 16 * self.width) if self.width <= WIDEST else np.inf

    @property
    def _holds_triangle(self) -> bool:
        return self.objective.size**2 <= 2 * self.memory

    @property
    def factorable(self) -> bool:
        size = self.objective.size
        return size <= (LARGEST_IF_ONCE if self._one_system else LARGEST) and 32 * size**2 <= self.memory

    @cached_property
    def features(self) -> Space:
        return FeatureSpace.of(self.objective)

    @cached_property
    def fast(self) -> Space:
        return KernelSpace(self.objective, "fast")

    @cached_property
    def exact(self) -> Space:
        return KernelSpace(self.objective, "exact")

    @cached_property
    def extended(self) -> Space:
        return KernelSpace(self.objective, "extended")

    def _direct(self, space: Callable[[], Space], steps: runs.MakeSteps) -> list[Route]:
        risk, on_gram = self.objective.risk, steps is runs.gram_factor
        methods = [newton] * (risk.loss.differentiable and not risk.hard)
        methods += [interior_point] * (isinstance(risk.loss, Piecewise) and not (on_gram and self._one_factor_will_do))
        routes = [Route(method.__name__, space, runs.stepping(method, steps)) for method in methods]
        if len(routes) == 2 and not risk.loss.quadratic:  # few rows on its parabola make Newton crawl
            brief = runs.at_most(None if self.engine else _RIVAL, routes[0].run)
            return [routes[0]._replace(run=brief), routes[1], routes[0]]
        return routes

    def _iterative(self, space: Callable[[], Space], last: bool = False) -> list[Route]:
        risk, loss = self.objective.risk, self.objective.loss
        routes = []
        if loss.differentiable and not risk.hard:
            wide = self.linear and not self.sparse_linear and self.factorable and len(risk.cost) <= self.width
            small = len(risk.cost) <= (self._most_factored if wide else SMALL_IF_ONCE if loss.quadratic else SMALL)
            run = runs.stepping(newton, runs.gram_factor if small else runs.conjugate_gradients)
            rivaled = isinstance(loss, Piecewise) and loss.classifies if self.linear else self.explicit
            may_yield = rivaled and not (last or self._prefers_w())
            routes.append(Route("newton", space, runs.at_most(_CRAWL, run) if may_yield else run))
        if isinstance(loss, Piecewise):
            last |= self.engine == "working_set"
            patience = np.inf if last else 15 * (min(self.dense_step, self.sparse_step, self.gram_step) + 1e6)
            if routes and not last and self._mostly_alike(loss):
                patience = min(patience, 0.3 * len(risk.cost) ** 2)  # about a tenth of what Newton's will take
            route = Route("working_set", space, partial(runs.pairwise, patience=patience))
            routes.insert(0 if self._prefers_pairs(loss) else len(routes), route)
        return routes

    def _prefers_pairs(self, loss: Piecewise) -> bool:
        """To Newton's method. Never for a linear kernel, whose products are cheap."""
        if loss.lower == 0 or loss.epsilon > 0:  # the dual is sparse
            return not self.linear
        # Under a large C, Newton's steps are cut short by the rows that they bring into a loss's curved stretch. On
        # few features they are so cheap that it takes a far larger C, and if K has low rank a short stretch too.
        size, features, risk = self.objective.size, min(self.objective.X.shape[-1], 8), self.objective.risk
        stiff = not loss.quadratic and bool(risk.cost.mean() * features**4 > 2_000 * loss.q)
        if not (stiff and self.phi is None and size > SMALL and self._holds_triangle):
            return False
        long_stretch = loss.q * min(-loss.lower, loss.upper) > 0.03 * risk.target.std()
        return not (long_stretch and features <= 3 and self._has_low_rank())

    def _mostly_alike(self, loss: Piecewise) -> bool:
        """To the kernel, at this C. A margin then leaves few rows free or nearly all, which is for Newton's method."""
        size, risk = self.objective.size, self.objective.risk
        if not loss.classifies or self.linear or size <= _ONE_BLOCK or not self._holds_triangle:
            return False
        sizes = (K := self._sampled_gram(40)).diagonal()
        apart = np.median(sizes + sizes[:, None] - 2 * K)
        return bool(risk.cost.mean() * apart * max(apart / sizes.mean(), 0.05) < 0.2 * loss.q)

    def _has_low_rank(self) -> bool:
        """As far as this C can tell, on a sample of the rows."""
        felt = _PROBE / self.objective.risk.cost.sum()
        return linalg.lapack.dpstrf(self._sampled_gram(_PROBE), tol=felt)[2] < 0.6 * _PROBE

    def _sampled_gram(self, count: int) -> Array:
        rows = np.linspace(0, self.objective.size - 1, count).astype(int)
        return self.fast.gram.block(rows, rows)
