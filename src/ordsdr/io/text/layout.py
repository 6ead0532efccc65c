"""Find a table among the rows of a sheet: titles, the header, units, data, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, zip_longest
from math import isclose
from typing import Any

import numpy as np

from ordsdr.io.names import by_position, loose
from ordsdr.io.table import ReadOptions
from ordsdr.io.text.cells import clean, clean_row
from ordsdr.spelling import is_bound, is_gap, is_number, to_number
from ordsdr.wording import counted, quoted, quoted_list

Row = Sequence[str]

# The header is sought among the first few full rows, and judged by the rows that follow.
_HEADER_ROWS, _TOP_ROWS, _HEADER_COLUMNS = 200, 1200, 300
FOOTER_ROWS, _FOOTER_COLUMNS = 2000, 50

_RULER = re.compile("-?|[-+:]*--[-+:]*|==+")

_STATISTICS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["total", "totals", "grand total", "sum"], np.sum),
    **dict.fromkeys(["mean", "average"], np.mean),
    **dict.fromkeys(["sd", "std", "stdev"], lambda values: np.std(values, ddof=1)),
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "count": len,
}


@dataclass(frozen=True)
class SheetLayout:
    """Where the data start, counting from 0, and the header, which is all blank if absent."""

    header: list[str]
    start: int
    has_header: bool
    notes: list[str]


def find_layout(rows: Sequence[Row], options: ReadOptions) -> SheetLayout:
    """Find the header and the first row of data among the leading rows of a file."""
    rows = rows[: _TOP_ROWS + (options.header_row or 0)]
    top = _FirstRows(rows, options)
    if options.header_row is None:
        at = _header_index(top, options)
    elif options.header_row > len(rows):
        raise ValueError(f"it has no row {options.header_row} to take the column names from.")
    else:
        at = options.header_row - 1 if options.header_row else None

    if at is None:
        start = next(i for i in top.cells if i in top.full or top.count(i)[0])
        header = [""] * Counter(len(rows[i]) for i in top.full).most_common(1)[0][0]
        notes = ["No header was found, so the columns are named by position, from 'column_1'."]
    else:
        header, start, notes = _aligned(rows[at], [rows[i] for i in top.full if i > at]), at + 1, []
        if options.header_row is None and _is_second_row(top, at, options.expected):
            at -= 1
            header = _stacked(rows[at], header)
            notes.append(f"Named the columns from rows {at + 1} and {at + 2}.")
        while not options.transpose and start <= at + 3 and top.describes(start):
            cells = quoted_list(dict.fromkeys(filter(None, top.cells[start])), 3)
            notes.append(f"Skipped row {start + 1}, which describes the columns: {cells}.")
            header = _stacked(header, rows[start]) if start == at + 1 else header
            start += 1
    if above := [i for i in top.cells if i < (start if at is None else at)]:
        first = quoted(next(filter(None, top.cells[above[0]])))
        notes.insert(0, f"Skipped {counted(len(above), 'row')} above the table, from {first}.")
    return SheetLayout(header, start, at is not None, notes)


class _FirstRows:
    """The rows that are not blank, with only the outer columns of a very wide table."""

    def __init__(self, rows: Sequence[Row], options: ReadOptions) -> None:
        self.rows, self._options = rows, options
        sizes = {i: _size(row) for i, row in enumerate(rows)}
        shown = {i: list(clean_row(rows[i][:_HEADER_COLUMNS])) for i in sizes if sizes[i]}
        self.cells = {i: cells for i, cells in shown.items() if any(cells)}
        if not self.cells:
            raise ValueError("it is empty.")
        ranked = sorted((sizes[i] for i in self.cells), reverse=True)
        usual = ranked[min(2, (len(ranked) - 1) // 2)]
        self.full = dict.fromkeys(i for i in self.cells if 2 * sizes[i] > usual)
        body = [self.cells[i] for i in list(self.full)[len(self.full) // 2 :][-40:]]
        votes: Counter[int] = Counter()
        for row in body:
            for j, cell in enumerate(row):
                vote = 1 if is_number(cell) else -1
                votes[j] += 0 if self._is_unknown(cell) else vote
        self.numeric = [j for j, vote in votes.items() if vote > 0]

    def _is_unknown(self, cell: str) -> bool:
        return is_gap(cell) or is_bound(cell) or cell in self._options.missing

    def in_numeric(self, index: int) -> list[str]:
        row = self.cells.get(index, [])
        return [row[j] for j in self.numeric if j < len(row) and not self._is_unknown(row[j])]

    def count(self, index: int) -> tuple[int, int]:
        """Count a row's numbers and words in the columns that hold numbers further down."""
        cells = self.in_numeric(index)
        numbers = sum(map(is_number, cells))
        return numbers, len(cells) - numbers

    def variety(self, index: int) -> int:
        return len(set(self.cells[index]) - {""})

    def describes(self, index: int) -> bool:
        """Tell whether a row below the header holds units, a ruler or more names, and no data."""
        row = self.cells.get(index, [])
        if not row or self.count(index)[0]:
            return False
        # What comes again further down its column, such as Unknown or a class, is a value.
        below = {item for i, cells in self.cells.items() if i > index for item in enumerate(cells)}
        values = {cell for j, cell in enumerate(row) if cell and (j, cell) in below}
        filled = [cell for cell in row if not is_gap(cell)]
        if all(map(_RULER.fullmatch, row)):
            return not values and (bool(filled) or not self._options.every_row)
        if row[0] and values.intersection(filled):
            return False
        words = [cell for cell in self.in_numeric(index) if cell not in values]
        is_marked = row[0] == "#q2:types" or self.is_subheading(index)
        return is_marked or len(words) > 1 or len(words) == len(filled) == 1

    def is_subheading(self, index: int) -> bool:
        """Tell a survey's second row: it alone has no respondent, and repeats a word of its own."""
        first, *row = self.cells.get(index, ["no row"])
        below = [cells for i, cells in self.cells.items() if i > index and i in self.full]
        if first or not below or not all(cells[0] for cells in below) or self.count(index)[0]:
            return False
        repeated = {cell for cell, uses in Counter(row).items() if uses > 1 and not is_gap(cell)}
        return bool(repeated.difference(*below))


