"""Work within memory: in blocks that suit the cache, and not at all on a job that cannot fit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from ordsdr.errors import Part, TooLargeError

CACHE_NUMBERS = 2**16
"""About as many float64 values as fill the L2 cache."""

_ALWAYS_FITS = 2**27
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller (v2 names none): the files of the limit and the usage, and the cache in memory.stat.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def runs(start: int, stop: int, step: int) -> Iterator[slice]:
    """Cut ``range(start, stop)`` into runs of ``step``, or of 1 if that is 0."""
    step = max(step, 1)
    return (slice(top, min(top + step, stop)) for top in range(start, stop, step))


def spans(start: int, stop: int, width: int, numbers: int = CACHE_NUMBERS // 2) -> Iterator[slice]:
    """Cut rows into runs of about ``numbers`` values, yet long enough for a fast product."""
    return runs(start, stop, max(numbers // width, min(width, 256), 16))


def free_memory() -> int:
    """Return the bytes that this process can still get, from the machine and from its container."""
    return max(min([psutil.virtual_memory().available, *_room_in_cgroups()]), 0)


def _room_in_cgroups() -> Iterator[int]:
    """Yield what is left under the limit of each control group that holds this process."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, caches = _CGROUP_FILES[controller]
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = _CGROUPS / controller / group
            with suppress(OSError, ValueError):  # a container hides some groups; no limit is "max"
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + sum(int(stat.get(cache, 0)) for cache in caches)


def require_memory(n_numbers: float, job: str, *remedy: Part) -> None:
    """Raise ``TooLargeError`` unless ``n_numbers`` float64 values fit in the memory now free."""
    needed = 8.0 * n_numbers
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. ",
            *remedy,
        )
