"""The moment pass and merging, against NumPy's own covariance."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import merge


def assert_matches_numpy(moments, X, codes, weights):
    for h in np.unique(codes):
        rows, own = X[codes == h], weights[codes == h]
        assert_allclose(moments.counts[h], own.sum())
        assert_allclose(moments.means[h], np.average(rows, 0, own), atol=1e-10)
        expected = np.cov(rows.T, aweights=own, ddof=0)
        assert_allclose(moments.covariances[h], expected, atol=1e-10)
    assert_allclose(moments.total, np.cov(X.T, aweights=weights, ddof=0), atol=1e-10)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("keep", [True, False])
def test_a_threaded_pass_matches_numpy_and_restores_blas(layout, keep, rng):
    X = np.asarray(rng.normal(size=(150_000, 8)) + 50, order=layout)
    codes, weights = np.sort(rng.integers(3, size=len(X))), rng.uniform(0.5, 2, len(X))
    with threadpool_limits(2):
        before = threadpool_info()
        moments = slice_moments(X, codes, 3, weights, keep=keep)
        assert threadpool_info() == before
    assert_matches_numpy(moments, X, codes, weights)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(cuts=st.sets(st.integers(1, 29), max_size=6), seed=st.integers(0, 1000))
def test_merging_any_split_gives_the_moments_of_the_whole(cuts, seed):
    rng = np.random.default_rng(seed)
    X, codes, weights = rng.normal(size=(30, 3)), rng.integers(4, size=30), rng.uniform(1, 3, 30)
    splits = np.split(np.arange(30), sorted(cuts))
    parts = [slice_moments(X[rows], codes[rows], 4, weights[rows]) for rows in splits]
    assert_matches_numpy(merge(parts), X, codes, weights)
