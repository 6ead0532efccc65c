"""A figure is what new rows will show, noise is no signal, and a signal is no noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold

from ordsdr import SDR, SIR, SDRClassifier, SDRRegressor, SDRSurvival, compare
from ordsdr.core.heldout.series import serial_design_effect
from ordsdr.errors import GrossResponseWarning
from ordsdr.evaluation.assessment import Assessment

pytestmark = pytest.mark.filterwarnings("ignore::ordsdr.errors.NoSignalWarning")


def drifting(rng, n_rows, n_columns):
    return lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(n_rows + 50, n_columns)), axis=0)[50:]


def dated(series):
    return (
        pd.DataFrame(series).add_prefix("x").assign(day=pd.date_range("2020", periods=len(series)))
    )


def test_two_drifting_series_have_bartletts_design_effect(rng):
    first, second = drifting(rng, 50_000, 2).T[:, :, None]
    assert serial_design_effect(first, second) == pytest.approx((1 + 0.81) / (1 - 0.81), rel=0.1)
    assert serial_design_effect(first, rng.normal(size=(50_000, 1))) == pytest.approx(1, abs=0.1)


def test_unrelated_drifting_series_show_no_signal_unless_time_is_ignored(rng):
    draws = [(dated(own[:, 1:]), own[:, 0]) for own in (drifting(rng, 300, 7) for _ in range(5))]
    models = [SDR(cv=3).fit(*own) for own in draws]

    assert sum(model.has_signal_ for model in models) <= 1
    assert np.mean([model.cv_r2_ for model in models]) < 0.1
    assert {model.summary().attrs["held out"] for model in models} == {"later rows, along day"}
    assert SDR(time=None, cv=3).fit(*draws[0]).has_signal_


# A drifting column leaves its earlier range.
@pytest.mark.filterwarnings("ignore::ordsdr.errors.ShiftWarning")
def test_a_series_is_forecast_as_claimed_in_any_order_of_the_rows(rng):
    X = dated(drifting(rng, 300, 3))
    y = 0.02 * np.arange(300) + X["x0"] + 0.3 * rng.normal(size=300)
    order = rng.permutation(250)
    model, shuffled = (SDR().fit(X.iloc[own], y.iloc[own]) for own in (np.arange(250), order))
    found = 1 - np.mean((model.predict(X[250:]) - y[250:]) ** 2) / np.mean(
        (y[:250].mean() - y[250:]) ** 2
    )

    assert found > 0.9
    assert model.cv_r2_ == pytest.approx(found, abs=0.1)
    np.testing.assert_allclose(shuffled.predict(X), model.predict(X), atol=1e-6)
    assert "on later rows" in Assessment(model, X[:250], y[:250]).conclusion.headline


def test_a_date_of_birth_changes_nothing(rng):
    age = rng.uniform(20, 90, 600)
    X = pd.DataFrame({"born": pd.Timestamp("2025") - pd.to_timedelta((365 * age).round(), "D")})
    X["dose"] = rng.normal(size=600)
    y = (age / 30 - 2) ** 2 + (age > 65) + X["dose"] + 0.3 * rng.normal(size=600)
    default, told = (SDR(time=time, cv=2).fit(X, y) for time in ("auto", None))
    assert default.cv_r2_ == told.cv_r2_


def test_compare_follows_the_time_and_the_folds_of_a_tuned_fit(rng):
    X = np.c_[np.arange(120), rng.normal(size=(120, 2))]
    result = compare([SDRRegressor(1, time=0, cv=2, prepare=None)], X, X[:, 1])
    rows = result.predictions.query("method == 'SDRRegressor'").groupby("fold")["row"]
    assert (rows.min().tolist(), rows.max().tolist()) == ([40, 80], [79, 119])
    shuffled = compare([SDRRegressor(1, cv=KFold(3), prepare=None)], X, X[:, 1])
    assert shuffled.predictions["fold"].max() == 3


@pytest.mark.parametrize(("time", "message"), [("when", "but the columns are"), ("site", "text")])
def test_a_time_that_is_no_column_of_dates_or_numbers_is_refused(rng, time, message):
    X = pd.DataFrame({"x": rng.normal(size=40), "site": ["north", "south"] * 20})
    with pytest.raises(ValueError, match=message):
        SDR(time=time).fit(X, X["x"])


def test_the_best_of_many_candidates_on_wide_noise_is_reported_as_noise(rng):
    y = np.arange(40) % 2
    models = [SDR(prepare=None, cv=3).fit(rng.normal(size=(40, 400)), y) for _ in range(12)]
    areas = [float(model.summary().attrs["held-out AUC"]) for model in models]

    assert sum(model.has_signal_ for model in models) <= 1
    assert np.mean(areas) == pytest.approx(0.5, abs=0.07)
    assert np.std(areas) > 0.02  # each was measured


def test_a_weak_signal_in_a_large_table_of_levels_is_found_and_beats_the_base_rate(rng):
    X = rng.integers(3, size=(60_000, 3))
    chances = 0.3 + 0.03 * X[:, 0]
    y = rng.random(60_000) < chances
    model = SDRClassifier(1, kernel="sir", rule="lda").fit(X, y)

    assert model.has_signal_
    claimed = float(model.summary().attrs["held-out AUC"])
    assert claimed == pytest.approx(roc_auc_score(y, chances), abs=0.01)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.01


def test_censoring_that_depends_on_a_column_is_no_signal(rng):
    found = []
    for _ in range(5):
        X = rng.normal(size=(300, 3))
        time, end = rng.exponential(size=300), rng.exponential(np.exp(1.5 * X[:, 0]))
        y = np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time")
        found.append(SDRSurvival(1, cv=3).fit(X, y))
    assert sum(model.has_signal_ for model in found) <= 1
    assert np.mean([model.cv_concordance_ for model in found]) == pytest.approx(0.5, abs=0.04)


def costs(rng):
    """One patient in seventy is in intensive care, and costs twenty times the rest."""
    X = pd.DataFrame({"age": rng.normal(size=700), "intensive": np.arange(700) % 70 == 0})
    return X, 1000 + 200 * X["age"] + 20_000 * X["intensive"] + 100 * rng.normal(size=700)


def test_an_extreme_response_that_the_columns_explain_is_kept_beside_a_slip(rng):
    X, y = costs(rng)
    y[1] = 1e7
    with pytest.warns(GrossResponseWarning, match=r"explain 1e\+07 in row 1\. "):
        model = SDR(cv=3).fit(X, y)
    assert model.predict(X[X["intensive"]]).mean() == pytest.approx(21_000, rel=0.05)


def test_gross_responses_count_in_the_figure_and_not_in_the_choice(rng):
    X, y = costs(rng)
    with pytest.warns(GrossResponseWarning, match="in row 70"):
        model = SDR(cv=3).fit(X[["age"]], y)
    conclusion = Assessment(model, X[["age"]], y).conclusion
    rest = ~X["intensive"]

    assert model.has_signal_
    assert model.cv_r2_ == pytest.approx(r2_score(y, model.predict(X)), abs=0.01)
    without = model._fitted().figures.without_gross["r2"]
    assert without == pytest.approx(model.score(X[rest], y[rest]), abs=0.02)
    assert f"Without the gross responses: R² {without:.3f}" in conclusion.headline
    assert any("in row 70" in line for line in conclusion.lines)


def test_the_words_of_a_conclusion_follow_its_numbers(rng):
    y = np.arange(45) % 3
    X = rng.normal(size=(45, 3)) + 3 * np.eye(3)[y]
    assessment = Assessment(SIR(1).fit(X, y), X, y)
    own, rival = assessment.figures.values, assessment.figures.rivals["all columns"].values
    assert own["error"] > rival["error"] + 0.1
    assert assessment.conclusion.lines[0].startswith("That is worse")
    assert f"{rival['error']:.1%}" in assessment.conclusion.lines[0]


def test_a_large_real_table_of_levels_beats_the_base_rate_on_new_rows(shared):
    table = pd.read_csv(shared / "data/large/classes_fertility.csv.gz")
    y = table.pop("target")
    model = SDRClassifier(1, kernel="sir", rule="lda").fit(table[::2], y[::2])
    chances, is_second = model.predict_proba(table[1::2])[:, 1], y[1::2] == model.classes_[1]
    assert np.mean((chances - is_second) ** 2) < 0.97 * is_second.var()
