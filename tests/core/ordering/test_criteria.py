"""Each criterion against SciPy, a closed form or numerical integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from ordsdr import score_directions
from ordsdr.core.ordering.criteria import normal_bayes_error


def groups(rng, sizes):
    parts = [rng.normal(0.4 * h, 1 + h, size) for h, size in enumerate(sizes)]
    return parts, np.concatenate(parts)[:, None], np.repeat(np.arange(len(sizes)), sizes)


def test_t_and_f_follow_their_definitions(rng):
    (a, b), X, y = groups(rng, [30, 70])
    t = abs(a.mean() - b.mean()) / np.sqrt(0.3 * a.var(ddof=1) + 0.7 * b.var(ddof=1))
    assert_allclose(score_directions(X, y, [[-2.0]], "t"), t)
    assert_allclose(score_directions(X, y, [[3.0]], "f"), 0.3 * 0.7 * t**2)


def test_f_of_equal_groups_is_proportional_to_the_anova_statistic(rng):
    parts, X, y = groups(rng, [20] * 4)
    assert_allclose(score_directions(X, y, [[1]], "f") * 80 / 3, stats.f_oneway(*parts).statistic)


def test_welch_for_two_groups_is_scipys_t(rng):
    parts, X, y = groups(rng, [12, 40])
    expected = abs(stats.ttest_ind(*parts, equal_var=False).statistic)
    assert_allclose(score_directions(X, y, [[1]], "welch"), expected)


def test_welch_for_many_groups_is_statsmodels_f(rng):
    oneway = pytest.importorskip("statsmodels.stats.oneway")
    parts, X, y = groups(rng, [12, 40, 7, 25])
    expected = oneway.anova_oneway(parts, use_var="unequal").statistic
    assert_allclose(score_directions(X, y, [[1]], "welch"), expected)


@pytest.mark.parametrize(
    ("order", "expected"),
    [("t", [np.inf, 0]), ("f", [np.inf, 0]), ("welch", [np.inf, 0]), ("bayes_error", [0, 0.4])],
)
def test_a_gap_without_spread_is_best_and_neither_is_worst(order, expected):
    y = np.repeat([0, 1], [4, 6])
    assert_allclose(score_directions(np.c_[0.1 * y, y * 0 + 0.3], y, np.eye(2), order), expected)


@pytest.mark.parametrize("n_classes", [2, 3, 9])
@pytest.mark.parametrize("equal", [False, True])
def test_the_bayes_error_is_the_integral(n_classes, equal, rng):
    priors = rng.dirichlet(np.full(n_classes, 3))
    means, sds = rng.normal(size=(n_classes, 12)), rng.uniform(0.3, 2, (n_classes, 12))
    sds = np.ones_like(sds) if equal else sds
    grid = np.linspace(-20, 20, 40_001)[:, None, None]
    best = (priors[:, None] * stats.norm.pdf(grid, means, sds)).max(axis=1)
    expected = 1 - np.trapezoid(best, dx=1e-3, axis=0)
    assert_allclose(normal_bayes_error(priors, means, sds**2), expected, atol=1e-6)


def test_the_bayes_error_of_a_shift_is_exact_far_into_the_tail():
    gaps = np.array([0.0, 0.5, 4, 30])
    errors = normal_bayes_error(np.full(2, 0.5), np.array([gaps * 0, gaps]), np.ones((2, 4)))
    assert_allclose(errors, stats.norm.cdf(-gaps / 2), rtol=1e-10)


def test_identical_classes_lose_to_the_most_frequent():
    errors = normal_bayes_error(np.array([0.25, 0.5, 0.25]), np.zeros((3, 1)), np.ones((3, 1)))
    assert_array_equal(errors, 0.5)
