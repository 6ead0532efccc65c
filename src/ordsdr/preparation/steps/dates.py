"""A date or a time of day to a trend, and to its place in the year, the week and the day."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.preparation.schema import Columns
from ordsdr.preparation.steps.limits import limits_of

_CYCLES = {365.2425: "year", 7.0: "week", 1.0: "day"}


@dataclass(frozen=True)
class DateCoding:
    """Days since 1970, held between ``first`` and ``last``, and a sine and cosine for each period.

    A gap gets the ``middle`` day and no place in any cycle, and an indicator if ``marks_gaps``.
    The days themselves are left out unless it ``has_trend``.
    """

    source: int
    first: float
    middle: float
    last: float
    periods: FloatArray
    marks_gaps: bool
    has_trend: bool = True

    @property
    def suffixes(self) -> NDArray[np.object_]:
        """What each new column adds to the column's name."""
        waves = [f" ({_CYCLES[p]} {wave})" for p in self.periods for wave in ("sine", "cosine")]
        trend, mark = [""] if self.has_trend else [], [" (missing)"] if self.marks_gaps else []
        return np.array([*trend, *waves, *mark], dtype=object)

    def blank(self) -> "DateCoding":
        """Return a coding of the same width that knows no date."""
        return replace(self, first=-np.inf, middle=0.0, last=np.inf)

    def write(self, columns: Columns, out: FloatArray) -> None:
        """Fill ``out``, which has a row for each new column."""
        days = columns.values(self.source)
        gaps = np.isnan(days)
        if self.has_trend:
            out[0], out = np.where(gaps, self.middle, days.clip(self.first, self.last)), out[1:]
        for k, period in enumerate(self.periods):
            angles = _angles(days, period)
            out[2 * k], out[2 * k + 1] = np.sin(angles), np.cos(angles)
        out[:, gaps] = 0.0
        if self.marks_gaps:
            out[-1] = gaps


def learn_dates(source: int, days: FloatArray, fewest_rows: int, clip: bool) -> DateCoding | None:
    """Keep the cycles that the dates go round. With ``clip``, outliers get a bound."""
    known = days[~np.isnan(days)]
    if len(known) < min(fewest_rows, len(days)):
        return None
    # Not the extremes, which may be stand-ins such as 1900-01-01.
    start, middle, end = np.quantile(known, [0.02, 0.5, 0.98], method="nearest").tolist()
    is_time_of_day = known.min() >= 0 and known.max() < 1
    # Monthly dates fall on every weekday, and say nothing of the week.
    step = np.diff(np.unique(known)).min(initial=np.inf)
    periods = [
        period
        for period in _CYCLES
        if (end - start > 1.5 * period or (is_time_of_day and period == 1))
        and step < period
        and np.cos(_angles(known - middle, period)).mean() < 0.9
    ]
    first, last = -np.inf, np.inf
    if clip:
        limits = limits_of(known)
        first, last = limits.least.item(), limits.most.item()
    marks_gaps = len(days) - len(known) >= fewest_rows
    return DateCoding(source, first, middle, last, np.array(periods), marks_gaps)


def _angles(days: FloatArray, period: float) -> FloatArray:
    turns = days / period
    return 2 * np.pi * (turns - np.floor(turns))
