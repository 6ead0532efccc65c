"""Residuals and concordance of censored times, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ordsdr.core.data.sample import Survival, deviance_residuals
from ordsdr.core.heldout.concordance import concordance


def test_residuals_follow_the_nelson_aalen_hazard():
    survival = Survival(np.array([True, False, True, True]), np.array([1.0, 2.0, 2.0, 5.0]))
    early, middle, late = np.cumsum([1 / 4, 1 / 3, 1])

    def of_event(hazard):
        return np.sqrt(2 * (hazard - 1 - np.log(hazard)))

    expected = [of_event(early), -np.sqrt(2 * middle), of_event(middle), -of_event(late)]
    assert_allclose(deviance_residuals(survival), expected)


def test_weighted_residuals_are_those_of_repeated_rows(rng):
    survival = Survival(rng.random(50) < 0.6, rng.integers(0, 20, 50) * 1.0)
    counts = rng.integers(1, 4, 50)
    repeated = deviance_residuals(survival.take(np.arange(50).repeat(counts)))
    assert_allclose(deviance_residuals(survival, counts * 1.0).repeat(counts), repeated)


@pytest.mark.parametrize("n_risks", [1, 2, 8, 1000])
def test_concordance_equals_a_count_of_all_pairs(n_risks, rng):
    event, time, weights = rng.random(200) < 0.6, rng.integers(0, 30, 200), rng.random(200)
    risk = rng.integers(0, n_risks, 200) + 1e-10 * rng.integers(0, 2, 200)

    later = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = later * event[:, None] * np.outer(weights, weights)
    credit = (1 + np.sign(risk.round()[:, None] - risk.round())) / 2

    expected = np.average(credit, weights=pairs)
    assert concordance(Survival(event, time), risk, weights) == pytest.approx(expected)


def test_whole_weights_give_the_concordance_of_repeated_rows(rng):
    survival = Survival(rng.random(60) < 0.6, rng.integers(0, 20, 60))
    risk, counts = rng.integers(0, 9, 60), rng.integers(0, 4, (60, 3))
    repeats = [np.arange(60).repeat(column) for column in counts.T]
    expected = [concordance(survival.take(rows), risk[rows]) for rows in repeats]
    assert_allclose([concordance(survival, risk, 1.0 * own) for own in counts.T], expected)


def test_concordance_is_undefined_without_a_comparable_pair():
    assert np.isnan(concordance(Survival(np.zeros(3, bool), np.arange(3.0)), np.arange(3.0)))
