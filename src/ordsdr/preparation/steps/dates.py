"""A date to a trend, and to its place in the year, the week and the day."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.preparation.reading.columns import Columns

_CYCLES = {365.2425: "year", 7.0: "week", 1.0: "day"}


@dataclass(frozen=True)
class DateCoding:
    """Days since 1970, held between ``first`` and ``last``, and a sine and cosine for each period.

    A gap gets the ``middle`` day and no place in any cycle, and an indicator if ``marks_gaps``.
    """

    source: int
    first: float
    middle: float
    last: float
    periods: FloatArray
    marks_gaps: bool

    @property
    def suffixes(self) -> NDArray[np.object_]:
        """What each new column adds to the column's name."""
        waves = [f" ({_CYCLES[p]} {wave})" for p in self.periods for wave in ("sine", "cosine")]
        return np.array(["", *waves, *[" (missing)"] * self.marks_gaps], dtype=object)

    def write(self, columns: Columns, out: FloatArray) -> None:
        """Fill ``out``, which has a row for each new column."""
        days = columns.values(self.source)
        gaps = np.isnan(days)
        out[0] = np.where(gaps, self.middle, days.clip(self.first, self.last))
        for k, period in enumerate(self.periods):
            angles = _angles(days, period)
            out[1 + 2 * k], out[2 + 2 * k] = np.sin(angles), np.cos(angles)
        out[1:, gaps] = 0.0
        if self.marks_gaps:
            out[-1] = gaps


def learn_dates(source: int, days: FloatArray, fewest_rows: int) -> DateCoding | None:
    """Keep the cycles that the dates go round, and let the trend run on for half their span."""
    known = days[~np.isnan(days)]
    if len(known) < min(fewest_rows, len(days)):
        return None
    # Not the extremes, which may be stand-ins such as 1900-01-01.
    start, middle, end = np.quantile(known, [0.02, 0.5, 0.98], method="nearest").tolist()
    periods = [
        period
        for period in _CYCLES
        if end - start > 1.5 * period and np.cos(_angles(known - middle, period)).mean() < 0.9
    ]
    margin, n_gaps = (end - start) / 2, len(days) - len(known)
    return DateCoding(
        source, start - margin, middle, end + margin, np.array(periods), n_gaps >= fewest_rows
    )


def _angles(days: FloatArray, period: float) -> FloatArray:
    turns = days / period
    return 2 * np.pi * (turns - np.floor(turns))
