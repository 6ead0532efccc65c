import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ordsdr import DR, SDRClassifier
from ordsdr.io.model_file import save

NUMBERS = ["x1", "x2", "x3", "x4"]
FIT = "fit trial.csv -t outcome --drop dose -d 2 --save model"


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


def test_a_new_process_gives_the_fits_scores_exactly_with_columns_reordered(trial, ordsdr):
    expected = table(ordsdr(f"{FIT} --scores -")).drop("outcome")
    new = trial.drop(columns="outcome").assign(extra="x").iloc[:, ::-1].to_csv(index=False)
    command = [sys.executable, "-m", "ordsdr", "transform", "model", "-"]
    result = subprocess.run(command, input=new, capture_output=True, text=True, check=True)
    assert table(result).equals(expected)


@pytest.mark.parametrize("batches", ["", "--batch-rows 1"])
def test_rows_with_a_gap_or_an_unseen_label_keep_their_place(batches, trial, ordsdr):
    expected = table(ordsdr(f"{FIT} --scores -")).drop("outcome").head(6)
    trial.loc[0, "x2"], trial.loc[3, "site"], trial.loc[4, "outcome"] = np.nan, "north", None
    trial.head(6).to_csv("new.csv", index=False)

    result = ordsdr(f"transform model new.csv {batches}")

    assert table(result)["name"].equals(expected["name"])
    assert table(result)["direction_1"].is_null().arg_true().to_list() == [0, 3]
    np.testing.assert_allclose(table(result)[[1, 2, 4, 5], 1:], expected[[1, 2, 4, 5], 1:])
    assert "row 5, column 'site': the model has not seen 'north'" in result.stderr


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
    expected = table(ordsdr("fit bare.csv -t 1 --save model --scores -")).drop("column_1")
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
    assert "--method classifier" in ordsdr("predict reduction trial.csv", status=1).stderr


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
    expected = table(ordsdr(f"{line} --save model --scores -"))
    assert "--labels" in ordsdr("transform model genes.csv", status=1).stderr
    again = ordsdr("transform model genes.csv --labels samples.csv --carry tissue")
    assert table(again).equals(expected)


def test_an_unnamed_index_is_written_as_row(trial, ordsdr):
    trial.drop(columns="name").iloc[::-1].to_csv("trial.csv")
    assert table(ordsdr(f"{FIT} --scores -"))["row"].to_list() == list(range(240))[::-1]


def test_columns_that_share_a_name_are_matched_only_in_their_first_order(genes, ordsdr):
    genes = genes.rename(index={"G0": "G1"})
    genes.to_csv("genes.csv")
    expected = table(ordsdr("fit genes.csv --labels samples.csv -t tissue --save model --scores -"))
    assert table(ordsdr("transform model genes.csv")).equals(expected.drop("tissue"))
    turned = genes.iloc[::-1].to_csv()
    assert "cannot be told apart" in ordsdr("transform model -", input=turned, status=1).stderr
