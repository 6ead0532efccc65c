"""Slices are balanced, never split ties, and treat weights as repeated rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ordsdr import SAVE
from ordsdr.core.data.slicing import quantile_edges, slice_codes


def test_distinct_values_fill_slices_evenly(rng):
    y = rng.normal(size=5003)
    assert set(np.bincount(slice_codes(y, quantile_edges(y, 10)))) == {500, 501}


def test_few_values_get_a_slice_each():
    assert_array_equal(quantile_edges(np.repeat([0.5, 1.5, 2.5], [1, 1, 98]), 3), [0.5, 1.5])


def test_a_slice_for_every_row_is_refused(rng):
    with pytest.raises(ValueError, match="30 rows has a slice to itself"):
        SAVE(n_slices=50).fit(rng.normal(size=(30, 2)), rng.normal(size=30))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(counts=st.lists(st.integers(1, 30), min_size=2, max_size=25), wanted=st.integers(2, 12))
def test_weights_cut_where_repeated_rows_do_and_no_slice_is_empty(counts, wanted):
    values = np.arange(len(counts), dtype=float)
    edges = quantile_edges(values.repeat(counts), wanted)
    assert_array_equal(quantile_edges(values, wanted, np.array(counts, dtype=float)), edges)
    assert 2 <= len(edges) + 1 <= wanted
    assert np.bincount(slice_codes(values, edges), minlength=len(edges) + 1).all()
