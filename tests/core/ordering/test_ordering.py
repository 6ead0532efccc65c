"""Each order puts directions where its definition says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ordsdr import DR, SIR, SSDR, ProjectedMoments, score_directions
from ordsdr.core.ordering.criteria import slice_variances
from ordsdr.core.ordering.orders import SIGNALS, rank, signal_kinds


@pytest.fixture
def projected():
    """Five directions in eigenvalue order: noise, two spreads, a weak mean and a strong one."""
    gaps = np.array([0.001, 0.002, 0.02, 0.05, 1.0])
    variances = np.array([[1, 1, 1, 1, 1], [1, 9, 4, 1, 1]], dtype=float)
    counts, eigenvalues = np.full(2, 500.0), np.arange(5.0, 0, -1)
    return ProjectedMoments(counts, np.array([-gaps, gaps]), variances, eigenvalues, 5)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("auto", [4, 1, 2, 3, 0]),
        ("f", [4, 3, 2, 0, 1]),
        ("bayes_error", [4, 1, 2, 3, 0]),
        ("eigenvalue", [0, 1, 2, 3, 4]),
    ],
)
def test_each_order_ranks_as_defined(order, expected, projected):
    assert_array_equal(rank(projected, order, np.arange(1, 6))[0], expected)


def test_signals_are_told_from_noise(projected):
    expected = ["unclear", "spread", "spread", "unclear", "mean"]
    assert_array_equal(SIGNALS[signal_kinds(projected)], expected)


def test_a_slice_of_one_row_takes_the_pooled_variance():
    variances = np.array([[0.0], [2.0]])
    seen = ProjectedMoments(np.array([1.0, 9.0]), np.zeros((2, 1)), variances, np.ones(1), 1)
    assert_allclose(slice_variances(seen), [[1.8], [2.0]])


def test_a_callable_sees_the_means_of_the_scores_with_their_final_signs(rng):
    X, y = rng.normal(size=(200, 8)), np.arange(200) % 2
    model = DR(order=lambda seen: seen.means[1]).fit(X, y)
    assert_allclose(model.scores_, model.transform(X)[y == 1].mean(axis=0), atol=1e-12)


def test_the_default_score_of_a_shrunk_fit_is_f_with_a_shrunk_denominator(rng):
    X, y = rng.normal(size=(30, 50)) * rng.uniform(1, 5, 50), np.arange(30) % 3
    model = SIR(shrinkage=0.4).fit(X, y)
    between = np.var([model.transform(X)[y == h].mean(axis=0) for h in range(3)], axis=0)
    within = between / score_directions(X, y, model.directions_, "f")
    diagonal = model.directions_**2 @ np.mean([X[y == h].var(axis=0) for h in range(3)], axis=0)
    assert_allclose(model.scores_, between / (0.6 * within + 0.4 * diagonal))


def test_the_published_ssdr_keeps_the_origin_in_the_row_space_too(rng):
    X, y = rng.normal(size=(15, 40)) + 2, np.arange(15) % 3
    model = SSDR(
        variant="paper", standardize=False, shrinkage=0.3, order="eigenvalue", weighting="counts"
    )
    wide = model.fit(X, y, sample_weight=np.full(15, 4)).eigenvalues_
    assert_allclose(wide, model.fit(X.repeat(4, axis=0), y.repeat(4)).eigenvalues_)


def test_standardising_frees_the_published_ssdr_from_the_origin(rng):
    X, y = rng.normal(size=(120, 4)), np.arange(120) % 3
    model = SSDR(variant="paper", order="eigenvalue")
    assert_allclose(model.fit(X + 9, y).eigenvalues_, model.fit(X, y).eigenvalues_)
