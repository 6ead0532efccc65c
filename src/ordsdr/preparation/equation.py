"""Directions over prepared columns, written as a scorecard in the user's own columns and units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import NO_RAMPS, Ramps
from ordsdr.preparation.domain import Domain, rounded_outward
from ordsdr.preparation.record import Preparation
from ordsdr.preparation.schema import Kind
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding

OTHER_LEVEL = "(other)"
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_FIRST_MONDAY = 4  # 1 January 1970, from which days are counted, was a Thursday
_STRAIGHT, _LEVEL, _LOGARITHMIC = "straight", "level", "logarithmic"


class Part(NamedTuple):
    """One column of the scorecard: its values, and their points in each direction.

    ``ends`` say how the points continue below the first value and above the last number.
    """

    column: str
    values: Sequence[Any]
    points: FloatArray
    ends: tuple[str, str] | None = None
    note: str | None = None


@dataclass(frozen=True)
class Equation:
    """The scores ``(prepared - mean) @ components.T``, taken apart by column.

    Attributes
    ----------
    components, mean, sd : ndarray
        Over the prepared columns.
    names : ndarray of str
        Of the user's columns.
    preparation, domain : record or None
        How they are prepared, and what they were like in training.
    """

    components: FloatArray
    mean: FloatArray
    sd: FloatArray
    names: NDArray[np.object_]
    preparation: Preparation | None
    domain: Domain | None

    def table(self) -> pd.DataFrame:
        """List the points of each direction, column and value."""
        parts, rows = list(self._parts()), []
        for part in parts:
            beyond: list[str | None] = [None] * len(part.values)
            if part.ends:
                last = -2 if part.values[-1] is None else -1  # a gap comes after the numbers
                beyond[0], beyond[last] = part.ends
            rows += [
                (part.column, *own, part.note) for own in zip(part.values, beyond, strict=True)
            ]
        count = len(self.components)
        table = pd.DataFrame(rows * count, None, ["column", "value", "beyond", "note"], object)
        table.insert(0, "direction", np.arange(1, count + 1).repeat(len(rows)))
        points = np.vstack([np.empty((0, count)), *(part.points for part in parts)])
        table.insert(3, "points", points.T.ravel())
        return table

    def _parts(self) -> Iterator[Part]:
        preparation, is_used = self.preparation, np.abs(self.components).sum(axis=0) > 0
        if preparation is None:
            for j in np.flatnonzero(is_used).tolist():
                yield self._curve(self.names[j], j, self._span(j, j))
            return
        sources = preparation.sources[: self._n_straight]
        is_used[self._ramps.sources[is_used[self._n_straight :]]] = True
        used = np.flatnonzero(is_used[: self._n_straight])
        if preparation.adjustment:
            note = "after adjusting for the covariates"
            for k in used.tolist():
                yield self._curve(preparation.names[k], k, self._span(k))._replace(note=note)
            return
        codings = {coding.source: coding for coding in preparation.codings}
        for j in np.unique(sources[used]).tolist():
            places, coding = np.arange(*sources.searchsorted([j, j + 1])), codings.get(j)
            if isinstance(coding, LevelCoding):
                values = [*coding.levels, OTHER_LEVEL, None]
                yield Part(self.names[j], values, self._points(places, coding.table))
            elif isinstance(coding, DateCoding):
                yield from self._date(preparation, coding, places)
            else:
                yield self._number(preparation, j, places)

    @cached_property
    def _ramps(self) -> Ramps:
        return (self.preparation and self.preparation.ramps) or NO_RAMPS

    @property
    def _n_straight(self) -> int:
        return len(self.mean) - len(self._ramps.sources)

    def _ramps_of(self, place: int) -> IntArray:
        return np.arange(*self._ramps.sources.searchsorted([place, place + 1]))

    def _points(self, places: IntArray | Sequence[int], values: FloatArray) -> FloatArray:
        """Return the points for rows of values of some prepared columns, with their ramps'."""
        points = (values - self.mean[places]) @ self.components[:, places].T
        for place, column in zip(places, values.T, strict=True):
            if len(own := self._ramps_of(place)):
                lower, upper = self._ramps.lower[own], self._ramps.upper[own]
                at = own + self._n_straight
                ramps = ((column[:, None] - lower) / (upper - lower)).clip(0, 1)
                points += (ramps - self.mean[at]) @ self.components[:, at].T
        return points

    def _knots(self, place: int) -> FloatArray:
        own = self._ramps_of(place)
        return np.r_[self._ramps.lower[own], self._ramps.upper[own]]

    def _span(self, place: int, position: int | None = None) -> FloatArray:
        """Return the training range of one of the user's columns, or a wide one of a prepared."""
        if position is not None and self.domain and position in self.domain.spans:
            return np.array(self.domain.spans[position])
        return rounded_outward(self.mean[place] + self.sd[place] * np.array([-6, 6]))

    def _curve(
        self, name: str, place: int, span: FloatArray, bounds: Sequence[float] = (-np.inf, np.inf)
    ) -> Part:
        """List a prepared column at its bounds or the ends of its span, and at its knots."""
        knots, step = self._knots(place), (np.ptp(span) or 1.0) / 10
        # The outer segments lie past the knots, so that they have the slope that runs on.
        low = span[0] if span[0] < knots.min(initial=np.inf) else knots.min() - step
        high = span[1] if span[1] > knots.max(initial=-np.inf) else knots.max() + step
        low, high = np.where(np.isfinite(bounds), bounds, [low, high])
        values = np.unique(np.r_[low, knots, high].clip(low, high))
        below, above = (_LEVEL if np.isfinite(own) else _STRAIGHT for own in bounds)
        return Part(name, values.tolist(), self._points([place], values[:, None]), (below, above))

    def _with_gap(self, part: Part, place: int, fill: float, mark: int | None = None) -> Part:
        """Add a line for a gap, which gets ``fill``, and a 1 in the prepared column ``mark``."""
        points = np.vstack([part.points, self._points([place], np.array([[fill]]))])
        part = part._replace(values=[*part.values, None], points=points)
        return part if mark is None else self._marked(part, mark)

    def _marked(self, part: Part, mark: int) -> Part:
        is_gap = np.array([[value is None] for value in part.values], float)
        return part._replace(points=part.points + self._points([mark], is_gap))

    def _number(self, preparation: Preparation, position: int, places: IntArray) -> Part:
        k, place = preparation.schema.numeric.searchsorted(position), int(places[0])
        counts, normal = preparation.log_counts, preparation.normal_scores
        limits = preparation.limits
        span, bounds, note = self._span(place, position), (limits.least[k], limits.most[k]), None
        if counts and _place_in(counts.columns, k) is not None:
            span, bounds = self._span(place), (-np.inf, np.inf)
            note = f"log(1 + {counts.size!r} * count / the row's total)"
            if counts.centred:
                note += ", less the row's mean of these"
            else:
                span = np.array([0.0, max(span[1], np.ceil(np.log1p(counts.size)))])
        if normal and (at := _place_in(normal.columns, k)) is not None:
            knots, scores = normal.knots[:, at], normal.scores[:, at]
            values = np.unique(np.r_[knots, np.interp(self._knots(place), scores, knots)])
            points = self._points([place], np.interp(values, knots, scores)[:, None])
            below, above = (_LEVEL if np.isfinite(own) else _LOGARITHMIC for own in bounds)
            part = Part(self.names[position], values.tolist(), points, (below, above))
        else:
            part = self._curve(self.names[position], place, span, bounds)
        mark = int(places[1]) if len(places) > 1 else None
        return self._with_gap(part._replace(note=note), place, limits.fill[k], mark)

    def _date(self, preparation: Preparation, coding: DateCoding, places: IntArray) -> list[Part]:
        """Give a part to the trend and to each cycle; a gap's own points go to the first."""
        position, parts = coding.source, []
        name, is_date = self.names[position], preparation.schema.kinds[position] == Kind.DATE
        if coding.has_trend:
            place = int(places[0])
            span = self._span(place, position)
            part = self._curve(name, place, span, (coding.first, coding.last))
            if is_date:
                part = part._replace(values=[_timestamp(days) for days in part.values])
            else:
                part = part._replace(note="as a fraction of a day")
            parts.append(self._with_gap(part, place, coding.middle))
        waves = places[int(coding.has_trend) :][: 2 * len(coding.periods)].reshape(-1, 2)
        for period, pair in zip(coding.periods.tolist(), waves.tolist(), strict=True):
            if period == 7 and self.domain and position in self.domain.whole_days:
                angles = 2 * np.pi * (np.arange(7) + _FIRST_MONDAY) / 7
                values = np.r_[np.c_[np.sin(angles), np.cos(angles)], [[0, 0]]]
                points = self._points(pair, values)
                parts.append(Part(f"{name} (weekday)", [*_WEEKDAYS, None], points))
                continue
            for wave, place in zip(("sin", "cos"), pair, strict=True):
                part = self._curve(preparation.names[place], place, np.array([-1, 1]), (-1, 1))
                days = "days since 1970-01-01" if is_date else "the fraction of a day"
                note = f"{wave}(2 * pi * {days} / {period})"
                parts.append(self._with_gap(part._replace(note=note), place, 0.0))
        if coding.marks_gaps:
            first = parts[0] if parts else Part(name, [OTHER_LEVEL, None], np.zeros((2, 1)))
            parts[:1] = [self._marked(first, int(places[-1]))]
        return parts


def _place_in(ascending: IntArray, value: np.integer) -> int | None:
    place = int(ascending.searchsorted(value))
    return place if place < len(ascending) and ascending[place] == value else None


def _timestamp(days: float) -> pd.Timestamp:
    return pd.Timestamp(np.datetime64(round(days * 86_400e6), "us"))
