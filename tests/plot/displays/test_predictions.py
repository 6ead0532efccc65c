import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_wine

from ordsdr import SIR, SDRRegressor, compare
from ordsdr.errors import ignoring
from ordsdr.evaluation.assessment import Assessment
from ordsdr.plot import PredictionsDisplay


def test_the_confusion_matrix_counts_rows_in_the_declared_order_of_the_classes():
    X, y = load_wine(return_X_y=True)
    y = pd.Series(pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True))
    display = PredictionsDisplay.from_estimator(SIR(1), X[:, :3], y)
    counts = [int(text.get_text().split()[0]) for text in display.ax_.texts]
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["low", "mid", "high"]
    assert np.reshape(counts, (3, 3)).sum(axis=1).tolist() == [59, 71, 48]
    assert sum(counts[::4]) == np.sum(display.predictions["predicted"].cat.codes == y.cat.codes)


def test_the_roc_curve_has_the_tables_area(rng):
    X, weights = rng.normal(size=(200, 2)), rng.uniform(1, 9, 200)
    y = X[:, 0] + rng.normal(size=200) > 1
    result = compare([SIR(1)], X, y, orders="auto", sample_weight=weights)
    display = PredictionsDisplay(result.predictions.query("method == 'SIR'")).plot(kind="roc")
    false, true = display.ax_.lines[0].get_data()
    assert np.trapezoid(true, false) == pytest.approx(
        result.table.set_index("method")["auc"]["SIR"]
    )
    with pytest.raises(ValueError, match="Select one"):
        PredictionsDisplay(result.predictions)


def test_the_calibration_curve_shows_probabilities_that_are_half_too_low(rng):
    p = rng.uniform(0, 0.4, 40_000)
    observed = pd.Categorical(rng.random(len(p)) < 2 * p)
    table = pd.DataFrame({"observed": observed, "probability_False": 1 - p, "probability_True": p})
    x, y = (
        PredictionsDisplay(table.reset_index(names="row"))
        .plot(kind="calibration")
        .ax_.lines[0]
        .get_data()
    )
    assert_allclose(y, 2 * x, atol=0.03)


def test_survival_curves_are_kaplan_meiers_for_halves_of_each_fold(rng):
    time, event = rng.integers(1, 20, 60), rng.random(60) < 0.7
    risk, fold = np.arange(60), np.arange(60) // 30
    table = pd.DataFrame({"row": risk, "fold": fold, "time": time, "event": event, "risk": risk})
    low = risk % 30 < 15
    truth = stats.ecdf(stats.CensoredData.right_censored(time[low], ~event[low])).sf
    x, y = PredictionsDisplay(table).plot().ax_.lines[0].get_data()
    assert_allclose(y, truth.evaluate(x))


def test_survival_curves_have_greenwoods_bands_and_the_rows_at_risk(rng):
    time, event = rng.integers(1, 20, 60), rng.random(60) < 0.7
    table = pd.DataFrame({"row": range(60), "fold": 1, "time": time, "event": event})
    ax = PredictionsDisplay(table.assign(risk=range(60))).plot().ax_
    truth = stats.ecdf(stats.CensoredData.right_censored(time[:30], ~event[:30])).sf
    with np.errstate(all="ignore"), ignoring(RuntimeWarning):
        band = truth.confidence_interval(method="log-log")
    corners = ax.collections[0].get_paths()[0].vertices
    for bound in (band.low, band.high):
        assert np.abs(corners[:, 1] - bound.evaluate(10)).min() < 1e-4
    counts = [text for text in ax.texts if text.get_text().isdigit()]
    low = counts[: len(counts) // 2]
    assert [int(text.get_text()) for text in low] == [sum(time[:30] >= t.xy[0]) for t in low]


def test_weights_are_not_shown_as_numbers_of_rows():
    observed, predicted = pd.Categorical([*"aabb"]), pd.Categorical([*"abbb"])
    table = pd.DataFrame({"row": range(4), "observed": observed, "predicted": predicted})
    ax = PredictionsDisplay(table.assign(weight=[300, 100, 1, 1])).plot().ax_
    assert [text.get_text() for text in ax.texts] == ["75.0%", "25.0%", "0.0%", "100.0%"]
    assert ax.get_title("right") == "4 held-out rows"


def test_a_series_is_drawn_against_its_dates(rng):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "heat": rng.normal(size=90)})
    y = 3 * X["heat"] + rng.normal(size=90)
    model = SDRRegressor(time="day", cv=2).fit(X, y)
    display = PredictionsDisplay(Assessment(model, X, y).predictions).plot(kind="series")
    days, observed = display.ax_.lines[0].get_data()
    assert list(days) == list(X["day"][-len(days) :])
    assert_allclose(observed, y[-len(days) :])
