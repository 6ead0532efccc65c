"""Files of format version 1, fitted to simulated rows. Never write them again: they must open."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import load, save
from ordsdr.io.model_file import load_with_encoding

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_version_1_gives_its_stored_output(name):
    model = load(FOLDER / f"{name}.npz")
    X = pd.DataFrame(EXPECTED[name]["X"], columns=getattr(model, "feature_names_in_", None))
    for method, expected in EXPECTED[name]["outputs"].items():
        assert_allclose(getattr(model, method)(X), expected, rtol=1e-9, atol=1e-9)


NEW_ROWS = pd.DataFrame(
    {
        "rain": [47.1, 48.8, 44.0],
        "size": [5.85, 6.32, 5.83],
        "soil": ["sand", "clay", "loam"],
        "shaded": ["false", "false", "true"],
        "plot": [10, 2, 10],
    }
)


def test_a_file_from_the_command_takes_raw_rows_and_gives_what_that_command_printed():
    classifier, encoding = load_with_encoding(FOLDER / "command_classifier.npz")
    assert encoding["targets"] == ["crop"]
    printed = [0.09550697939413774, 0.4011808102535325, 0.9965907519958878]
    assert_allclose(classifier.predict_proba(NEW_ROWS)[:, 0], printed, rtol=1e-9)

    partial = load_with_encoding(FOLDER / "command_partial.npz")[0]
    printed = [0.5988635860432732, 1.0924425446157793, 1.5460632712737503]
    assert_allclose(partial.transform(NEW_ROWS)[:, 0], printed, rtol=1e-9)


def test_a_row_of_gaps_and_new_levels_is_the_average_row():
    model = load_with_encoding(FOLDER / "command_classifier.npz")[0]
    row = pd.DataFrame(np.nan, [0], NEW_ROWS.columns).assign(soil="peat")
    assert_allclose(model.transform(row), 0, atol=1e-9)


def test_load_still_gives_the_commands_model_on_its_encoded_columns():
    model = load(FOLDER / "command_classifier.npz")
    row = pd.DataFrame([[5.85, 0, 0, 1, 0, 0, 0, 1, 47.1]], columns=model.feature_names_in_)
    assert model.predict_proba(row)[0, 0] == pytest.approx(0.09550697939413774)


@pytest.mark.parametrize("name", ["kernel", "regressor"])
def test_an_old_model_that_holds_rows_is_saved_again_only_on_request(name, tmp_path):
    model = load(FOLDER / f"{name}.npz")
    with pytest.raises(ValueError, match=r"stores training rows.*allow_rows=True"):
        save(model, tmp_path / "model")
    save(model, tmp_path / "model", allow_rows=True)
    X = pd.DataFrame(EXPECTED[name]["X"], columns=getattr(model, "feature_names_in_", None))
    assert_allclose(load(tmp_path / "model").transform(X), model.transform(X))


@pytest.mark.parametrize("name", ["classifier", "regressor", "command_classifier"])
def test_an_old_tuned_fit_has_its_curve_and_claims_no_importances(name):
    model = load(FOLDER / f"{name}.npz")
    assert model.feature_curve_["n_features"].max() == model.n_features_in_
    assert not hasattr(model, "feature_importances_")
    assert "signal mainly in" not in str(model.summary())