def _is_second_row(top: _FirstRows, at: int, expected: Sequence[str]) -> bool:
    """Tell whether a header needs the row above, to have the expected names or distinct ones."""
    if at - 1 not in top.cells or top.variety(at - 1) < 2:
        return False
    alone, both = clean_row(top.rows[at]), _stacked(top.rows[at - 1], top.rows[at])
    wanted = set(map(loose, expected))
    gain = len(wanted.intersection(map(loose, both))) - len(wanted.intersection(map(loose, alone)))
    return gain > 0 or (gain == 0 and _has_repeats(alone) and not _has_repeats(both))


def _has_repeats(names: Row) -> bool:
    return len(set(names) - {""}) < sum(map(bool, names))


def _stacked(upper: Row, lower: Row) -> list[str]:
    """Name columns from two rows: a heading over several columns goes in front of their names."""
    pairs, headings = list(zip_longest(clean_row(upper), clean_row(lower), fillvalue="")), [""]
    for above, _ in pairs:
        headings.append(above or headings[-1])
    columns = list(zip(headings[1:], pairs, strict=True))
    spans = Counter(heading for heading, pair in columns if any(pair))
    return [
        f"{heading}: {below}" if heading and below and spans[heading] > 1 else above or below
        for heading, (above, below) in columns
    ]


def _size(row: Row) -> int:
    """Count the filled cells, and the empty corner above a column of row labels."""
    filled = sum(map(bool, map(str.strip, row)))
    return filled + (0 < filled == len(row) - 1 and not row[0].strip())


