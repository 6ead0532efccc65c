import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from ordsdr.core import parallel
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
    with threadpool_limits(2, "blas"), parallel.threads_for_passes():
        assert parallel.map_ranges(lambda *ends: ends, 10, 2**20) == [(0, 5), (5, 10)]
    with threadpool_limits(2, "blas"), parallel.one_blas_thread():
        assert parallel.map_ranges(lambda *ends: ends, 10, 2**20) == [(0, 10)]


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
