"""Use every core, with the same answer for any number of workers.

A job's threads each use single-threaded BLAS. Work at any depth takes up the threads that are
idle, so folds, candidates and runs of rows share one team. Replicates are seeded.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Generic, Literal, TypeAlias, TypeVar, cast

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from ordsdr.core.memory import runs
from ordsdr.errors import InputError, Phrase, Setting
from ordsdr.progress import progress_bar

S = TypeVar("S")
T = TypeVar("T")

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Workers: TypeAlias = Literal["processes", "threads"]

# A pass over fewer numbers than this is over before a thread has started.
_NUMBERS_A_THREAD = 2**19
# A repeatable job cuts its passes into this many parts, however many threads it has.
_FIXED_PARTS = 16
# Work that would take fewer seconds than this is not worth starting workers for.
_WORTH_SHARING = {"processes": 4.0, "threads": 0.02}

_lock = threading.RLock()
_blas_holders: list[object] = []
_blas_limit = ExitStack()
_teams: list["_Team"] = []
_team: ContextVar["_Team | None"] = ContextVar("team", default=None)


@cache
def _blas_pools() -> ThreadpoolController:
    """Return the BLAS thread pools, which are slow to look up."""
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    """Return what ``OMP_NUM_THREADS``, threadpoolctl and joblib allow, or else every core."""
    return min((pool.num_threads for pool in _blas_pools().lib_controllers), default=1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is the process's, so the last thread out lifts it."""
    with _lock:
        if not _blas_holders:
            _blas_limit.enter_context(_blas_pools().limit(limits=1))
        _blas_holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _blas_holders.pop()
            if not _blas_holders:
                _blas_limit.close()


class _Team:
    """The threads of one job. Jobs that run at once in a process divide its cores."""

    def __init__(self, n_jobs: int | None, is_repeatable: bool) -> None:
        self.asked = n_jobs and effective_n_jobs(n_jobs)
        self.cores: int = _teams[0].cores if _teams else _blas_threads()
        self.is_repeatable, self.working = is_repeatable, 1

    @property
    def size(self) -> int:
        return self.asked or max(self.cores // len(_teams), 1)

    def enlist(self) -> bool:
        """Count one more thread as working, if there is room for it."""
        with _lock:
            has_room = self.working < self.size
            self.working += has_room
        return has_room

    def count(self, change: int) -> None:
        with _lock:
            self.working += change


@contextmanager
def own_threads(n_jobs: int | None = None, is_repeatable: bool = False) -> Iterator[_Team]:
    """Take BLAS's threads for :func:`side_by_side`, unless an enclosing job already has.

    BLAS threads keep spinning for a while after each product, and would slow our own. A job that
    ``is_repeatable`` gives the same result, to the last bit, with any number of threads.
    """
    if (team := _team.get()) is not None:
        yield team
        return
    with _lock:
        _teams.append(team := _Team(n_jobs, is_repeatable))
    token = _team.set(team)
    try:
        with one_blas_thread():
            yield team
    finally:
        _team.reset(token)
        with _lock:
            _teams.remove(team)


class _Queue(Generic[S, T]):
    """Items that wait for any thread of a team, and what became of them."""

    def __init__(self, work: Callable[[S], T], items: Sequence[S], team: _Team) -> None:
        self.work, self.team = work, team
        self.waiting = list(enumerate(items))[::-1]
        self.results: dict[int, T] = {}
        self.errors: dict[int, BaseException] = {}
        self.helpers: list[threading.Thread] = []

    def serve(self) -> None:
        """Take items, calling in idle threads, and then leave this thread's core to the others."""
        while not self.errors:
            with _lock:
                if not self.waiting:
                    break
                index, item = self.waiting.pop()
                if self.waiting and self.team.enlist():
                    helper = threading.Thread(target=copy_context().run, args=(self.serve,))
                    self.helpers.append(helper)
                    helper.start()
            try:
                self.results[index] = self.work(item)
            except BaseException as error:  # an interrupt, too, must stop the other threads
                self.errors[index] = error
        self.team.count(-1)


def side_by_side(work: Callable[[S], T], items: Sequence[S], is_worth_it: bool = True) -> list[T]:
    """Return ``[work(item) for item in items]``, with the help of any threads that are idle."""
    if len(items) < 2 or not is_worth_it:
        return [work(item) for item in items]
    with own_threads() as team:
        queue = _Queue(work, items, team)
        queue.serve()
        with _lock:
            queue.waiting.clear()
        for helper in queue.helpers:
            helper.join()
        team.count(1)
    if queue.errors:
        raise queue.errors[min(queue.errors)]
    return [queue.results[index] for index in range(len(items))]


def both(first: Callable[[], S], second: Callable[[], T], is_worth_it: bool) -> tuple[S, T]:
    """Return ``first(), second()``, side by side if a thread is idle."""
    one, two = side_by_side(lambda work: work(), [first, second], is_worth_it)
    return cast(S, one), cast(T, two)


def map_ranges(work: Callable[[int, int], T], length: int, width: int, most: int = 256) -> list[T]:
    """Call ``work(start, stop)`` on at most ``most`` even parts of ``range(length)``, side by side.

    ``width`` is the count of numbers an item; small jobs are done in one part.
    """
    if (parts := min(most, length, length * width // _NUMBERS_A_THREAD)) <= 1:
        return [work(0, length)]
    if (team := _team.get()) is None:
        parts = min(parts, _blas_threads())
    elif team.is_repeatable:  # a power of two keeps the usual numbers of cores evenly busy
        parts = min(1 << parts.bit_length() - 1, _FIXED_PARTS)
    else:
        parts = min(parts, team.size)
    cuts = [length * k // parts for k in range(parts + 1)]
    return side_by_side(lambda part: work(*part), list(pairwise(cuts)))


def map_runs(work: Callable[[slice], T], length: int, step: int) -> list[T]:
    """Call ``work`` on each run of ``step`` rows, side by side."""
    return side_by_side(work, list(runs(0, length, step)))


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
