"""One pass over the rows that checks them, finds the classes, and draws a sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Array, Points, stack
from .local import Block, Rows


@dataclass(frozen=True)
class Sample:
    """The distinct rows with the smallest hashes, each with its total weight.

    It is the same for any order or chunking of the rows, and whether a row is weighted or repeated.
    """

    size: int
    keys: Array
    X: Points
    weights: Array

    @staticmethod
    def of(size: int, keys: Array, X: Points, weights: Array) -> Sample:
        low = np.flatnonzero(weights)
        if len(low) > 4 * size:  # sort only the few that can matter, unless duplicates leave too few of them
            nearly = low[keys[low] <= np.partition(keys[low], 2 * size)[2 * size]]
            low = nearly if len(np.unique(keys[nearly])) >= size else low
        distinct, first, group = np.unique(keys[low], return_index=True, return_inverse=True)
        return Sample(size, distinct[:size], X[low[first[:size]]], np.bincount(group, weights[low])[:size])

    def __add__(self, other: Sample) -> Sample:
        X = stack([self.X, other.X])
        return Sample.of(self.size, np.append(self.keys, other.keys), X, np.append(self.weights, other.weights))


@dataclass(frozen=True)
class Survey:
    sample: Sample
    values: Array  # a few of the distinct labels, or the extreme targets
    weight: float
    target_sum: float  # weighted, for regression


def survey(rows: Rows, classifies: bool, size: int, seed: int) -> Survey:
    return rows.total(partial(_survey_block, classifies, size, seed), _combine, 2**18)


def _combine(one: Survey, two: Survey) -> Survey:
    values = np.unique(np.concatenate([one.values, two.values]))
    values = values if len(values) <= 6 else values[[0, 1, 2, -3, -2, -1]]
    return Survey(one.sample + two.sample, values, one.weight + two.weight, one.target_sum + two.target_sum)


def _survey_block(classifies: bool, size: int, seed: int, block: Block) -> Survey:
    X = block.X if block.X.dtype == object and block.X.ndim == 1 else inputs.matrix("X", block.X, block.start)
    weights = inputs.nonnegative("sample_weight", block.weights, len(block.y), block.start)
    sample = Sample.of(size, _hashes(X, block.start, seed), X, weights)
    return with_labels(sample, block.y, weights, classifies, block.start)


def with_labels(sample: Sample, y: Array, weights: Array, classifies: bool, start: int = 0) -> Survey:
    if classifies:
        return Survey(sample, inputs.distinct_labels(y, weights > 0), float(weights.sum()), 0.0)
    counted = (y := inputs.vector("y", y, len(y), start))[weights > 0]
    values = np.array([counted.min(), counted.max()]) if len(counted) else counted
    return Survey(sample, values, float(weights.sum()), float(weights @ y))


def _hashes(X: Points, start: int, seed: int) -> Array:
    """A number for each row that depends on its nonzero entries alone. Objects go by their position."""
    random = np.random.default_rng(seed)
    factors = random.integers(0, 2**63, X.shape[-1] if X.ndim == 2 else 1, np.uint64) * np.uint64(2) + np.uint64(1)
    if X.ndim == 1:
        return _mixed(np.arange(start + 1, start + 1 + len(X), dtype=np.uint64), factors)
    if sparse.issparse(X):
        sums = np.cumsum(np.append(np.uint64(0), _mixed((X.data + 0.0).view(np.uint64), factors[X.indices])))
        return np.diff(sums[X.indptr])
    blocks = (X[first : first + 2048] + 0.0 for first in range(0, len(X) + 1, 2048))  # + 0.0 makes −0.0 equal 0.0
    return np.concatenate([_mixed(block.view(np.uint64), factors).sum(axis=1) for block in blocks])


def _mixed(bits: Array, factors: Array) -> Array:
    """Scrambles the bits in place, and leaves zero as it is."""
    for factor in (factors, np.uint64(0x9E3779B97F4A7C15)):
        bits ^= bits >> np.uint64(32)
        bits *= factor
    return bits
