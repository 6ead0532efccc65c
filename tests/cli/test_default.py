"""``ordsdr fit`` with no ``--method``."""

import io

import numpy as np
import pandas as pd
import pytest

from ordsdr import SDR, load
from ordsdr.errors import TooLargeError

LINE = "trial.csv -t outcome --drop dose"


def test_the_default_is_sdr_on_the_raw_frame_and_its_model_predicts(trial, ordsdr, fit_json):
    trial.loc[::9, "x3"] = np.nan
    trial.to_csv("trial.csv", index=False)
    X = pd.read_csv("trial.csv").loc[:, "x1":"site"]
    model, result = SDR().fit(X, trial["outcome"]), fit_json(f"{LINE} --save model")
    assert (result["method"], result["has_signal"]) == ("auto", True)
    np.testing.assert_allclose(result["components"], model.components_, atol=1e-8)
    assert max(result["importances"], key=result["importances"].get) == "x1"
    predicted = pd.read_csv(io.StringIO(ordsdr("predict model trial.csv").stdout))
    np.testing.assert_allclose(predicted["probability_ill"], model.predict_proba(X)[:, 0])
    assert (load("model").predict(trial) == predicted["prediction"]).all()


def test_the_text_opens_with_the_conclusion_and_leaves_out_the_search(trial, ordsdr):
    lines = ordsdr(f"fit {LINE}").stdout.splitlines()
    assert lines[2].startswith("1 direction predicts outcome on held-out rows")
    assert not any(line.startswith(("averaged", "held-out")) for line in lines)


def test_a_large_fit_gives_its_own_held_out_figure_and_is_not_repeated(trial, ordsdr, monkeypatch):
    monkeypatch.setattr("ordsdr.cli.jobs.fit._MOST_CELLS_TO_REFIT", 0)
    monkeypatch.delattr("ordsdr.evaluation.held_out.HeldOut.refit")
    assert "held-out error" in ordsdr(f"fit {LINE}").stdout


@pytest.mark.parametrize(
    ("option", "method"),
    [("--slices 3", "dr"), ("--shrinkage 0.1", "dr"), ("--by site", "sir"), ("--order f", "auto")],
)
def test_an_option_of_the_named_methods_selects_one_with_a_note(option, method, trial, ordsdr):
    result = ordsdr(f"fit trial.csv -t x1 --columns x2,dose {option} --scores -")
    assert ("Using --method" in result.stderr) == (method != "auto")
    assert method == "auto" or f"--method {method}, since {option.split()[0]}" in result.stderr


def test_max_features_gives_a_short_list_with_the_class_that_each_is_high_in(genes, ordsdr):
    line = "fit genes.csv --labels samples.csv -t tissue --max-features 3"
    loadings = pd.read_csv(io.StringIO(ordsdr(f"{line} --loadings -").stdout))
    assert 1 <= len(loadings) <= 3
    best = loadings.loc[loadings["importance"].idxmax()]
    assert (best["column"] in genes.index[:10], best["high_in"]) == (True, "a")
    assert "does not apply" in ordsdr(f"{line} -m sir", status=2).stderr


def test_a_table_too_large_to_hold_is_fitted_on_a_sample(trial, fit_json, monkeypatch):
    def refuse(*_):
        raise TooLargeError

    monkeypatch.setattr("ordsdr.cli.fitting.require_memory", refuse)
    monkeypatch.setattr("ordsdr.cli.fitting._TUNING_CELLS", 600)
    result = fit_json(LINE)
    assert 80 < result["n_rows"] < 160
    assert f"{result['n_rows']} random rows" in " ".join(result["notes"])


def test_tests_serve_the_default(trial, fit_json):
    columns = fit_json(f"{LINE} --tests")["tests"]["coordinate_tests"]["table"]
    assert [next(iter(row.values())) for row in columns if row["p_adjusted"] < 0.01] == ["x1"]
