"""Share a pass over the data among threads, each with single-threaded BLAS."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_NUMBERS_A_THREAD = 2**19
_limit_owner = threading.RLock()
_reserved: ContextVar[int | None] = ContextVar("reserved", default=None)


@cache
def _blas_pools() -> ThreadpoolController:
    """Return the BLAS thread pools, which are slow to look up."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    The limit belongs to the process, so a thread leaves it alone while another has lowered it.
    Otherwise the later one would take 1 for the original, and put that back for good.
    """
    if not _limit_owner.acquire(blocking=False):
        yield
        return
    try:
        with _blas_pools().limit(limits=1):
            yield
    finally:
        _limit_owner.release()


def _allowed_threads() -> int:
    return _reserved.get() or min((pool["num_threads"] for pool in _blas_pools().info()), default=1)


@contextmanager
def threads_for_passes() -> Iterator[None]:
    """Give BLAS's threads to :func:`map_ranges` for a whole loop of short passes.

    BLAS threads keep spinning for a while after each product, and would slow the next pass.
    """
    token = _reserved.set(_allowed_threads())
    try:
        with one_blas_thread():
            yield
    finally:
        _reserved.reset(token)


def map_ranges(work: Callable[[int, int], T], length: int, width: int, most: int = 256) -> list[T]:
    """Call ``work(start, stop)`` on even parts of ``range(length)``, a thread a part.

    There are as many parts as BLAS may use threads, so ``OMP_NUM_THREADS``, threadpoolctl and
    joblib's limits all hold. ``width`` is the count of numbers an item; small jobs run in place.
    """
    parts = min(most, length, length * width // _NUMBERS_A_THREAD)
    if parts > 1:
        parts = min(parts, _allowed_threads())
    if parts <= 1:
        return [work(0, length)]
    cuts = [length * k // parts for k in range(parts + 1)]
    with one_blas_thread(), ThreadPoolExecutor(parts - 1) as pool:
        others = pool.map(work, cuts[1:-1], cuts[2:])
        return [work(0, cuts[1]), *others]
