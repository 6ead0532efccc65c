"""Cut a range of rows or columns into blocks that suit the cache."""

from collections.abc import Iterator

CACHE_NUMBERS = 2**16
"""About as many float64 values as fill the L2 cache."""


def runs(start: int, stop: int, step: int) -> Iterator[slice]:
    """Cut ``range(start, stop)`` into runs of ``step``, or of 1 if that is 0."""
    step = max(step, 1)
    return (slice(top, min(top + step, stop)) for top in range(start, stop, step))


def spans(start: int, stop: int, width: int, numbers: int = CACHE_NUMBERS // 2) -> Iterator[slice]:
    """Cut rows into runs of about ``numbers`` values, yet long enough for a fast product."""
    return runs(start, stop, max(numbers // width, min(width, 256), 16))
