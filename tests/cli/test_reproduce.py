import re
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from ordsdr.cli import main
from ordsdr.studies import STUDIES


def reproduce(*arguments):
    return CliRunner().invoke(main, ["reproduce", *map(str, arguments)])


def test_results_are_printed_beside_the_published_ones_and_saved(tmp_path):
    result = reproduce("l2", "D1", "example", "--replicates", 2, "--out", tmp_path / "new")
    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "new" / "results.csv")
    assert table.groupby("study").size().to_dict() == {"D1": 24, "L2": 27, "example": 9}
    assert re.search(r"250 +none +none +50 +error +0\.09\d\d +0\.0949 +agree", result.output)
    assert f"In all: {(table['verdict'] == 'agree').sum()} of 51 agree" in result.output
    figures = {path.stem for path in (tmp_path / "new").glob("*.png")}
    assert figures == {"example", "l_studies", "d_studies"}


def test_real_data_are_read_from_the_given_folder(shared, tmp_path):
    studies = ["leukaemia", "boston", "glioma", "yeast"]
    result = reproduce(*studies, "--data", shared / "data", "--replicates", 1, "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert re.search(r"QDA error +0\.1471 +0\.1471 +agree", result.output)
    figures = {path.stem for path in tmp_path.glob("*.png")}
    assert figures == {*studies[:3], "cross_validation"}


def test_without_the_plot_extra_the_table_is_still_written(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ordsdr.plot.studies", None)
    result = reproduce("D1", "--replicates", 1, "--out", tmp_path)
    assert "No figures were drawn" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Q1", "Q7"], "no study 'Q7'"),
        (["Q1", "yeast"], "yeast needs data"),
        (["Q1", "crx", "--data", "."], "no crx.csv or crx.csv.gz"),
    ],
)
def test_a_mistake_is_reported_before_any_work(arguments, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = reproduce(*arguments)
    assert result.exit_code == 1
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_the_help_lists_every_study():
    assert set(STUDIES) <= set(reproduce("--help").output.split())
