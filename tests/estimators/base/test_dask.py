"""Dask collections give the answer of one fit, on threads and on a cluster that loses a worker."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import DR, SIR, subspace_distance
from ordsdr.estimators.base import distributed

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture
def data(rng):
    X = rng.normal(size=(2000, 4)) + 100
    return X, X[:, 0] + (X[:, 1] - 100) ** 2


@pytest.mark.parametrize("response", [lambda y: y, np.round, lambda y: (y > 101).astype(int)])
@pytest.mark.parametrize("chunks", [None, 333, 170])
def test_arrays_equal_one_fit_however_they_are_chunked(response, chunks, data, rng):
    X, y, weights = data[0], response(data[1]), rng.uniform(1, 2, 2000)
    lazy_y = y if chunks is None else da.from_array(y, chunks)
    model = DR().fit(da.from_array(X, (333, 3)), lazy_y, weights)
    expected = DR().fit(X, y, weights)
    assert_allclose(model.directions_, expected.directions_, atol=1e-8)
    assert model.summary().attrs == expected.summary().attrs


def test_idle_skewed_columns_show_no_difference_in_spread(rng):
    X, y = rng.lognormal(size=(300, 15)), np.arange(300) % 2
    model = DR().fit(da.from_array(X, (70, 15)), da.from_array(y, 70))
    assert "spread" not in set(model.summary()["signal"])


def test_frames_keep_names_and_index_and_may_have_empty_partitions(data):
    table = pd.DataFrame(data[0], columns=list("abcd")).assign(y=np.where(data[1] > 101, "u", "v"))
    lazy, kept = dd.from_pandas(table, npartitions=7), table[table.index > 700]
    lazy = lazy.map_partitions(lambda part: part[part.index > 700])
    model = SIR().fit(lazy[list("abcd")], lazy["y"])
    expected = SIR().set_output(transform="pandas").fit_transform(kept[list("abcd")], kept["y"])
    pd.testing.assert_frame_equal(model.transform(lazy[list("abcd")]).compute(), expected)
    with pytest.raises(ValueError, match="feature names should match"):
        model.transform(lazy[list("bacd")])


def test_transform_computes_nothing_until_asked(data):
    X, y = data
    model, seen = DR(2).fit(X, y), []
    lazy = da.from_array(X, 500).map_blocks(lambda b: seen.append(len(b)) or b, meta=X[:0])
    scores = model.transform(lazy)
    assert (scores.shape, seen) == ((2000, 2), [])
    assert_allclose(scores.compute(scheduler="sync"), model.transform(X))


def test_a_response_too_long_to_gather_is_sliced_soundly(data, monkeypatch):
    monkeypatch.setattr(distributed, "MOST_GATHERED", 10)
    X, y = (part[np.argsort(data[1])] for part in data)
    model = DR(2).fit(da.from_array(X, 150), da.from_array(y, 150))
    assert subspace_distance(model.components_, np.eye(4)[:2]) < 0.1


def test_lengths_that_differ_are_refused(data):
    with pytest.raises(ValueError, match="2000 rows and y has 1999"):
        SIR().fit(da.from_array(data[0], 500), da.from_array(data[1][1:], 500))


def test_a_cluster_survives_a_worker_that_dies_mid_fit(data, tmp_path):
    from dask.distributed import Client, LocalCluster

    X, y = data
    mark = tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id[0] == 5 and not mark.exists():
            mark.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, 200).map_blocks(die_once, meta=X[:0])
    options = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    # The scheduler serves HTTP even without a dashboard, and its usual port may be taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        model = DR(2).fit(lazy, da.from_array(y, 200))
        scores = model.transform(lazy).compute()
    assert mark.exists()
    assert_allclose(scores, DR(2).fit_transform(X, y), atol=1e-8)


@pytest.fixture
def shuffled(data, rng):
    """Training rows as a shuffled split leaves them, and the directions that they give."""
    table = pd.DataFrame(data[0], columns=list("abcd")).assign(y=data[1])
    table = table.sample(1500, random_state=0)
    X, y = table[list("abcd")], table["y"]
    return X, y, DR().fit(X, y).directions_


@pytest.mark.parametrize("y_partitions", [None, 3, 4])
def test_a_frame_that_dask_has_sorted_is_paired_by_label(y_partitions, shuffled):
    X, y, expected = shuffled
    y = dd.from_pandas(y, npartitions=y_partitions) if y_partitions else y
    assert_allclose(DR().fit(dd.from_pandas(X, npartitions=4), y).directions_, expected, atol=1e-8)


def test_rows_that_dask_has_sorted_are_never_paired_by_position(shuffled):
    X, y, expected = shuffled
    lazy_X, lazy_y = (dd.from_pandas(own, npartitions=4) for own in (X, y))
    for left, right in [(lazy_X, lazy_y), (lazy_X.persist(), lazy_y.persist())]:
        for pair in [(left, y.to_numpy()), (left, y.reset_index(drop=True)), (X, right)]:
            with pytest.raises(ValueError, match="sorted the rows"):
                DR().fit(*pair)
    in_order = dd.from_pandas(X.reset_index(drop=True), npartitions=4).persist()
    assert_allclose(DR().fit(in_order, y.to_numpy()).directions_, expected, atol=1e-8)
    unsorted = dd.from_pandas(X, npartitions=4, sort=False)
    assert_allclose(DR().fit(unsorted, y.to_numpy()).directions_, expected, atol=1e-8)
    with pytest.raises(ValueError, match="hold different rows"):
        DR().fit(unsorted, lazy_y)


def test_an_array_made_from_a_sorted_frame_is_never_paired_with_unsorted_rows(shuffled):
    X, y, expected = shuffled
    lazy_X, lazy_y = (dd.from_pandas(own, npartitions=4) for own in (X, y))
    array, column = lazy_X.to_dask_array(lengths=True), lazy_y.to_dask_array(lengths=True)
    for pair in [(array, y), ((2 * lazy_X).values, y.to_numpy()), (X.to_numpy(), column)]:
        with pytest.raises(ValueError, match="sorted the rows"):
            DR().fit(*pair)
    unsorted = dd.from_pandas(X, npartitions=4, sort=False).values
    renumbered = dd.from_pandas(X.reset_index(drop=True), npartitions=4).values
    for pair in [(array, column), (array, y.sort_index()), (unsorted, y), (renumbered, y)]:
        assert_allclose(DR().fit(*pair).directions_, expected, atol=1e-8)


def test_two_selections_of_a_parquet_folder_are_paired(shuffled, tmp_path):
    pytest.importorskip("pyarrow")
    X, y, expected = shuffled
    dd.from_pandas(X.assign(y=y), npartitions=12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    assert_allclose(DR().fit(table[list(X)], table["y"]).directions_, expected, atol=1e-8)


def test_models_travel_through_dask_with_their_own_fits(data):
    import dask

    X, y = data[0], data[1] > 101
    shards = [DR().fit(X[rows], y[rows]) for rows in (slice(1000), slice(1000, None))]
    first, second = (dask.delayed(shard, pure=True) for shard in shards)
    assert_allclose(first.merge(second).compute().directions_, DR().fit(X, y).directions_)
