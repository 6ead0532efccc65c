"""The parts that columns play: groups, covariates, survival, and scores that can be trusted."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import io as matrix_market
from scipy import sparse
from sklearn.metrics import roc_auc_score

from ordsdr import SIR


@pytest.fixture
def visits(rng):
    """Four near copies of each of 30 subjects, whose label has nothing to do with the columns."""
    subject = np.repeat(np.arange(30), 4)
    X = rng.normal(size=(30, 40))[subject] + 0.05 * rng.normal(size=(120, 40))
    return pd.DataFrame(X).add_prefix("x").assign(patient_id=subject, y=subject % 2)


def error_of(result):
    rows = json.loads(result.stdout)["results"]
    return next(row["error"] for row in rows if row["method"] == "sir")


@pytest.mark.parametrize("spelling", ["{}", "P{:02}"])
def test_a_recognised_group_column_is_used_and_can_be_refused(spelling, visits, ordsdr):
    visits.assign(patient_id=visits["patient_id"].map(spelling.format)).to_csv("t.csv", index=False)
    line = "compare t.csv -t y -m sir --json"
    found, given = ordsdr(line), ordsdr(f"{line} --groups patient_id")
    assert "same 'patient_id' are held out together" in found.stderr
    assert error_of(ordsdr(f"{line} --drop patient_id")) < 0.1 < 0.25 < error_of(found)
    assert error_of(found) == error_of(given)


def test_groups_are_recognised_in_the_second_file(visits, ordsdr):
    visits = visits.rename(index="s{}".format).rename_axis("sample_id")
    visits.iloc[:, :40].to_csv("t.csv")
    visits.iloc[:, 40:].to_csv("labels.csv")
    assert error_of(ordsdr("compare t.csv --labels labels.csv -t y -m sir --json")) > 0.25


def test_scores_of_wide_noise_do_not_separate_the_labels(ordsdr, rng):
    table = pd.DataFrame(rng.normal(size=(61, 300))).add_prefix("x").assign(y=[0, 1] * 30 + [None])
    table.to_csv("t.csv", index=False)
    written = ordsdr("fit t.csv -t y -m sir --save model --scores -")
    held_out, own = (
        pd.read_csv(io.StringIO(result.stdout))["direction_1"]
        for result in (written, ordsdr("transform model t.csv"))
    )
    assert abs(roc_auc_score(table["y"][:60], held_out[:60]) - 0.5) < 0.2
    assert abs(roc_auc_score(table["y"][:60], own[:60]) - 0.5) > 0.49
    assert held_out[60] == own[60]
    assert "left it out" in written.stderr


def test_adjusting_removes_a_batch_from_training_rows_and_new_ones(trial, ordsdr):
    shifted = trial.assign(x1=trial["x1"] + 5 * (trial["site"] == "east"))
    trial.to_csv("plain.csv", index=False)
    shifted.to_csv("shifted.csv", index=False)
    scores = []
    for name in ("plain.csv", "shifted.csv"):
        ordsdr(f"fit {name} -t outcome --columns x1:x4 --adjust site -m sir --save model")
        scores.append(pd.read_csv(io.StringIO(ordsdr(f"transform model {name}").stdout)))
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize("words", [(0, 1), ("Alive", "Dead")])
def test_an_event_column_makes_the_target_a_censored_time(words, trial, fit_json, rng):
    time, event = rng.exponential(np.exp(-trial["x1"])), rng.random(240) < 0.7
    X = trial[["x1", "x2"]]
    X.assign(time=time, status=np.take(words, event)).to_csv("t.csv", index=False)
    expected = SIR(1).fit(X, np.rec.fromarrays([event, time])).components_
    result = fit_json("t.csv -t time --event status -m sir -d 1")
    np.testing.assert_allclose(result["components"], expected, rtol=1e-9)


def test_a_sparse_matrix_asks_for_labels_and_fits_as_its_dense_table(ordsdr, fit_json, rng):
    y = np.arange(90) % 3
    counts = rng.poisson(0.3 + np.eye(3, 12)[y])
    matrix_market.mmwrite("m.mtx", sparse.coo_array(counts.T))
    pd.DataFrame({"type": np.array(list("abc"))[y]}).to_csv("cells.csv", index=False)
    assert "--labels" in ordsdr("fit m.mtx -t last", status=1).stderr
    for method in ("sir", "pfc"):
        ordsdr(f"fit m.mtx --labels cells.csv -t type -m {method} --save {method}")
    scores = pd.read_csv(io.StringIO(ordsdr("transform sir m.mtx").stdout)).iloc[:, 1:]
    np.testing.assert_allclose(scores, SIR().fit_transform(counts, y), atol=1e-6)
