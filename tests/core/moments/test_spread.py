"""The default order must not take heavy tails for a difference in spread."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from ordsdr import DR, load, save
from ordsdr.core.moments.projection import score_moments
from ordsdr.core.moments.spread import Tails, spaced_rows

IDLE = {
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "rare": lambda rng, shape: 1.0 * (rng.random(shape) < 0.02),
}


def streamed(X, y, _=None):
    model = DR(1)
    for rows in np.array_split(np.arange(len(y)), 3):
        model.partial_fit(X[rows], y[rows])
    return model


def loaded(X, y, folder):
    save(DR(1, order="eigenvalue").fit(X, y), folder / "model")
    return load(folder / "model").reorder("auto")


ROUTES = {
    "array": lambda X, y, _: DR(1).fit(X, y),
    "sparse": lambda X, y, _: DR(1).fit(sparse.csr_array(X), y),
    "stream": streamed,
    "continued": lambda X, y, _: DR(1).fit(X[:280], y[:280]).partial_fit(X[280:], y[280:]),
    "loaded": loaded,
}


def match(model, X):
    return abs(np.corrcoef(model.transform(X)[:, 0], X[:, 0])[0, 1])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("idle", IDLE)
def test_idle_heavy_tailed_columns_do_not_outrank_a_small_shift(idle, route, rng, tmp_path):
    y, gaps = np.arange(300) % 2, []
    for _ in range(8):
        X = np.c_[rng.normal(size=300) + 0.5 * y, IDLE[idle](rng, (300, 14))]
        by_f = DR(1, order="f").fit(X, y)
        gaps.append(match(by_f, X) - match(ROUTES[route](X, y, tmp_path), X))
    assert np.mean(gaps) < 0.05


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("draw", [stats.norm.rvs, stats.laplace.rvs])
def test_a_symmetric_signal_still_comes_first(draw, route, rng, tmp_path):
    X = draw(size=(300, 8), random_state=rng)
    model = ROUTES[route](X, X[:, 0] ** 2 + 0.2 * rng.normal(size=300), tmp_path)
    assert match(model, X) > 0.95
    assert model.summary()["signal"][0] == "spread"


def test_few_normal_rows_are_enough_to_show_a_difference_in_spread(rng):
    y = np.arange(150) % 2
    X = rng.normal(size=(150, 15))
    X[:, 0] *= 1 + 2 * y
    assert match(DR(1).fit(X, y), X) > 0.9


def test_one_gross_cell_among_many_rows_is_no_difference_in_spread(rng):
    y = np.arange(60_000) % 2
    X = rng.normal(size=(60_000, 10))
    X[:, 0] *= 1 + 0.2 * y
    X[[5, 77, 901], [1, 2, 3]] = 200, 500, 1e5
    model = DR(1).fit(X, y)
    assert match(model, X) > 0.95
    assert (model.summary()["signal"] == "spread").sum() == 1


def test_the_ratio_for_heavy_tails_is_levenes_statistic(rng):
    codes = np.arange(4000) % 4
    x = rng.standard_t(4, 4000) * (1 + codes)
    f = stats.f_oneway(*((x[codes == h] - x[codes == h].mean()) ** 2 for h in range(4))).statistic

    ratio = score_moments(x[:, None], codes, 4, None, None, 9).spread_ratio

    assert_allclose(ratio * 2 * (3 + 3**0.5 / 2) ** 2, 4000 * 3 * f / (3 * f + 3996), rtol=0.01)


def test_merged_tails_give_each_columns_kurtosis(rng):
    X, counts = 1e6 + rng.exponential(size=(300, 3)), rng.integers(1, 4, 300)
    tails = Tails.of(X[:1], 1.0 * counts[:1]) + Tails.of(X[1:], 1.0 * counts[1:])
    expected = stats.kurtosis(X.repeat(counts, axis=0), fisher=False)
    assert_allclose(tails.kurtosis_along(np.eye(3), X.std(axis=0)), expected, rtol=1e-7)


def test_one_extreme_row_that_the_sampled_rows_miss_is_no_difference_in_spread(rng):
    scores, codes = rng.normal(size=(3200, 70)), np.arange(3200) % 20
    sampled = spaced_rows(*scores.shape)
    scores[sampled[0]] = 12
    scores[np.setdiff1d(np.arange(3200), sampled)[0]] = 65
    assert score_moments(scores, codes, 20, None, None, 70).spread_ratio.max() < 1


def test_checking_heavy_tails_on_all_rows_makes_no_copy_of_them(rng):
    X, y = rng.lognormal(0, 2, size=(60_000, 40)), np.arange(60_000) % 5
    tracemalloc.start()
    model = DR(1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.summary()["signal"] != "spread").all()
    assert peak < X.nbytes / 2
