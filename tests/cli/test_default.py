"""``ordsdr fit`` with no ``--method``."""

import html
import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from ordsdr import SDR, load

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


def test_the_text_opens_with_the_conclusion_and_leaves_out_the_search(trial, ordsdr, monkeypatch):
    monkeypatch.delattr("ordsdr.evaluation.assessment.refit")  # the fit is not repeated
    lines = ordsdr(f"fit {LINE}").stdout.splitlines()
    assert lines[2].startswith("1 direction predicts outcome on held-out rows")
    assert not any(line.startswith(("averaged", "held-out")) for line in lines)


def test_a_column_that_restates_the_target_is_named_with_the_option_that_drops_it(trial, ordsdr):
    trial.assign(code=7 * (trial["outcome"] == "ill")).to_csv("trial.csv", index=False)
    line = "fit trial.csv -t outcome --columns x1,x2,code --set cv=2"
    warning = ordsdr(line).stdout.splitlines()[3]
    assert warning.startswith("The column 'code' alone all but gives the target away.")
    remedy = shlex.split(re.search(r"--drop .*(?=\.$)", warning)[0])
    after = ordsdr(line, *remedy).stdout
    assert "code" not in after
    assert "gives the target away" not in after


def test_the_text_the_json_and_the_page_agree(trial, ordsdr, fit_json, in_batches, tmp_path):
    line = f"trial.csv -t dose --columns x1,x2,x3 {in_batches}"
    text, record = ordsdr(f"fit {line} --report r.html").stdout, fit_json(line)
    page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert all(said in text and said in page for said in record["conclusion"])
    assert "240 rows" in page
    effects = {row["column"]: row["effect"] for row in record["columns"]}
    assert (effects["x1"], effects["x2"]) == ("rises", "falls, then rises")
    assert re.search(r"x2 +0\.\d+ +falls, then rises", text)
    assert "<td>falls, then rises</td>" in page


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
    assert best["stability"] > 0.2
    assert "heaviest columns" not in (text := ordsdr(line).stdout)  # one ranking, and no other
    assert re.search(
        rf"{best['column']} +a +[0-9.]+ +{best['stability']:.3f}.*log-loss +chosen",
        text,
        re.S,
    )
    assert "does not apply" in ordsdr(f"{line} -m sir", status=2).stderr


@pytest.fixture
def in_batches(monkeypatch):
    """Search on a third of the trial's rows."""
    monkeypatch.setattr("ordsdr.cli.fitting._TUNING_CELLS", 400)
    monkeypatch.setattr("ordsdr.cli.fitting._SAMPLE_ROWS", 80)
    return "--batch-rows 50 --set cv=2"


@pytest.mark.parametrize("kernel", ["sir", "dr"])
def test_a_moment_method_chosen_on_a_sample_ends_as_in_memory(kernel, trial, fit_json, in_batches):
    fixed = f"kernel={kernel} shrinkage=0.1 rule=lda screening=None".replace(" ", " --set ")
    line = f"{LINE} -m classifier -d 1 --set {fixed}"
    whole, batched = fit_json(f"{line} --set cv=2"), fit_json(f"{line} {in_batches}")
    assert batched["n_rows"] == 240
    assert 60 < int(re.search(r"(\d+) random rows", " ".join(batched["notes"]))[1]) < 110
    for key in ("components", "mean", "scores", "eigenvalues"):
        np.testing.assert_allclose(batched[key], whole[key], atol=1e-9)


def test_a_line_chosen_on_a_sample_is_the_weighted_ridge_of_all_rows(trial, fit_json, in_batches):
    X, weights = trial[["x1", "x2", "x3", "x4"]] * [1e6, 1, 1e-6, 1], np.arange(240) % 3
    y = X / X.std() @ [1, 2, 3, 4] + 0.3 * np.random.default_rng(0).normal(size=240)
    X.assign(y=y, w=weights).to_csv("line.csv", index=False)
    choices = fit_json(f"line.csv -t y --weights w --save model {in_batches}")["choices"]
    assert (choices["method"], choices["screening"]) == ("ridge", 4)
    scaled = StandardScaler().fit(X, sample_weight=weights).transform(X)
    model = load("model")
    used = model.cv_results_.query("weight > 0")
    ridges = [Ridge(own * weights.sum()).fit(scaled, y, weights) for own in used["penalty"]]
    expected = used["weight"].to_numpy() @ [ridge.predict(scaled) for ridge in ridges]
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-8)


def test_a_curve_and_a_rare_class_survive_batches(trial, fit_json, in_batches):
    trial.loc[::9, "x3"], trial.loc[[77, 201], "outcome"] = np.nan, "rare"
    trial.to_csv("trial.csv", index=False)
    fit_json(f"trial.csv -t dose --drop outcome --save curve {in_batches}")
    assert load("curve").score(trial, trial["dose"]) > 0.9
    fit_json(f"{LINE} -m classifier --save classes {in_batches}")
    shares = trial["outcome"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(load("classes").priors_, shares)


def test_tests_serve_the_default(trial, fit_json):
    columns = fit_json(f"{LINE} --tests")["tests"]["coordinate_tests"]["table"]
    assert [next(iter(row.values())) for row in columns if row["p_adjusted"] < 0.01] == ["x1"]


def test_a_setting_of_the_classifier_selects_it(trial, fit_json):
    assert fit_json(f"{LINE} --set priors=balanced --set cv=2")["method"] == "classifier"


def test_several_targets_are_predicted_under_their_names(trial, ordsdr):
    ordsdr("fit trial.csv -t x1 -t x2 --columns dose,x3 --set cv=2 --save model")
    table = pd.read_csv(io.StringIO(ordsdr("predict model trial.csv").stdout))
    np.testing.assert_allclose(
        table[["prediction_x1", "prediction_x2"]], load("model").predict(trial)
    )


@pytest.mark.parametrize(
    ("options", "remedy"),
    [("-m survival", "with --event"), ("-m classifier --event seen", "Use --method survival")],
)
def test_a_predictor_and_a_survival_time_must_go_together(options, remedy, trial, ordsdr):
    trial.assign(wait=np.exp(trial["x1"]), seen=trial["x2"] < 1).to_csv("trial.csv", index=False)
    assert remedy in ordsdr(f"fit trial.csv -t wait --columns x1 {options}", status=1).stderr


def test_the_default_is_among_the_methods_that_compare_tries(trial, ordsdr):
    line = "compare trial.csv -t outcome --columns x1,x2 -d 1 --folds 2 --json"
    errors = {row["method"]: row["error"] for row in json.loads(ordsdr(line).stdout)["results"]}
    assert errors["auto"] < 0.15
