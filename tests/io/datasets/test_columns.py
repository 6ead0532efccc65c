import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ordsdr import Preparer
from ordsdr.io.datasets.dataset import batches, concatenate
from ordsdr.io.datasets.files import Encoding, Source, open_training
from ordsdr.io.datasets.parsing import encoded_width
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.table import ReadOptions

NUMBERS = ["height", "mass", "tiny"]


def with_cell(frame, row, name, text):
    return frame.with_columns(frame[name].cast(pl.String).scatter(row, text)).write_csv()


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("gap", ["", "NA", "NaN", "?", "#N/A", " n/a ", "-", "---"])
def test_a_gap_in_a_predictor_keeps_its_row(gap, copies, plants, read):
    table = pl.concat([plants.drop("plant")] * copies)
    data = read(with_cell(table, len(table) - 5, "mass", gap))
    assert len(data) == len(table)
    assert np.flatnonzero(data.X["mass"].isna()).tolist() == [len(table) - 5]


def test_only_a_row_without_a_response_is_left_out(plants, read):
    data = read(with_cell(plants, 3, "kind", "NA"))
    assert data.X.index.tolist() == [row for row in range(2, 62) if row != 5]
    assert "Left out 1 row with no value in 'kind' (1)." in data.notes()


def test_a_value_below_detection_is_half_its_limit_but_no_target(plants, read):
    text = with_cell(plants, 3, "mass", "<0.5").replace(",", ";").replace(".", ",")
    assert read(text).columns.values(3)[2:5].tolist() == [
        plants["mass"][2],
        0.25,
        plants["mass"][4],
    ]
    with pytest.raises(ValueError, match=r"row 5, column 'mass': <0\.5 is only a bound"):
        read(text, "mass")
    assert read(with_cell(plants, 3, "mass", ">9000")).X["mass"].iloc[3] == ">9000"


@pytest.mark.parametrize("labels", [["1.1", "1.10"], ["01", "1"], [f"{2**53}", f"{2**53 + 1}"]])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_labels_that_are_equal_as_numbers_stay_apart(suffix, labels, plants, read, tmp_path):
    path = tmp_path / f"plants.{suffix}"
    getattr(plants.with_columns(kind=pl.Series(labels * 30)), f"write_{suffix}")(path)
    assert read(path).y.tolist() == labels * 30


def test_labels_are_compared_over_the_whole_file_and_a_trailing_zero_alone_is_no_label(read):
    assert read("x,kind\n" + "1,1.1\n2,2\n" * 900 + "3,1.10\n").y.nunique() == 3
    assert read("x,kind\n" + "1,1\n2,1.0\n3,2\n" * 9).y.tolist() == [1, 1, 2] * 9


def test_a_parquet_integer_past_the_floats_is_its_own_label(read, tmp_path):
    pl.DataFrame({"x": np.sqrt(range(8)), "kind": [2**53, 2**53 + 1] * 4}).write_parquet(
        tmp_path / "t"
    )
    assert read(tmp_path / "t").y.nunique() == 2


def test_na_among_codes_like_it_is_the_users_choice_unless_the_file_types_it(read, tmp_path):
    table = pl.DataFrame({"x": np.arange(12.0) ** 2, "kind": ["EU", "NA", "AS"] * 4})
    with pytest.raises(ValueError, match="--missing ''"):
        read(table.write_csv())
    assert len(read(table.write_csv(), missing=("NA",))) == 8
    assert len(read(table.write_csv(), missing=("",))) == 12
    table.write_parquet(tmp_path / "typed.parquet")
    assert len(read(tmp_path / "typed.parquet")) == 12


@pytest.mark.parametrize("row", [0, 17, 3599])
@pytest.mark.parametrize("typo", ["3O00", "12,5", "inf", "TRUE", "10²"])
def test_a_typo_among_numbers_is_an_error_with_its_row_and_column(typo, row, plants, read):
    table = pl.concat([plants.drop("plant")] * 60)
    with pytest.raises(ValueError, match=f"row {row + 2}, column 'mass'"):
        read(with_cell(table, row, "mass", typo)).notes()


