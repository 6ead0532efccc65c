"""Awkward files, made up and real, through the whole command."""

import pytest

FILES = [
    ("cases/dashes.csv -t kind", 13, 2),
    ("cases/id_no_header.data -t last", 12, 2),
    ("cases/small_sheet.xlsx -t kind", 12, 2),
    ("cases/class_first_short_header.data -t first", 12, 2),
    ("cases/series_matrix.txt -t state", 8, 12),
    ("cases/series_matrix.txt -t state --labels cases/series_labels.csv", 8, 12),
    ("cases/genes.gct --labels cases/genes.cls -t 1", 8, 12),
    ("data/saved/GastricCancer_NMR.xlsx -t Class --drop SampleType", 140, 149),
    ("data/saved/breast-cancer-wisconsin.data -t last", 699, 9),
    ("data/saved/horse-colic.data -t 24", 300, 26),
    ("data/saved/foods.csv.gz -t Tea", 16, 19),
    ("data/saved/vote.arff -t last", 435, 16),
    ("data/saved/iris.sav -t species", 150, 4),
    ("data/saved/segmentation.data -t first", 210, 19),
]


@pytest.mark.parametrize(("line", "n_rows", "n_columns"), FILES)
def test_every_row_and_measurement_is_used(line, n_rows, n_columns, fit_json, shared, monkeypatch):
    monkeypatch.chdir(shared)
    result = fit_json(f"{line} -m sir")
    assert (result["n_rows"], len(set(result["sources"]))) == (n_rows, n_columns)
