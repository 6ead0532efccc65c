import errno
import gzip

import openpyxl
import polars as pl
import pytest

from ordsdr.io.atomic import atomic_write, check_outputs
from ordsdr.io.tables.writing import write_table

AWKWARD = pl.DataFrame(
    {"=name": ["=1+1", "@SUM(A1)", "-2.5", "+", "<b>"], "x": [-1.5, 2, 3, 4, None]}
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"])
def test_batches_written_in_any_format_read_back_as_one_table(suffix, plants, read, tmp_path):
    short = plants.with_columns(pl.col("tiny").round_sig_figs(3))
    write_table(short.iter_slices(25), tmp_path / f"out{suffix}")
    data = read(tmp_path / f"out{suffix}")
    assert data.rows.X[:, 3:] == pytest.approx(
        short["height", "mass", "tiny"].to_numpy(), rel=1e-15, abs=0
    )
    assert data.rows.get("label").tolist() == plants["plant"].to_list()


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


def test_rewriting_a_private_file_keeps_it_private(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_output_may_not_be_an_input_under_another_name_or_a_second_output(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(ValueError, match="also an input"):
        check_outputs([tmp_path / "link.csv"], [tmp_path / "in.csv"])
    with pytest.raises(ValueError, match="also another output"):
        check_outputs([tmp_path / "a.csv", tmp_path / "a.csv"], [])
