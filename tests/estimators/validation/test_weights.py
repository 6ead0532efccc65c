"""Weights are relative unless they are declared to be counts, and groups reach the folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from ordsdr import DR, SIR, score_directions


@pytest.fixture
def survey(rng):
    return rng.normal(size=(400, 6)), np.arange(400) % 3, rng.integers(20, 80, 400)


def test_survey_weights_stand_for_their_effective_number_of_rows(survey):
    X, y, weights = survey
    effective = weights.sum() ** 2 / (weights @ weights)
    assert SIR().fit(X, y, weights).slice_counts_.sum() == pytest.approx(effective)
    assert SIR(weighting="counts").fit(X, y, weights).slice_counts_.sum() == weights.sum()


@pytest.mark.parametrize("weighting", ["relative", "counts"])
def test_every_route_reads_weights_alike(weighting, survey):
    X, y, weights = survey
    whole, stream = DR(weighting=weighting).fit(*survey), DR(weighting=weighting)
    for rows in np.array_split(np.arange(400), 3):
        stream.partial_fit(X[rows], y[rows], weights[rows])
    scored = score_directions(X, y, whole.directions_, sample_weight=weights, weighting=weighting)
    assert_allclose(stream.scores_, whole.scores_)
    assert_allclose(scored, whole.scores_)


def test_fractions_are_no_counts(survey):
    X, y, weights = survey
    with pytest.raises(ValueError, match="count in row 0"):
        SIR(weighting="counts").fit(X, y, weights + 0.5)


def test_routed_groups_reach_the_choice_of_dimension(rng):
    groups = np.arange(200) // 10
    X, y = rng.normal(size=(200, 3)), np.arange(200) % 2
    X[:, 0] += 2 * y
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(SIR("auto")).fit(X, y, groups=groups)[0].cv_results_
    assert routed.equals(SIR("auto").fit(X, y, groups=groups).cv_results_)
    assert not routed.equals(SIR("auto").fit(X, y).cv_results_)
