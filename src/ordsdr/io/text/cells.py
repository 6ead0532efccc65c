"""Clean the text of a file's cells, and find their decimal mark."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from ordsdr.spelling import NUMBER, unit_of

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")
_NEEDS_CLEANING = r"[^ -~]|^[ ']| $|  "


def _is_tidy(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text and "'" not in text


def clean(text: str) -> str:
    """Drop padding, control characters and a spreadsheet's formula guard; compose accents."""
    if _is_tidy(text):
        return text
    text = _BLANKS.sub(" ", _INVISIBLE.sub("", text)).strip()
    return unicodedata.normalize("NFC", _GUARDED_FORMULA.sub("", text))


def clean_row(cells: Sequence[str]) -> Sequence[str]:
    """Apply `clean` to each cell of a row, at once if none needs it."""
    return cells if _is_tidy("".join(cells)) else [clean(cell) for cell in cells]


def clean_all(cells: pl.Series) -> pl.Series:
    """Apply `clean` to a column of text, in which a null becomes empty text.

    The result has a fixed name, because Polars takes a name such as ``^a$`` for a pattern.
    """
    cells = cells.alias("text").fill_null("")
    untidy = cells.filter(cells.str.contains(_NEEDS_CLEANING)).unique().to_list()
    return cells.replace(untidy, [clean(text) for text in untidy]) if untidy else cells


def decimal_mark(
    rows: Iterable[Sequence[str]], separator: str | None, fitted: str | None
) -> str | None:
    """Choose the decimal mark that most of the cells require, or None if no cell has one.

    ``1,234`` and ``1.234`` can be read either way. Where there are only such cells, a
    comma-separated file has decimal points, and any other has the mark that the model was
    ``fitted`` with. Without a model, tabs, bars or spaces between cells like ``1.234`` mean
    points, unless those share a column with whole numbers. The rest is refused.
    """
    votes, doubtful, whole = {".": 0, ",": 0}, {}, set()
    for column, text in (item for row in rows for item in enumerate(map(str.strip, row))):
        if text.isdigit():
            whole.add(column)
            continue
        if unit := unit_of(text):
            text = text.replace(unit, "", 1).strip()
        marks = [mark for mark in votes if NUMBER[mark].fullmatch(text.lower())]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] > 200:
                break
        elif marks and ("." in text or "," in text):
            doubtful[column] = text
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not doubtful or (fitted and separator != ","):
        return fitted
    if separator == "," and fitted != ",":
        return "."
    for column, text in doubtful.items():
        if "," in text or column in whole or separator in (",", ";", None):
            raise ValueError(
                f"the value {text!r} could be a decimal or a number of thousands, and no other "
                "cell settles it. Name the decimal mark with --decimal point or --decimal comma."
            )
    return "."