def _header_index(top: _FirstRows, options: ReadOptions) -> int | None:
    candidates = list(top.full)[:_HEADER_ROWS]
    # Comments give way to a row of names below them, as in cBioPortal's tables.
    plain = list(dropwhile(lambda index: top.cells[index][0].startswith("#"), candidates))
    numbers, words = top.count(plain[0]) if plain else (0, 0)
    candidates = plain if words > 1 and not numbers else candidates
    if options.expected and not options.transpose:
        named = _row_with_names(top, candidates, options.expected)
        if named is not None:
            return named
    wordy, data_rows = [], 0
    for index in candidates:
        numbers, words = top.count(index)
        is_wordy = words > numbers or top.is_subheading(index)
        data_rows = 0 if is_wordy else data_rows + 1
        if is_wordy:
            wordy.append(index)
        elif data_rows == 2 or options.transpose:
            break
    first = candidates[0]
    if options.transpose and first not in wordy:
        return first
    if wordy:
        # Group names above and units below repeat themselves. Failing that, a full row of units
        # is short, and is found only where every column holds numbers.
        if len(top.numeric) < top.variety(wordy[-1]):
            return max(reversed(wordy), key=top.variety)
        return max(wordy, key=lambda i: (top.variety(i), len("".join(top.cells[i]))))
    return first if _reads_as_names(top, candidates) else None


def _row_with_names(top: _FirstRows, candidates: list[int], expected: Sequence[str]) -> int | None:
    """Find the row that holds most of the expected names, unless it may be a row of data."""
    exact = set(expected)
    words = {loose(name) for name in expected[:50] if not is_number(name)}
    best, best_score = None, (0, 0)
    for index in candidates:
        row = top.rows[index]
        if 2 * top.variety(index) <= sum(map(bool, top.cells[index])):
            continue
        found = len(exact.intersection(row))
        if found < max(3, len(exact) / 2):
            outer = {*row[:_HEADER_COLUMNS], *row[-_HEADER_COLUMNS:], *exact.intersection(row)}
            found = len(words.intersection(loose(clean(cell)) for cell in outer))
        if found and _is_data(top, index, words):
            continue
        if found and (score := (found, top.variety(index))) > best_score:
            best, best_score = index, score
        if found and index == best and top.count(index + 1)[0]:
            break
    return best


def _is_data(top: _FirstRows, index: int, words: set[str]) -> bool:
    """Tell whether a row matches only because a value, such as a class, was given as a name."""
    numbers, texts = top.count(index)
    if numbers < texts:
        return False
    row = top.cells[index]
    others = [cells for cells in top.cells.values() if cells != row]
    matched = [j for j, cell in enumerate(row) if loose(cell) in words]
    recurs = (any(other[j : j + 1] == [row[j]] for other in others) for j in matched)
    return (bool(matched) and all(recurs)) or index == max(top.cells) > min(top.full)


def _reads_as_names(top: _FirstRows, candidates: list[int]) -> bool:
    """Judge a first row that holds no more words than numbers where the data hold numbers."""
    first, *below = candidates
    row = top.cells[first]
    if top.variety(first) < len(row) - 1:
        return False
    if not top.numeric:
        return not any(a == b != "" for i in below for a, b in zip(row, top.cells[i], strict=False))
    if not below:
        return False
    corner = not row[0] and len({top.cells[i][0] for i in below} - {""}) == len(below) > 2
    labelled = corner and not any("." in top.cells[i][0] for i in below)
    words = top.count(first)[1]
    # A few evenly spaced whole numbers can also be data, unless something else speaks against it.
    is_odd = words or any("." in cell for cell in top.in_numeric(below[0]))
    fewest = 3 if is_odd and not any("." in cell for cell in row) else 8
    is_axis = _is_axis(top, first, fewest) and not _is_axis(top, below[0], fewest)
    return labelled or words > 1 or is_axis


