"""The choices in a preparation, the parts that they give to columns, and those worth trying."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.sample import WEIGHTINGS
from ordsdr.errors import InputError, Setting
from ordsdr.preparation import roles
from ordsdr.preparation.roles import FEWEST_GROUPS, INDEX_NAME, Role
from ordsdr.preparation.schema import Columns, Schema, read_columns
from ordsdr.preparation.steps.limits import outliers

_CHOICES = {
    "skew": ("keep", "normal", "auto"),
    "counts": ("auto", None, "log", "clr"),
    "outliers": ("auto", "keep", "clip"),
    "day_first": (None, True, False),
    "weighting": WEIGHTINGS,
}


@dataclass(frozen=True)
class Options:
    """The parameters of ``Preparer``, checked."""

    skew: str = "keep"
    counts: str | None = "auto"
    outliers: str = "auto"
    n_reference: int | None = None
    adjust: Any = None
    baseline: Any = None
    keep: Any = None
    without_trend: Any = None
    without_cycles: Any = None
    day_first: bool | None = None
    weighting: str = "relative"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = ", ".join(map(repr, choices))
                raise InputError(Setting(name, getattr(self, name)), f" is not one of {allowed}.")
        count = self.n_reference
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise InputError(Setting("n_reference", count), " is not a positive integer or None.")

    def covariates(self, schema: Schema) -> IntArray:
        """Return the positions of the columns to adjust for."""
        return self._positions("adjust", schema)

    def forced(self, schema: Schema) -> IntArray:
        """Return the positions of the baseline's columns."""
        return self._positions("baseline", schema)

    def trendless(self, schema: Schema) -> IntArray:
        """Return the positions of the columns of times whose trend is no predictor."""
        return self._positions("without_trend", schema)

    def cycleless(self, schema: Schema) -> IntArray:
        """Return those of the dates whose place in the year, the week and the day is none."""
        return self._positions("without_cycles", schema)

    def set_aside(self, schema: Schema) -> NDArray[np.bool_]:
        """Flag the identifiers and people that the user did not ask to keep or to adjust for."""
        found = schema.roles != Role.PREDICTOR
        found[self._positions("keep", schema)] = found[self.covariates(schema)] = False
        found[self.forced(schema)] = False
        return found

    def measurements(self, schema: Schema) -> IntArray:
        """Return those of the numeric columns that are not set aside, covariates or baseline."""
        aside = self.set_aside(schema)
        aside[self.covariates(schema)] = aside[self.trendless(schema)] = True
        aside[self.forced(schema)] = True
        return np.flatnonzero(~aside[schema.numeric])

    def count_columns(self, columns: Columns) -> IntArray:
        """Return the measurements that are never negative; only whole ones, if most are whole."""
        found = self._never_negative(columns)
        whole = roles.whole_columns(columns.numbers, found)
        return whole if 2 * len(whole) > len(found) else found

    def holds_counts(self, columns: Columns) -> bool:
        """Say whether most of the measurements are counts, such as those of genes or taxa."""
        if len(found := self._never_negative(columns)) < roles.FEWEST_COUNT_COLUMNS:
            return False
        whole = roles.whole_columns(columns.numbers, found)
        if 2 * len(whole) <= len(self.measurements(columns.schema)):
            return False
        mean, sd = columns.survey.mean[whole], columns.survey.sd[whole]
        return roles.are_counts(mean, sd**2, len(columns))

    def _never_negative(self, columns: Columns) -> IntArray:
        measured, low = self.measurements(columns.schema), columns.extent.low
        return measured[(low[measured] >= 0) | np.isinf(low[measured])]  # <LOD is no less than 0

    def settled(self, columns: Columns) -> "Options":
        """Give each ``"auto"`` the value that it has where no held-out rows can choose."""
        counts = self.counts
        if counts == "auto":
            counts = "log" if self.holds_counts(columns) else None
        skew, bounds = (own.replace("auto", "keep") for own in (self.skew, self.outliers))
        n_reference = self.n_reference if counts else None
        return replace(self, skew=skew, counts=counts, outliers=bounds, n_reference=n_reference)

    def candidates(self, columns: Columns) -> list["Options"]:
        """List the settled options that held-out rows should choose among."""
        plain, schema = self.settled(columns), columns.schema
        if schema.is_sparse:
            return [plain]
        if plain.counts:
            is_open = self.counts == "auto" and not self.n_reference
            return [plain, replace(plain, counts="clr")] if is_open else [plain]
        found, measured = [plain], self.measurements(schema)
        has_outliers = columns.survey.limits.is_bounded[measured].any() or any(
            outliers(columns.values(j)).any() for j in schema.dates
        )
        if self.outliers == "auto" and has_outliers:
            found.insert(0, replace(plain, outliers="clip"))
        if self.skew == "auto" and columns.survey.is_skewed[measured].any():
            found.append(replace(plain, skew="normal"))
        return found

    def _positions(self, setting: str, schema: Schema) -> IntArray:
        """Find the columns that a setting lists."""
        if (items := getattr(self, setting)) is None:
            return np.empty(0, dtype=np.intp)
        found = schema.find(setting, [items] if np.isscalar(items) else items)
        return np.unique(np.array(found, dtype=np.intp))


def group_column(columns: Columns, options: Options | None = None) -> int | None:
    """Choose among the identifiers that recur: people first, and then the largest groups."""
    ranks, is_aside = {}, (options or Options()).set_aside(columns.schema)
    for j in np.flatnonzero(is_aside & (columns.schema.roles != Role.NO_GENE)).tolist():
        sizes = columns.text(j).counts()[:-1]
        n_groups = np.count_nonzero(sizes)
        recurs = FEWEST_GROUPS <= n_groups <= 0.98 * sizes.sum()  # more than a few namesakes
        if recurs and not INDEX_NAME.fullmatch(columns.names[j]):
            ranks[j] = (columns.schema.roles[j] != Role.PEOPLE, n_groups, columns.names[j])
    return min(ranks, key=ranks.__getitem__, default=None)


def group_codes(columns: Columns, position: int) -> IntArray:
    """Number a column's values in their sorted order. A row with a gap is a group of its own."""
    text = columns.text(position)
    codes = text.spread(text.levels.argsort().argsort(), -1)
    codes[codes < 0] = len(text.levels) + np.arange(np.count_nonzero(codes < 0))
    return codes


def groups_of(X: Any, given: Any = None, preparer: Any = None) -> Any:
    """Return the groups that were given, or else those that a column of X shows, or None.

    Parameters
    ----------
    X : table or Columns
    given : array-like, optional
        The user's own groups.
    preparer : Preparer or Options, optional
        A column that it keeps, or adjusts for, is not taken for the groups.
    """
    if given is not None or not (isinstance(X, Columns) or hasattr(X, "columns")):
        return given
    named = ("adjust", "baseline", "keep") if preparer else ()
    options = Options(**{name: getattr(preparer, name) for name in named})
    columns = X if isinstance(X, Columns) else read_columns(X, preparer and preparer.day_first)
    position = group_column(columns, options)
    return None if position is None else group_codes(columns, position)
