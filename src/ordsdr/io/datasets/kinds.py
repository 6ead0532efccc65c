"""What each column holds: numbers, a few levels, the names of the rows, or nothing of use."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from ordsdr.io.datasets.encoding import Column, count_values
from ordsdr.io.tables.cells import FLAGS, MISSING, fold, is_gap, is_number, listed, quoted, unit_of
from ordsdr.io.tables.table import Table

FEW_LEVELS = 50
MAX_LEVELS = 1000

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames")
_GROUP_NAME = re.compile(r"(?i:(.*[ _.-])?id|subject|patient)|.*[a-z](ID|Id)")
_ID_NAME = re.compile(rf"(?i:index|row|sample)|{_GROUP_NAME.pattern}")
_WHOLE = re.compile(r"[0-9]{1,18}")
_YEARS = range(1700, 2100)


def survey(table: Table, names: Sequence[str], text: Collection[str]) -> dict[str, Counter[str]]:
    """Count the values of each column that is in ``text`` or does not open with numbers.

    Counting stops for a column once it has more values than could be levels.
    """
    counts = {
        n: Counter(table.head[n]) for n in names if n in text or not _opens_as_numbers(table, n)
    }
    unread = [n for n, seen in counts.items() if n in text or len(seen) <= 2 * FEW_LEVELS]
    if not unread:
        return counts
    counts |= {name: Counter() for name in unread}
    for batch in table.batches(tuple(unread), set(unread)):
        for name, seen in zip(unread, count_values(batch, unread), strict=True):
            counts[name].update(seen)
        if not (unread := [name for name in unread if len(counts[name]) <= MAX_LEVELS + 20]):
            break
    return counts


def _opens_as_numbers(table: Table, name: str) -> bool:
    if name in table.numeric:
        return True
    cells = table.head[name]
    return any(map(is_number, cells)) and all(is_number(c) or is_gap(c) for c in set(cells))


def opens_as_text(table: Table, name: str) -> bool:
    """Tell whether the first rows of a column hold labels and no number."""
    cells = [cell for cell in set(table.head[name]) if not is_gap(cell)]
    return bool(cells) and not any(is_number(cell) or unit_of(cell) for cell in cells)


def numeric_column(name: str, counts: Counter[str] | None) -> Column | None:
    """Describe a column that is meant as numbers, typing errors and all; else give None."""
    if counts is None:
        return Column(name)
    present = {text: count for text, count in counts.items() if not is_gap(text)}
    numbers = [text for text in present if is_number(text)]
    if numbers and 2 * sum(map(present.__getitem__, numbers)) >= sum(present.values()):
        return Column(name)
    if len(numbers) > max(5, len(present) / 2):
        return Column(name)
    if len(present) > 10:
        unit, count = Counter(map(unit_of, present)).most_common(1)[0]
        if unit and 2 * count > len(present):
            return Column(name, unit=unit)
    return None


def levels_of(counts: Counter[str]) -> list[str]:
    """List the labels that a column uses, in order, with numbers ordered as numbers."""
    levels = sorted(set(counts) - MISSING)
    if all(re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", level) for level in levels):
        return sorted({fold(level).removesuffix(".0") for level in levels}, key=float)
    return levels


def text_column(name: str, counts: Counter[str], insist: bool) -> Column | str:
    """Describe a column of text as a predictor, or give the reason to set it aside."""
    levels = levels_of(counts)
    filled = sum(count for text, count in counts.items() if text not in MISSING)
    if not levels:
        return "empty"
    if not insist and all(level.lower() in FLAGS for level in levels):
        return Column(name, "flag")
    if len(levels) == 1:
        return "the same text in every row that has one"
    if insist and len(levels) > MAX_LEVELS:
        raise ValueError(
            f"The column {quoted(name)} has over {MAX_LEVELS:,} different values, which is more "
            "than --categorical takes. Merge the rare ones, or leave the column out."
        )
    if not insist and len(levels) > min(FEW_LEVELS, filled / 2):
        return "text with too many values to encode unless named with --categorical"
    return Column(name, "levels", levels=tuple(levels))


def names_rows(table: Table, name: str, counts: Counter[str] | None) -> bool:
    """Tell whether a column is an index, an identifier, or text that names each row."""
    cells = table.head[name]
    is_first = name == table.names[0]
    if (is_first and table.has_index and any(cells)) or _INDEX_NAME.fullmatch(name):
        return True
    if counts is not None and numeric_column(name, counts) is None:
        return len(set(counts) - MISSING) >= max(2, 0.9 * counts.total())
    if _ID_NAME.fullmatch(name):
        are_whole = not any("." in cell or "," in cell for cell in cells)
        return are_whole and len(set(cells)) >= 0.9 * len(cells)
    if not is_first or len(cells) <= 5 or not _WHOLE.fullmatch(cells[0]):
        return False
    start = int(cells[0])
    return start not in _YEARS and list(cells) == [str(start + k) for k in range(len(cells))]


def numbers_groups(table: Table, name: str) -> bool:
    """Tell whether a column holds the numbers of subjects or batches, which measure nothing."""
    if not _GROUP_NAME.fullmatch(name):
        return False
    values = set(table.head[name]) - MISSING
    return bool(values - {"0", "1"}) and all(map(_WHOLE.fullmatch, values))


def lookalike_note(name: str, labels: Iterable[str]) -> list[str]:
    """Point out labels that differ only by letter case or a final period."""
    groups = defaultdict(list)
    for label in labels:
        groups[fold(label)].append(quoted(label))
    alike = [" and ".join(group[:3]) for group in groups.values() if len(group) > 1]
    if not alike:
        return []
    return [
        f"Labels in {quoted(name)} that differ only by letter case or spelling were kept apart: "
        f"{listed(alike, 3)}."
    ]
