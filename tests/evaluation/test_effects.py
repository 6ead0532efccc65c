import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from ordsdr import SDR, SIR, Preparer, SDRClassifier, SDRRegressor, signature
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.effects import Effects
from ordsdr.plot import EffectsDisplay


@pytest.fixture(scope="module")
def trial():
    """Weight rises with the response when taken alone, and lowers it at a given height."""
    rng, n = np.random.default_rng(0), 320
    X = pd.DataFrame({"height": rng.normal(size=n), "dose": rng.uniform(0, 4, n)})
    X["weight"] = X["height"] + 0.5 * rng.normal(size=n)
    X["site"] = rng.choice(["north", "south", "west"], n)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "D")
    X["test"] = np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n))
    y = 4 * X["height"] - 2 * X["weight"] - (X["dose"] - 2) ** 2 + 3 * X["test"].isna()
    y += X["site"].map({"north": 0, "south": 2, "west": -2})
    y += 2 * np.cos(2 * np.pi * (X["day"].dt.weekday - 4) / 7) + 0.2 * rng.normal(size=n)
    return SDRRegressor(cv=3, time=None).fit(X, y), X, y


def test_the_words_give_the_models_direction_and_not_the_marginal_one(trial):
    model, X, y = trial
    effects = Assessment(model, X, y).columns.set_index("column")["effect"].to_dict()
    assert X["weight"].corr(y) > 0.3
    assert effects.pop("day").startswith("highest for Friday")
    assert effects == {
        "height": "rises",
        "weight": "falls",
        "dose": "rises, then falls",
        "site": "highest for south, lowest for west",
        "test": "higher where it is missing",
    }


@pytest.mark.parametrize("column", ["dose", "site"])
def test_the_curve_is_the_mean_prediction_with_the_column_set_to_each_value(trial, column):
    model, X = trial[0], trial[1].head(64)
    display = EffectsDisplay.from_estimator(model, X, column=column)
    means = [model.predict(X.assign(**{column: own})).mean() for own in display.effect.values]
    assert_allclose(display.line_.get_ydata(), means)


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_the_band_has_the_width_of_least_squares_also_when_folds_are_sampled(rng, n_rows):
    X = rng.normal(size=(n_rows, 8))
    y = X.sum(axis=1) + 2 * rng.normal(size=n_rows)
    effects = Assessment(SDRRegressor(1, prepare=None, cv=2).fit(X, y), X, y).effects(range(8))
    slopes = [own.std_errors[-1] / (own.values[-1] - own.values.mean()) for own in effects]
    assert np.sqrt(np.mean(np.square(slopes))) == pytest.approx(2 / n_rows**0.5, rel=0.4)


def test_a_pure_interaction_has_no_direction_of_its_own(rng):
    X = rng.uniform(-1, 1, size=(300, 2))
    model = SDRRegressor(2, prepare=None, cv=2).fit(csr_array(X), X[:, 0] * X[:, 1])
    assert Effects(model, csr_array(X)).of([0])[0].direction == "depends on other columns"


def test_a_fold_change_of_counts_is_free_of_the_depth(rng):
    y = np.repeat(["healthy", "tumour"], 20)
    means = np.tile(np.geomspace(100, 3000, 120), (40, 1))
    means[20:, 30] *= 8
    X = rng.poisson(means * np.where(y == "tumour", 3, 1)[:, None])
    model = SDRClassifier(max_features=5, prepare=Preparer(counts="log"), cv=2).fit(X, y)
    gene = signature(model, X, y).loc[30]
    assert (gene["high_in"], gene["effect"]) == ("tumour", "rises")
    assert gene["log2_fold_change"] == pytest.approx(3, abs=0.15)


def test_too_few_directions_are_said_to_do_worse(rng):
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + X[:, 1] ** 2 + 0.1 * rng.normal(size=300)
    assessment = Assessment(SDR(2, cv=2).fit(X, y), X, y)
    one = assessment.by_dimension[1].values["r2"]
    assert 0.15 < one < 0.8  # the line alone explains a third, and the square two thirds
    said = f"Fewer directions did clearly worse: the best model with 1 gives R² {one:.3f}."
    assert said in assessment.conclusion.lines


def test_what_has_no_effect_to_draw_is_refused(trial):
    model, X, y = trial
    with pytest.raises(ValueError, match="but the columns are"):
        EffectsDisplay.from_estimator(model, X, column="age")
    with pytest.raises(ValueError, match="not a tuned fit"):
        EffectsDisplay.from_estimator(SIR(), X, y)


def test_a_class_that_one_fold_lacks_leaves_importances_and_bands_whole(rng):
    X = rng.normal(size=(100, 2))
    y, groups = np.r_[2, 2, X[2:, 0] > 0], np.arange(100) // 5
    assessment = Assessment(SDR(cv=2).fit(X, y, groups=groups), X, y, groups=groups)
    assert assessment.columns["column"].iloc[0] == "x0"
    assert np.isfinite(assessment.effects([0])[0].std_errors).all()


def test_a_gene_has_a_direction_even_where_every_row_is_certain(rng):
    X, y = rng.normal(size=(40, 2000)), np.arange(40) % 2
    X[:, :200] += 2 * y[:, None]
    effects = Effects(SDRClassifier(screening=None, cv=2).fit(X, y), X).of(range(5))
    assert {own.direction for own in effects} == {"rises"}


def test_a_difference_between_classes_is_adjusted_for_the_batch(rng):
    y, batch = np.arange(60) % 2, np.arange(60) % 6 > 1
    batch[:12:2] = False
    X = pd.DataFrame({"gene": y - 9 * batch + 0.1 * rng.normal(size=60), "batch": 1 * batch})
    X["idle"] = rng.normal(size=60)
    model = SDRClassifier(max_features=1, adjust="batch", cv=2).fit(X, y)
    gene = signature(model, X, y).loc[0]
    assert X["gene"][y == 1].mean() < X["gene"][y == 0].mean()
    assert (gene["high_in"], gene["difference"]) == (1, pytest.approx(1, abs=0.1))
