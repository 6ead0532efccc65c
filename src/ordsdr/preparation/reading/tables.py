"""Read a table into typed columns: by what it holds, or to match the training table."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.errors import InputError, Phrase
from ordsdr.preparation.reading import text as texts
from ordsdr.preparation.reading.columns import Columns, Kind, Layout, cell
from ordsdr.preparation.reading.frames import Frame, as_frame, elapsed_days
from ordsdr.preparation.reading.text import Text
from ordsdr.wording import quoted, quoted_list

SUBJECT_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.-].*|subject|patient|donor|participant)|.*[a-z](ID|Id)"
)
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames")
_ROW_NAME = re.compile(
    r"(?i:index|row|sample|case|obs|record|serial|key|(.*[ _.-])?(no|nr|number|code)\.?"
    r"|(u|user|customer|client|patient|subject|sample|record|row|order|case)id)|"
)
_ANY_NAME = re.compile("|".join(p.pattern for p in (SUBJECT_NAME, INDEX_NAME, _ROW_NAME)))
_TIME_NAME = re.compile(
    r"[tx]|[xX]\d+|(?i:.*(time|day|week|month|year|period|age|trend|step|rank).*)"
)
_NO_NAME = re.compile(r"0|column_1")
_SERIAL_NUMBER = 10**5
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 20

_ABSENT = -1


def find_identifiers(columns: Columns) -> NDArray[np.bool_]:
    """Flag the identifiers of a table with named columns, whatever the order of its rows.

    Whole numbers are identifiers if their column is named as a subject's; or if they hardly repeat,
    and are named as a row's, number the rows, or are serial numbers that open a table without a
    header. Text that differs in nearly every row needs no flag, since rare levels are pooled.
    """
    layout, n_rows = columns.layout, columns.shape[0]
    found = np.zeros(len(layout.kinds), dtype=bool)
    if layout.names is None or layout.is_sparse or len(found) == 1:
        return found
    low, high = np.full((2, len(found)), np.nan)
    low[layout.numeric], high[layout.numeric], _ = columns.extent
    spans_rows = np.isin(low, (0, 1)) & (np.abs(high - n_rows) <= 1 + (1 - _NEARLY_ALL) * n_rows)
    spans_rows &= n_rows >= _FEWEST_ROWS
    is_large = high >= _SERIAL_NUMBER
    is_serial = is_large & (is_large.sum() == 1) & (low >= high / 1000)
    has_name = np.array([bool(_ANY_NAME.fullmatch(name)) for name in layout.names])
    for j in np.flatnonzero(has_name | spans_rows | is_serial).tolist():
        name, kind = layout.names[j], layout.kinds[j]
        if INDEX_NAME.fullmatch(name):
            found[j] = True
        elif kind == Kind.LEVELS and SUBJECT_NAME.fullmatch(name):
            text = columns.text(j)
            found[j] = not text.declared and len(text.levels) > 2 and _have_digits(text.levels)
        elif kind == Kind.NUMBER and SUBJECT_NAME.fullmatch(name):
            found[j] = _distinct_whole_numbers(columns.values(j)) > 2
        elif kind == Kind.NUMBER and (
            has_name[j]
            or (spans_rows[j] and not _TIME_NAME.fullmatch(name))
            or (is_serial[j] and _NO_NAME.fullmatch(name))
        ):
            found[j] = _distinct_whole_numbers(columns.values(j)) >= _NEARLY_ALL * n_rows
    return found


def _have_digits(levels: NDArray[np.object_]) -> bool:
    return any(character.isdigit() for level in levels for character in level)


def _distinct_whole_numbers(values: FloatArray) -> int:
    """Count the different values, or give 0 if some are fractions."""
    values = np.unique(values[np.isfinite(values)])
    return len(values) if (values == values.round()).all() else 0


def read_columns(X: Any) -> Columns:
    """Read a training table. An array of float64 is not copied."""
    frame = as_frame(X)
    n_rows, n_columns = frame.data.shape
    if not (n_rows and n_columns):
        raise InputError(f"The table has {n_rows} rows and {n_columns} columns: it is empty.")
    raw = {j: frame.column(j) for j in np.flatnonzero(~frame.is_numeric()).tolist()}
    kinds = np.full(n_columns, Kind.NUMBER, dtype=np.int8)
    kinds[list(raw)] = [_kind_of(column) for column in raw.values()]
    layout = Layout(frame.names, kinds, np.zeros(n_columns, bool), sparse.issparse(frame.data))
    columns = _convert(frame, layout, np.arange(n_columns), raw)
    layout.is_identifier[:] = find_identifiers(columns)
    return columns


def read_like(X: Any, layout: Layout, needed: NDArray[np.bool_]) -> Columns:
    """Read new rows as the training table was read. Only the ``needed`` columns must be there."""
    frame = as_frame(X)
    places = _match(frame, layout, needed)
    if sparse.issparse(frame.data) and len(layout.numeric) < len(places):
        frame = replace(frame, data=frame.data.toarray())
    elif layout.names is not None and not sparse.issparse(frame.data):
        places = np.where(needed, places, _ABSENT)
    unread = (places != _ABSENT) & ~(frame.is_numeric()[places] & (layout.kinds == Kind.NUMBER))
    raw = {j: frame.column(int(places[j])) for j in np.flatnonzero(unread).tolist()}
    return _convert(frame, layout, places, raw)


def _kind_of(column: Text | NDArray[Any]) -> Kind:
    if not isinstance(column, Text):
        return Kind.DATE if column.dtype.kind == "M" else Kind.NUMBER
    if column.declared:
        return Kind.LEVELS
    if texts.spells_numbers(column):
        return Kind.NUMBER
    if texts.spells_dates(column):
        return Kind.DAY_FIRST_DATE if texts.has_day_first(column) else Kind.DATE
    return Kind.LEVELS


def _match(frame: Frame, layout: Layout, needed: NDArray[np.bool_]) -> IntArray:
    """Find each training column in a new table: by name, or by position if either has none."""
    found, wanted = frame.data.shape[1], len(layout.kinds)
    if frame.names is None or layout.names is None or np.array_equal(frame.names, layout.names):
        if found != wanted:
            raise InputError(
                f"X has {found} features, but Preparer is expecting {wanted} features as input."
            )
        return np.arange(wanted)
    place = {name: j for j, name in enumerate(frame.names)}
    places = np.array([place.get(name, _ABSENT) for name in layout.names])
    if len(lacking := layout.names[needed & (places == _ABSENT)]):
        raise InputError(f"The table lacks columns that the model needs: {quoted_list(lacking)}.")
    for names in (frame.names, layout.names):
        if len(set(names)) < len(names):
            distinct, counts = np.unique(names, return_counts=True)
            if repeated := sorted(set(distinct[counts > 1]) & set(layout.names[needed])):
                raise InputError(
                    f"More than one column is named {quoted_list(repeated)}, so the columns "
                    "cannot be matched by name. Give those of the fit, in the same order."
                )
    return places


def _convert(frame: Frame, layout: Layout, places: IntArray, raw: dict[int, Any]) -> Columns:
    """Give each column its kind. ``raw`` has all but the numbers that are typed as such."""
    is_typed = places != _ABSENT
    is_typed[list(raw)] = False

    def read(j: int) -> Any:
        absent = Text(np.full(len(frame.index), -1), np.empty(0, dtype=object))
        return _as_kind(raw.get(j, absent), j, layout, frame)

    typed = is_typed[layout.numeric]
    numbers = frame.numbers(places[layout.numeric[typed]])
    if not typed.all():
        block, numbers = numbers, np.empty((len(frame.index), len(typed)), order="F")
        numbers[:, typed] = block
        for k in np.flatnonzero(~typed):
            numbers[:, k] = read(int(layout.numeric[k]))
    others = {j: read(j) for j in np.flatnonzero(layout.kinds != Kind.NUMBER).tolist()}
    columns = Columns(layout, numbers, others, frame.index)
    _refuse_infinity(columns, typed)
    return columns


def _as_kind(column: Any, j: int, layout: Layout, frame: Frame) -> Text | FloatArray:
    kind = layout.kinds[j]
    if not isinstance(column, Text):
        if kind != Kind.LEVELS:
            return elapsed_days(column)
        column = texts.factorize(column)
    if kind == Kind.LEVELS:
        return column
    if kind == Kind.NUMBER:
        noun, (numbers, wrong) = "number", texts.parse_numbers(column)
    else:
        noun, (numbers, wrong) = "date", texts.parse_dates(column, kind == Kind.DAY_FIRST_DATE)
    if len(rows := np.flatnonzero(column.spread(wrong, False))):
        more = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
        raise InputError(
            f"In {cell(frame.index[rows[0]], layout.labels[j])}, "
            f"{quoted(column.levels[column.codes[rows[0]]])} is not a {noun}{more}. "
            f"Correct or empty the cell. If the column is not meant as {noun}s, ",
            Phrase("make it a categorical", "name it with --categorical"),
            " when fitting.",
        )
    return column.spread(numbers)


def _refuse_infinity(columns: Columns, typed: NDArray[np.bool_]) -> None:
    low, high, _ = columns.extent
    if (is_infinite := typed & (np.isinf(low) | np.isinf(high))).any():
        suspects = np.flatnonzero(is_infinite)
        rows, places = (abs(columns.numbers[:, suspects]) == np.inf).nonzero()
        name = columns.names[columns.layout.numeric[suspects[places[0]]]]
        raise InputError(
            f"There is infinity in {cell(columns.index[rows[0]], name)}. Replace it with a number, "
            "or with a gap."
        )
