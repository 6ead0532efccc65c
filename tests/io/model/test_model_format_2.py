"""Files that 0.2.0 wrote, fitted to simulated rows. Never write them again: they must open.

Between them they hold every record of format 2. ``rows.csv`` has new rows, with gaps, a new level
and a late date, and ``expected.json`` and ``command.csv`` have what 0.2.0 gave for them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from ordsdr import load, save
from ordsdr.cli import main
from ordsdr.io.model.archive import read_archive, write_archive

FOLDER = Path(__file__).with_name("format_2")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
ROWS = pd.read_csv(FOLDER / "rows.csv")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the new rows are odd on purpose


def assert_gives_stored_output(model, name):
    for method, expected in EXPECTED[name]["outputs"].items():
        output = getattr(model, method)(ROWS[EXPECTED[name]["columns"]])
        if method == "predict_proba":
            output = pd.DataFrame(output, columns=model.classes_)[EXPECTED[name]["classes"]]
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(output, expected, rtol=1e-6, atol=1e-6)
        else:
            assert_array_equal(output, expected)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_version_2_gives_its_stored_output_and_can_be_saved_again(name, tmp_path):
    model = load(FOLDER / f"{name}.npz")
    assert_gives_stored_output(model, name)
    save(model, tmp_path / "model")
    assert_gives_stored_output(load(tmp_path / "model"), name)


def test_the_command_predicts_from_its_old_file_as_it_did(tmp_path):
    files = [FOLDER / "command.npz", FOLDER / "rows.csv", "-o", tmp_path / "out.csv"]
    result = CliRunner().invoke(main, ["predict", *map(str, files)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    expected = pd.read_csv(FOLDER / "command.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv")[expected.columns], expected)


@pytest.mark.parametrize("name", ["normal_rule", "matern", "abridged", "kernel"])
def test_a_fit_whose_arrays_do_not_belong_together_is_refused_or_unharmed(name, tmp_path):
    header, arrays = read_archive(FOLDER / f"{name}.npz")
    for key in (key for key in arrays if key.startswith("state.")):
        write_archive(tmp_path / "model", header, arrays | {key: np.concatenate([arrays[key]] * 7)})
        try:
            model = load(tmp_path / "model")
        except ValueError:
            continue
        assert_gives_stored_output(model, name)
