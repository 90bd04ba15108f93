"""Training scores at full precision only where they matter, each with a bound on its error."""

import numpy as np

from ..arrays import EPS, Array, typical, where_true
from .gram import Gram

_WORTH_SCREENING = 2**17  # kernel values in a full pass
_FINE_ENOUGH = 1e-11  # the precision beyond which rough scores gain nothing


class Scorer:
    """Rows that are not asked for get a float32 score. Successive candidates differ little, so results are reused."""

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        zeros = np.zeros(gram.size)
        # The last v and its precise scores, on the rows where they are known; and the same for the rough scores.
        self.v, self.scores, self.error, self.known = zeros, zeros, zeros, np.zeros(gram.size, bool)
        self.rough_v, self.rough_scores, self.rough_error = zeros, zeros, zeros
        self.answer: tuple[Array, Array] | None = None  # the scores and errors last given, for that v

    def __call__(self, v: Array, needed: Array) -> tuple[Array, Array, Array]:
        """Scores, their errors, and which rows are precise."""
        gram = self.gram
        if gram.has_matrix:
            return self._read(gram, v)
        if (rough := gram.rough) and rough.keeps_all and rough.eps == gram.eps:
            return self._read(rough, v)
        if self.answer and np.array_equal(v, self.v):
            return self._extended(*self.answer, needed)
        change = v - self.rough_v
        needed = needed | (v != 0) | (change != 0)
        few = gram.size * np.count_nonzero(v != 0) < _WORTH_SCREENING
        if not rough or gram.held or few or np.count_nonzero(needed) > 0.8 * gram.size:
            self._refine(v, np.ones(gram.size, bool))
            self.answer = self.scores, self.error
            return self.scores.copy(), self.error, self.known
        self._refine(v, needed | self.known)
        # Since the rough scores were computed, none has moved by more than ‖Δw‖·√k(x, x).
        squared_move = change @ (self.scores - self.rough_scores) + np.abs(change) @ (self.error + self.rough_error)
        drift = np.sqrt(abs(squared_move) * gram.diagonal)
        stale = typical(drift) > 0.1 * np.abs(self.scores[self.known]).mean()
        if stale or not (self.rough_v.any() and change.any()):  # with no change it only takes over the precise ones
            self.roughly(v, self.known)
            drift = 0.0
        scores = np.where(self.known, self.scores, self.rough_scores)
        self.answer = scores, np.where(self.known, self.error, self.rough_error + drift)
        return scores.copy(), self.answer[1], self.known

    def _read(self, kept: Gram, v: Array) -> tuple[Array, Array, Array]:
        """From rows that the search has kept at full precision."""
        self.rough_v, self.rough_scores, self.rough_error = v.copy(), kept.dot(v), self.gram.error(v)
        return self.rough_scores.copy(), self.rough_error, np.ones(len(v), bool)

    def _extended(self, scores: Array, error: Array, needed: Array) -> tuple[Array, Array, Array]:
        """The last answer again, with any further rows that are `needed` made precise."""
        if len(rows := where_true(needed & ~self.known)):
            self.answer = self.scores, self.error = scores, error = scores.copy(), error.copy()
            scores[rows], error[rows] = self.gram.dot(self.v, rows), self.gram.error(self.v)[rows]
            self.known = self.known | needed
        return scores.copy(), error, self.known

    def forget_precise(self) -> None:
        """Another problem needs other rows."""
        self.known, self.answer = np.zeros(self.gram.size, bool), None

    def rescale(self, v: Array) -> None:
        """Scale the rough scores if v is a multiple of their own v, as it is when a path moves on to its next C."""
        factor = np.abs(v).sum() / np.abs(self.rough_v).sum()
        if (rest := np.abs(v - factor * self.rough_v)).sum() <= 1e-12 * np.abs(v).sum():
            self.rough_v, self.rough_scores = v.copy(), factor * self.rough_scores
            self.rough_error = factor * self.rough_error + self.gram.error(rest / EPS + 2 * np.abs(v))

    def roughly(self, v: Array, precise: Array) -> Array:
        """Bring the rough scores up to date, taking those of the `precise` rows from the precise scores."""
        rough, change = self.gram.rough, v - self.rough_v
        exact, rest = where_true(precise), where_true(~precise)
        assert rough
        fresh_error, carried_error = 2 * rough.error(v), self.rough_error + 2 * rough.error(change)
        cheaper = np.count_nonzero(change != 0) < np.count_nonzero(v != 0)
        carried = cheaper and carried_error.max() <= 10 * fresh_error.max() * max(1, _FINE_ENOUGH / rough.eps)
        scores, error = self.rough_scores * carried, carried_error if carried else fresh_error
        scores[rest if len(exact) else slice(None)] += rough.dot(change if carried else v, rest)
        scores[exact], error[exact] = self.scores[exact], self.error[exact]
        self.rough_v, self.rough_scores, self.rough_error = v.copy(), scores, error
        return scores

    def _refine(self, v: Array, wanted: Array) -> None:
        gram, change = self.gram, v - self.v
        fresh_error, carried_error = gram.error(v), self.error + 2 * gram.error(change)
        cheaper = np.count_nonzero(change != 0) < 0.7 * np.count_nonzero(v != 0)
        updated = self.known & cheaper & (carried_error <= 2 * fresh_error)
        scores = np.zeros(gram.size)
        scores[updated] = self.scores[updated] + gram.dot(change, where_true(updated))
        scores[wanted & ~updated] = gram.dot(v, where_true(wanted & ~updated))
        self.v, self.scores, self.known = v.copy(), scores, wanted
        self.error = np.where(updated, carried_error, fresh_error)
