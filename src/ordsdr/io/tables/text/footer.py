"""Tell totals and footnotes from the last rows of data."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ordsdr.io.tables.text.cells import clean_row
from ordsdr.io.tables.text.layout import Row
from ordsdr.spelling import is_bound, is_gap, is_number, to_number
from ordsdr.wording import counted, quoted

SEARCHED_ROWS = 2000
_SEARCHED_COLUMNS = 50

_STATISTICS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["total", "totals", "grand total", "sum"], np.sum),
    **dict.fromkeys(["mean", "average"], np.mean),
    **dict.fromkeys(["sd", "std", "stdev"], lambda values: np.std(values, ddof=1)),
    "median": np.median,
    "count": len,
}


def find_footer(rows: Sequence[Row], decimal: str, is_whole: bool) -> tuple[int, list[str]]:
    """Count the rows at the end that hold no data, and give the note that says so.

    ``rows`` are the last rows of a table, or all of them if ``is_whole``.
    """
    is_whole &= len(rows) <= SEARCHED_ROWS
    rows = [clean_row(row[:_SEARCHED_COLUMNS]) for row in rows[-SEARCHED_ROWS:]]
    fullest = max((len(_filled(row)) for row in rows), default=0)
    doubtful = len(rows)
    while doubtful and may_be_footer(rows[doubtful - 1], fullest):
        doubtful -= 1
    data, end = [row for row in rows[:doubtful] if any(row)], len(rows)
    while data and end > doubtful:
        row = rows[end - 1]
        if _statistic(row):
            is_unique = sum(_statistic(other) == _statistic(row) for other in rows) == 1
            if not is_unique or not _summarises(row, data, decimal, is_whole):
                break
        elif not _is_footnote(row, data):
            break
        end -= 1
    texts = [" ".join(_filled(row).values()) for row in rows[end:] if any(row)]
    notes = [
        f"Skipped {counted(len(texts), 'row')} below the data, from {quoted(t)}." for t in texts
    ]
    return len(rows) - end, notes[:1]


def may_be_footer(row: Row, width: int = _SEARCHED_COLUMNS + 1) -> bool:
    """Tell whether a row opens like a total, or has no number and fills under ``width`` cells."""
    cells = list(filter(None, clean_row(row[:_SEARCHED_COLUMNS])))
    has_number = any(is_number(cell) or is_bound(cell) for cell in cells)
    return bool(_statistic(cells)) or (len(cells) < width and not has_number)


def _filled(row: Row) -> dict[int, str]:
    return {j: cell for j, cell in enumerate(row) if cell}


def _column(rows: Sequence[Row], j: int) -> list[str]:
    return [row[j] for row in rows if j < len(row) and not is_gap(row[j])]


def _statistic(row: Row) -> str | None:
    """Give the word, such as ``total``, that opens a row which otherwise holds only numbers."""
    first, *others = list(filter(None, row)) or [""]
    word = first.casefold().removesuffix(":")
    return word if word in _STATISTICS and all(is_number(c) or is_gap(c) for c in others) else None


def _summarises(row: Row, data: Sequence[Row], decimal: str, is_whole: bool) -> bool:
    """Tell a total from a class of that name: it skips a full column, or its numbers add up.

    Where ``data`` are only the last rows, a sum must exceed them and an average be near theirs.
    """
    columns = [_column(data, j) for j in range(max(map(len, data)))]
    if any(len(cells) == len(data) and j not in _filled(row) for j, cells in enumerate(columns)):
        return True
    statistic, agree = _STATISTICS[str(_statistic(row))], []
    for cell, cells in zip(row, columns, strict=False):
        value, *values = (to_number(text, decimal) for text in [cell, *cells])
        numbers = np.array([v for v in values if v is not None and np.isfinite(v)])
        if value is None or is_gap(cell) or len(numbers) < 2:
            continue
        if not is_whole and statistic in (np.sum, len):
            agree.append(abs(value) > min(np.abs(numbers).max(), len(numbers)))
        else:
            tolerance = numbers.std() * (0.05 if is_whole else 0.2)
            agree.append(np.isclose(value, statistic(numbers), 0.01, tolerance))
    return 2 * sum(agree) > len(agree)


def _is_footnote(row: Row, data: Sequence[Row]) -> bool:
    """Tell whether a row opens unlike the cells above it, and repeats none of them."""
    cells = [(text, _column(data, j)) for j, text in _filled(row).items()]
    if not cells:
        return True
    if any(is_gap(text) or text in above for text, above in cells):
        return False
    text, above = cells[0]
    is_wordier = all(text.count(" ") > cell.count(" ") for cell in above)
    lacks_digit = not re.search(r"\d", text) and all(re.search(r"\d", cell) for cell in above)
    return len(row) == 1 or text.endswith(":") or is_wordier or lacks_digit
