"""The regressor recovers planted directions and links, and extrapolates tamely."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from ordsdr import SDR, SDRRegressor, subspace_distance

LINKS = {
    "line": (1, lambda z: z[0]),
    "wave": (1, lambda z: np.sin(2 * z[0])),
    "square": (1, lambda z: z[0] ** 2),
    "product": (2, lambda z: z[0] * z[1]),
    "ratio": (2, lambda z: z[0] / (0.5 + (z[1] + 1.5) ** 2)),
}


@pytest.mark.parametrize("name", LINKS)
def test_planted_directions_and_link_are_recovered(name, rng):
    d, link = LINKS[name]
    directions = np.linalg.qr(rng.normal(size=(10, d)))[0].T
    X = rng.normal(size=(1500, 10))
    truth = link(directions @ X.T)
    y = truth[:500] + 0.2 * rng.normal(size=500)
    reduction, model = SDR().fit(X[:500], y), SDRRegressor().fit(X[:500], y)

    assert reduction.n_components_ == d
    assert subspace_distance(reduction.components_, directions) < 0.08
    assert subspace_distance(model.components_[:d], directions) < 0.08
    assert model.score(X[500:], truth[500:]) > 0.96


def test_directions_survive_very_heavy_tails(rng):
    X = rng.normal(size=(500, 12))
    y = X[:, 0] * np.exp(3 * X[:, 1] + 0.5 * rng.normal(size=500))
    assert subspace_distance(SDRRegressor(2).fit(X, y).components_, np.eye(12)[:2]) < 0.1


def test_friedman_s_function_is_fitted_near_its_noise_floor():
    X, y = make_friedman1(1600, noise=1.0, random_state=0)
    model = SDRRegressor().fit(X[:600], y[:600])

    assert model.score(X[600:], y[600:]) > 0.92
    assert model.cv_r2_ == pytest.approx(model.score(X[600:], y[600:]), abs=0.03)


@pytest.mark.filterwarnings("ignore::ordsdr.errors.ShiftWarning")
def test_an_exact_plane_is_continued_far_beyond_the_data(rng):
    X = rng.normal(size=(80, 4))
    y = X @ [1.0, -2.0, 0.0, 0.5] + 1
    expected = LinearRegression().fit(X, y).predict(100 * X)
    assert_allclose(
        SDRRegressor(prepare=None).fit(X, y).predict(100 * X), expected, rtol=1e-3, atol=0.01
    )


def test_a_curve_is_continued_as_a_line(rng):
    X = rng.uniform(-2, 2, size=(300, 1))
    model = SDRRegressor(1, prepare=None).fit(X, X[:, 0] ** 2 + 0.1 * rng.normal(size=300))
    far = np.array([3.0, 30.0, 3e4, 3e9])
    slopes = np.diff(model.predict(far[:, None])) / np.diff(far)

    assert 3 < slopes[0] < 4.5
    assert_allclose(slopes, slopes[0], rtol=0.01)


def test_predictions_follow_the_units_of_y(rng):
    X = rng.normal(size=(150, 4))
    y = np.sin(X[:, 0]) + 0.1 * rng.normal(size=150)
    scaled = SDRRegressor().fit(X, 1e3 - 1e-4 * y).predict(X)
    assert_allclose((1e3 - scaled) * 1e4, SDRRegressor().fit(X, y).predict(X), atol=1e-3)


def test_a_sparse_curve_is_found_in_wide_data(rng):
    X = rng.normal(size=(1150, 400))
    y = X[:, 5] ** 2 + X[:, 9] + 0.2 * rng.normal(size=1150)
    assert SDRRegressor().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.8


def test_a_response_that_is_mostly_zero_is_fitted(rng):
    X = rng.normal(size=(1400, 5))
    y = np.maximum(X[:, 0] - 1, 0)
    assert SDRRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.98


def test_many_rows_sharpen_the_directions(rng):
    X = rng.normal(size=(20_000, 4))
    y = X[:, 0] ** 2 + rng.normal(size=20_000)
    assert subspace_distance(SDRRegressor(1, cv=2).fit(X, y).components_, np.eye(4)[:1]) < 0.012


def test_few_runs_of_a_smooth_simulator_are_interpolated(rng):
    X = rng.uniform(1, 2, size=(1050, 5))
    y = X[:, 0] ** 2 * np.log(1 + X[:, 1] / X[:, 2]) + np.sin(3 * X[:, 3])
    assert SDRRegressor().fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.999


@pytest.mark.parametrize("link", [np.tanh, np.square, np.exp])
def test_no_prediction_returns_to_the_average_as_a_value_moves_out(link, rng):
    X = rng.uniform(-2, 2, size=(120, 3))
    y = link(X[:, 0]) + 0.3 * X[:, 1] * X[:, 2] + 0.02 * rng.normal(size=120)
    far = np.outer([2, 3, 10, 1e3, 1e6], [1, 0, 0])
    predicted = SDRRegressor(prepare=None).fit(X, y).predict(far)
    assert (predicted - y.mean() > 0.8 * (link(2) - y.mean())).all()


def test_each_of_several_responses_is_predicted_as_well_as_it_can_be(rng):
    X = rng.normal(size=(1200, 4))
    Y = np.column_stack([1e4 * X[:, 0] * X[:, 1], np.sin(2 * X[:, 2]), rng.normal(size=1200)])
    predicted = SDRRegressor().fit(X[:200], Y[:200]).predict(X[200:])
    assert (r2_score(Y[200:], predicted, multioutput="raw_values") > [0.95, 0.95, -0.08]).all()


def test_noise_is_called_noise(rng):
    X, y = rng.normal(size=(60, 300)), rng.normal(size=60)
    model = SDRRegressor().fit(X, y)

    assert not model.has_signal_
    assert model.cv_r2_ < 0.05
    assert model.predict(rng.normal(size=(200, 300))).std() < 0.2
