"""How messages quote, list, count and number things."""

from collections import Counter
from collections.abc import Iterable, Sequence


def quoted(text: str) -> str:
    """Quote a name or value for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[str], most: int = 6) -> str:
    """Join the first few items for a message, and count the rest."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def quoted_list(names: Iterable[str], most: int = 6) -> str:
    """Quote the first few names for a message, and count the rest."""
    return listed(map(quoted, names), most)


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numbered(names: Sequence[str]) -> list[str]:
    """Tell repeated names apart, as ``age`` and ``age (2)``."""
    result, taken, uses = list(names), set(names), Counter[str]()
    if len(taken) == len(names):
        return result
    for index, name in enumerate(names):
        uses[name] += 1
        if uses[name] > 1:
            while f"{name} ({uses[name]})" in taken:
                uses[name] += 1
            result[index] = f"{name} ({uses[name]})"
    return result