def test_a_typo_in_a_numeric_target_does_not_turn_it_into_classes(plants, read):
    with pytest.raises(ValueError, match="row 5, column 'mass'"):
        read(with_cell(plants, 3, "mass", "x"), "mass")


def test_a_word_that_recurs_in_a_numeric_target_costs_its_rows_with_a_note(read):
    text = "x,kind\n" + "1,below\n" * 1100 + "".join(f"2,{k}.5\n" for k in range(1200))
    assert "Left out 1,100 rows with no value in 'kind' (1,100)." in read(text).notes()


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "sample_id", "No"])
def test_an_index_is_never_a_predictor(name, plants, read):
    data = read(
        pd.DataFrame(plants[[*NUMBERS, "kind"]].to_dict(as_series=False)).to_csv(index_label=name)
    )
    assert Preparer().fit(data.X).get_feature_names_out().tolist() == NUMBERS


def test_an_unnamed_index_with_repeats_is_not_a_predictor(plants, read):
    half = pd.DataFrame(plants[[*NUMBERS, "kind"]].to_dict(as_series=False))
    assert read(pd.concat([half, half]).to_csv()).X.columns.tolist() == NUMBERS


def test_names_that_look_like_patterns_are_only_names(read):
    data = read("^x$,*,^t.*$,kind\n" + "1,2,a,u\n2,1,b,v\n" * 9000)
    assert data.X.columns.tolist() == ["^x$", "*", "^t.*$"]


def test_a_picked_column_is_a_predictor_even_if_it_counts_the_rows(plants, read):
    data = read(plants.with_row_index("day").write_csv(), columns=("day", "height:tiny"))
    assert data.X.columns.tolist() == ["day", *NUMBERS]


def test_the_first_row_of_a_file_without_a_header_is_data(plants, read, assert_is_plants):
    assert_is_plants(read(plants.write_csv(include_header=False), "last"))
    assert len(read(plants[NUMBERS].write_csv(include_header=False), "1").X) == 60


@pytest.mark.parametrize("names", [range(9), range(900, 918, 2)], ids=["pandas", "wavelengths"])
def test_a_header_of_numbers_is_not_taken_for_data(names, rng, read):
    text = pd.DataFrame(rng.normal(size=(20, 9)), columns=names).to_csv(index=False)
    assert read(text, "last").X.shape == (20, 8)


def test_labels_that_differ_by_case_stay_apart_with_a_notice(read):
    data = read("x,kind\n" + "1,hid\n2,hId\n" * 3)
    assert set(data.y) == {"hid", "hId"}
    assert "'hId' and 'hid'" in " ".join(data.notes())


def test_dates_that_differ_in_every_row_are_no_row_labels(plants, read):
    days = pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d")
    data = read(plants.with_columns(plant=pl.Series(list(days))).write_csv())
    assert (data.plan.roles.id, data.X["plant"].iloc[0]) == (None, "2024-01-01")


@pytest.mark.parametrize(
    ("gaps", "shape"), [("auto", (60, 5)), ("rows", (59, 5)), ("columns", (60, 4))]
)
def test_gaps_can_cost_their_row_or_their_column_instead(gaps, shape, plants, read):
    assert read(with_cell(plants, 3, "mass", ""), gaps=gaps).X.shape == shape


def test_codes_can_be_declared_categorical_and_flags_are_one_column(read):
    data = read("code,ok,kind\n" + "10,TRUE,a\n2,false,b\n2.0,True,b\n" * 3, categorical=("code",))
    assert data.X["code"].dtype == "category"
    assert data.X["code"].head(3).tolist() == ["10", "2", "2"]
    assert data.columns.values(1)[:3].tolist() == [1, 0, 1]


def test_weights_and_groups_are_not_predictors(plants, read):
    data = read(plants.write_csv(), weights="mass", groups="site")
    assert data.X.columns.tolist() == ["plant", "height", "tiny"]
    assert data.weights.tolist() == plants["mass"].to_list()
    assert data.groups.tolist() == [2, 0, 1] * 20


