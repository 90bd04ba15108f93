"""The compiler's shortcuts, against the same functions run by Python."""

import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kernelopt.lowering import Pipeline


def shuffled(table, order, flags, out):
    for i in range(len(out)):
        row = table[order[i]]
        for j in range(len(row)):
            out[i, j] = max(row[j], min(j, table[i, j], 2.5)) if flags[j] else table[order[i], j]
        flags[0] = not flags[0]
    return table[1:]


compiled = numba.njit(pipeline_class=Pipeline)(shuffled)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda A: A[::-1, ::-2]])
@given(seed=st.integers(0, 999))
def test_entries_lengths_and_extremes_are_those_of_python(layout, seed):
    random = np.random.default_rng(seed)
    table = layout((9 * random.random((200, 10))).astype(np.float32))
    order, flags = random.permutation(200).astype(np.uint8), random.random(table.shape[1]) < 0.7
    found, expected = np.zeros((2, *table.shape), np.int16)
    shuffled(table, order, flags.copy(), expected)
    compiled(table, order, flags.copy(), found)
    assert_array_equal(found, expected)


def test_an_array_is_held_for_as_long_as_a_view_of_it():
    table, flags = np.ones((3, 2), np.float32), np.ones(2, bool)
    before = sys.getrefcount(table)
    view = compiled(table, np.arange(3, dtype=np.uint8), flags, np.zeros((3, 2), np.int16))
    assert sys.getrefcount(table) > before
    del view
    assert sys.getrefcount(table) == before
