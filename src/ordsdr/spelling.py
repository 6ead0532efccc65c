"""How a gap, a number or a value past a detection limit is spelled, in a file or in a frame."""

import math
import re
import unicodedata

# fmt: off
MISSING = frozenset({
    "", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N",
    "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NV",
})
# Among labels these can be real values: a minus for "negative", "None" for no treatment.
_MISSING_NUMBER = {text.casefold() for text in MISSING} | {
    "-", "--", "---", "----", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "n.a.", "-nan", "missing",
    "*", "nat", "#na",
}
# fmt: on
FLAGS = {"true": 1.0, "false": 0.0}
BELOW_LIMIT = re.compile(
    r"([<≤]=? ?|below )(l?lo[dq]|m?dl|rl)|b(dl|ql|lo?[dq])|n\.?d\.?|not detected", re.IGNORECASE
)
_LEDGER_MINUS = re.compile(r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$")  # (1.5) and 1.5- are -1.5.


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[-+]?[0-9]+)?")


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}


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
    if NUMBER[decimal].fullmatch(text):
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
    if NUMBER["."].fullmatch(text):
        return True
    return not is_gap(text) and any(to_number(text, mark) is not None for mark in ".,")
