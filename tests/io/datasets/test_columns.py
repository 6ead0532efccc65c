import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ordsdr.io.datasets.dataset import BatchedDataset, GapsFound
from ordsdr.io.datasets.encoding import ColumnEncoding
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.datasets.training import Source, open_training
from ordsdr.io.tables.table import ReadOptions

NUMBERS = ["height", "mass", "tiny"]


def with_cell(frame, row, name, text):
    return frame.with_columns(frame[name].cast(pl.String).scatter(row, text)).write_csv()


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("gap", ["", "NA", "NaN", "?", "#N/A", " n/a ", "-"])
def test_a_gap_costs_its_row_and_is_stated(gap, copies, plants, read):
    table = pl.concat([plants.drop("plant")] * copies)
    data = read(with_cell(table, len(table) - 5, "mass", gap))
    assert len(data.rows.X) == len(table) - 1
    assert f"Dropped 1 of {len(table):,} rows for missing values in 'mass' (1)." in data.notes


@pytest.mark.parametrize("row", [0, 17, 3599])
@pytest.mark.parametrize("typo", ["3O00", "12,5", "inf", "TRUE", "10²"])
def test_a_typo_among_numbers_is_an_error_with_its_row_and_column(typo, row, plants, read):
    table = pl.concat([plants.drop("plant")] * 60)
    with pytest.raises(ValueError, match=f"row {row + 2}, column 'mass'"):
        read(with_cell(table, row, "mass", typo))


def test_a_typo_in_a_numeric_target_does_not_turn_it_into_classes(plants, read):
    with pytest.raises(ValueError, match="row 5, column 'mass'"):
        read(with_cell(plants, 3, "mass", "x"), "mass")


def test_a_target_that_turns_from_text_to_numbers_is_refused(read):
    text = "x,kind\n" + "1,below\n" * 1100 + "".join(f"2,{k}.5\n" for k in range(1200))
    with pytest.raises(ValueError, match="goes on with numbers"):
        read(text)


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "sample_id", "No"])
def test_an_index_names_the_rows_and_is_never_a_predictor(name, plants, read):
    data = read(
        pd.DataFrame(plants[[*NUMBERS, "kind"]].to_dict(as_series=False)).to_csv(index_label=name)
    )
    assert data.plan.encoding.features == NUMBERS
    assert data.rows.get("label")[:2].tolist() == ["0", "1"]


def test_an_unnamed_index_with_repeats_is_not_a_predictor(plants, read):
    half = pd.DataFrame(plants[[*NUMBERS, "kind"]].to_dict(as_series=False))
    assert read(pd.concat([half, half]).to_csv()).plan.encoding.features == NUMBERS


def test_names_that_look_like_patterns_are_only_names(read):
    data = read("^x$,*,^t.*$,kind\n" + "1,2,a,u\n2,1,b,v\n" * 9000)
    assert data.plan.encoding.features == ["^x$", "*", "^t.*$=a", "^t.*$=b"]


def test_a_picked_column_is_a_predictor_even_if_it_counts_the_rows(plants, read):
    data = read(plants.with_row_index("day").write_csv(), columns=("day", "height:tiny"))
    assert data.plan.encoding.features == ["day", *NUMBERS]


def test_the_first_row_of_a_file_without_a_header_is_data(plants, read, assert_is_plants):
    assert_is_plants(read(plants.write_csv(include_header=False), "last"))
    assert len(read(plants[NUMBERS].write_csv(include_header=False), "1").rows.X) == 60


@pytest.mark.parametrize("names", [range(9), range(900, 918, 2)], ids=["pandas", "wavelengths"])
def test_a_header_of_numbers_is_not_taken_for_data(names, rng, read):
    text = pd.DataFrame(rng.normal(size=(20, 9)), columns=names).to_csv(index=False)
    assert read(text, "last").rows.X.shape == (20, 8)


def test_labels_that_differ_by_case_stay_apart_with_a_notice(read):
    data = read("x,kind\n" + "1,hid\n2,hId\n" * 3)
    assert set(data.rows.y) == {"hid", "hId"}
    assert "'hId' and 'hid'" in " ".join(data.notes)


def test_free_text_and_mostly_empty_columns_are_set_aside_without_costing_rows(
    plants, read, assert_is_plants
):
    comment = pl.Series([f"note {index % 40}" for index in range(60)])
    data = read(
        plants.with_columns(comment=comment, rare=pl.Series([1.5] + [None] * 59)).write_csv()
    )
    assert_is_plants(data)
    assert "'comment'" in " ".join(data.notes)
    assert "'rare'" in " ".join(data.notes)


def test_gaps_can_cost_their_column_instead(plants, read):
    data = read(with_cell(plants, 3, "mass", ""), gaps="columns")
    assert data.rows.X.shape == (60, 5)


def test_codes_can_be_declared_categorical_and_flags_are_one_column(read):
    data = read("code,ok,kind\n" + "10,TRUE,a\n2,false,b\n2.0,True,b\n" * 3, categorical=("code",))
    assert data.plan.encoding.features == ["code=2", "code=10", "ok"]
    assert data.rows.X[:3].tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 1]]


def test_weights_and_groups_are_not_predictors(plants, read):
    data = read(plants.write_csv(), weights="mass", groups="site")
    assert data.plan.encoding.features == ["height", "tiny"]
    assert data.rows.get("weights").tolist() == plants["mass"].to_list()
    assert data.rows.get("groups").tolist() == plants["site"].to_list()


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

    assert data.plan.encoding.features == NUMBERS
    np.testing.assert_array_equal(data.rows.X, plants[NUMBERS][1:])
    assert data.rows.y.tolist() == plants["kind"][1:].to_list()
    assert "not there: 'P000'" in " ".join(data.notes)


def test_a_transposed_table_may_hold_its_own_labels(plants, read, assert_is_plants):
    turned = plants.transpose(include_header=True).write_csv(include_header=False)
    assert_is_plants(read(turned, transpose=True))


def test_a_sample_with_two_different_labels_is_refused(plants, read, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(plants["plant", "kind"].write_csv() + "P000,moss\n")
    with pytest.raises(ValueError, match="rows 2 and 62: the sample 'P000'"):
        read(plants.drop("kind").write_csv(), "kind", labels)


def test_batches_give_the_rows_columns_and_notes_of_a_whole_load(plants, read, tmp_path):
    table = plants.with_columns(rare=pl.Series([1.5] * 20 + [None] * 40))
    whole = read(with_cell(table, 50, "mass", "NA"))
    with open_training(
        Source(tmp_path / "table.csv", Roles(("kind",)), ReadOptions(batch_rows=7))
    ) as plan:
        batched = BatchedDataset(plan)
        with pytest.raises(GapsFound):
            list(batched.batches())
        batched.find_gaps()
        assert np.concatenate([part.y for part in batched.responses()]).tolist() == list(
            whole.rows.y
        )
        np.testing.assert_array_equal(np.vstack([p.X for p in batched.batches()]), whole.rows.X)
    assert batched.notes == whole.notes


def test_the_encoding_survives_json_and_a_damaged_one_is_refused(plants, read):
    encoding = read(plants.write_csv()).plan.encoding
    stored = json.loads(json.dumps(encoding.to_dict()))
    assert ColumnEncoding.from_dict(stored) == encoding
    for damaged in (None, {}, {**stored, "columns": [3]}, {**stored, "targets": [[]]}):
        with pytest.raises(ValueError, match="damaged"):
            ColumnEncoding.from_dict(damaged)
