"""A seeded sample of the published cells; ``ordsdr reproduce`` runs them all."""

from dataclasses import replace

import pandas as pd
import pytest

from ordsdr.studies import DESIGNS, beside_published, published, reproduce, simulate


def misses(table):
    return table[table["verdict"] == "differ"].to_dict("records")


@pytest.mark.parametrize(
    ("study", "n", "cells"),
    [("Q1", 250, 9), ("L2", 100, 9), ("S1", 100, 9), ("D1", 1250, 8), ("D3", 500, 8)],
)
def test_simulations_agree_with_the_ordering_paper(study, n, cells):
    table = beside_published(simulate(study, sizes=[n], replicates=25, n_jobs=1))
    assert misses(table) == []
    assert (table["verdict"] == "agree").sum() == cells


@pytest.mark.parametrize("study", ["config1", "config2", "config3", "config4"])
def test_simulations_agree_with_the_companion_paper(study):
    design = replace(DESIGNS[study], sizes=DESIGNS[study].sizes[1:2])
    table = beside_published(simulate(design, replicates=8, n_jobs=1))
    assert table.loc[table["verdict"] != "", "verdict"].tolist() == ["agree"] * 4


@pytest.mark.parametrize(
    ("study", "replicates", "least"),
    [("breast_cancer", 5, 73), ("crx", 10, 117), ("divorce", 7, 425), ("ssdr_penguins", 3, 2)],
)
def test_cross_validations_agree(shared, study, replicates, least):
    table = reproduce(study, data=shared / "data", replicates=replicates, n_jobs=1).table
    assert (table["verdict"] == "agree").sum() >= least


def test_leukaemia_has_the_published_errors_along_its_last_eigenvector(shared):
    outcome = reproduce("leukaemia", data=shared / "data")
    found = outcome.table.set_index(["order", "measure"])["median"]
    assert (34 * found["criterion"][["QDA error", "LDA error"]]).round().tolist() == [5, 6]
    assert (34 * found["eigenvalue"][["QDA error", "LDA error"]]).round().tolist() == [12, 14]
    assert found["criterion", "T"] == pytest.approx(5.63, abs=0.005)
    assert outcome.views["criterion"].eigen_rank[0] == 37


def test_boston_is_best_predicted_by_the_published_directions(shared):
    table = reproduce("boston", data=shared / "data", replicates=15, n_jobs=1).table
    assert table.loc[table["verdict"] != "", "verdict"].tolist() == ["agree"] * 3
    theirs = table[table["measure"] == "MSE on their split"]
    assert theirs["median"].tolist() == pytest.approx([59.91, 28.05], rel=0.08)


def test_glioma_needs_fewer_directions_in_the_order_of_t(shared):
    table = reproduce("glioma", data=shared / "data", replicates=10, n_jobs=1).table
    errors = table[table["measure"] == "error"].pivot_table("median", "d", "order")
    assert errors.loc[3, "criterion"] < errors["eigenvalue"].min()
    assert errors.loc[23, "criterion"] == pytest.approx(errors.loc[23, "eigenvalue"], abs=0.002)


def test_the_packaged_medians_are_those_of_the_reference_files(shared):
    simulations, real, companion = (
        pd.read_csv(shared / "reference" / f"{name}.csv")
        for name in ("ordering_simulations", "ordering_real_data", "ssdr_published")
    )
    held = companion["setting"].str.match("config|breast_cancer|divorce|penguins")
    expected = [*simulations["median"], *real["median"], *companion["median_error"][held]]
    assert published()["median"].tolist() == expected


def test_a_file_of_another_shape_is_refused(tmp_path):
    (tmp_path / "boston.csv").write_text("a,target\n1,2\n")
    with pytest.raises(ValueError, match="1 rows and 2 columns, but the published study has 506"):
        reproduce("boston", data=tmp_path)
