"""The choices in a preparation, and which of them are worth trying on a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.weights import WEIGHTINGS
from ordsdr.errors import InputError, Setting
from ordsdr.preparation.reading.columns import Columns, Layout
from ordsdr.preparation.reading.text import label
from ordsdr.wording import quoted, quoted_list

_CHOICES = {
    "skew": ("keep", "normal"),
    "counts": (None, "log", "clr"),
    "weighting": WEIGHTINGS,
}
# Fewer columns than this are separate measurements, whose sum means nothing.
_FEWEST_COUNT_COLUMNS = 30


@dataclass(frozen=True)
class Options:
    """The parameters of ``Preparer``, checked."""

    skew: str = "keep"
    counts: str | None = None
    adjust: Any = None
    keep: Any = None
    weighting: str = "relative"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = ", ".join(map(repr, choices))
                raise InputError(Setting(name, getattr(self, name)), f" is not one of {allowed}.")

    def covariates(self, layout: Layout) -> IntArray:
        """Return the positions of the columns to adjust for."""
        return self._positions("adjust", layout.labels)

    def identifiers(self, layout: Layout) -> NDArray[np.bool_]:
        """Flag the identifiers that the user did not ask to keep."""
        found = layout.is_identifier.copy()
        found[self._positions("keep", layout.labels)] = False
        return found

    def measurements(self, columns: Columns) -> IntArray:
        """Return those of the numeric columns that are neither identifiers nor covariates."""
        aside = self.identifiers(columns.layout)
        aside[self.covariates(columns.layout)] = True
        return np.flatnonzero(~aside[columns.layout.numeric])

    def look_like_counts(self, columns: Columns) -> bool:
        """Say whether a dense table has many measurements, most skewed and never negative."""
        measured = self.measurements(columns)
        if columns.layout.is_sparse or len(measured) < _FEWEST_COUNT_COLUMNS:
            return False
        return bool((columns.survey.is_skewed & (columns.extent.low >= 0))[measured].mean() > 0.5)

    def count_columns(self, columns: Columns) -> IntArray:
        """Return the measurements that are never negative; only whole ones, if most are whole."""
        measured, low = self.measurements(columns), columns.extent.low
        found = measured[(low[measured] >= 0) | np.isinf(low[measured])]
        if columns.layout.is_sparse:
            return found
        X = (columns.whole or columns).numbers
        is_whole = ~np.greater(X, np.floor(X)).any(axis=0)[found]
        return found[is_whole] if 2 * is_whole.sum() > len(found) else found

    def _positions(self, setting: str, names: NDArray[np.object_]) -> IntArray:
        """Find the columns that a setting lists, by name or else by position."""
        if (items := getattr(self, setting)) is None:
            return np.empty(0, dtype=np.intp)
        place, found = {name: j for j, name in enumerate(names)}, []
        for item in [items] if np.isscalar(items) else items:
            name = item if isinstance(item, str) else label(item)
            if name in place:
                found.append(place[name])
            elif isinstance(item, int | np.integer) and -len(names) <= item < len(names):
                found.append(int(item) % len(names))
            else:
                raise InputError(
                    Setting(setting),
                    f" names {quoted(name)}, but the columns are {quoted_list(names)}.",
                )
        return np.unique(np.array(found, dtype=np.intp))


def candidate_options(columns: Columns, base: Options | None = None) -> list[Options]:
    """List the options that held-out rows should choose among, starting with ``base``."""
    base = base or Options()
    if columns.layout.is_sparse:
        are_counts = columns.extent.low[0] >= 0 and columns.extent.high[0] > 1
        return [base, replace(base, counts="log")] if are_counts else [base]
    measured = base.measurements(columns)
    found = (
        [base, replace(base, skew="normal")] if columns.survey.is_skewed[measured].any() else [base]
    )
    if base.look_like_counts(columns):
        found += [replace(base, counts="log"), replace(base, counts="clr")]
    return found
