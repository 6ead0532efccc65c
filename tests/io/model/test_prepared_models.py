"""A model with its preparation, in a file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ordsdr import DR, SIR, PartialSIR, Preparer, load, save


@pytest.fixture
def people(rng):
    n = 200
    X = pd.DataFrame(
        {
            "name": [f"person {k}" for k in range(n)],
            "country": ["Iceland", *rng.choice(["Peru", "Chad", "Laos"], n - 1)],
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
            "visits": rng.poisson(3, n),
            "calls": rng.poisson(9, n),
            "seen": pd.date_range("2020-01-01", periods=n, freq="6D"),
            "site": rng.choice(["east", "west"], n),
        }
    )
    return X, (X["country"] == "Peru") + rng.normal(0, 0.3, n)


@pytest.mark.parametrize(
    "options", [{}, {"skew": "normal", "adjust": ["site"]}, {"counts": "clr", "adjust": "seen"}]
)
def test_a_pipeline_comes_back_exactly(options, people, tmp_path):
    X, y = people
    model = Pipeline([("tidy", Preparer(**options)), ("reduce", DR(2))]).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")

    new = X.drop(columns="name").iloc[:, ::-1].assign(country=["Mali", None] * 100)
    for rows in (X, new):
        assert_array_equal(loaded.transform(rows), model.transform(rows))
    assert loaded["tidy"].get_params() == model["tidy"].get_params()
    assert loaded["tidy"].notes_ == model["tidy"].notes_


def test_a_later_step_still_finds_its_columns_by_name(people, tmp_path):
    X, y = people
    model = make_pipeline(Preparer(), PartialSIR(1, by="site=west")).set_output(transform="pandas")
    save(model.fit(X, y), tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").transform(X), model.transform(X))


def test_a_sparse_pipeline_comes_back_exactly(rng, tmp_path):
    X, y = sparse.csr_array(rng.poisson(0.5, (80, 12))), np.arange(80) % 2
    model = make_pipeline(Preparer(counts="log"), SIR(1)).fit(X, y)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").transform(X), model.transform(X))


def test_the_file_names_nobody_and_no_level_of_one_person(people, tmp_path):
    save(make_pipeline(Preparer(), DR()).fit(*people), tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert b"Peru" in content
    assert b"Iceland" not in content
    assert b"person" not in content


def test_another_pipeline_is_refused(rng, tmp_path):
    model = make_pipeline(StandardScaler(), SIR(1)).fit(rng.normal(size=(40, 3)), [0, 1] * 20)
    with pytest.raises(ValueError, match=r"Pipeline of a Preparer.*joblib"):
        save(model, tmp_path / "model")
