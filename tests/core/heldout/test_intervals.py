import numpy as np
import pytest
from scipy import stats

from ordsdr import SDR, SDRClassifier, SDRRegressor, load, save
from ordsdr.core.heldout.intervals import Intervals


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_ends_are_the_quantiles_of_a_skewed_response_whose_spread_grows(level):
    rng = np.random.default_rng(0)
    mean = rng.uniform(2, 10, 20_000)
    intervals = Intervals.learn(mean, rng.gamma(4, mean / 4), np.ones(20_000), 20_000)
    new = np.array([3.0, 6.0, 9.0])

    truth = np.transpose(stats.gamma(4, scale=new / 4).interval(level))

    np.testing.assert_allclose(intervals(new, level), truth, rtol=0.06)


def test_few_rows_give_intervals_that_cover_on_average_and_grow_with_the_level():
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        predicted = rng.normal(size=40)
        intervals = Intervals.learn(predicted, predicted + rng.normal(size=40), np.ones(40), 40)
        new = rng.normal(size=50)
        covered.append(np.diff(stats.norm.cdf(intervals(new, 0.9) - new[:, None])).mean())

    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)
    assert np.diff([np.ptp(intervals(new[:1], level)) for level in (0.9, 0.99, 0.9999)]).min() > 0


def test_intervals_cover_new_groups_and_are_saved(tmp_path):
    rng = np.random.default_rng(2)
    groups = np.arange(600).repeat(4)
    X = rng.normal(size=(600, 3))[groups] + 0.01 * rng.normal(size=(2400, 3))
    y = np.exp(0.5 * X[:, 0] + 0.4 * rng.normal(size=600)[groups])
    save(SDR().fit(X[:600], y[:600], groups=groups[:600]), tmp_path / "model.npz")

    lower, upper = load(tmp_path / "model.npz").predict_interval(X[600:]).T

    assert np.mean((lower <= y[600:]) & (y[600:] <= upper)) == pytest.approx(0.9, abs=0.05)
    assert lower.min() >= 0


def test_intervals_are_for_numbers_and_a_level_is_a_share():
    X = np.random.default_rng(3).normal(size=(40, 2))

    assert not hasattr(SDRClassifier(), "predict_interval")
    with pytest.raises(ValueError, match=r"level=90.*between 0 and 1"):
        SDRRegressor().fit(X, X[:, 0]).predict_interval(X, level=90)
