"""Share a pass over the data among threads, each with single-threaded BLAS."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_NUMBERS_A_THREAD = 2**19
# BLAS limits belong to the process, so only one pass at a time may lower and restore them.
_blas_limit = threading.Lock()


@cache
def blas_pools() -> ThreadpoolController:
    """Return the BLAS thread pools, which are slow to look up."""
    return ThreadpoolController().select(user_api="blas")


def map_ranges(work: Callable[[int, int], T], length: int, width: int, most: int = 256) -> list[T]:
    """Call ``work(start, stop)`` on even parts of ``range(length)``, a thread a part.

    There are as many parts as BLAS may use threads, so ``OMP_NUM_THREADS``, threadpoolctl and
    joblib's limits all hold. ``width`` is the count of numbers an item; small jobs run in place.
    """
    most = min(most, length, length * width // _NUMBERS_A_THREAD)
    if most > 1 and _blas_limit.acquire(blocking=False):
        try:
            parts = min(most, min((pool["num_threads"] for pool in blas_pools().info()), default=1))
            if parts > 1:
                cuts = [length * k // parts for k in range(parts + 1)]
                with blas_pools().limit(limits=1), ThreadPoolExecutor(parts - 1) as pool:
                    others = pool.map(work, cuts[1:-1], cuts[2:])
                    return [work(0, cuts[1]), *others]
        finally:
            _blas_limit.release()
    return [work(0, length)]
