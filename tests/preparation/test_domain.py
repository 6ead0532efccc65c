import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

from ordsdr import SDRClassifier, SDRRegressor, ShiftWarning, load, save

pytestmark = pytest.mark.filterwarnings("ignore::ordsdr.errors.GrossCellWarning")


def loans(n, seed):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10, 0.6, n)
    X = pd.DataFrame(
        {
            "rate": 5 + rng.gamma(3, 2, n),
            "income": income,
            "spending": income * rng.normal(0.7, 0.02, n),
            "score": rng.normal(size=n),
            "purpose": rng.choice(["New car", "House", "Study"], n),
        }
    )
    y = X["rate"] / 3 + X["spending"] / 1e4 + X["score"] + (X["purpose"] == "House")
    return X.assign(score=X["score"].mask(rng.random(n) < 0.1)), y + rng.normal(0, 0.3, n)


@pytest.fixture(scope="module")
def model():
    return SDRRegressor().fit(*loans(600, 0))


def test_few_honest_rows_are_outside_and_they_raise_no_warning(model):
    X = loans(5000, 1)[0]
    model.predict(X)
    found = model.novelty(X)

    assert 0 < found["outside"].mean() < 0.03
    assert found["outside"].equals(found["distance"] > 1)
    assert found["outside"].equals(found["column"].notna())


@pytest.mark.parametrize(
    ("columns", "change"),
    [
        (["rate"], lambda X: X["rate"] / 100),
        (["purpose"], lambda X: X["purpose"].str[0]),
        (["rate"], lambda X: np.nan),
        (["income", "spending"], lambda X: X["income"] * 1.3 + 5000),  # ordinary, but not together
    ],
)
def test_a_shifted_file_is_outside_and_the_column_is_named(model, columns, change):
    X = loans(300, 2)[0]
    X[columns[0]] = change(X)

    found = model.novelty(X)

    assert found["column"].isin(columns).mean() > 0.9
    with pytest.warns(ShiftWarning, match="|".join(columns)):
        model.transform(X)
    model.predict(X[:5])  # too few to speak of a shift


def test_a_column_whose_gaps_become_the_rule_is_named(model):
    with pytest.warns(ShiftWarning, match="gap or an unknown level in 'score'"):
        model.predict(loans(100, 3)[0].assign(score=np.nan))


def test_a_row_is_judged_alone_and_the_same_by_a_saved_model(model, tmp_path):
    X = loans(50, 4)[0].set_axis(range(100, 150))
    X.loc[107, "score"] = -40
    save(model, tmp_path / "model.npz")

    found = model.novelty(X)

    assert found.loc[107, "column"] == "score"
    pd.testing.assert_frame_equal(load(tmp_path / "model.npz").novelty(X[5:9]), found[5:9])


def test_a_level_in_another_case_or_spacing_is_that_level(model):
    X = loans(50, 5)[0]
    retyped = X.assign(purpose=X["purpose"].str.upper().str.replace(" ", "  ") + " ")

    np.testing.assert_array_equal(model.predict(retyped), model.predict(X))
    pd.testing.assert_frame_equal(model.novelty(retyped), model.novelty(X))


def test_later_dates_of_a_series_are_no_novelty():
    rng = np.random.default_rng(6)
    X = pd.DataFrame({"date": pd.date_range("2020", periods=900), "x": rng.normal(size=900)})
    X["days open"], X["year"] = np.arange(900.0) * 1.5, X["date"].dt.year
    y = X["x"] + np.arange(900) / 100 + rng.normal(0, 0.3, 900)
    model = SDRRegressor(time="date").fit(X[:400], y[:400])

    model.predict(X[400:])

    assert model.novelty(X[400:])["outside"].mean() < 0.03


def test_new_groups_are_judged_by_how_much_groups_differ():
    rng = np.random.default_rng(7)
    groups = np.arange(240).repeat(5)
    X = rng.normal(size=(240, 60))[groups] + 0.05 * rng.normal(size=(1200, 60))
    y = X[:, 0] + 0.1 * rng.normal(size=1200)
    model = SDRRegressor(splines=False).fit(X[:200], y[:200], groups=groups[:200])

    assert model.novelty(X[200:])["outside"].mean() < 0.15


@pytest.mark.parametrize("prepare", ["auto", None])
def test_sparse_rows_are_judged_as_dense_ones(prepare):
    rng = np.random.default_rng(8)
    X = rng.lognormal(size=(200, 12)) * (rng.random((200, 12)) < 0.4)
    model = SDRClassifier(prepare=prepare, rule="lda").fit(sparse.csr_array(X), X[:, 0] > 0)
    X[3, 0] = 500

    found = model.novelty(sparse.csr_array(X))

    assert found["column"][3] == "x0"
    pd.testing.assert_frame_equal(found, model.novelty(X))


def test_an_extreme_value_is_flagged_in_the_least_of_many_columns():
    X = np.random.default_rng(10).normal(size=(40, 700))
    model = SDRClassifier(screening=None, rule="lda", shrinkage=1.0).fit(X, X[:, 0] > 0)
    least = np.abs(model.components_[0] * model.scale_).argmin()
    X[2, least] = 1e4

    assert model.novelty(X)["column"].dropna().to_dict() == {2: f"x{least}"}


def test_scoring_folds_of_a_sorted_table_raises_no_warning():
    X = np.random.default_rng(9).normal(size=(90, 2)) + np.arange(90)[:, None] // 45 * 20

    assert cross_val_score(SDRRegressor(), X, X[:, 0], cv=2, error_score="raise").shape == (2,)


def test_a_new_batch_is_outside_even_if_each_fold_held_one_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=[*"abc"])
    X["batch"] = np.repeat([*"vwxyz"], 30)
    old, new = X[:120], X[120:]
    model = SDRRegressor(adjust="batch").fit(old, old["a"], groups=old["batch"])
    assert model.novelty(old)["outside"].mean() < 0.1
    assert model.novelty(new)["outside"].all()
