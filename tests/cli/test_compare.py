import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ordsdr.registry import PREDICTORS


def test_compare_sets_methods_by_orders_between_the_two_baselines(trial, ordsdr):
    line = "compare trial.csv -t outcome --drop dose -m sir,save --order f --order eigenvalue -d 1"
    results = pd.DataFrame(json.loads(ordsdr(f"{line} --json -o out.csv").stdout)["results"])
    error = results.groupby("method")["error"]
    assert error.size().to_dict() == {"sir": 2, "save": 2, "all columns": 1, "no columns": 1}
    assert error.max()["sir"] < 0.15 < 0.4 < error.max()["no columns"]
    np.testing.assert_array_equal(pl.read_csv("out.csv")["error"], results["error"])


@pytest.mark.parametrize(
    ("target", "metric", "predictor"),
    [("count", "r2", "regressor"), ("outcome", "error", "classifier")],
)
def test_all_methods_read_the_target_as_one_method_does(target, metric, predictor, trial, ordsdr):
    trial.assign(count=(40 * trial["dose"]).round()).head(50).to_csv("t.csv", index=False)
    line = f"compare t.csv -t {target} --columns x1,x2 -m all -d 1 --folds 2 --order auto --json"
    result = json.loads(ordsdr(line).stdout)
    assert result["metric"] == metric
    assert {row["method"] for row in result["results"]} & set(PREDICTORS) == {"auto", predictor}


def test_a_predictor_of_the_wrong_kind_is_refused(trial, ordsdr):
    result = ordsdr("compare trial.csv -t dose -m sir,classifier -d auto", status=1)
    assert "Use --method regressor" in result.stderr


def test_peers_a_chosen_score_and_predictions_by_the_files_rows(trial, ordsdr):
    line = "compare trial.csv -t outcome --drop dose -m sir,linear --order auto --scoring auc"
    result = json.loads(ordsdr(f"{line} --predictions held.csv --json").stdout)
    auc = {row["method"]: row["auc"] for row in result["results"]}
    assert (result["metric"], min(auc["sir"], auc["linear"]) > 0.95) == ("auc", True)
    held = pd.read_csv("held.csv").query("method == 'sir'")
    assert held["observed"].tolist() == trial["outcome"][held["row"] - 2].tolist()
