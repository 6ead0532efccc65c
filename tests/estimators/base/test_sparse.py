"""Sparse input gives the dense answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, OrderedPCA, subspace_distance
from ordsdr.core.coordinates import sliced_data
from ordsdr.core.moments import sparse as sparse_moments


def counts(rng, n, p):
    y = np.arange(n) % 3
    rates = 0.1 * np.exp(0.6 * rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(3, p))[y])
    X = rng.poisson(rates).astype(float)
    X[:, 0], X[:, 1], X[:, 2] = 0, 0.1, 1e6 + rng.normal(size=n)
    return X, y


@pytest.fixture
def matrix_free(monkeypatch):
    monkeypatch.setattr(sliced_data, "MOST_DIRECT", 100)


@pytest.mark.parametrize("Method", [SIR, SAVE, SIR2, DR, SSDR, OrderedPCA])
@pytest.mark.parametrize("shape", [(900, 20), (45, 300)])
@pytest.mark.parametrize("Format", [sparse.csr_matrix, sparse.coo_array])
def test_tall_and_wide_fits_are_exact(Method, shape, Format, rng):
    X, y = counts(rng, *shape)
    assert_allclose(
        Method(2).fit_transform(Format(X), y), Method(2).fit_transform(X, y), atol=1e-7, rtol=1e-7
    )


@pytest.mark.usefixtures("matrix_free")
@pytest.mark.parametrize("shape", [(2400, 200), (300, 200), (200, 400)])
@pytest.mark.parametrize(
    "model",
    [
        SIR(),
        SIR(shrinkage=0.2),
        OrderedPCA(3, order="eigenvalue"),
        OrderedPCA(3, order="eigenvalue", covariance="within", standardize=True),
    ],
    ids=repr,
)
def test_matrix_free_fits_match_dense_ones(model, shape, rng):
    X, y = counts(rng, *shape)
    weights = rng.integers(1, 3, len(y))
    dense = model.fit(X, y, weights).components_, model.scores_[:2], model.shrinkage_
    model.fit(sparse.csr_array(X), y, weights)
    assert subspace_distance(model.components_, dense[0]) < 1e-6
    assert_allclose(model.scores_[:2], dense[1], rtol=1e-6)
    assert model.shrinkage_ == pytest.approx(dense[2])
    assert not model.components_[:, :2].any()


@pytest.mark.usefixtures("matrix_free")
def test_the_estimated_intensity_is_near_the_exact_one(rng, monkeypatch):
    X, y = counts(rng, 1000, 600)
    monkeypatch.setattr(sparse_moments, "_MOST_ENTRIES", 1e5)
    exact = SIR().fit(X, y).shrinkage_
    assert SIR().fit(sparse.csr_array(X), y).shrinkage_ == pytest.approx(exact, rel=0.15)


@pytest.mark.usefixtures("matrix_free")
@pytest.mark.parametrize("Method", [SAVE, DR, SSDR])
def test_the_pre_reduction_keeps_signals_in_mean_and_in_spread(Method, rng):
    n, y = 4000, np.arange(4000) % 2
    X = rng.normal(size=(n, 300)) * (rng.random((n, 300)) < 0.1)
    hidden = rng.normal(size=n) * (1 + 2 * y)
    X[:, :10] += hidden[:, None]
    X[:, 20] += 1.5 * y
    model = Method(2).fit(sparse.csr_array(X), y)
    scores = model.transform(sparse.csr_array(X))
    assert abs(np.corrcoef(scores[:, 0], y)[0, 1]) > 0.85
    assert abs(np.corrcoef(scores[:, 1], hidden)[0, 1]) > 0.9
    assert "pre-reduction" in model.summary().attrs


@pytest.mark.parametrize("most", [100, 3000])
def test_a_gap_names_its_column(most, rng, monkeypatch):
    monkeypatch.setattr(sliced_data, "MOST_DIRECT", most)
    X, y = counts(rng, 300, 150)
    model = SIR().fit(X, y)
    X[5, 17] = np.nan
    with pytest.raises(ValueError, match=r"column 17\."):
        model.transform(sparse.csr_array(X))
    with pytest.raises(ValueError, match=r"column 17\."):
        SIR().fit(sparse.csr_array(X), y)


def test_chunks_frames_and_the_chosen_dimension_accept_sparse_rows(rng):
    X, y = counts(rng, 900, 20)
    expected, rows = SIR().fit(X, y).components_, sparse.csr_array(X)
    chunked = SIR().partial_fit(rows[:400], y[:400]).partial_fit(rows[400:], y[400:])
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    assert_allclose(chunked.components_, expected, atol=1e-8)
    assert_allclose(SIR().fit(frame, y).components_, expected, atol=1e-8)
    assert SIR("auto").fit(rows, y).n_components_ == SIR("auto").fit(X, y).n_components_


@pytest.mark.usefixtures("matrix_free")
def test_asking_for_more_than_the_pre_reduction_keeps_names_it(rng):
    X, y = counts(rng, 300, 150)
    with pytest.raises(ValueError, match=r"first reduced to that many\. Set n_components=50"):
        OrderedPCA(60).fit(sparse.csr_array(X), y)
