"""Run seeded replicates on all cores, with the same answer for any number of workers."""

import time
from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ordsdr.core.compute.threads import one_blas_thread
from ordsdr.errors import InputError, Phrase, Setting
from ordsdr.progress import progress_bar

T = TypeVar("T")
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Workers: TypeAlias = Literal["processes", "threads"]

# Work that would take fewer seconds than this is not worth starting workers for.
_WORTH_SHARING = {"processes": 4.0, "threads": 0.02}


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
