"""The default tests, on the columns that mislead the classical ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.signal import lfilter

from ordsdr import DR, PHD, SAVE, SDR, SIR, OrderedPCA
from ordsdr.errors import held_warnings
from ordsdr.inference import inputs
from ordsdr.inference.robust.regression import DeletableRegression

TOOLS = ["dimension_tests", "coordinate_tests", "ordering_test"]


def draw(columns, rng, n=300, p=6):
    normal = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) / np.sqrt(2)
    if columns == "lognormal":
        return np.exp(normal)
    if columns == "heavy tails":
        return normal / np.sqrt(rng.chisquare(3, size=(n, 1)) / 3)
    return np.column_stack([normal[:, :2], normal[:, 2:] > 2])


def rejected(model, X, y, weights=None, **options):
    """Return which nulls of dimension, which columns and which ranks are rejected."""
    model.fit(X, y, weights)
    tables = (getattr(model, tool)(X, y, weights, **options) for tool in TOOLS)
    return [table["p_value"].to_numpy() <= 0.05 for table in tables]


@pytest.mark.parametrize("columns", ["lognormal", "heavy tails", "rare"])
def test_one_direction_and_one_column_are_found_and_no_more(columns, rng):
    false = np.zeros(3)
    for _ in range(20):
        X = draw(columns, rng)
        nulls, kept, ranks = rejected(DR(), X, X[:, 0] + 0.5 * rng.normal(size=300))
        assert nulls[0] & kept[0] & ranks.any()
        false += nulls[1], kept[1:].mean(), ranks.sum() > 1

    assert (false <= 2).all()


@pytest.mark.parametrize("model", [SIR(), PHD(), OrderedPCA()], ids=repr)
@pytest.mark.parametrize("columns", ["heavy tails", "rare"])
def test_a_symmetric_effect_is_found_whatever_the_method(columns, model, rng):
    X = draw(columns, rng, n=500)
    y = X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=500)
    model.fit(X, y)

    assert model.dimension_tests(X, y).attrs["dimension at level 5%"] == "2"
    assert model.coordinate_tests(X, y).query("p_adjusted < 0.01")["column"].tolist() == [
        "x0",
        "x1",
    ]


def censored(rng, effect, n=300):
    """x0 has this effect on the log hazard, and x1 decides who is censored."""
    X = rng.normal(size=(n, 4))
    times, ends = rng.exponential(size=(2, n)) * np.exp([-effect * X[:, 0], -1.5 * X[:, 1]])
    return X, np.rec.fromarrays([times <= ends, np.minimum(times, ends)], names="event,time")


@pytest.mark.parametrize("effect", [0, 1])
def test_a_column_that_decides_the_censoring_is_no_finding(effect, rng):
    false = np.zeros(3)
    for model in [SIR()] * 7 + [SDR()]:
        with held_warnings():
            nulls, kept, ranks = rejected(model, *censored(rng, effect))
        assert not effect or nulls[0] & kept[0] & ranks.any()
        false += nulls[effect], kept[1], ranks.sum() > effect

    assert (false <= 1).all()


@pytest.mark.parametrize(
    ("tool", "kind"), [*zip(TOOLS, ["general", "normal", "permutation"], strict=True)]
)
def test_the_classical_tests_refuse_censored_times(tool, kind, rng):
    X, y = censored(rng, 1)

    with pytest.raises(ValueError, match="who is censored"):
        getattr(SIR().fit(X, y), tool)(X, y, kind=kind)


def test_drifting_series_are_tested_and_resampled_in_blocks_of_time(rng):
    false = np.zeros(3)
    for y, *columns in lfilter([1], [1, -0.9], rng.normal(size=(4, 5, 300))):
        X = pd.DataFrame(np.transpose(columns), columns=[*"abcd"])
        X["day"], model = pd.date_range("2020-01-01", periods=300), SDR()
        with held_warnings():
            nulls, kept, ranks = rejected(model, X, y)
        false += nulls[0], kept.mean(), ranks.any()

    assert (false <= 1).all()
    assert "blocks of time" in model.bootstrap(X, y, n_resamples=5).attrs["resamples"]


def test_a_noisy_echo_of_a_wave_adds_nothing_unless_y_follows_the_echo(rng):
    found = np.zeros(2)
    for X in rng.normal(size=(30, 400, 4)):
        wave = np.sin(3 * X[:, 0])
        X[:, 1] = wave + 0.3 * X[:, 1]
        for k, mean in enumerate([wave, X[:, 1]]):
            y = mean + 0.3 * rng.normal(size=400)
            found[k] += SIR().fit(X, y).coordinate_tests(X, y, columns=[1])["p_value"][0] < 0.05

    assert found[0] <= 4 < found[1] == 30


def test_columns_keep_their_level_on_skewed_noise_with_few_rows_each(rng):
    p_values = []
    for X, y in zip(rng.normal(size=(10, 150, 30)), rng.exponential(size=(10, 150)), strict=True):
        p_values += SIR().fit(X, y).coordinate_tests(X, y)["p_value"].tolist()

    assert np.mean(np.array(p_values) < 0.05) < 0.07


def test_a_shrunk_fit_is_tested(rng):
    false = np.zeros(2)
    for _ in range(10):
        X, model = draw("lognormal", rng, n=90, p=25), SIR()
        nulls, kept, ranks = rejected(model, X, X[:, 0] + 0.3 * rng.normal(size=90))
        assert (model.shrinkage_ > 0) & nulls[0] & ranks[0]
        false += nulls[1], kept[1:].mean()

    assert (false <= 1).all()


def test_relative_weights_make_no_noise_significant_and_their_scale_is_idle(rng):
    false = np.zeros(3)
    for _ in range(20):
        X, y, weights = rng.normal(size=(200, 4)), rng.normal(size=200), rng.lognormal(4, 1, 200)
        nulls, kept, ranks = rejected(SIR(), X, y, weights)
        false += nulls[0], kept.mean(), ranks.any()

    assert (false <= 2).all()
    for tool in TOOLS:
        tables = (getattr(SIR().fit(X, y, w), tool)(X, y, w) for w in (weights, weights / 1000))
        assert_frame_equal(*tables)


def test_weights_choose_the_population_that_is_tested(rng):
    X, second = rng.normal(size=(600, 4)), np.arange(600) % 2 == 1
    y = np.where(second, X[:, 1], X[:, 0]) + 0.5 * rng.normal(size=600)
    weights = np.where(second, 1, 1e-3)

    table = SIR().fit(X, y, weights).coordinate_tests(X, y, weights)

    assert table.query("p_adjusted < 0.01")["column"].tolist() == ["x1"]


def test_groups_count_once_and_still_show_a_real_effect(rng):
    groups = np.repeat(np.arange(100), 5)
    X = rng.normal(size=(100, 8))[groups] + 0.1 * rng.normal(size=(500, 8))
    y = X[:, 0] + rng.normal(size=100)[groups] + 0.1 * rng.normal(size=500)

    nulls, kept, ranks = rejected(SIR(), X, y, groups=groups)

    assert (nulls.sum(), ranks.sum(), kept[0]) == (1, 1, True)
    assert kept.sum() <= 2 < rejected(SIR(), X, y)[1].sum()


def test_equal_rows_are_separate_observations(rng):
    X = rng.integers(2, size=(400, 3))
    y = rng.random(400) < 0.3 + 0.4 * X[:, 0]
    order = np.lexsort([y, *X.T])

    assert rejected(SIR(), X[order], y[order])[0].tolist() == [True, False, False]
    assert not rejected(SIR(), X[order], rng.permutation(y))[0].any()


@pytest.mark.parametrize("tool", TOOLS)
def test_units_and_the_order_of_rows_and_columns_change_nothing(tool, curved, rng):
    (X, y), rows = curved, rng.permutation(400)
    other = (X * [1e-6, 1, -1e6, 1, 1] + [0, 1e4, 0, 0, 0])[rows, ::-1]

    before, after = (
        getattr(DR().fit(A, b), tool)(A, b)["statistic"] for A, b in ((X, y), (other, y[rows]))
    )

    assert_allclose(before, after[::-1] if tool == "coordinate_tests" else after, atol=0.01)


def test_a_column_that_the_others_determine_is_tested_only_in_its_set(rng):
    level = rng.integers(3, size=300)
    X = np.column_stack([np.eye(3)[level], np.ones(300), rng.normal(size=300)])
    y = level + rng.normal(size=300)

    table = SIR().fit(X, y).coordinate_tests(X, y, columns=[[0, 1, 2], 0, 3])

    assert table["df"].tolist() == [4, 0, 0]
    assert (table["p_value"] < 1e-10).tolist() == [True, False, False]


def test_a_rare_class_is_spared_when_many_rows_are_thinned(rng, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_ROWS", 400)
    X, y = rng.normal(size=(20_000, 3)), np.arange(20_000) % 400 == 1
    X[y, 0] += 1.5
    model = SIR().fit(X, y)

    assert 3 < model.dimension_tests(X, y)["statistic"][0] < 10
    assert model.ordering_test(X, y)["p_value"][0] < 0.01


def test_a_gross_response_hides_nothing(curved):
    X, y = curved[0], np.append(1e12, curved[1][1:])

    assert DR().fit(X, y).dimension_tests(X, y).attrs["dimension at level 5%"] == "2"


def test_a_signal_among_many_sparse_columns_is_found(rng):
    X = sparse.random_array((120, 400), density=0.05, random_state=rng).toarray()
    y = np.arange(120) % 2
    X[:, :8] += y[:, None] * (rng.random((120, 8)) < 0.5)
    X = sparse.csr_array(X)

    assert SIR().fit(X, y).dimension_tests(X, y).attrs["dimension at level 5%"] == "1"


def test_the_tools_agree_on_college(shared):
    table = pd.read_csv(shared / "data" / "tables" / "college.csv.gz")
    X, y = pd.get_dummies(table.iloc[:, :-1], drop_first=True).astype(float), table["Apps"]
    found = []
    for model in DR().fit(X, y), SAVE().fit(X, y):
        found.append(int(model.dimension_tests(X, y).attrs["dimension at level 5%"]))
        found.append((model.ordering_test(X, y)["p_value"] <= 0.05).sum())
        found += model.dimension_estimates(X, y, n_resamples=30).attrs.values()

    assert max(found) - min(found) <= 1
    assert max(found) <= 3


def test_deleting_a_copy_leaves_the_regression_accurate(rng):
    for X, targets in zip(
        rng.normal(size=(5, 2000, 12)), rng.normal(size=(5, 2000, 1)), strict=True
    ):
        x = X[:, 0]
        terms = np.c_[X, x, x * x, x * x, x * x, x * X[:, 1], x * X[:, 1]]
        uses = np.eye(13, dtype=bool)[[*range(13), 0, 12, 12, 0, 12]]
        uses[15, 0] = True  # the product of the column and its copy
        regression = DeletableRegression(terms, uses)
        regression.drop(np.array([12]))

        kept = terms[:, ~uses[:, [5, 12]].any(axis=1)]
        expected = targets - kept @ np.linalg.lstsq(kept, targets)[0]
        assert_allclose(regression.residuals(targets, np.array([5])), expected, atol=1e-7)


def test_leaving_terms_out_equals_a_regression_without_them(rng):
    terms, targets = rng.normal(size=(50, 6)), rng.normal(size=(50, 2))
    regression = DeletableRegression(terms, np.eye(3, dtype=bool)[[0, 0, 1, 2, 2, 2]])
    regression.drop(np.array([1]))

    kept = terms[:, :2]
    expected = targets - kept @ np.linalg.lstsq(kept, targets)[0]
    assert_allclose(regression.residuals(targets, np.array([2])), expected, atol=1e-7)
