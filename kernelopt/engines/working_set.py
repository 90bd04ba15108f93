"""Block coordinate ascent on a sparse dual.

Each round takes the free multipliers and some violators as a block, solves for them alone, and updates the scores by
tiles. If the free rows are too many, it takes violators or one row's neighbors, whichever gained more when last
tried. Rows that have settled at a bound leave play, and all scores are refreshed as the gap falls. The search runs in
float32; the certificate's own scores then correct its rounding. A small problem takes the lighter rounds of small.py
or kept.py for as long as they make progress.
"""

from collections.abc import Generator, Iterator
from functools import cached_property

import numpy as np

from ..arrays import Array, where_true
from ..certificate.gap import training_scores
from ..spaces import Space
from .blocks import Blocks, Effort
from .cache import CachedGram
from .choice import neighbors, violators
from .dual import Dual
from .kept import KeptGram
from .protocol import Iterate, Job
from .small import at_once

_AT_ONCE, _AT_ONCE_IF_SLOW = 700, 300  # rows, up to which one block holds them all
_SLOW = 100  # the cost of an entry from a user's function
_KEPT, _KEPT_PER_COST = 3_000, 200  # rows up to which every kernel row is kept; more if an entry is costly
_KEPT_ON_A_PATH = 6_000  # rows, where later solves use them too
_CHEAP = 1.5e7  # the cost of all of K, up to which a search in float32 saves less than correcting it costs
_MOST = 0.8  # the share of support vectors from which all the rows are computed
_DEAR = 12  # the cost of an entry from which a second, larger probe pays
_ONCE = 5  # the cost of an entry from which the search rounds the certificate's values rather than compute its own
_ONE_BLOCK, _ONE_STAGE = 900, 1_800  # rows that are not worth dividing into blocks, and not worth refreshing on the way
_PROBED = 2_500  # costly rows, of more than which one probe says too little
_LEAST_SUBSET, _PROBE = 750, 256  # rows; a problem whose kernel rows are kept tries only the second
_REFRESH = 0.03  # by how much the gap falls between refreshes
_CORRECTED, _LAST_STAGE = 1e-3, 1e-4  # goals: from which the scores are refreshed precisely, and the rest is one stage
_HOPELESS = 5e-4  # rounding in the scores, from which float32 cannot correct its own errors
_SEARCH = 0.85  # the share of the memory for kept rows and the block; the rest is for the certificate's values
# By how much a block's violation falls, when rows outside it will move too.
_REDUCTIONS = {violators: 0.1, neighbors: 0.01}


def working_set(space: Space, job: Job, patience: float) -> Iterator[Iterate]:
    """It gives up, and leaves the problem to the next route, if it stalls or does `patience` nanoseconds of work."""
    gram = space.gram
    few = gram.size <= (_AT_ONCE if gram.evaluator.cost < _SLOW else _AT_ONCE_IF_SLOW)
    ordinary = 1e-12 < gram.diagonal.max() < 1e20 and 1e-12 < space.objective.risk.scale < 1e12  # for float32
    storable = ordinary and 12 * gram.size**2 <= 0.5 * job.memory  # K in float64, and a block of it in float32
    if tried := few and storable:
        job = job._replace(alpha=(yield from at_once(space, job)))
    search = _Search(space, job, patience, few, may_keep=storable and not (few or gram.linear))
    search.blocks.slow = tried
    yield from search.run()


