import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

from ordsdr import DR, Preparer, SDRClassifier, load
from ordsdr.io.model_file import save

NUMBERS = ["x1", "x2", "x3", "x4"]
FIT = "fit trial.csv -t outcome --drop dose -m dr -d 2 --save model"


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


def test_a_new_process_gives_the_fits_scores_exactly_with_columns_reordered(trial, ordsdr):
    expected = table(ordsdr(f"{FIT} --scores -")).drop("outcome")
    new = trial.drop(columns="outcome").assign(extra="x").iloc[:, ::-1].to_csv(index=False)
    command = [sys.executable, "-m", "ordsdr", "transform", "model", "-"]
    result = subprocess.run(command, input=new, capture_output=True, text=True, check=True)
    assert table(result).equals(expected)


@pytest.mark.parametrize("batches", ["", "--batch-rows 1"])
def test_rows_with_a_gap_or_an_unseen_label_get_a_result(batches, trial, ordsdr):
    ordsdr(FIT)
    new = trial.head(6).copy()
    new.loc[0, "x2"], new.loc[3, "site"], new.loc[4, "outcome"] = np.nan, "north", None
    new.to_csv("new.csv", index=False)

    result = table(ordsdr(f"transform model new.csv {batches}"))

    assert result["name"].to_list() == new["name"].tolist()
    filled = new.fillna({"x2": trial["x2"].mean()})
    np.testing.assert_allclose(result[:, 1:], load("model").transform(filled))


def test_a_model_from_python_takes_text_flags_dates_and_gaps_from_a_file(trial, ordsdr):
    days = pd.date_range("2020-01-01", periods=240)
    X = trial.drop(columns=["dose", "outcome"]).assign(day=days, big=trial["x3"] > 0)
    X.loc[::7, "x1"] = np.nan
    save(model := make_pipeline(Preparer(), DR(2)).fit(X, trial["dose"]), "model")
    result = table(ordsdr("transform model -", input=X.to_csv(index=False)))
    assert result["name"].to_list() == trial["name"].tolist()
    np.testing.assert_allclose(result[:, 1:], model.transform(X), atol=1e-12)


def test_a_model_with_no_preparation_leaves_a_row_with_a_gap_empty(trial, ordsdr):
    save(DR(1).fit(trial[NUMBERS], trial["dose"]), "model")
    trial.loc[1, "x2"] = np.nan
    result = ordsdr("transform model -", input=trial.head(3).to_csv(index=False))
    assert table(result)["direction_1"].is_null().to_list() == [False, True, False]
    assert "'x2'" in result.stderr


def test_a_model_remembers_its_decimal_mark_and_its_markers_of_gaps(trial, ordsdr):
    trial.assign(x1=4000 * trial["x1"]).to_csv("trial.csv", sep=";", decimal=",", index=False)
    ordsdr("fit trial.csv -t dose --columns x1,x2 --missing -999 -m dr -d 1 --save model")
    expected = load("model").transform(pd.DataFrame({"x1": [8500, 8.5], "x2": [1, np.nan]}))
    thousands = table(ordsdr("transform model -", input="x1\tx2\n8.500\t1\n"))
    plainly_a_point = table(ordsdr("transform model -", input="x1,x2\n8.5,-999\n"))
    np.testing.assert_allclose([thousands[0, -1], plainly_a_point[0, -1]], expected[:, 0])


def test_a_missing_column_is_named(trial, ordsdr):
    ordsdr(FIT)
    new = trial.drop(columns="x3").to_csv(index=False)
    assert "needs: 'x3'" in ordsdr("transform model -", input=new, status=1).stderr


def test_one_new_sample_may_come_as_a_row_or_as_a_column(trial, ordsdr):
    expected = table(ordsdr(f"{FIT} --scores -"))[0, -2:]
    one = trial.head(1).set_index("name")
    for text in (one.to_csv(), one.T.to_csv()):
        scores = table(ordsdr("transform model -", input=text))
        assert scores[0, 0] == "S000"
        np.testing.assert_allclose(scores[0, -2:], expected)


def test_columns_without_names_match_with_or_without_the_target_and_no_other_way(trial, ordsdr):
    trial[["dose", *NUMBERS]].to_csv("bare.csv", index=False, header=False)
    expected = table(ordsdr("fit bare.csv -t 1 -m dr --save model --scores -")).drop("column_1")
    new = trial[NUMBERS].to_csv(index=False, header=False)
    assert table(ordsdr("transform model -", input=new)).equals(expected)
    short = trial[NUMBERS[1:]].to_csv(index=False, header=False)
    assert "has 3 columns" in ordsdr("transform model -", input=short, status=1).stderr


