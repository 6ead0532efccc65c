"""Refuse a job that cannot fit in memory before it starts."""

import psutil

_ALWAYS_FITS = 2**27


def require_memory(n_numbers: float, job: str, remedy: str) -> None:
    """Raise ``MemoryError`` unless ``n_numbers`` float64 values fit in the memory now free."""
    needed = 8.0 * n_numbers
    if needed > _ALWAYS_FITS and needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {remedy}"
        )
