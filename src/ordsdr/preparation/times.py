"""Dates, times of day and durations that are written as text. All are read as days."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray

# In English, Spanish, French, German, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january enero janvier januar gennaio janeiro januari",
    "february febrero février fevrier februar febbraio fevereiro februari",
    "march marzo mars märz mrz março maart mrt",
    "april abril avril aprile",
    "may mayo mai maggio maio mei",
    "june junio juin juni giugno junho",
    "july julio juillet juli luglio julho",
    "august agosto août aout augustus",
    "september septiembre setiembre septembre settembre setembro",
    "october octubre octobre oktober ottobre outubro",
    "november noviembre novembre novembro",
    "december diciembre décembre decembre dezember dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
# Words that add nothing to a date: weekdays, "5th of", "de", and the name of a time zone.
_FILLER = re.compile(
    r"(?i:(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|er|of|at|del?)"
    r"|[A-Z]{1,3}T|UTC|Z"
)
_CLOCK = (
    r"([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?(?i:([ap])\.?m\b\.?)?"
    r"(?: ?(?:UTC|GMT)?([-+])([0-9]{2}):?([0-9]{2})?)?"
)
_TIME = re.compile(f"T?(?<![0-9:]){_CLOCK}")
_DURATION = re.compile(rf"(?:(-?[0-9]+) days?,? \+?|(-))?{_CLOCK}")
_ISO = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9.]{2,9})?)?")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?(?: ?[A-Z]{1,4})?")
_PERIOD = re.compile(r"((?:19|20)[0-9]{2})(?:-(0[1-9]|1[012])|[- ]?Q([1-4]))")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})(?: +[A-Z]{1,4})?")
_NO_DATE = re.compile(r"[^1-9]*")
_SECONDS_A_DAY = 86_400
_MOST = 0.9
_GLANCE = 200


class Dates(NamedTuple):
    """The parts of some written dates, with a month of 0 where the text is no date.

    ``is_open`` marks those like 03/04/2024, whose ``month`` and ``day`` may have to change places.
    A year of two digits is held as that number less 100.
    """

    year: IntArray
    month: IntArray
    day: IntArray
    is_open: NDArray[np.bool_]
    seconds: FloatArray
    is_dotted: bool = False

    @property
    def is_ambiguous(self) -> NDArray[np.bool_]:
        """Flag the dates that are two different days in the two orders."""
        return self.is_open & (np.maximum(self.month, self.day) <= 12) & (self.month != self.day)

    def proven_order(self) -> bool | None:
        """Say whether the day comes first, if some number past 12 shows it, or dots do."""
        first, second = ((part[self.is_open] > 12).sum() for part in (self.month, self.day))
        return bool(first > second) if first or second else self.is_dotted or None

    def likely_order(self) -> bool | None:
        """Do the same where one of the numbers never changes: it is the day of a monthly series."""
        first, second = (len(set(part[self.is_open])) for part in (self.month, self.day))
        return first == 1 if min(first, second) == 1 < max(first, second) else None

    def middle_year(self) -> int:
        """Return a year within fifty of all the dates. Years of two digits are mostly past."""
        years = np.unique(self.year[self.month > 0])
        if (years >= 0).any():
            return int(np.median(years[years >= 0]))
        steps = np.diff(years, append=years[0] + 100)  # the longest unused stretch is the cut
        middle, latest = years[steps.argmax()] - (100 - steps.max()) // 2, date.today().year + 2
        return int(latest - (latest - middle) % 100)

    def days(self, day_first: bool, middle_year: int) -> FloatArray:
        """Count the days since 1970; NaN where there is no such date."""
        is_turned, first = self.is_open & day_first, middle_year - 50
        month, day = np.where(is_turned, (self.day, self.month), (self.month, self.day))
        year = np.where(self.year < 0, first + (self.year - first) % 100, self.year)
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        seconds = days.astype(float) * _SECONDS_A_DAY + self.seconds
        return np.where(exists, seconds / _SECONDS_A_DAY, np.nan)


def split_dates(texts: NDArray[np.object_]) -> Dates:
    """Take each text apart. Far fewer days and times of day are distinct than their pairs."""
    if len(texts) and all(map(_ISO.fullmatch, texts)):  # the usual form, ten times as fast
        with suppress(ValueError):  # the slow way finds out which date does not exist
            moments = texts.astype("datetime64[us]")
            months, whole = moments.astype("datetime64[M]"), moments.astype("datetime64[D]")
            year, month = np.divmod(months.astype(int), 12)
            day, seconds = (whole - months).astype(int), (moments - whole).astype(float) / 1e6
            return Dates(year + 1970, month + 1, day + 1, month < 0, seconds)
    found = list(map(_TIME.search, texts))
    days = [m.string.replace(m[0], " ") if m else t for m, t in zip(found, texts, strict=True)]
    codes, distinct = pd.factorize(np.array(days, dtype=object))
    tidied = (" ".join(text.split()).strip(" ,") for text in distinct)
    parts = np.array(list(map(_date_parts, tidied)), int).reshape(-1, 4)
    year, month, day, is_open = parts[codes].T
    seconds = np.array([_seconds(*match.groups()) if match else 0.0 for match in found])
    is_dotted = any("." in text for text in distinct[parts[:, 3] > 0][:_GLANCE])
    return Dates(year, month, day, is_open > 0, seconds, is_dotted)


def _date_parts(text: str) -> tuple[int, int, int, bool]:
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[2]), int(match[3]), False
    if match := _PERIOD.fullmatch(text):
        return int(match[1]), int(match[2] or 3 * int(match[3]) - 2), 1, False
    if match := _YEAR_LAST.fullmatch(text):
        return _year(match[4]), int(match[1]), int(match[3]), True
    words = re.findall(r"[^\W\d]+", text)
    months = [_MONTHS[word.lower()] for word in words if word.lower() in _MONTHS]
    numbers = sorted(re.findall("[0-9]+", text), key=lambda digits: len(digits) == 4)
    if len(months) == 1 and all(w.lower() in _MONTHS or _FILLER.fullmatch(w) for w in words):
        match [len(digits) for digits in numbers]:
            case [4]:
                return int(numbers[0]), months[0], 1, False
            case [1 | 2, 2 | 4]:
                return _year(numbers[1]), months[0], int(numbers[0]), False
    return 0, 0, 0, False


def _year(digits: str) -> int:
    return int(digits) - 100 if len(digits) == 2 else int(digits)


@lru_cache(2**12)
def _seconds(
    hours: str, minutes: str, seconds: str, half: str, sign: str, ahead: str, and_minutes: str
) -> float:
    """Count the seconds since midnight, in UTC if an offset is given."""
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    offset = int(f"{sign}1") * (60 * int(ahead) + int(and_minutes or 0)) if sign else 0
    return 60 * (60 * hour + int(minutes) - offset) + float(seconds or 0)


def duration(text: str) -> float | None:
    """Read ``15:17``, ``3:17 pm``, ``36:10:00`` or ``1 day, 12:10:00`` as days."""
    if match := _DURATION.fullmatch(text):
        seconds = int(match[1] or 0) * _SECONDS_A_DAY + _seconds(*match.groups()[2:])
        return (-seconds if match[2] else seconds) / _SECONDS_A_DAY
    return None


def are_undated(texts: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Flag what stands for a gap among dates: a word such as "unknown", or 0000-00-00."""
    return np.array([bool(_NO_DATE.fullmatch(text)) for text in texts], dtype=bool)


def as_dates(texts: NDArray[np.object_], counts: FloatArray) -> Dates | None:
    """Take distinct texts apart if they are meant as dates; ``counts`` has the rows of each."""
    if not split_dates(texts[:_GLANCE]).month.any():
        return None
    dates = split_dates(texts)
    is_date = (dates.month > 0) & ((dates.month <= 12) | (dates.is_open & (dates.day <= 12)))
    n_dates, n_wrong = counts[is_date].sum(), counts[~is_date][~are_undated(texts[~is_date])].sum()
    return dates if n_dates >= _MOST * (n_dates + n_wrong) and n_dates > counts.sum() / 10 else None


def resemble_dates(texts: NDArray[np.object_]) -> bool:
    """Say whether nearly all of some texts have a year, and a day's number apart from it."""
    patterns = r"\b(19|20)[0-9]{2}\b", r"\b[0-3]?[0-9]\b"
    found = [all(re.search(own, text) for own in patterns) for text in texts[:_GLANCE]]
    return sum(found) > _MOST * len(found)