def test_a_model_saved_from_python_transforms_and_predicts(trial, ordsdr):
    X = trial[NUMBERS]
    save(reduction := DR(2).fit(X, trial["dose"]), "reduction")
    save(classifier := SDRClassifier().fit(X, trial["outcome"]), "classifier")
    np.testing.assert_allclose(
        table(ordsdr("transform reduction trial.csv"))[:, 1:], reduction.transform(X), atol=1e-12
    )
    predicted = table(ordsdr("predict classifier trial.csv"))
    assert predicted["prediction"].to_list() == classifier.predict(X).tolist()
    np.testing.assert_allclose(predicted["probability_ill"], classifier.predict_proba(X)[:, 0])
    assert "no --method" in ordsdr("predict reduction trial.csv", status=1).stderr


def test_a_regressor_predicts_new_rows(trial, ordsdr):
    trial.head(180).to_csv("train.csv", index=False)
    trial.tail(60).to_csv("test.csv", index=False)
    ordsdr("fit train.csv -t x1 --drop outcome -m regressor --save model")
    ordsdr("predict model test.csv --carry x1 -o out.xlsx")
    result = pd.read_excel("out.xlsx", engine="openpyxl")
    assert result["name"].tolist() == trial["name"].tail(60).tolist()
    assert np.corrcoef(result["x1"].astype(float), result["prediction"])[0, 1] > 0.5


def test_a_typo_late_in_the_file_leaves_no_output(trial, ordsdr, tmp_path):
    ordsdr(FIT)
    pd.concat([trial] * 9 + [trial.tail(1).assign(x1="oops")]).to_csv("trial.csv", index=False)
    result = ordsdr("transform model trial.csv -o out.csv --batch-rows 500", status=1)
    assert "row 2162, column 'x1'" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"trial.csv", "model"}


def test_a_second_file_gives_new_samples_their_groups_and_columns_to_carry(genes, ordsdr):
    line = "fit genes.csv --labels samples.csv -t tissue --by batch --columns G0:G5"
    ordsdr(f"{line} --save model")
    assert "--labels" in ordsdr("transform model genes.csv", status=1).stderr
    again = ordsdr("transform model genes.csv --labels samples.csv --carry tissue")
    samples = genes.T.join(pd.read_csv("samples.csv", index_col=0))
    assert table(again)["tissue"].to_list() == samples["tissue"].tolist()
    np.testing.assert_allclose(table(again)[:, 2:], load("model").transform(samples))


def test_an_unnamed_index_is_written_as_row(trial, ordsdr):
    trial.drop(columns="name").iloc[::-1].to_csv("trial.csv")
    assert table(ordsdr(f"{FIT} --scores -"))["row"].to_list() == list(range(240))[::-1]


def test_columns_that_share_a_name_are_matched_only_in_their_first_order(genes, ordsdr):
    genes = genes.rename(index={"G0": "G1"})
    genes.to_csv("genes.csv")
    ordsdr("fit genes.csv --labels samples.csv -t tissue -m dr --save model")
    expected = load("model").transform(genes.T.to_numpy())
    np.testing.assert_allclose(table(ordsdr("transform model genes.csv"))[:, 1:], expected)
    turned = genes.iloc[::-1].to_csv()
    assert "cannot be told apart" in ordsdr("transform model -", input=turned, status=1).stderr


def test_a_file_of_some_of_the_genes_is_predicted_with_a_note(genes, ordsdr):
    ordsdr(
        "fit genes.csv --labels samples.csv -t tissue --set screening=None -m classifier --save all"
    )
    fewer = genes.iloc[np.arange(150) % 4 > 0, :6]
    fewer.to_csv("fewer.csv")
    result = ordsdr("predict all fewer.csv")
    assert "112 of the model's 150 columns" in result.stderr
    with pytest.warns(UserWarning, match="112 of the model's 150 columns"):
        expected = load("all").predict(fewer.T)
    assert table(result)["prediction"].to_list() == expected.tolist()
    genes.iloc[-10:].to_csv("few.csv")
    assert "lacks columns" in ordsdr("predict all few.csv", status=1).stderr


def test_the_baseline_may_come_with_the_labels(genes, ordsdr):
    fit = "fit genes.csv --labels samples.csv -t tissue --baseline batch"
    said = ordsdr(f"{fit} --save model").stdout
    assert "Beyond the baseline: AUC" in said
    assert len(table(ordsdr("predict model genes.csv --labels samples.csv"))) == 24
    assert "does not apply" in ordsdr(f"{fit} -m sir", status=2).stderr