def _is_axis(top: _FirstRows, index: int, fewest: int) -> bool:
    """Tell whether a row goes in even steps, as default names, years and wavelengths do."""
    values = [v for cell in top.in_numeric(index) if (v := to_number(cell, ".")) is not None]
    steps = [b - a for a, b in pairwise(values)]
    if len(values) < 8:
        return len(values) >= fewest and set(steps) == {1}
    return all(steps[0] and 0.8 < step / steps[0] < 1.25 for step in steps)


def _aligned(header: Row, body: Sequence[Row]) -> list[str]:
    """Add the name of the first column, where it is left out above row names or labels."""
    names = list(header)
    if names[0] == "#" and body and all(len(row) == len(names) - 1 for row in body):
        return names[1:]  # NumPy writes the header as a comment.
    names[0] = names[0].removeprefix("# ") or names[0]
    one_longer = all(len(row) == len(names) + 1 and row[-1].strip() for row in body[:-1] or body)
    if body and one_longer and len({row[0] for row in body}) == len(body):
        return ["", *names]
    if body and one_longer and not any(is_number(row[0].strip()) for row in body):
        return [by_position(0), *names]
    return names


def find_footer(
    rows: Sequence[Row], decimal: str, is_whole: bool, every_row: bool
) -> tuple[int, list[str]]:
    """Count the rows at the end that hold no data, and give the note that says so.

    ``rows`` are the last rows of a table, or all of them if ``is_whole``. With ``every_row``,
    only text in a column of numbers is skipped, because no result could be given for it.
    """
    is_whole &= len(rows) <= FOOTER_ROWS
    rows = [clean_row(row[:_FOOTER_COLUMNS]) for row in rows[-FOOTER_ROWS:]]
    fullest = max((len(_filled(row)) for row in rows), default=0)
    doubtful = len(rows)
    while doubtful and may_be_footer(rows[doubtful - 1], fullest):
        doubtful -= 1
    data, end = [row for row in rows[:doubtful] if any(row)], len(rows)
    while data and end > doubtful:
        row = rows[end - 1]
        if every_row and not _is_unreadable(row, data):
            break
        if _statistic(row):
            is_unique = sum(_statistic(other) == _statistic(row) for other in rows) == 1
            if not is_unique or not _summarises(row, data, decimal, is_whole):
                break
        elif not _is_footnote(row, data):
            break
        end -= 1
    if is_whole and not every_row and _is_sum(rows[:end], decimal):
        end -= 1
    texts = [" ".join(_filled(row).values()) for row in rows[end:] if any(row)]
    if not texts:
        return len(rows) - end, []
    note = f"Skipped {counted(len(texts), 'row')} below the data, from {quoted(texts[0])}."
    return len(rows) - end, [note]


def may_be_footer(row: Row, width: int = _FOOTER_COLUMNS + 1) -> bool:
    """Tell whether a row opens like a total, or has no number and fills under ``width`` cells."""
    cells = list(filter(None, clean_row(row[:_FOOTER_COLUMNS])))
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


def _is_sum(rows: Sequence[Row], decimal: str) -> bool:
    """Tell whether the last row adds up several columns, whatever it is called, if anything."""
    n_sums = 0
    for j, cell in _filled(rows[-1] if len(rows) > 5 else []).items():
        if (total := to_number(cell, decimal)) and not is_gap(cell):
            values = [to_number(text, decimal) or 0 for text in _column(rows[:-1], j)]
            if total in values or not isclose(total, sum(values), rel_tol=1e-3):
                return False
            n_sums += 1
    return n_sums > 1


def _is_unreadable(row: Row, data: Sequence[Row]) -> bool:
    """Tell whether a row is a blank line, or opens with a word in a column of numbers."""
    if not any(row):
        return len(row) <= 1 < len(data[0])
    j, text = next(iter(_filled(row).items()))
    above = _column(data, j)
    return not (is_gap(text) or is_bound(text)) and bool(above) and all(map(is_number, above))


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
