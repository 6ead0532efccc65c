"""What the cells of a column hold: numbers, labels, the names of the rows, or their groups."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from ordsdr.io.datasets.parsing import WHOLE_DECIMAL, count_values
from ordsdr.io.datasets.schema import Column
from ordsdr.io.tables.table import Table
from ordsdr.io.tables.text.cells import unit_of
from ordsdr.preparation.reading.identifiers import INDEX_NAME, SUBJECT_NAME
from ordsdr.preparation.reading.text import factorize, spells_dates
from ordsdr.spelling import FLAGS, is_bound, is_gap, is_number, to_number

MOST_LABELS = 1000
# A column whose first rows hold more values than this is not read further to count them.
_VARIED = 100
_NEARLY_ALL = 0.9
_FEWEST_GROUPS = 5
_MOST_TYPING_ERRORS = 10
_PEOPLE = re.compile("subject|patient|donor|participant", re.IGNORECASE)
_DURATION = re.compile(r"(?i).*(time|days|weeks|months|years|surv|follow).*")
_YEARS = range(1700, 2100)
# A leading zero, or more digits than a float holds.
_CODE = re.compile(r"0[0-9]+|-?[0-9]{16,}")


def tally(
    table: Table, names: Iterable[str], in_full: Collection[str] = ()
) -> dict[str, Counter[str]]:
    """Count the values of some columns, until there are more than could be labels."""
    counts = {name: Counter(table.head[name]) for name in names}
    unread = [name for name in counts if name in in_full or len(counts[name]) <= _VARIED]
    counts |= {name: Counter() for name in unread}
    for batch in table.batches(unread, set(unread)) if unread else ():
        for name, seen in zip(unread, count_values(batch, unread), strict=True):
            counts[name].update(seen)
        if not (unread := [name for name in unread if len(counts[name]) <= MOST_LABELS]):
            break
    return counts


def opens_as_numbers(table: Table, name: str) -> bool:
    """Tell whether the first rows of a column hold numbers and nothing else but gaps."""
    if name in table.numeric or name in table.text:
        return name not in table.text
    cells = set(table.head[name])
    return any(map(is_number, cells)) and all(is_number(c) or is_gap(c) for c in cells)


def opens_as_text(table: Table, name: str) -> bool:
    """Tell whether the first rows of a column hold labels and no number."""
    cells = [cell for cell in set(table.head[name]) if not is_gap(cell)]
    return bool(cells) and not any(is_number(cell) or unit_of(cell) for cell in cells)


def numeric_column(name: str, counts: Counter[str]) -> Column | None:
    """Describe a column that is meant as numbers, typing errors and all; else give None."""
    present = {t: count for t, count in counts.items() if not (is_gap(t) or is_bound(t))}
    numbers = set(filter(is_number, present))
    words = [count for text, count in present.items() if not (text in numbers or unit_of(text))]
    if len(words) > _MOST_TYPING_ERRORS and sum(words) > (1 - _NEARLY_ALL) * sum(present.values()):
        return None  # codes of which some are numerals, such as tickets
    if numbers and 2 * sum(map(present.__getitem__, numbers)) >= sum(present.values()):
        return Column(name)
    if len(numbers) > max(5, len(present) / 2):
        return Column(name)
    if len(present) > 10:
        unit, count = Counter(map(unit_of, present)).most_common(1)[0]
        if unit and 2 * count > len(present):
            return Column(name, unit=unit)
    return None


def are_flags(cells: Iterable[str]) -> bool:
    """Tell whether some cells are true or false, and nothing else but gaps."""
    words = {cell.lower() for cell in set(cells) if not is_gap(cell)}
    return bool(words) and words <= FLAGS.keys()


def are_codes(table: Table, name: str, counts: Counter[str]) -> bool:
    """Tell whether numerals are labels: they recur, and reading them as numbers would change them.

    So it would for ``01``, for ``1.1`` beside ``1.10``, and where the file itself calls them text.
    """
    spellings = {re.sub(WHOLE_DECIMAL, r"\1", text) for text in counts if is_number(text)}
    if len(counts) > MOST_LABELS or counts.total() < 3 * len(spellings):
        return False
    numbers = {repr(to_number(text, table.decimal)) for text in spellings}  # -0 is not 0 again
    return (
        name in table.text or len(numbers) < len(spellings) or any(map(_CODE.fullmatch, spellings))
    )


def labels_of(table: Table, counts: Counter[str]) -> list[str]:
    """List the labels that a column uses."""
    return sorted({re.sub(WHOLE_DECIMAL, r"\1", text) for text in counts.keys() - table.gaps})


def names_rows(table: Table, name: str, counts: Counter[str] | None = None) -> bool:
    """Tell whether a column is an index, or text or identifiers that differ from row to row."""
    if _is_index(table, name):
        return True
    is_identifier = _is_identifier(table, name)
    if opens_as_numbers(table, name) and not is_identifier:
        return False
    counts = counts or Counter(table.head[name])
    values = list(counts.keys() - table.gaps)
    return (
        len(values) >= max(2, _NEARLY_ALL * counts.total())
        and (is_identifier or numeric_column(name, counts) is None)
        and not spells_dates(factorize(np.array(values[:_VARIED], dtype=object)))
    )


def _is_identifier(table: Table, name: str) -> bool:
    """Tell whether a column is named like a subject's identifier, and measures nothing."""
    if not SUBJECT_NAME.fullmatch(name):
        return False
    return not any((to_number(cell, table.decimal) or 0) % 1 > 0 for cell in table.head[name])


def _is_index(table: Table, name: str) -> bool:
    """Tell whether a column is a frame's index, or is the first and counts the rows."""
    cells, is_first = table.head[name], name == table.names[0]
    if (is_first and table.has_index and any(cells)) or INDEX_NAME.fullmatch(name):
        return True
    if not is_first or len(cells) <= 5 or not re.fullmatch("[0-9]{1,18}", cells[0]):
        return False
    start = int(cells[0])
    return start not in _YEARS and list(cells) == [str(start + k) for k in range(len(cells))]


def group_column(table: Table, names: Iterable[str]) -> str | None:
    """Choose among the identifiers with enough values for folds: of people, or recurring most."""
    counts = tally(table, (name for name in names if _is_identifier(table, name)))
    priorities = {
        name: (bool(_PEOPLE.search(name)), seen.total() / n_values)
        for name, seen in counts.items()
        if (n_values := len(labels_of(table, seen))) >= _FEWEST_GROUPS
    }
    return max(priorities, key=priorities.__getitem__, default=None)


def event_column(table: Table, target: str, names: Iterable[str]) -> str | None:
    """Find a 0/1 column named ``event`` beside a target that is named as a duration."""
    if not (_DURATION.fullmatch(target) and opens_as_numbers(table, target)):
        return None
    counts = tally(table, (name for name in names if name.casefold() == "event"))
    return next((n for n, seen in counts.items() if labels_of(table, seen) == ["0", "1"]), None)
