"""What the text of a cell means: a gap, a number or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from ordsdr.detection import BELOW_LIMIT

# fmt: off
MISSING = frozenset({
    "", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N",
    "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NV",
})
# Among labels these can be real values: a minus for "negative", "None" for no treatment.
_MISSING_NUMBER = {text.casefold() for text in MISSING} | {
    "-", "--", "---", "----", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "n.a.", "-nan", "missing",
}
# fmt: on
FLAGS = {"true": 1.0, "false": 0.0}

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_LEDGER_MINUS = re.compile(r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$")  # (1.5) and 1.5- are -1.5.
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")
_NEEDS_CLEANING = r"[^ -~]|^[ ']| $|  "


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[-+]?[0-9]+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_AROUND_NUMBER = re.compile(
    r"[-+]?([$€£¥]?) ?[-+]?[0-9][0-9.,]*(?:([%°]\w?)| ?([^\W\d]\S{0,9}|€))?"
)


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


def to_number(text: str, decimal: str, unit: str = "") -> float | None:
    """Read cleaned text as a number: NaN for a gap, and None if it is neither."""
    if text.casefold() in _MISSING_NUMBER:
        return math.nan
    if unit:
        text = text.replace(unit, "", 1).strip()
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):
            return None  # Normalising would turn ten squared into 102.
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = _LEDGER_MINUS.sub(r"-\1\2", text.lower()) if text[-1:] in ")-" else text.lower()
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    return float(text) if text in ("inf", "+inf", "-inf", "infinity", "-infinity") else None


def is_gap(text: str) -> bool:
    """Tell whether cleaned text stands for a missing value in a column of numbers."""
    return text.casefold() in _MISSING_NUMBER


def is_bound(text: str) -> bool:
    """Tell whether cleaned text is a value past a detection limit: ``<LOD``, ``<0.5`` or ``>9``."""
    is_inequality = text.startswith(tuple("<≤>≥")) and is_number(text.lstrip("<≤>≥= "))
    return is_inequality or bool(BELOW_LIMIT.fullmatch(text))


def is_number(text: str) -> bool:
    """Tell whether cleaned text is a number under either decimal mark."""
    if _NUMBER["."].fullmatch(text):
        return True
    return not is_gap(text) and any(to_number(text, mark) is not None for mark in ".,")


def unit_of(text: str) -> str | None:
    """Give the unit in a cell such as ``12.5 mm``, ``7%`` or ``$3``, if it is one."""
    match = _AROUND_NUMBER.fullmatch(text)
    if match is None:
        return None
    currency, symbol, word = match.groups()
    if word and not any(mark in text.removesuffix(word) for mark in " .,"):
        return None  # More likely a name, such as 12T.
    return currency or symbol or word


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
        marks = [mark for mark in votes if _NUMBER[mark].fullmatch(text.lower())]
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


def fold(text: str) -> str:
    """Reduce a label to what stays the same when someone types it again."""
    number = to_number(text, ".")
    if number is not None and math.isfinite(number):
        return repr(number)
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def quoted(text: str) -> str:
    """Quote a name or value for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[str], most: int = 6) -> str:
    """Join the first few items for a message, and count the rest."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
