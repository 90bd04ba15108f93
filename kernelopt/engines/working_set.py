"""Block coordinate ascent on a sparse dual.

Each round takes the free multipliers and some violators as a block, solves for them alone, and updates the
scores by tiles. Rows that have settled at a bound leave play, and all scores are refreshed as the gap falls.
The search runs in float32; the certificate's own scores then correct its rounding.
"""

from collections.abc import Generator, Iterator

import numpy as np

from ..certificate.gap import training_scores
from ..spaces import Gram, Space
from .blocks import Effort, PairwiseBlocks
from .dual import Dual
from .protocol import Iterate, Job

P = dict(
    block=512,
    band=0.5,
    cap=0.4,
    stage=4,
    stagegap=0.05,
    least=750,
    red=0.1,
    grow=1.3,
    log=0,
    step=0.03,
    part=8,
    most=1500,
    precise=1e-4,
    whole=1.4,
    room=256,
    blur=2,
)


def working_set(space: Space, job: Job, patience: float) -> Iterator[Iterate]:
    """If pairwise moves stall it gives up, and leaves the problem to the next route."""
    return _Search(space, job, patience).run()


class _Search:
    def __init__(self, space: Space, job: Job, patience: float) -> None:
        self.space, self.job, self.effort = space, job, Effort(patience)
        risk, fine = space.objective.risk, space.gram
        self.everything = np.arange(fine.size)
        beta = np.zeros(fine.size) if job.alpha is None else risk.sign * job.alpha
        self.dual = Dual(risk, space.objective.intercept, beta)
        grams = [fine.rough, fine] if fine.size > 256 and fine.rough else [fine]
        # Each takes over when the one before it stalls.
        self.methods = [PairwiseBlocks(g, risk.stiffness, job.memory, self.effort) for g in grams]

    @property
    def gram(self) -> Gram:
        return self.methods[0].gram

    def run(self) -> Iterator[Iterate]:
        dual, space, final = self.dual, self.space, self.job.tol / 2
        if self.job.alpha is None:
            yield from self._warm_up()
            dual.play(self.gram, self.everything, space.rough_scores(space.lift(dual.beta)))
        else:
            self._refresh()
        least, setbacks = np.inf, 0
        while setbacks < 6:
            goal = P["step"] * dual.relative_gap
            goal = max(goal, final) if goal > P["precise"] and len(self.everything) > P["block"] else final
            progressing = yield from self._rounds(goal)
            if progressing and goal > final and dual.relative_gap <= goal:
                if len(dual.rows) < len(self.everything):
                    dual.play(self.gram, self.everything, space.rough_scores(space.lift(dual.beta)), dual.rounding)
                if P["log"]:
                    print("rough", dual.relative_gap, dual.violation)
                continue
            if self.effort.exhausted:
                return
            self._refresh()
            if P["log"]:
                print("refresh", dual.relative_gap, dual.violation)
            setbacks += dual.relative_gap > least / 2 and (
                dual.relative_gap < 1e-3 or dual.violation < 0.1 * dual.risk.scale
            )
            least = min(least, dual.relative_gap)
            last = len(self.methods) == 1
            if dual.relative_gap <= 0.9 * self.job.tol or (last and (setbacks or not progressing)):
                yield self._iterate(ready=True)
                final = min(final, dual.relative_gap / 4)
            if last and not progressing:
                return
            if not last and (setbacks > 1 or not progressing):
                del self.methods[0]
                dual.play(self.gram, dual.rows, dual.scores)
                setbacks = 0

    def _warm_up(self) -> Iterator[Iterate]:
        """Solve roughly on growing random subsets, which is cheap and tells which of the other rows matter."""
        count = len(self.everything)
        sizes = [int(count / P["stage"] ** k) for k in range(8, 0, -1) if count / P["stage"] ** k >= P["least"]]
        order = self.dual.random.permutation(count) if sizes else self.everything
        self.gram.left
        for size in sizes:
            rows = np.sort(order[:size])
            self.dual.play(self.gram, rows, self.gram.dot(self.dual.beta, rows))
            yield from self._rounds(P["stagegap"])

    def _refresh(self) -> None:
        scores = training_scores(self.space, self.space.lift(self.dual.beta), self.dual.beta)[0]
        self.dual.play(self.gram, self.everything, scores)

    def _iterate(self, ready: bool = False) -> Iterate:
        dual = self.dual
        return Iterate(
            self.space.lift(dual.beta.copy()), dual.risk.sign * dual.beta, dual.value + dual.gap, dual.gap, ready
        )

    def _rounds(self, goal: float) -> Generator[Iterate, None, bool]:
        """Rounds until the rows in play reach this relative gap, or rounding hides it. False if they stall first."""
        dual, scale = self.dual, self.dual.risk.scale
        least_gap, value, idle, failures = np.inf, 0.0, 0, 0
        while (
            not self.effort.exhausted
            and dual.relative_gap > goal
            and dual.violation > 2 * (blur := max(P["blur"] * dual.rounding / 2, 1e-15 * scale))
        ):
            dual.shrink(min(P["band"] * dual.violation, P["cap"] * scale), least=128)
            chosen = dual.choose(size := self._block_size())
            reduction = min(goal / dual.relative_gap / 2, P["red"]) if size >= len(dual.rows) else P["red"]
            if P["log"]:
                print(
                    len(dual.rows),
                    len(chosen),
                    "free",
                    dual.free.sum(),
                    f"viol {dual.violation:.1e} gap {dual.relative_gap:.1e} blur {blur:.0e} fail {failures}",
                )
            beta, pushed, solved = self.methods[0].solve(
                dual, chosen, max(max(reduction, 30 * self.gram.eps) * dual.violation, blur), self.job
            )
            dual.move(chosen, beta, pushed)
            yield self._iterate()
            failures, idle = 0 if solved else failures + 1, idle + 1
            if dual.relative_gap < 0.8 * least_gap or dual.value > 1.1 * value:
                least_gap, value, idle = min(least_gap, dual.relative_gap), dual.value, 0
            if failures > 1 or self.effort.exhausted or idle > 20 + 4 * len(dual.rows) // size:
                return False
        return dual.relative_gap <= goal or dual.violation < scale / 20

    def _block_size(self) -> int:
        """Room for all the free rows, which are coupled most strongly, and for enough violators to make a round pay."""
        playing, largest = len(self.dual.rows), self.methods[0].largest
        size = int(P["grow"] * np.count_nonzero(self.dual.free) + max(P["room"], min(playing / P["part"], P["most"])))
        if size > 1.1 * largest:
            return min(largest, 2048)
        return (
            playing
            if playing <= min(P["whole"] * max(size, P["block"]), largest)
            else min(max(size, P["block"]), largest)
        )
