import io

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from sklearn.metrics import r2_score, roc_auc_score

from ordsdr import load


def figure(result, label):
    """Return the words that follow a figure's label."""
    line = next(own.strip() for own in result.stderr.splitlines() if own.strip().startswith(label))
    return line.removeprefix(label).split()


def test_numbers_get_intervals_novelty_and_figures_beside_the_claims(ordsdr, trial):
    trial["site"] = trial["site"].replace("east", "=east()")
    trial["dose"] += trial["site"] == "west"
    trial[:160].drop(columns="outcome").to_csv("train.csv", index=False)
    new = trial[160:].assign(dose=trial["dose"].mask(trial.index == 170))
    new.to_csv("new.csv", index=False)
    ordsdr("fit train.csv -t dose --save model.npz --equation equation.xlsx")
    model = load("model.npz")

    result = ordsdr("predict model.npz new.csv --level 0.8")

    table, known = pd.read_csv(io.StringIO(result.stdout)), new.dropna()
    assert list(table) == ["name", "prediction", "lower", "upper", "outside"]
    np.testing.assert_allclose(table[["lower", "upper"]], model.predict_interval(new, 0.8))
    found, low, _, high, claimed = figure(result, "R²")
    assert float(found) == pytest.approx(r2_score(known["dose"], model.predict(known)), abs=1e-3)
    assert float(low) < float(found) < float(high)
    assert claimed == f"{model.cv_r2_:.3f}"
    assert "79 rows" in result.stderr

    book = CalamineWorkbook.from_path("equation.xlsx")
    header, *lines = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    sheet, equation = pd.DataFrame(lines, columns=header), model.equation()
    assert "=east()" in sheet["value"].tolist()
    assert sheet["value"][0] == pytest.approx(equation["value"][0])
    np.testing.assert_allclose(sheet["points"], equation["points"])

    new.drop(columns="dose").assign(x1=new["x1"] + 9).to_csv("new.csv", index=False)
    result = ordsdr("predict model.npz new.csv --batch-rows 20")
    assert pd.read_csv(io.StringIO(result.stdout))["outside"].all()
    assert result.stderr.count("unlike the training rows, chiefly in 'x1'") == 1
    assert "claimed" not in result.stderr


def test_classes_are_measured_but_for_those_that_the_model_lacks(ordsdr, trial):
    ordsdr("fit trial.csv -t outcome --drop dose --save model.npz")
    trial.assign(outcome=["unsure", *trial["outcome"][1:]]).to_csv("new.csv", index=False)

    result = ordsdr("predict model.npz new.csv")

    table = pd.read_csv(io.StringIO(result.stdout))[1:]
    area = roc_auc_score(trial["outcome"][1:], table["probability_well"])
    assert figure(result, "AUC")[0] == f"{area:.3f}"
    assert "1 row of unknown classes, 'unsure'" in result.stderr
    assert "numeric target" in ordsdr("predict model.npz new.csv --level 0.8", status=2).stderr


def test_censored_times_are_measured_with_their_events(ordsdr, trial):
    table = trial[["x1", "x3"]].assign(time=np.exp(trial["dose"]), died=trial["x4"] > -0.5)
    table.to_csv("times.csv", index=False)
    ordsdr("fit times.csv -t time --event died --save model.npz")

    result = ordsdr("predict model.npz times.csv")

    y = np.rec.fromarrays([table["died"], table["time"]])
    assert figure(result, "concordance")[0] == f"{load('model.npz').score(table, y):.3f}"


def test_loadings_give_no_slope_in_own_units_to_a_column_on_normal_scores(ordsdr, trial):
    table = trial[["x1"]].assign(wealth=np.exp(2 * trial["x2"]), y=trial["x1"] + trial["x2"])
    table.to_csv("skewed.csv", index=False)

    ordsdr("fit skewed.csv -t y --no-splines --loadings loadings.csv")

    loadings = pd.read_csv("loadings.csv", index_col="column")
    assert loadings["units"].to_dict() == {"x1": "own", "wealth": "curve"}
    assert loadings["direction_1"].isna().tolist() == [False, True]
