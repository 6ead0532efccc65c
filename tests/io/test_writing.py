import errno
import gzip
import tempfile
import zipfile

import openpyxl
import polars as pl
import pytest

from ordsdr.io.writing import write_table

AWKWARD = pl.DataFrame(
    {"=name": ["=1+1", "@SUM(A1)", "-2.5", "+", "<b>"], "x": [-1.5, 2, 3, 4, None]}
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx"])
def test_batches_written_in_any_format_read_back_as_one_table(
    suffix, plants, cells_of, assert_is_plants, tmp_path
):
    write_table(plants.iter_slices(25), tmp_path / f"out{suffix}")
    separator = "\t" if "tsv" in suffix else ","
    assert_is_plants(cells_of(tmp_path / f"out{suffix}", separator=separator), rtol=1e-15)


@pytest.mark.parametrize("name", ["out.xlsx.gz", "out.parquet.gz", "out.json"])
def test_a_name_that_would_mislead_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match="which format"):
        write_table([AWKWARD], tmp_path / name)


def test_text_too_long_for_a_workbook_is_refused_and_never_cut(tmp_path):
    with pytest.raises(ValueError, match="32,767 characters"):
        write_table([pl.DataFrame({"note": ["x" * 32_768]})], tmp_path / "out.xlsx")


def test_a_workbook_that_fails_in_the_making_leaves_no_temporary_file(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(zipfile.ZipFile, "write", full)
    with pytest.raises(OSError, match="No space left"):
        write_table([AWKWARD], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_csv_guards_formulas_and_leaves_numbers_alone(tmp_path):
    write_table([AWKWARD], tmp_path / "out.csv.gz")
    lines = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode().splitlines()
    assert lines == ["'=name,x", "'=1+1,-1.5", "'@SUM(A1),2.0", "-2.5,3.0", "+,4.0", "<b>,"]


def test_a_workbook_stores_formulas_as_text(tmp_path):
    write_table([AWKWARD], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", "=1+1", "@SUM(A1)", -2.5, "+", "<b>"]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(fault, suffix, tmp_path):
    def frames():
        yield AWKWARD
        raise fault

    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    with pytest.raises(type(fault)):
        write_table(frames(), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
