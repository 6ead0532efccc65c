"""Streams, shards, groups, several responses and model files, for the peers' methods."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import ordsdr
from ordsdr import (
    DR,
    LAD,
    MAVE,
    PFC,
    PHD,
    SIR,
    CustomReduction,
    FusedSIR,
    KernelSIR,
    PartialSAVE,
    PartialSIR,
    subspace_distance,
)
from ordsdr.core.methods.inverse.kernels import save_kernel
from ordsdr.registry import REDUCTIONS

EDGES = {"slice_edges": [-1, 0, 0.5, 2]}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(600, 4))
    return X, X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=600)


@pytest.mark.parametrize(
    "model",
    [PFC("auto", **EDGES), LAD(**EDGES), FusedSIR(**EDGES), CustomReduction(save_kernel, **EDGES)],
    ids=lambda model: type(model).__name__,
)
def test_streams_shards_and_sparse_rows_equal_one_fit(model, data, rng):
    (X, y), weights = data, rng.integers(1, 4, 600)
    X, y = X[y.argsort()], np.sort(y)
    whole, stream = clone(model).fit(X, y, weights), clone(model)
    for rows in np.split(np.arange(600), [1, 50, 400]):
        stream.partial_fit(X[rows], y[rows], weights[rows])
    shards = [clone(model).fit(X[k::2], y[k::2], weights[k::2]) for k in range(2)]
    for other in stream, shards[0].merge(shards[1]), model.fit(sparse.csr_array(X), y, weights):
        assert_allclose(other.components_, whole.components_, atol=1e-8)


def test_pfc_streams_exactly_without_edges_and_far_from_zero(data):
    X, y = data[0] + 1e6, data[1] + 1e6
    stream = PFC(order="eigenvalue")
    for rows in np.array_split(y.argsort(), 7):
        stream.partial_fit(X[rows], y[rows])
    assert_allclose(stream.components_, PFC(order="eigenvalue").fit(X, y).components_, atol=1e-7)


def test_fused_sir_streams_closely_without_edges(data):
    X, y = data
    stream = FusedSIR(1)
    for rows in np.split(np.arange(600), 3):
        stream.partial_fit(X[rows], y[rows])
    assert subspace_distance(stream.components_, FusedSIR(1).fit(X, y).components_) < 0.02


@pytest.mark.parametrize("name", [*REDUCTIONS.values(), "CustomReduction"])
def test_every_method_survives_a_model_file(name, data, tmp_path):
    kernel = [save_kernel] if name == "CustomReduction" else []
    model = getattr(ordsdr, name)(*kernel, 1 if name == "LassoSIR" else 2).fit(*data)
    ordsdr.save(model, tmp_path / "model.npz")
    loaded = ordsdr.load(tmp_path / "model.npz")
    assert_array_equal(
        loaded.reorder("f").transform(data[0]), model.reorder("f").transform(data[0])
    )
    assert repr(loaded.summary()) == repr(model.summary())


@pytest.mark.parametrize("Method", [PartialSIR, PartialSAVE])
@pytest.mark.parametrize("pooled", [True, False])
def test_groups_may_be_text_codes_or_indicators_and_their_shifts_do_not_matter(
    Method, pooled, data
):
    (X, y), codes = data, np.arange(600) % 3
    columns = {**dict(zip("abcd", X.T, strict=True)), "site": np.array(list("xyz"))[codes]}
    expected = Method(2, by=4, pooled=pooled).fit(np.c_[X, codes], y)
    assert not expected.directions_[:, 4].any()
    assert expected.summary().attrs["response"] == "continuous, 15 slices in 3 groups"
    for frame in pd.DataFrame(columns), pl.DataFrame(columns):
        scores = Method(2, by="site", pooled=pooled).fit_transform(frame, y)
        assert_allclose(scores, (X - X.mean(axis=0)) @ expected.components_[:, :4].T, atol=1e-9)
        assert frame["site"][0] == "x"
    shifted = np.c_[X + 50 * codes[:, None], np.eye(3)[codes]]
    model = Method(2, by=[4, 5, 6], pooled=pooled).fit(shifted, y - 9 * codes)
    assert_allclose(model.components_[:, :4], expected.components_[:, :4], atol=1e-9)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("town", "but the columns are"),
        (9, "from 0 to 6"),
        (0, "600 groups"),
        ("gap", "no group in row 2"),
        ("y", "constant inside"),
    ],
)
def test_unusable_groups_are_refused(by, message, data):
    frame = pd.DataFrame(data[0], columns=list("abcd")).assign(y=data[1] > 0, gap=1.0, e=0)
    if by == "gap":
        frame.loc[2, "gap"] = np.nan
    with pytest.raises(ValueError, match=message):
        PartialSIR(by=by).fit(frame, data[1] > 0)


def test_partial_sir_chooses_its_dimension(data):
    X, sign = data[0], np.arange(600) % 2 * 2 - 1
    y = sign * X[:, 0] + 0.3 * np.sin(np.arange(600))
    assert PartialSIR("auto", by=4).fit(np.c_[X, sign], y).n_components_ == 1


def test_joint_cells_see_a_dependence_between_the_responses(rng):
    X, noise = rng.normal(size=(2000, 4)), rng.normal(size=2000)
    Y = np.c_[noise, noise * np.sign(X[:, 2])]
    assert subspace_distance(SIR(1).fit(X, Y).components_, [0, 0, 1, 0]) < 0.15


@pytest.mark.parametrize(
    "model", [DR("auto"), LAD(), MAVE(2), KernelSIR(2, n_landmarks=80)], ids=str
)
def test_responses_may_mix_numbers_and_classes(model, data):
    X = data[0]
    Y = pd.DataFrame({"kind": np.where(X[:, 0] + X[:, 3] / 9 > 0, "a", "b"), "size": X[:, 1]})
    scores = model.fit_transform(X, Y)
    explained = scores @ np.linalg.lstsq(scores, X[:, :2])[0]
    assert explained.var(axis=0).min() > 0.6


@pytest.mark.parametrize(
    ("model", "count", "message"),
    [
        (SIR(n_slices=(2, 2)), 3, "2 counts, but y has 3"),
        (SIR(n_slices=(2, 2)), 1, "for several responses"),
        (SIR(slice_edges=[0]), 2, "cuts one response"),
        (PHD(), 2, "one response"),
        (KernelSIR(), 3, r"such as \(2, 2, 2\)"),
    ],
    ids=str,
)
def test_responses_that_do_not_suit_the_parameters_are_refused(model, count, message, data):
    with pytest.raises(ValueError, match=message):
        model.fit(data[0], data[0][:, :count])
