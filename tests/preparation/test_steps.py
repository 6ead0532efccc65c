"""Each step against a closed form or a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from ordsdr import Preparer
from ordsdr.errors import FitWarning, GrossCellWarning, held_warnings
from ordsdr.preparation import Options, learn_preparation, read_columns


def framed(**options):
    return Preparer(**options).set_output(transform="pandas")


def test_gaps_get_the_training_mean_and_an_indicator_if_there_are_enough(rng):
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["many", "one", "none"]).assign(
        empty=np.nan
    )
    X.loc[:19, "many"] = X.loc[50, "one"] = np.nan
    preparer = framed().fit(X)
    Z = preparer.transform(X)
    assert list(Z) == ["many", "many (missing)", "one", "none"]
    assert_array_equal(preparer.sources_, [0, 0, 1, 2])
    assert_array_equal(Z["many (missing)"], X["many"].isna())
    assert_array_equal(Z["many"][20:], X["many"][20:])
    assert_allclose(preparer.transform(X[:1] * np.nan).iloc[0, [0, 2, 3]], X.mean()[:3])


@pytest.mark.parametrize(
    ("draw", "gross"),
    [
        (lambda rng: rng.normal(170, 10, 400), [1700, -999, 1e300]),
        (lambda rng: rng.lognormal(size=400), [999, 999, 9999]),
        (lambda rng: 1.0 * (rng.random(400) < 0.1), [99, 99, 999]),
        (lambda rng: 1.0 * (np.arange(400) % 50 == 9), [999, 999, 9999]),
    ],
    ids=["normal", "lognormal", "flag", "rare flag"],
)
def test_gross_cells_are_named_and_kept_or_drawn_in_on_their_side(draw, gross, rng):
    X = pd.DataFrame({"x": draw(rng)}, index=[f"s{k}" for k in range(400)])
    sound = X["x"].to_numpy()[3:]
    X.iloc[:3, 0] = gross
    with pytest.warns(GrossCellWarning, match=f"{gross[0]} in row 's0', column 'x'"):
        preparer = Preparer().fit(X)
    assert preparer.gross_cells_["row"].tolist() == ["s0", "s1", "s2"]
    with pytest.warns(GrossCellWarning, match="used as they are.*row 's1'"):
        assert_array_equal(preparer.transform(X), X)
    with pytest.warns(GrossCellWarning, match="drawn in"):
        clipped = Preparer(outliers="clip").fit_transform(X)
    assert_array_equal(clipped, X.clip(sound.min(), sound.max()))


def test_a_column_without_an_outlier_gets_no_bound():
    preparer = Preparer(outliers="clip").fit(np.resize(np.arange(2015.0, 2021), (300, 1)))
    with pytest.warns(GrossCellWarning):
        assert_array_equal(preparer.transform([[2030], [9999]])[:, 0], [2030, 9999])


def test_honest_heavy_tails_keep_their_values(rng):
    shape = (400, 200)
    for X in (
        rng.lognormal(size=shape),
        rng.lognormal(0, 2, shape),
        rng.lognormal(size=shape) * (rng.random(shape) < 0.1),
        rng.poisson(0.1, shape),
        rng.choice([0, 1, 6, 9], shape, p=[0.7, 0.28, 0.01, 0.01]),
        rng.random(shape) < 0.01,
    ):
        with held_warnings():
            assert Preparer().fit(X).gross_cells_["column"].nunique() <= 6


def test_real_tables_have_gross_cells_only_where_they_hold_codes(shared):
    found = set()
    for path in [*(shared / "data/suite").glob("*.gz"), *(shared / "data/tables").glob("*.gz")]:
        with held_warnings() as caught:
            Preparer().fit(pd.read_csv(path).iloc[:, :-1])
        if any(isinstance(warning, GrossCellWarning) for warning in caught):
            found.add(path.name.removesuffix(".csv.gz"))
    # A BI-RADS grade of 55, housing costs of three times the income, and codes such as 999999.4.
    assert (
        {"classes_mammographic", "loanapp"} <= found <= {"classes_mammographic", "loanapp", "hmda"}
    )


def test_rare_and_unseen_levels_are_pooled():
    X = pd.DataFrame({"k": ["a"] * 50 + ["b"] * 40 + list("cdefg") + [None] * 5})
    Z = framed().fit(X).transform(pd.DataFrame({"k": ["a", "B", "c", "new", None]}))
    assert list(Z) == ["k=a", "k=b", "k (other)", "k (missing)"]
    assert_array_equal(Z, np.eye(4)[[0, 1, 2, 2, 3]])


def test_the_one_row_of_a_level_cannot_be_told_from_the_average():
    Z = Preparer().fit_transform(pd.DataFrame({"k": [*"aaaabbbbbc" * 10, "Iceland"]}))
    assert_allclose(Z[-1], [0.4, 0.5, 0.1])


def test_ordered_categories_keep_their_order_also_as_plain_text():
    grades = pd.Categorical(["top", "low"] * 20, ["low", "mid", "top"], ordered=True)
    preparer = Preparer().fit(pd.DataFrame({"grade": grades}))
    new = pd.DataFrame({"grade": ["top", "mid", "low"]})
    assert_array_equal(preparer.transform(new), [[2], [1], [0]])


def test_many_levels_stay_usable_and_no_row_sees_its_own_response(rng):
    codes, effects = rng.integers(200, size=4000), rng.normal(size=200)
    columns = read_columns(pd.DataFrame({"zip": [f"z{code}" for code in codes]}))
    train, test = columns.take(slice(3000)), columns.take(slice(3000, None))
    y = effects[codes[:3000]] + rng.normal(size=3000)

    preparation, _ = learn_preparation(train, Options(), y=y)
    assert np.corrcoef(preparation.apply(test).T, effects[codes[3000:]])[0, 1] > 0.94
    assert learn_preparation(train, Options())[1].shape[1] >= 195

    labels = rng.permutation(np.array(["a", "b"] * 1500))
    preparation, Z = learn_preparation(train, Options(), y=labels)
    assert abs(np.corrcoef(Z.T, labels == "b")[0, 1]) < 0.06
    assert np.corrcoef(preparation.apply(train).T, labels == "b")[0, 1] > 0.2  # what was avoided


def test_a_date_gives_a_trend_and_the_cycles_that_it_spans():
    days = pd.date_range("2020-01-06", periods=200, freq="7D")
    preparer = framed().fit(pd.DataFrame({"day": days}))
    Z = preparer.transform(
        pd.DataFrame({"day": pd.to_datetime(["2021-07-01", "2024-07-01", "2200-07-01"])})
    )
    assert list(Z) == ["day", "day (year sine)", "day (year cosine)"]
    assert Z["day"][1] - Z["day"][0] == 1096
    assert Z["day"][2] - Z["day"][1] == 64282
    assert_allclose(Z["day (year cosine)"], -1, atol=0.01)


def test_normal_scores_undo_a_log_and_leave_other_columns_alone(rng):
    z = rng.normal(size=2000)
    X = np.c_[np.exp(z), z, z > 2, np.exp(z) * (z > 1)]
    preparer = Preparer(skew="normal").fit(X)
    Z = preparer.transform(X)
    assert np.abs(Z[:, 0] - z).mean() < 0.05
    assert_array_equal(Z[:, 1:3], X[:, 1:3])
    assert_allclose(Z[z <= 1, 3], stats.norm.ppf((z <= 1).mean() / 2))

    grid = np.zeros((500, 4))
    grid[:, 0] = np.linspace(-5, 3 * X[:, 0].max(), 500)
    mapped = preparer.transform(grid)[:, 0]
    assert (np.diff(mapped) > 0).all()
    assert np.abs(mapped).max() < 5


@pytest.fixture
def counts(rng):
    X = rng.poisson(rng.lognormal(size=(120, 1)) * rng.lognormal(size=12) + 0.5)
    X[3:, 4] = 0
    return X


def test_log_counts_have_a_common_library_size_and_stay_sparse(counts):
    totals = counts.sum(axis=1, keepdims=True)
    expected = np.delete(np.log1p(counts / totals * np.median(totals)), 4, axis=1)
    assert_allclose(Preparer(counts="log").fit_transform(counts), expected)
    preparer = Preparer(counts="log").fit(sparse.csc_matrix(counts))
    Z = preparer.transform(sparse.coo_array(counts))
    assert Z.format == "csr"
    assert_allclose(Z.toarray(), expected)


def test_log_ratios_sum_to_zero_and_ignore_depth_and_other_columns(counts, rng):
    X = pd.DataFrame(counts).assign(bmi=rng.normal(25, 2, 120))
    preparer = Preparer(counts="clr").fit(X)
    Z = preparer.transform(X)
    assert_allclose(Z[:, :-1].sum(axis=1), 0, atol=1e-12)
    assert_allclose(preparer.transform((X * 1000).assign(bmi=X["bmi"])), Z)
    assert_array_equal(Z[:, -1], X["bmi"])
    with pytest.raises(ValueError, match="negative"):
        Preparer(counts="log").fit(-1.0 - counts)


@pytest.mark.parametrize("batches", [["x", "y", "z"], [1, 2, 3]])
def test_adjusting_leaves_the_residuals_of_weighted_least_squares(batches, rng):
    batch, age, weights = np.arange(90) % 3, rng.normal(50, 9, 90), rng.uniform(1, 3, 90)
    genes = rng.normal(size=(90, 4)) + np.array([0, 5, -1])[batch, None] + age[:, None] / 9
    X = pd.DataFrame(genes).assign(batch=np.array(batches)[batch], age=age, lab=batch == 1)
    design, root = np.c_[np.eye(3)[batch], age], np.sqrt(weights[:60, None])
    effects = np.linalg.lstsq(root * design[:60], root * genes[:60])[0]
    expected = genes - design @ effects + np.average(genes[:60], 0, weights[:60])

    preparer = Preparer(adjust=["batch", "age"]).fit(X[:60], sample_weight=weights[:60])

    assert_allclose(preparer.transform(X), expected)  # the lab is all batch, so it is gone
    with pytest.warns(FitWarning, match="'9' in the covariate 'batch'"):
        new = preparer.transform(X.assign(batch=9, age=np.average(age[:60], 0, weights[:60])))
    assert_allclose(new, genes, atol=0.2)


def test_a_gap_takes_no_part_in_its_batchs_effect_and_is_typical_afterwards(rng):
    batch = np.arange(200) % 2
    X = pd.DataFrame({"x": rng.normal(size=200) + 10 * batch, "batch": batch})
    X.loc[:60:2, "x"] = np.nan
    by_batch = X.groupby("batch")["x"]
    expected = (X["x"] - by_batch.transform("mean")).fillna(0) + by_batch.mean().mean()
    assert_allclose(Preparer(adjust="batch").fit_transform(X)[:, 0], expected)


def test_a_sparse_matrix_is_adjusted_as_a_dense_one(counts):
    X, preparer = np.c_[counts, np.arange(120) % 3], Preparer(counts="log", adjust=[-1])
    expected = preparer.fit_transform(X)
    assert_allclose(preparer.fit(sparse.csr_array(X)).transform(sparse.csr_array(X)), expected)


def test_a_covariate_of_one_level_changes_nothing(rng):
    X = pd.DataFrame(rng.normal(size=(30, 2))).assign(batch="a")
    assert_allclose(Preparer(adjust="batch").fit_transform(X), X[[0, 1]])
    with pytest.raises(ValueError, match="adjust names 'bacth'"):
        Preparer(adjust="bacth").fit(X)


def test_monthly_dates_have_a_cycle_of_the_year_and_none_of_the_week():
    X = pd.DataFrame({"month": pd.date_range("2000", periods=60, freq="MS")})
    names = Preparer().fit(X).get_feature_names_out()
    assert list(names) == ["month", "month (year sine)", "month (year cosine)"]


def test_a_column_that_varied_in_one_row_is_held_within_its_range():
    X = pd.DataFrame({"wait": np.r_[1.0, np.zeros(199)], "size": np.linspace(0, 1, 200)})
    new = pd.DataFrame({"wait": [0.5, 3.0], "size": [0.5, 1.5]})
    assert_allclose(Preparer().fit(X).transform(new), [[0.5, 0.5], [1.0, 1.5]])