def test_a_second_column_named_as_the_target_cannot_leak_into_the_fit(read):
    with pytest.raises(ValueError, match="more than one column named 'kind'"):
        read("x,kind,kind\n" + "1,0,0\n2,1,1\n" * 3)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("transpose", [True, False])
def test_genes_in_rows_are_joined_to_their_labels_by_sample_name(
    transpose, has_header, plants, read, tmp_path
):
    genes = plants[NUMBERS].transpose(include_header=True, column_names=plants["plant"])
    genes.insert_column(1, pl.Series("description", ["how tall", "how heavy", "trace"]))
    labels = tmp_path / "labels.csv"
    plants["plant", "kind"][1:].reverse().write_csv(labels, include_header=has_header)

    data = read(genes.write_csv(), "last", labels, transpose=transpose)

    assert data.X.columns.tolist() == NUMBERS
    np.testing.assert_array_equal(data.X, plants[NUMBERS][1:])
    assert data.y.tolist() == plants["kind"][1:].to_list()
    assert "not there: 'P000'" in " ".join(data.notes())


def test_a_transposed_table_may_hold_its_own_labels(plants, read, assert_is_plants):
    turned = plants.transpose(include_header=True).write_csv(include_header=False)
    assert_is_plants(read(turned, transpose=True))


def test_a_sample_with_two_different_labels_is_refused(plants, read, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(plants["plant", "kind"].write_csv() + "P000,moss\n")
    with pytest.raises(ValueError, match="rows 2 and 62: the sample 'P000'"):
        read(plants.drop("kind").write_csv(), "kind", labels)


def test_batches_give_the_rows_and_notes_of_a_whole_load(plants, read, tmp_path):
    whole = read(with_cell(plants.with_columns(rare=pl.Series([1.5, None] * 30)), 50, "kind", ""))
    source = Source(tmp_path / "table.csv", Roles(("kind",)), ReadOptions(batch_rows=7))
    with open_training(source) as plan:
        parts = list(batches(plan))
    assert len(parts) > 5
    pd.testing.assert_frame_equal(concatenate(parts).X, whole.X)
    assert concatenate(parts).notes() == whole.notes()


def test_the_schema_survives_json_and_a_damaged_one_is_refused(plants, read):
    encoding = Encoding.of(read(plants.write_csv()).plan)
    stored = json.loads(json.dumps(encoding.to_dict()))
    assert Encoding.from_dict(stored) == encoding
    for damaged in (None, {}, {**stored, "label": [3]}, {**stored, "targets": [[]]}):
        with pytest.raises(ValueError, match="damaged"):
            Encoding.from_dict(damaged)


def test_codes_of_which_most_are_numerals_are_text(read):
    rows = [f"{'PC ' * (k % 4 == 0)}{1000 + k % 60},{k % 3}" for k in range(120)]
    assert read("\n".join(["ticket,kind", *rows])).X["ticket"].tolist()[:2] == ["PC 1000", "1001"]


def test_an_event_beside_a_time_is_no_predictor(read):
    text = "\n".join(
        ["time,event,dose", *(f"{k * 7 % 31 + 0.5},{k % 2},{k % 9}" for k in range(30))]
    )
    data = read(text, "time")
    assert (list(data.X), data.y.event.sum()) == (["dose"], 15)
    assert "--event event" in " ".join(data.notes())
    assert list(read(text, "time", response="continuous").X) == ["event", "dose"]
    assert list(read(text, "dose").X) == ["time", "event"]


def test_dates_do_not_count_as_levels_that_make_a_table_large(read):
    days = pd.date_range("2020-01-01", periods=200)
    table = pd.DataFrame({"day": days, "site": list("abcdefghij") * 20, "kind": ["p", "q"] * 100})
    data = read(table.iloc[np.arange(400) % 200].to_csv(index=False))

    width = encoded_width(data.plan.table, data.plan.predictors, data.plan.text)

    assert Preparer().fit_transform(data.X).shape[1] <= width < 20
