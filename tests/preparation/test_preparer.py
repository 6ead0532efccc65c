"""The laws that a whole preparation obeys."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from ordsdr import SIR, Preparer
from ordsdr.errors import held_warnings
from ordsdr.preparation import Options, learn_preparation, read_columns

SETTINGS = [{}, {"skew": "normal"}, {"adjust": ["site", "height"]}]


@pytest.fixture
def messy(rng):
    n = 300
    X = pd.DataFrame(
        {
            "height": rng.normal(170, 9, n),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
            "weight": np.r_[9999, rng.normal(70, 9, n - 1)],
            "site": rng.choice(["a", "b", "c"], n),
            "town": [f"t{k}" for k in rng.zipf(1.5, n)],
            "seen": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    with held_warnings():
        yield X


def prepared(X, **options):
    return Preparer(**options).set_output(transform="pandas").fit_transform(X)


def test_it_passes_the_checks_of_scikit_learn():
    with held_warnings():
        check_estimator(Preparer(), on_skip=None)


@pytest.mark.parametrize("options", SETTINGS)
def test_the_order_of_rows_and_columns_does_not_matter(options, messy):
    Z = prepared(messy, **options)
    shuffled = prepared(messy.sample(frac=1, random_state=0).iloc[:, ::-1], **options)
    assert_allclose(shuffled.loc[Z.index, Z.columns], Z, atol=1e-9)
    assert_array_equal(Preparer(**options).fit(messy).transform(messy), Z)


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1, 1e8), (-3, 2)])
def test_units_do_not_matter(options, scale, shift, messy):
    numbers = messy.select_dtypes("number")
    Z, other = (
        prepared(messy, **options),
        prepared(messy.assign(**numbers * scale + shift), **options),
    )
    assert_allclose(Z.corrwith(other).abs(), 1, atol=1e-6)


@pytest.mark.parametrize("options", SETTINGS)
def test_a_fold_learns_what_its_rows_alone_would(options, messy):
    columns, rows = read_columns(messy), np.arange(300) % 3 > 0
    preparation, Z = learn_preparation(columns.take(rows), Options(**options))
    alone = Preparer(**options).fit(messy[rows])
    assert_allclose(Z, alone.transform(messy[rows]))
    assert_allclose(preparation.apply(columns.take(~rows)), alone.transform(messy[~rows]))
    weighted = Preparer(**options).fit_transform(messy, sample_weight=7.0 * rows)
    assert_allclose(weighted, alone.transform(messy), atol=1e-9)


@pytest.mark.parametrize("options", [*SETTINGS, {"counts": "log"}])
def test_counts_are_repeated_rows(options, messy, rng):
    counts = rng.integers(5, size=len(messy))
    counted = Preparer(**options, weighting="counts").fit_transform(messy, sample_weight=counts)
    repeated = Preparer(**options).fit(messy.loc[messy.index.repeat(counts)])
    assert_allclose(counted, repeated.transform(messy), atol=1e-9)


def test_counted_rows_make_levels_frequent():
    X = pd.DataFrame({"k": list("abc")})
    assert_array_equal(Preparer(weighting="counts").fit_transform(X, None, [40, 50, 60]), np.eye(3))


def test_the_options_worth_trying_follow_the_columns(rng):
    def tried(X):
        found = Options(skew="auto").candidates(read_columns(X))
        return [own.counts or (own.skew, own.outliers) for own in found]

    counts, plain = rng.poisson(rng.lognormal(2, 1.5, 60) * rng.gamma(4, size=(200, 60))), "keep"
    normal = np.c_[rng.normal(size=(200, 3)), rng.random(200) < 0.05]
    assert tried(normal) == [(plain, plain)]
    assert tried(counts[:, :5]) == [(plain, plain), ("normal", plain)]
    assert tried(counts) == ["log", "clr"]
    assert tried(sparse.csr_array(counts)) == ["log"]
    normal[7, 0] = 999
    assert tried(normal) == [(plain, "clip"), (plain, plain), ("normal", plain)]


def test_three_gross_cells_cost_a_clipping_pipeline_almost_nothing(rng):
    X = rng.normal(size=(900, 5))
    y, spoilt = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=900), X[:400].copy()
    spoilt[[5, 150, 333], [0, 0, 1]] = 999, -30, 20
    model = make_pipeline(Preparer(outliers="clip"), SIR(1), LinearRegression())
    with held_warnings():
        clean, dirty = (
            model.fit(own, y[:400]).score(X[400:], y[400:]) for own in (X[:400], spoilt)
        )
    assert dirty > clean - 0.03


def test_unrelated_labels_stay_at_chance_even_if_they_follow_the_batch(rng):
    y = np.arange(400) % 2
    batch = np.where(rng.random(400) < 0.9, y, 1 - y)
    X = pd.DataFrame(rng.normal(size=(400, 60)) + np.outer(batch, rng.normal(0, 2, 60)))
    X = X.assign(batch=batch, town=[f"t{k}" for k in rng.integers(70, size=400)])

    def auc(**options):
        model = make_pipeline(Preparer(**options), SIR(1), LinearDiscriminantAnalysis())
        with held_warnings():
            return cross_val_score(model, X, y, scoring="roc_auc").mean()

    assert auc() > 0.8
    assert auc(adjust="batch") == pytest.approx(0.5, abs=0.08)


def test_the_notes_and_the_names_say_what_was_done(messy):
    preparer = Preparer(skew="normal").fit(messy.assign(id=range(300), **{"site=a": 0.5}))
    assert {"Left out as identifiers: 'id'.", "Read as dates: 'seen'."} <= set(preparer.notes_)
    assert "Skewed, and mapped to normal scores: 'income', 'weight'." in preparer.notes_
    names = preparer.get_feature_names_out()
    assert len(set(names)) == len(names)
    with pytest.raises(ValueError, match="skew='log' is not one of 'keep', 'normal'"):
        Preparer(skew="log").fit(messy)
