"""Checks and messages that several methods' parameters share."""

from numbers import Real
from typing import Any

from ordsdr.core.ordering.reduction import Ranking
from ordsdr.estimators.validation.response import is_count


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return an integer of at least ``least``."""
    if not is_count(value, least):
        raise ValueError(f"{name}={value!r} is not valid. Use an integer from {least}.")
    return int(value)


def check_number(name: str, value: Any, *, zero: bool = False) -> float:
    """Return a finite positive number; ``zero`` allows 0 too."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and (0 < float(value) < float("inf") or (zero and value == 0)):
        return float(value)
    raise ValueError(
        f"{name}={value!r} is not valid. Use a number {'from' if zero else 'above'} 0."
    )


def check_tuned(name: str, value: Any, *, zero: bool = False) -> float | None:
    """Return a number as :func:`check_number` does, or None for ``"auto"``."""
    if isinstance(value, str) and value == "auto":
        return None
    return check_number(name, value, zero=zero)


def limit_of_means(ranking: Ranking) -> str:
    """Explain why a method that sees only means has no more directions."""
    slices, found = len(ranking.slicing), len(ranking.scores)
    return (
        f"the means of the {slices} classes or slices differ in {found} "
        f"dimension{'' if found == 1 else 's'} (SAVE and DR also see differences in spread)"
    )
