import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest


def test_parquet_reads_as_the_csv_whatever_its_name(plants, cells_of, assert_is_plants, tmp_path):
    path = tmp_path / "a [1]*.dat"
    typed = plants.with_columns(pl.col("site").cast(pl.Categorical), nested=pl.lit([1, 2]))
    with path.open("wb") as file:
        typed.write_parquet(file)
    assert_is_plants(cells_of(path))
    assert_is_plants(cells_of(path, batch_rows=7))
    assert_is_plants(cells_of(gzip.compress(path.read_bytes())))
    with pytest.raises(ValueError, match="cut short"):
        cells_of(path.read_bytes()[:-9])


def test_typed_labels_and_large_integers_stay_as_they_are(cells_of, tmp_path):
    labels, ids = ["01", "1", "1.10", "NA", None], [2**53 + k for k in range(5)]
    pl.DataFrame({"code": labels, "id": ids}).write_parquet(tmp_path / "t.parquet")
    cells = cells_of(tmp_path / "t.parquet")
    assert cells.labels("code") == labels
    assert next(cells.table.batches(["id"], {"id"})).cells["id"].to_list() == list(map(str, ids))


def test_parquet_from_pandas_keeps_its_index_periods_and_order(cells_of, tmp_path):
    columns = {
        "month": pd.PeriodIndex(["2024-02", None, "2023-12"], freq="M"),
        "size": pd.Categorical(["large", "small", "large"], ["small", "large"], ordered=True),
    }
    pd.DataFrame(columns, pd.Index([7, 3, 5], name="plot")).to_parquet(tmp_path / "t.parquet")
    cells = cells_of(tmp_path / "t.parquet")
    assert [text and text[:10] for text in cells.labels("month")] == [
        "2024-02-01",
        None,
        "2023-12-01",
    ]
    assert (cells.table.annotations, cells.table.ordered) == (
        {"plot"},
        {"size": ("small", "large")},
    )


@pytest.mark.parametrize("write", ["write_dta", "write_sav", "write_xport"])
def test_stata_spss_and_sas_read_as_the_csv(write, plants, cells_of, assert_is_plants, tmp_path):
    getattr(pyreadstat, write)(plants, str(path := tmp_path / "plants"))
    assert_is_plants(cells_of(path), rtol=1e-14)


@pytest.mark.parametrize("write", ["write_dta", "write_sav"])
def test_value_labels_and_measures_are_handed_on_beside_the_codes(write, cells_of, tmp_path):
    frame = pl.DataFrame({"pain": [3, 1, None, 2], "mood": [1, 3, 5, -9]})
    labels = {"pain": {1: "none", 2: "mild", 3: "NA"}, "mood": {1: "low", 5: "high"}}
    ordinal = {"variable_measure": {"pain": "ordinal"}} if write == "write_sav" else {}
    path = tmp_path / "survey"
    getattr(pyreadstat, write)(frame, str(path), variable_value_labels=labels, **ordinal)
    cells = cells_of(path, missing=("-9",))
    assert cells.table.value_labels["pain"] == {"1": "none", "2": "mild", "3": "NA"}
    assert cells.table.ordered == ({"pain": ("1", "2", "3")} if ordinal else {})
    np.testing.assert_array_equal(cells.numbers("mood"), [1, 3, 5, np.nan])
    with pytest.raises(ValueError, match="damaged"):
        cells_of(path.read_bytes()[:200])


def test_arff_with_quotes_dates_gaps_and_sparse_rows(cells_of):
    text = """% A comment
@RELATION trial
@attribute 'leaf size' integer
@attribute 'due date' date "dd/MM/yyyy'T'HH"
@attribute kind { '1', 'old, dry', far away}
@data
2.5,03/01/2024T06,'old, dry' % a remark
?,?,far away,{0.5}
{1 01/02/2024T00}
"""
    cells = cells_of(text)
    np.testing.assert_array_equal(cells.numbers("leaf size"), [2.5, np.nan, 0])
    days = [text and text[:13] for text in cells.labels("due date")]
    assert days == ["2024-01-03 06", None, "2024-02-01 00"]
    assert (cells.labels("kind"), cells.table.text) == (["old, dry", "far away", "1"], {"kind"})
    with pytest.raises(ValueError, match="'moss' does not fit the attribute 'kind'"):
        cells_of(text + "1,?,moss\n")
    with pytest.raises(ValueError, match="line 10"):
        cells_of(text + "1,?\n")