class _Search:
    def __init__(self, space: Space, job: Job, patience: float, undivided: bool, may_keep: bool) -> None:
        self.space, self.job, self.effort, self.steps = space, job, Effort(patience), 0
        risk, fine = space.objective.risk, space.gram
        self.everything = np.arange(fine.size)
        beta = np.zeros(fine.size) if job.alpha is None else risk.sign * job.alpha
        self.dual = Dual(risk, space.objective.intercept, beta)
        self.gains = {violators: np.inf, neighbors: np.inf}
        self.undivided = undivided  # whether one block holds every row throughout
        cost, shared = fine.evaluator.cost, space.objective.grams is not None and fine.size <= _KEPT_ON_A_PATH
        self.keeps = may_keep and (shared or fine.size <= max(_KEPT, _KEPT_PER_COST * cost))
        first = fine.rough is not None and not isinstance(fine.rough, CachedGram)  # no earlier solve left its rows
        twice = cost > _ONCE and first  # a search in float32 leaves the certificate its own pass
        self.may_keep_all = self.keeps and twice
        self._use(precise=self.undivided or (self.keeps and (shared or fine.size**2 * cost <= _CHEAP)))

    def _use(self, precise: bool) -> None:
        fine, memory = self.space.gram, self.job.memory
        gram = fine.rough if fine.rough and (not precise or fine.rough.eps == fine.eps) else fine
        if not isinstance(gram, CachedGram):
            gram = KeptGram(gram) if self.keeps else CachedGram(gram, 0.4 * memory)
        self.precise, self.gram, self.dual.gram = gram.eps == fine.eps, gram, gram
        self.kept = gram if isinstance(gram, KeptGram) else None  # until its rounds stall
        self.blocks = Blocks(gram, self.dual.risk.stiffness, _SEARCH * memory - gram.store.nbytes, self.effort)
        fine.rough, fine.memory = gram, (1 - _SEARCH) * memory

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def run(self) -> Iterator[Iterate]:
        dual, final, count = self.dual, self.job.tol / 2, len(self.everything)
        if self.job.alpha is None and (self.may_keep_all or not (self.kept and self.precise)):
            yield from self._warm_up()
        self._refresh(roughly=True)
        if not (roughly := self.precise or self.job.alpha is None or dual.relative_gap > _CORRECTED):
            self._refresh(roughly=False)  # or a solve that is resumed for a round at a time would never get that far
        least, value, setbacks = np.inf, 0.0, 0
        while setbacks < 6:
            goal = _REFRESH * dual.relative_gap
            divided = count > _ONE_STAGE and not (self.undivided or self.kept)
            goal = max(goal, final) if goal > _LAST_STAGE and divided else final
            progressing = yield from self._rounds(goal)
            if self.effort.exhausted:
                return
            # Rough scores would undo what precise ones have corrected, so there is no way back.
            first_try = roughly and progressing and dual.relative_gap <= goal and not setbacks
            roughly = first_try and goal > max(final, _CORRECTED)
            if not (roughly or self.precise) and dual.rounding > _HOPELESS * dual.risk.scale:
                self._use(precise=True)
                first_try, progressing = False, True  # float64 has yet to try
            if not (first_try and (roughly or self.precise) and len(dual.rows) == count):
                self._refresh(roughly)
            setbacks += not (dual.relative_gap <= least / 2 or dual.value - value > 1e-3 * dual.value)  # or a NaN
            least, value = min(least, dual.relative_gap), dual.value
            if roughly:
                continue
            if dual.relative_gap <= 0.9 * self.job.tol or (self.precise and (setbacks or not progressing)):
                yield self._iterate(ready=True)
                final = min(final, dual.relative_gap / 4)
            if self.precise and not progressing:
                return
            if not self.precise and (setbacks > 1 or not progressing):
                self._use(precise=True)
                self._refresh(roughly=False)
                setbacks = 0

    def _warm_up(self) -> Iterator[Iterate]:
        """Solve roughly on growing random subsets, which is cheap and tells which of the other rows matter."""
        count, kept, self.kept = len(self.everything), self.kept, None
        sizes = [_PROBE] if kept else [int(count / 4**k) for k in range(8, 0, -1) if count / 4**k >= _LEAST_SUBSET]
        order = self.random.permutation(count) if sizes else self.everything
        free, support = 0.0, 0.0
        for size in sizes:
            free, support = yield from self._subset(order[:size])
        nearly_all = free > (0.9 if kept else 0.6)
        if self.may_keep_all and count > _PROBED and support > _MOST and self.gram.cost > _DEAR and not nearly_all:
            nearly_all = (yield from self._subset(order[: count // 6]))[1] > _MOST
        self.kept = kept
        if nearly_all and not (kept and self.precise):
            self._expect_all_needed()
        elif self.may_keep_all and count <= _PROBED and support > min(_MOST, count / 2000):  # it falls as rows grow
            self._keep_all()

    def _subset(self, rows: Array) -> Generator[Iterate, None, tuple[float, float]]:
        """Solve roughly on these rows, and give the shares of them that are free and that are in the support."""
        dual, rows = self.dual, np.sort(rows)
        dual.play(rows, self.gram.dot(dual.beta, rows))
        yield from self._rounds(0.05)
        return np.count_nonzero(dual.free) / len(rows), np.count_nonzero(dual.beta) / len(rows)

    def _keep_all(self) -> None:
        """One triangle in float64 costs less than most rows in float32, and then their triangle for the certificate."""
        if not self.precise:
            self._use(precise=True)
        self.gram.keep(where_true(self.gram.slots < 0))

    def _expect_all_needed(self) -> None:
        """Then one block of all the rows is best, or failing that a large cache if entries are costly."""
        fine, memory = self.space.gram, self.job.memory
        self.kept, self.undivided = None, fine.size <= Blocks.room(self.gram, _SEARCH * memory)
        self.gram = self.dual.gram = fine.rough = CachedGram(self.gram, 0 if self.undivided else 0.8 * memory)
        spare = min(1e7, 0.05 * memory) if len(self.gram.store) else _SEARCH * memory
        self.blocks = Blocks(self.gram, self.dual.risk.stiffness, spare, self.effort)
        if self.undivided:  # scoring the subset's multipliers would take longer than they save
            self.dual.beta[:] = 0
        if self.undivided and fine.evaluator.cost > _ONCE:
            self.gram.source = fine.hold(fine.memory)

    def _refresh(self, roughly: bool) -> None:
        """Put every row back in play."""
        dual, v = self.dual, self.space.lift(self.dual.beta)
        if not roughly:
            dual.play(self.everything, training_scores(self.space, v, dual.beta)[0])
        else:
            scores = self.space.rough_scores(v) if dual.beta.any() else dual.beta
            dual.play(self.everything, scores, dual.rounding)

    def _iterate(self, ready: bool = False) -> Iterate:
        dual, self.steps = self.dual, self.steps + 1
        return Iterate(None, dual.risk.sign * dual.beta, dual.value + dual.gap, dual.gap, ready)

    def _rounds(self, goal: float) -> Generator[Iterate, None, bool]:
        """Rounds until the rows in play reach this relative gap, or rounding hides it. False if they stall first."""
        dual, scale = self.dual, self.dual.risk.scale
        least_gap, value, idle, failures = np.inf, 0.0, 0, 0
        while dual.relative_gap > goal and dual.violation > 2 * (blur := max(dual.rounding, 1e-15 * scale)):
            if self.kept:
                solved, blocks = True, 1
                yield from self._kept_rounds(self.kept, goal, blur)
            else:
                solved, blocks = self._round(goal, blur)
                yield self._iterate()
            failures, idle = 0 if solved else failures + 1, idle + 1
            if dual.relative_gap < 0.5 * least_gap or dual.value > 1.05 * value:
                least_gap, value, idle = min(least_gap, dual.relative_gap), dual.value, 0
            if failures > 1 or self.effort.exhausted or idle > 40 + 20 * blocks:
                return False
        return dual.relative_gap <= goal or dual.violation < scale / 20

    def _kept_rounds(self, kept: KeptGram, goal: float, blur: float) -> Iterator[Iterate]:
        moving, estimates = kept.advance(self.dual, goal, blur, self.effort, max(1, self.job.iterations - self.steps))
        alpha, self.steps = self.dual.risk.sign * self.dual.beta, self.steps + len(estimates)
        yield from (Iterate(None, alpha, primal, gap, False) for primal, gap in estimates.tolist())
        if not moving:
            self.kept, self.blocks.slow = None, True

    def _round(self, goal: float, blur: float) -> tuple[bool, int]:
        """Whether the block was solved, and how many like it the rows in play would fill."""
        dual, scale = self.dual, self.dual.risk.scale
        if not self.undivided:
            dual.shrink(min(0.35 * dual.violation, 0.4 * scale), least=128)
        playing, free = len(dual.rows), int(np.count_nonzero(dual.free))
        size = self._block_size(playing, free)
        choose, value = max(self.gains, key=self.gains.__getitem__) if size < free else violators, dual.value
        chosen = choose(dual, size, self.random) if size < playing else np.arange(playing)
        reduction = _REDUCTIONS[choose] if size < playing else min(goal / dual.relative_gap / 2, 0.3)
        aim = max(max(reduction, 30 * self.gram.eps) * dual.violation, blur)
        solved = self.blocks.solve(dual, chosen, aim, self.job, inexact=size < free)
        self.gains[choose] = dual.value - value
        solved &= size < playing or dual.violation < 5 * aim  # or the block's own rounding has undone its work
        return solved, playing // size

    def _block_size(self, playing: int, free: int) -> int:
        """Room for all the free rows, which are coupled most strongly, and for enough violators to make a round pay."""
        largest = self.blocks.largest
        if self.undivided and self.blocks.holds_all:
            return playing
        size = max(int(1.1 * free + max(384, min(playing / 12, 1500))), 512)
        if size > 1.1 * largest:
            return min(largest, 1024)
        return playing if playing <= min(max(1.4 * size, _ONE_BLOCK), largest) else min(size, largest)
