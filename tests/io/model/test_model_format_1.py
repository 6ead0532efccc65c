"""Files of format version 1, fitted to simulated rows. Never write them again: they must open."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import load
from ordsdr.io.datasets.encoding import ColumnEncoding
from ordsdr.io.model_file import load_with_encoding

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_version_1_gives_its_stored_output(name):
    model = load(FOLDER / f"{name}.npz")
    X = pd.DataFrame(EXPECTED[name]["X"], columns=getattr(model, "feature_names_in_", None))
    for method, expected in EXPECTED[name]["outputs"].items():
        assert_allclose(getattr(model, method)(X), expected, rtol=1e-9, atol=1e-9)


def test_its_column_encoding_can_be_read():
    encoding = ColumnEncoding.from_dict(load_with_encoding(FOLDER / "reduction.npz")[1])
    assert (encoding.features, encoding.targets) == (["a", "b", "c"], ("y",))
