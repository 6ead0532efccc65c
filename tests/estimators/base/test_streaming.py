"""Chunks and shards give the answer of one fit."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, OrderedPCA, subspace_distance
from ordsdr.core.coordinates import sliced_data

every_method = pytest.mark.parametrize("Method", [SIR, SAVE, SIR2, DR, SSDR, OrderedPCA])


@pytest.fixture
def data(rng):
    X = rng.normal(size=(3000, 5)) * [1, 1, 2, 3, 4]
    return X + 1e4, X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.3 * rng.normal(size=len(X))


def stream(model, X, y, cuts, weights=None):
    for rows in np.array_split(np.arange(len(y)), cuts):
        model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    return model


def assert_same_fit(a, b):
    assert_allclose(a.directions_, b.directions_, atol=1e-8)
    assert_allclose(a.scores_, b.scores_, atol=1e-8)
    assert a.summary().attrs == b.summary().attrs


@every_method
@pytest.mark.parametrize("labels", [np.array(["z", "a", "mm"]), np.array([7, -1, 3])])
def test_chunks_of_one_row_one_class_or_late_classes_equal_one_fit(Method, labels, data):
    X, y = data[0][np.argsort(data[1])], labels.repeat(1000)
    assert_same_fit(stream(Method(), X, y, [1, 2, 500, 2999]), Method().fit(X, y))


@every_method
def test_given_edges_make_a_sorted_stream_exact(Method, data):
    X, y = (part[np.argsort(data[1])] for part in data)
    edges = [-50, -1, 0, 0.5, 2]
    assert_same_fit(stream(Method(slice_edges=edges), X, y, 7), Method(slice_edges=edges).fit(X, y))


@pytest.mark.parametrize("arrival", ["random", "sorted", "reversed"])
@pytest.mark.parametrize("chunks", [3, 40, 600])
def test_a_continuous_stream_is_sound_in_any_order(arrival, chunks, data):
    order = {"random": slice(None), "sorted": np.argsort(data[1]), "reversed": np.argsort(-data[1])}
    X, y = (part[order[arrival]] for part in data)
    model = stream(DR(2), X, np.exp(y), chunks)
    assert_allclose(model.slice_counts_, 600, rtol=0.3)
    assert subspace_distance(model.components_, DR(2).fit(X, y).components_) < 0.04


def test_whole_numbers_are_read_as_one_fit_reads_them(data):
    X, y = data[0], np.round(8 * data[1])
    model = stream(SIR(), X, y, [5, 100, 1000])
    assert model.labels_ is None
    assert_same_fit(model, SIR().fit(X, y))


@pytest.mark.parametrize("scale", [1, 0.37])
def test_weights_are_read_over_the_whole_stream(scale, data, rng):
    X, y, weights = data[0], data[1] > 0, rng.integers(0, 4, 3000) * scale
    whole = DR().fit(X, y, weights)
    assert_same_fit(stream(DR(), X, y, [1, 50], weights), whole)
    assert_same_fit(
        DR().fit(X[:99], y[:99], weights[:99]).partial_fit(X[99:], y[99:], weights[99:]), whole
    )


@every_method
def test_merged_shards_equal_one_fit_and_stay_as_they_were(Method, data):
    X, y = data[0], np.digitize(data[1], [0, 1])
    a, b = Method().fit(X[:500], y[:500]), Method().fit(X[500:900], y[500:900])
    c = pickle.loads(pickle.dumps(Method().partial_fit(X[900:], y[900:])))
    assert_same_fit(a.merge(b, c), Method().fit(X, y))
    assert a.slice_counts_.sum() == 500


@pytest.mark.parametrize("sort", [False, True])
def test_shards_of_a_continuous_response_merge_soundly(sort, data):
    X, y = (part[np.argsort(data[1]) if sort else slice(None)] for part in data)
    first, *rest = (DR(2).fit(X[k : k + 1000], y[k : k + 1000]) for k in (0, 1000, 2000))
    assert subspace_distance(first.merge(*rest).components_, np.eye(5)[:2]) < 0.1


def test_the_eigenproblem_waits_for_a_result(data, monkeypatch):
    solved, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: solved.append(1) or eigh(matrix))
    model = stream(SAVE(), *data, 5)
    assert not solved
    model.transform(data[0]), model.summary()
    assert len(solved) == 1


def test_one_class_is_an_error_only_when_a_result_is_asked_for(data):
    model = SIR().partial_fit(data[0][:50], ["a"] * 50)
    with pytest.raises(ValueError, match="1 class"):
        model.transform(data[0])
    assert model.partial_fit(data[0][50:99], ["b"] * 49).n_components_ == 1


def test_a_refused_chunk_loses_nothing(data):
    X, y = data[0], np.where(data[1] > 0, "a", "b")
    model = SIR().partial_fit(X, y)
    for bad, message in [((X * np.nan, y), "NaN"), ((X, data[1]), "as text throughout")]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*bad)
    assert_same_fit(model, SIR().fit(X, y))


def test_what_cannot_be_combined_is_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="same slice_edges"):
        SIR(slice_edges=[0]).fit(X, y).merge(SIR(slice_edges=[1]).fit(X, y))
    with pytest.raises(ValueError, match="different columns"):
        SIR().fit(X, y).merge(SIR().fit(X[:, 1:], y))
    with pytest.raises(ValueError, match="Start a new one with partial_fit"):
        SIR().fit(X[:4], [0, 0, 1, 1]).partial_fit(X, y > 0)
    with pytest.raises(ValueError, match="sample of the rows"):
        SIR("auto").partial_fit(X, y)


def test_a_job_too_large_for_memory_is_refused_at_once():
    X = np.broadcast_to(np.float32(1), (2_000_000, 1_000_000))
    with pytest.raises(MemoryError, match=r"1,000,000 columns.* GB of memory.*fewer columns"):
        SAVE().fit(X, np.arange(len(X)) % 2)


def test_too_many_classes_are_refused_and_as_many_whole_numbers_are_continuous(rng):
    y = np.arange(20 * 10_001) % 10_001
    X = rng.normal(size=(len(y), 2))
    assert SIR().fit(X, y).n_slices_ == 10
    with pytest.raises(ValueError, match="10,001 classes or slices, and the limit is 10,000"):
        SIR(response="categorical").fit(X, y)


@every_method
def test_scores_from_rows_equal_scores_from_kept_covariances(Method, data, rng, monkeypatch):
    weights = rng.uniform(1, 2, 3000)
    kept = Method().fit(*data, weights)
    monkeypatch.setattr(sliced_data, "MOST_KEPT_NUMBERS", 0)
    lean = Method().fit(*data, weights)
    assert not hasattr(lean, "moments_")
    assert_same_fit(lean.reorder("bayes_error"), kept.reorder("bayes_error"))


@pytest.mark.parametrize("form", ["memmap", "fortran", "float32", "pandas", "polars"])
def test_tall_data_are_not_copied(form, rng, tmp_path):
    X = rng.normal(size=(400_000, 40)).astype(np.float32).astype(float)
    y, expected = X[:, 0] > 0, SAVE().fit(X, X[:, 0] > 0)
    columns = {f"x{j}": X[:, j].astype([float, np.float32][j % 2]) for j in range(40)}
    np.save(tmp_path / "X.npy", X)
    stored = {
        "memmap": lambda: np.load(tmp_path / "X.npy", mmap_mode="r"),
        "fortran": lambda: np.asfortranarray(X),
        "float32": lambda: X.astype(np.float32),
        "pandas": lambda: pd.DataFrame(columns),
        "polars": lambda: pl.DataFrame(columns),
    }[form]()

    tracemalloc.start()
    model = SAVE(1).fit(stored, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 0.15 * X.nbytes
    assert_array_equal(model.eigen_rank_, expected.eigen_rank_)
    assert_allclose(model.transform(stored), expected.transform(X)[:, :1], atol=1e-9)
