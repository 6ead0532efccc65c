import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier, Event
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from ordsdr import SDR
from ordsdr.core import parallel
from ordsdr.core.rules.affine import SquaredLoss
from ordsdr.core.rules.network import Network, Penalties, Refinement
from ordsdr.errors import FitWarning, held_warnings, ignoring, warn


def overlap(block):
    """Enter a block in two threads, and let the first to enter be the first to leave."""
    first_in, second_in, first_out = Event(), Event(), Event()

    def first():
        with block():
            first_in.set()
            second_in.wait(0.1)
        first_out.set()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(first)
        assert first_in.wait(10)
        with block():
            second_in.set()
            assert first_out.wait(10)


def test_overlapping_threads_give_blas_its_threads_back(monkeypatch):
    counts = [8]

    @contextmanager
    def limit(limits):  # one pool for the whole process, as OpenBLAS has
        original = counts[-1]
        counts.append(limits)
        yield
        counts.append(original)

    monkeypatch.setattr(parallel, "_blas_pools", lambda: SimpleNamespace(limit=limit))
    overlap(parallel.one_blas_thread)
    assert 1 in counts
    assert counts[-1] == 8


def test_passes_keep_their_threads_while_blas_has_one():
    with threadpool_limits(2, "blas"), parallel.own_threads():
        assert parallel.map_ranges(lambda *ends: ends, 10, 2**20) == [(0, 5), (5, 10)]
    with threadpool_limits(2, "blas"), parallel.one_blas_thread():
        assert parallel.map_ranges(lambda *ends: ends, 10, 2**20) == [(0, 10)]


def test_work_at_any_depth_shares_one_team_of_threads():
    working, most, both_started = set(), [0], Barrier(3, timeout=10)

    def inner(item):
        working.add(item)
        if item in (0, 1, 10):
            both_started.wait()  # passes only if three threads run at once
        most[0] = max(most[0], len(working))
        working.remove(item)
        return item

    def outer(items):
        return parallel.side_by_side(inner, items)

    with parallel.own_threads(3):
        assert parallel.side_by_side(outer, [[0, 1, 2, 3], [10]]) == [[0, 1, 2, 3], [10]]
    assert most[0] == 3


def test_two_jobs_at_once_divide_the_cores():
    def size_of_another():
        with parallel.own_threads() as team:
            return team.size

    with threadpool_limits(4, "blas"), parallel.own_threads() as first:
        cores = first.size
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(size_of_another).result() == max(cores // 2, 1)
        assert first.size == cores


def test_work_done_side_by_side_is_freed_at_once():
    item = np.zeros(3)
    left = weakref.ref(item)
    with parallel.own_threads(2):
        parallel.side_by_side(np.sum, [item, item])
    del item
    assert left() is None


def test_the_first_error_of_a_thread_reaches_the_caller():
    with parallel.own_threads(2), pytest.raises(ZeroDivisionError):
        parallel.side_by_side(lambda item: 1 / item, [1, 0, "text"])


@pytest.mark.parametrize("classes", [False, True])
def test_a_tuned_fit_is_the_same_to_the_last_bit_with_any_number_of_threads(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4500, 4))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    one, three = (SDR(n_jobs=n).fit(X, y > 0 if classes else y) for n in (1, 3))
    assert np.array_equal(one.components_, three.components_)
    assert np.array_equal(one.predict(X), three.predict(X))


def test_networks_that_train_side_by_side_do_not_disturb_each_other():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6)).astype(np.float32)
    loss = SquaredLoss(np.sin(2 * X[:, :1].astype(float)), np.ones(len(X)))
    shared = Refinement(X, loss, np.arange(6), np.ones(6, np.float32))

    def train(seed):
        start = np.eye(6)[[seed]], Network.flat(1, (64, 32), 1)
        return shared.fit(*start, Penalties(1.0, 1.0, 1.0), 200, seed)[0]

    with parallel.own_threads(3):
        in_turn, at_once = (parallel.side_by_side(train, range(3), own) for own in (False, True))
    assert np.array_equal(in_turn, at_once)


@pytest.mark.parametrize("block", [held_warnings, lambda: ignoring(UserWarning)])
def test_overlapping_threads_leave_the_warning_filters_alone(block):
    before = list(warnings.filters)
    overlap(block)
    assert warnings.filters == before


def test_warnings_are_held_only_in_the_thread_that_asked():
    with held_warnings() as held, ThreadPoolExecutor(1) as pool:
        warn(FitWarning("held"))
        with pytest.warns(FitWarning, match="shown"):
            pool.submit(warn, FitWarning("shown")).result()
    assert list(map(str, held)) == ["held"]
