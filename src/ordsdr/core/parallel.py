"""Use every core, with the same answer for any number of workers.

A pass over the data is shared among threads, each with single-threaded BLAS. Replicates are seeded.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from ordsdr.errors import InputError, Phrase, Setting
from ordsdr.progress import progress_bar

T = TypeVar("T")

_NUMBERS_A_THREAD = 2**19
_limit_owner = threading.RLock()
_reserved: ContextVar[int | None] = ContextVar("reserved", default=None)

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Workers: TypeAlias = Literal["processes", "threads"]

# Work that would take fewer seconds than this is not worth starting workers for.
_WORTH_SHARING = {"processes": 4.0, "threads": 0.02}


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


def fixed_seed(random_state: Seed) -> int:
    """Return an integer that stands for ``random_state``, drawing one if it is not one already."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(16))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise InputError(
            Setting("random_state", random_state),
            " is not valid. Use an integer from 0",
            Phrase(", a NumPy generator or None.", "."),
        )
    return int(random_state)


def seeded_map(
    task: Callable[[int, np.random.Generator], T],
    count: int,
    *,
    random_state: Seed = None,
    n_jobs: int | None = -1,
    title: str = "Resampling",
    prefer: Workers = "processes",
) -> list[T]:
    """Return ``[task(0, rng_0), task(1, rng_1), ...]``, with a progress bar on a terminal.

    Each generator depends only on ``random_state`` and the index, and BLAS is held to one thread,
    so the results do not depend on who computes them. Short jobs never start workers.

    Parameters
    ----------
    task : callable
        Takes the replicate's index and its own generator.
    count : int
        The number of replicates.
    random_state : int, Generator, RandomState or None
        None gives other draws at each call.
    n_jobs : int or None
        As in joblib: -1 is every core.
    title : str
        Shown beside the bar.
    prefer : {"processes", "threads"}
        Threads suit tasks that spend their time inside large NumPy calls.
    """
    seed, workers = fixed_seed(random_state), effective_n_jobs(n_jobs)

    def outcomes() -> Iterator[T]:
        start = time.perf_counter()
        for index in range(count):
            spent, left = time.perf_counter() - start, count - index
            # The first replicates also pay for imports and caches, so judge only after a while.
            settled = index > 0 and spent > _WORTH_SHARING[prefer] / 20
            if min(workers, left) > 1 and settled and spent / index * left > _WORTH_SHARING[prefer]:
                pool = Parallel(n_jobs, prefer=prefer, return_as="generator")
                yield from pool(delayed(_run)(task, seed, later) for later in range(index, count))
                return
            yield _run(task, seed, index)

    results = []
    with progress_bar(title) as show, one_blas_thread():
        for outcome in outcomes():
            results.append(outcome)
            show(len(results) / count)
    return results


def _run(task: Callable[[int, np.random.Generator], T], seed: int, index: int) -> T:
    with one_blas_thread():
        return task(index, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[index])))
