"""SDR finds the dimension, the directions and the columns that matter."""

import numpy as np
import pandas as pd
import pytest

from ordsdr import SDR, subspace_distance
from ordsdr.errors import NoSignalWarning

SIGNALS = {
    "weak": (1, lambda x, e: 0.4 * x[0] + e),
    "square": (1, lambda x, e: x[0] ** 2 + 0.5 * e),
    "mixed": (2, lambda x, e: x[0] + x[1] ** 2 + 0.5 * e),
}


@pytest.mark.parametrize("idle", ["lognormal", "rare"])
@pytest.mark.parametrize("name", SIGNALS)
def test_the_planted_dimension_is_found_among_awkward_idle_columns(name, idle, rng):
    d, link = SIGNALS[name]
    X = rng.normal(size=(1000, 10))
    X[:, 2:] = np.exp(X[:, 2:]) if idle == "lognormal" else X[:, 2:] > 2.05
    model = SDR().fit(X, link(X.T, rng.normal(size=1000)))

    assert model.n_components_ == d
    assert subspace_distance(model.components_ * model.scale_, np.eye(10)[:d]) < 0.25


def test_noise_is_called_noise(rng):
    with pytest.warns(NoSignalWarning):
        model = SDR().fit(rng.lognormal(size=(200, 8)), rng.normal(size=200))
    assert not model.has_signal_
    assert not model.feature_importances_.any()


def test_two_directions_spread_out_many_classes_that_sir_piles_up(rng):
    means = np.zeros((7, 6))
    means[:5, 2], means[5, 0], means[6, 1] = 5 * np.arange(5), 60, 60
    y = np.arange(1400) % 7
    X = rng.normal(size=(1400, 6)) + means[y]
    assert SDR(2).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.95


@pytest.mark.parametrize("shape", [(80, 6), (30, 200)])
def test_as_many_uncorrelated_directions_are_given_as_were_asked(shape, rng):
    X = rng.normal(size=shape)
    scores = SDR(5).fit_transform(X, X[:, 0] + 0.3 * rng.normal(size=len(X)) > 0)
    np.testing.assert_allclose(np.cov(scores.T, bias=True), np.eye(5), atol=1e-6)


def test_a_line_s_second_direction_adds_the_columns_correlations_with_y(rng):
    X = rng.normal(size=(400, 6)) @ (np.eye(6) + 0.3 * rng.normal(size=(6, 6)))
    y = X @ np.arange(1, 7) + rng.normal(size=400)
    model = SDR(2).fit(X, y)
    correlations = np.corrcoef(X.T, y)[-1, :-1]
    plane = np.linalg.qr((model.components_ * model.scale_).T)[0]

    assert model.best_params_["method"] == "ridge"
    np.testing.assert_allclose(plane @ plane.T @ correlations, correlations, atol=1e-6)


def test_several_responses_of_five_rows_are_not_taken_for_identifiers():
    X, Y = np.random.default_rng(3).normal(size=(2, 5, 3))
    assert SDR(1).fit_transform(X, Y).shape == (5, 1)


def test_new_rows_off_the_span_of_collinear_columns_get_ordinary_scores(rng):
    X = rng.normal(size=(260, 4))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2 + X[:, 3]
    X = np.column_stack([X, X[:, 0] + X[:, 1] + 1e-5 * rng.normal(size=260)])
    X[200:, 4] += 0.01
    model = SDR(None, cv=2).fit(X[:200], y[:200])
    assert np.abs(model.transform(X[200:])).max() < 10


def test_the_inert_inputs_of_the_borehole_matter_least(shared):
    X = pd.read_csv(shared / "cases" / "borehole.csv")
    y = X.pop("flow")
    importances = pd.Series(SDR().fit(X, y).feature_importances_, X.columns)
    assert set(importances.nsmallest(3).index) == {"r", "Tu", "Tl"}


def test_the_dimension_is_kept_when_a_column_is_constant_in_a_fold(rng):
    X = np.zeros((16, 2))
    X[4, 0] = X[[1, 6], 1] = 1
    fits = [SDR(1, cv=2).fit(X, rng.normal(size=(16, 3))) for _ in range(20)]
    assert {model.n_components_ for model in fits} == {1}


def test_a_network_is_tried_with_as_many_directions_as_a_leading_moment_method():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 10))
    y = np.digitize(X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + 0.2 * rng.normal(size=4000), [0.3, 1.1])
    results = SDR().fit(X[:1000], y[:1000]).cv_results_
    losses = results[results["n_components"] == 3].groupby("method")["log_loss"].min()
    assert losses["index"] < losses["moments"]
