"""Tables of every kind become the same typed columns, and new tables are matched to them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ordsdr import Preparer
from ordsdr.preparation import read_columns


def prepared(columns, **options):
    return Preparer(**options).set_output(transform="pandas").fit_transform(pd.DataFrame(columns))


def test_pandas_polars_object_arrays_and_lists_give_the_same_numbers(rng):
    cells = {
        "x": [None, *rng.normal(size=59).tolist()],
        "flag": [None, *(rng.random(59) < 0.5).tolist()],
        "kind": [None, *rng.choice(["a", "b", " b", "c"], 59).tolist()],
        "day": [None, *(datetime.date(2024, 1, 1) + datetime.timedelta(k) for k in range(59))],
    }
    frame = pd.DataFrame(cells)
    expected = Preparer().fit(frame)
    assert list(expected.get_feature_names_out()[:5]) == ["x", "flag", "kind=a", "kind=b", "kind=c"]
    typed = frame.convert_dtypes().assign(day=pd.to_datetime(frame["day"], utc=True))
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    for X in (pl.DataFrame(cells), typed, frame.to_numpy(), rows):
        assert_allclose(Preparer().fit_transform(X), expected.transform(frame))
        assert_allclose(expected.transform(X), expected.transform(frame))


def test_a_clean_array_is_neither_copied_nor_changed(rng):
    X = rng.lognormal(size=(300, 6))
    X.flags.writeable = False
    preparer = Preparer()
    assert preparer.fit_transform(X) is X
    assert preparer.transform(X) is X
    assert preparer.preparation_.is_identity
    assert Preparer(skew="normal", counts="log").fit_transform(X) is not X


@pytest.mark.parametrize("names", [["a", "b", "c"], [400, 402, 404], [1.5, 2.0, 2.5]])
def test_columns_are_matched_by_name(names, rng):
    X = pd.DataFrame(rng.normal(size=(30, 3)), columns=names)
    preparer = Preparer().fit(X)
    assert_array_equal(preparer.transform(X.iloc[:, ::-1].assign(extra="text")), X)
    with pytest.raises(ValueError, match=f"lacks columns.*'{names[0]}'"):
        preparer.transform(X.iloc[:, 1:])
    with pytest.raises(ValueError, match="More than one column is named"):
        preparer.transform(X.iloc[:, [0, 0, 1, 2]])


def test_a_new_table_is_read_as_the_training_table_was():
    X = pd.DataFrame({"zone": pd.Categorical([1, 2, 3] * 20), "x": np.arange(60) / 7})
    preparer = Preparer().fit(X)
    new = pd.DataFrame({"zone": [2.0, np.nan], "x": ["1.5", "n/a"]})
    assert_allclose(preparer.transform(new), [[0, 1, 0, 1.5], [*[1 / 3] * 3, X["x"].mean()]])


@pytest.mark.parametrize(
    ("trained", "new"),
    [([False, True], [False, True]), ([2**60, 2**60 + 1],) * 2, (["01", "02"], [1, 2])],
)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_levels_are_recognised_when_they_come_back_as_numbers(trained, new, frame):
    preparer = Preparer().fit(pd.DataFrame({"k": pd.Categorical(trained * 9)}))
    assert_array_equal(preparer.transform(frame({"k": new})), [[0], [1]])


def test_labels_that_spell_one_number_stay_apart():
    names = Preparer().fit(pd.DataFrame({"v": ["1.1", "1.10", "2"] * 9})).get_feature_names_out()
    assert names.tolist() == ["v=1.1", "v=1.10", "v=2"]


def test_numbers_in_text_are_numbers_and_a_value_below_detection_is_low():
    cells = ["<LOD", "ND", "<0.5", ">9", "---", "$1,000.5", *map(str, range(2, 2000, 100))]
    values = prepared({"x": cells})["x"]
    assert values[:4].tolist() == [0.125, 0.125, 0.25, 9]
    assert values[4] == pytest.approx(values[2:].drop(4).mean())
    assert values[5] == 1000.5


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([*map(str, range(40)), "4o"], "row 140, column 'x', '4o' is not a number"),
        ([*"12345" * 8, "l"], "row 140, column 'x', 'l' is not a number"),
        ([*["2024-01-05"] * 40, "2024-02-31"], "row 140, column 'x', '2024-02-31' is not a date"),
        ([*range(40), -np.inf], "infinity in row 140, column 'x'"),
    ],
)
def test_a_bad_cell_is_an_error_that_names_it(cells, cause):
    with pytest.raises(ValueError, match=cause):
        Preparer().fit(pd.DataFrame({"x": cells}, index=range(100, 141)))


def test_infinity_in_a_sparse_matrix_is_named_too():
    with pytest.raises(ValueError, match="row 1, column 'x2'"):
        Preparer().fit(sparse.csr_array([[1, 0, 0], [0, 0, np.inf]]))


@pytest.mark.parametrize("levels", [["0", "1", "2", "3+"], ["01", "02", "10"], ["+", "-", "?"]])
def test_codes_that_look_like_numbers_stay_levels(levels):
    assert list(prepared({"x": levels * 10})) == sorted(f"x={level}" for level in levels)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%m.%d.%Y",
        "%b %d, %Y",
        "%d%b%Y",
    ],
)
def test_dates_in_text_are_days_also_where_a_new_one_is_ambiguous(pattern):
    days = pd.date_range("2024-03-01", periods=40)
    X = pd.DataFrame({"day": [*days.strftime(pattern), "unknown"]})
    preparer = Preparer().fit(X)
    assert_array_equal(preparer.transform(X)[:40, 0], 19783 + np.arange(40))
    assert preparer.transform(X[:1])[0, 0] == 19783


def test_durations_are_days_however_they_are_written():
    spans = pd.to_timedelta(np.arange(-3, 37) * 95, "min")
    clock = [
        f"{'-' * int(k < 0)}{abs(k) // 60:02}:{abs(k) % 60:02}:00" for k in np.arange(-3, 37) * 95
    ]
    for cells in (spans, spans.astype(str), clock):
        assert_allclose(prepared({"took": cells})["took"], np.arange(-3, 37) * 95 / 1440)


def test_names_that_polars_takes_for_patterns_are_plain_names(rng):
    columns = {"^a.*$": rng.normal(size=30), "*": list("xy") * 15, "^b$": list("pqr") * 10}
    from_polars = Preparer().fit_transform(pl.DataFrame(columns))
    assert_array_equal(from_polars, Preparer().fit_transform(pd.DataFrame(columns)))


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M %z"])
def test_a_time_after_a_date_is_a_share_of_its_day(pattern):
    moments = pd.date_range("2024-03-01 02:00", periods=90, freq="9h", tz="Etc/GMT-2")
    X = pd.DataFrame({"seen": moments.strftime(pattern)})
    start = 19783 + (0 if "%z" in pattern else 2 / 24)
    assert_allclose(Preparer().fit_transform(X)[:, 0], start + np.arange(90) * 9 / 24, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customer_id", np.arange(100) * 7 % 61),
        ("PassengerId", np.arange(100) * 13),
        ("No", np.r_[np.arange(99) * 3, 3]),
        ("anything", np.r_[np.arange(1, 100), 5]),
        ("Unnamed: 0", np.arange(100) % 50),
        ("column_1", np.r_[1_000_025 + np.arange(99) * 2913, 1_000_025]),
        ("patient", [f"P{k % 10}" for k in range(100)]),
        ("name", [f"row {k % 99}" for k in range(100)]),
    ],
)
def test_an_identifier_is_no_predictor_in_any_order_and_need_not_come_again(name, values, rng):
    X = pd.DataFrame({"x": rng.normal(size=100), name: rng.permutation(values)})
    assert_array_equal(Preparer().fit(X).transform(X[["x"]]), X[["x"]])


def test_measurements_that_are_distinct_whole_numbers_stay(rng):
    X = {"day": np.arange(100), "paid": rng.integers(10**5, 10**6, 100), "id": np.arange(100)}
    assert list(prepared(X)) == ["day", "paid"]
    assert list(prepared(X, keep=["id"])) == ["day", "paid", "id"]


def test_ranks_stay_and_row_numbers_are_known_in_a_sample_of_the_rows(rng):
    X = pd.DataFrame({"line": np.arange(1, 101), "x": rng.normal(size=100)})
    assert list(prepared(X.sample(40, random_state=0))) == ["x"]
    ranks = {"wealth": rng.permutation(100) + 1, "crime": rng.permutation(100) + 1}
    assert list(prepared(ranks)) == ["wealth", "crime"]


def test_a_lazy_or_empty_table_is_refused():
    with pytest.raises(ValueError, match="collect"):
        read_columns(pl.DataFrame({"x": [1.0]}).lazy())
    with pytest.raises(ValueError, match="0 rows"):
        read_columns(pd.DataFrame({"x": []}))
    with pytest.raises(ValueError, match="No column is left"):
        Preparer().fit(pd.DataFrame({"name": list("abcdefgh"), "x": np.nan}))
