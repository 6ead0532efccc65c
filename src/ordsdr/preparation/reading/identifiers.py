"""Tell the columns that name rows or subjects, and so measure nothing."""

import re

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.preparation.reading.columns import Columns, Kind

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
