"""Columns are matched by name, and what is no matrix of numbers is refused with a way out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from ordsdr import SIR, Reordered, load, save


@pytest.fixture
def data(rng):
    X = rng.normal(size=(100, 4))
    return X, X[:, 0] > 0


@pytest.mark.parametrize("model", [SIR(), Reordered(PCA())], ids=repr)
@pytest.mark.parametrize("names", [range(4), [900, 902, 904, 906], [0.5, 1, 1.5, 2], [3, 2, 1, 0]])
def test_numbers_are_names_too(model, names, data):
    frame = pd.DataFrame(data[0], columns=names)
    model.fit(frame, data[1])
    assert model.transform(frame).shape[0] == 100
    for other in (frame.iloc[:, ::-1], frame.rename(columns=lambda name: name + 1)):
        with pytest.raises(ValueError, match=r"names should match|same columns"):
            model.transform(other)


def test_a_saved_model_knows_its_wavelengths_as_numbers_or_text(data, tmp_path):
    frame = pd.DataFrame(data[0], columns=[900.0, 900.5, 901.0, 901.5])
    save(SIR().fit(frame, data[1]), tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    as_text = frame.set_axis(["900", "900.5", "901", "901.5"], axis=1)
    assert_allclose(model.transform(as_text), model.transform(frame))
    with pytest.raises(ValueError, match="names should match"):
        model.transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize("extra", ["text", np.nan])
def test_text_and_gaps_point_to_the_preparer(extra, data):
    with pytest.raises(ValueError, match=r"'extra'.*Preparer"):
        SIR().fit(pd.DataFrame(data[0]).add_prefix("x").assign(extra=extra), data[1])


def test_an_anndata_is_refused_with_a_way_out(data):
    anndata = pytest.importorskip("anndata")
    with pytest.raises(ValueError, match=r"ordsdr\.tl\.sdr"):
        SIR().fit(anndata.AnnData(data[0]), data[1])


@pytest.mark.parametrize("chunks", [None, 30])
def test_an_xarray_is_the_array_that_it_holds(chunks, data):
    xarray = pytest.importorskip("xarray")
    X, y = (
        xarray.DataArray(own).chunk(chunks) if chunks else xarray.DataArray(own) for own in data
    )
    assert_allclose(SIR().fit(X, y).transform(X), SIR().fit_transform(*data))
