"""How gaps, numbers, units, levels and values past a limit are spelled, in a file or a frame."""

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
_GLUED_UNITS = (
    "kg", "g", "mg", "lb", "lbs", "km", "m", "cm", "mm", "ml", "h", "min", "s", "ms", "€",
)
# fmt: on
FLAGS = {"true": 1.0, "false": 0.0}
BELOW_LIMIT = re.compile(
    r"([<≤]=? ?|below )(l?lo[dq]|m?dl|rl)|b(dl|ql|lo?[dq])|n\.?d\.?|not detected", re.IGNORECASE
)
NO_ANSWER = re.compile(
    r"(unknown|unk|missing|refused|declined|skipped|undisclosed|inapplicable|n/?a|n\.?i\.?u\.?|dk"
    r"|no (answer|response|data)|do(n['\u2019]?t| not) know|prefer not to (say|answer)"
    r"|not (applicable|available|known|stated|asked|answered|reported|recorded|done|measured))"
    r"( ?[/(,:].*)?",
    re.IGNORECASE,
)
_AROUND_NUMBER = re.compile(
    r"[-+]?([$€£¥]?) ?[-+]?[0-9][0-9.,]*(?:([%°]\w?)| ?([^\W\d]\S{0,9}|€))?"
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


def unit_of(text: str) -> str | None:
    """Give the unit in a cell such as ``12.5 mm``, ``70kg``, ``7%`` or ``$3``, if it is one."""
    match = _AROUND_NUMBER.fullmatch(text)
    if match is None or NUMBER["."].fullmatch(text.lower()):
        return None
    currency, symbol, word = match.groups()
    if word and not any(mark in text.removesuffix(word) for mark in " .,"):
        return word if word in _GLUED_UNITS else None  # More likely a name, such as 12T.
    return currency or symbol or word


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


def retyped(level: str) -> str:
    """Reduce a level to what stays the same when it is typed or exported again."""
    level = "".join(unicodedata.normalize("NFC", level).split())
    return level.casefold().removesuffix(".0").rstrip(".").lstrip("0")
