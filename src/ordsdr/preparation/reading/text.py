"""A column of text as codes and levels, and the numbers or dates that the levels may spell."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.spelling import BELOW_LIMIT, FLAGS, is_gap, to_number

_AROUND_NUMBER = re.compile(r"^[<>≤≥]=? ?|[$€£](?=[0-9.])|(?<=[0-9.]) ?[%€]$")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]+)?")
_LEADING_ZERO = re.compile(r"0[0-9]+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = re.compile(
    r"[0-9]{4}([-/.])[0-9]{1,2}\1[0-9]{1,2}([T ].*)?|(19|20)[0-9]{2}-(0[1-9]|1[012])"
)
_NO_DATE = re.compile(r"[^1-9]*")
_YEAR_LAST = re.compile(
    rf"(?:([0-9]{{1,2}})([-/.])[0-9]{{1,2}}\2|[0-9]{{1,2}}[- ]?{_MONTH}[- ]?|"
    rf"{_MONTH} [0-9]{{1,2}},? )(?:[0-9]{{2}}){{1,2}}(?P<time> .*|)",
    re.IGNORECASE,
)
# A column holds numbers or dates if this share of its filled cells do; the rest are typing errors.
_MOST = 0.9
_FEW_LEVELS = 10
_GLANCE = 200


@dataclass(frozen=True)
class Text:
    """Each row's place among ``levels``, or -1 for a gap.

    A categorical is ``declared``: it is levels whatever they spell.
    """

    codes: IntArray
    levels: NDArray[np.object_]
    declared: bool = False
    ordered: bool = False

    def __getitem__(self, rows: Any) -> "Text":
        return replace(self, codes=self.codes[rows])

    def counts(self, weights: FloatArray | None = None) -> FloatArray:
        """Count the rows of each level, and last those with a gap."""
        return np.roll(np.bincount(self.codes + 1, weights, len(self.levels) + 1), -1).astype(float)

    def spread(self, values: Any, gap: Any = np.nan) -> NDArray[Any]:
        """Give each row the value of its level."""
        return np.append(values, gap)[self.codes]


def label(value: Any) -> str:
    """Spell a level or a column's name, the same for 3, 3.0 and "3"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value).strip()


def make_text(codes: IntArray, values: Any, declared: bool = False, ordered: bool = False) -> Text:
    """Merge the values that are spelled alike, and take empty ones as gaps."""
    labels = np.array([label(value) or None for value in values.tolist()], dtype=object)
    merged, levels = pd.factorize(labels)
    return Text(np.append(merged, -1)[codes], levels, declared, ordered)


def factorize(values: Any) -> Text:
    """Read a NumPy or pandas column of any objects as text."""
    return make_text(*pd.factorize(values))


def _number(text: str) -> float | None:
    if _PLAIN_NUMBER.fullmatch(text):  # by far the most usual, and five times as fast
        return float(text)
    if is_gap(text):
        return np.nan
    if BELOW_LIMIT.fullmatch(text):
        return -np.inf
    value = to_number(_AROUND_NUMBER.sub("", text), ".")
    if value is None or np.isinf(value):
        return FLAGS.get(text.lower())
    return value - abs(value) / 2 if text.startswith(("<", "≤")) else value


def parse_numbers(text: Text) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the number that each level spells, and which levels spell none.

    ``<0.4`` is half its limit, ``>9`` is 9, and ``<LOD`` or ``ND`` is minus infinity.
    """
    numbers = [_number(level) for level in text.levels]
    return np.array(numbers, dtype=float), np.array([n is None for n in numbers], dtype=bool)


def spells_numbers(text: Text) -> bool:
    """Say whether text is meant as numbers: not 02139, 1.1 beside 1.10, or 1, 2 and "more"."""
    glance = text.levels[:_GLANCE]
    if not any(number is not None and np.isfinite(number) for number in map(_number, glance)):
        return None not in map(_number, glance)
    if any(map(_LEADING_ZERO.fullmatch, text.levels)):
        return False
    numbers, wrong = parse_numbers(text)
    counts, finite = text.counts()[:-1], numbers[np.isfinite(numbers)]
    has_labels = (counts[wrong] > 1).any() or len(np.unique(finite)) < len(finite)
    if has_labels and len(finite) <= _FEW_LEVELS:
        return False
    return counts[~wrong].sum() >= _MOST * counts.sum()


def spells_dates(text: Text) -> bool:
    """Say whether text is meant as dates."""
    glance = text.levels[:_GLANCE]
    if not any(_YEAR_FIRST.fullmatch(level) or _YEAR_LAST.fullmatch(level) for level in glance):
        return False
    counts, is_date = text.counts()[:-1], _matching(_YEAR_FIRST, text) | _matching(_YEAR_LAST, text)
    n_dates = counts[is_date].sum()
    return (
        n_dates >= _MOST * counts[~_matching(_NO_DATE, text)].sum() and n_dates > counts.sum() / 10
    )


def has_day_first(text: Text) -> bool:
    """Say whether 03/04/2024 is in April here: some date starts past 12, or is dotted."""
    matches = filter(None, map(_YEAR_LAST.fullmatch, text.levels))
    return any(match[1] and (int(match[1]) > 12 or match[2] == ".") for match in matches)


def parse_dates(text: Text, day_first: bool) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the day that each level spells, and which levels spell none.

    A word such as "unknown", or 0000-00-00, is a gap.
    """
    days = np.full(len(text.levels), np.nan)
    is_iso = _matching(_YEAR_FIRST, text)
    days[is_iso] = to_days(text.levels[is_iso], format="mixed")
    # pandas reads these slowly. Far fewer days and times of day are distinct than their pairs.
    if found := {j: m for j, m in enumerate(map(_YEAR_LAST.fullmatch, text.levels)) if m}:
        dates = [match.string[: match.start("time")] for match in found.values()]
        times = ["1970-01-01" + match["time"] for match in found.values()]
        days[list(found)] = _distinct_days(dates, day_first) + _distinct_days(times, False)
    return days, np.isnan(days) & ~_matching(_NO_DATE, text)


def _distinct_days(dates: list[str], day_first: bool) -> FloatArray:
    codes, distinct = pd.factorize(np.array(dates, dtype=object))
    return to_days(distinct, format="mixed", dayfirst=day_first)[codes]


def to_days(dates: Any, **how: Any) -> FloatArray:
    """Count the days since 1970 began in UTC."""
    moments = pd.DatetimeIndex(pd.to_datetime(dates, errors="coerce", utc=True, **how))
    return (moments.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _matching(pattern: re.Pattern[str], text: Text) -> NDArray[np.bool_]:
    return np.array([bool(pattern.fullmatch(level)) for level in text.levels], dtype=bool)
