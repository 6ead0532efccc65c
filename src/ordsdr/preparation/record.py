"""The choices in a preparation, a learnt preparation, and how it is applied to any rows."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import IntArray, Matrix
from ordsdr.core.data.sample import WEIGHTINGS
from ordsdr.core.memory import require_memory
from ordsdr.errors import InputError, Setting
from ordsdr.preparation.reading.columns import Columns, Layout
from ordsdr.preparation.reading.tables import read_like
from ordsdr.preparation.reading.text import label
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.scales import LogCounts, NormalScores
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


@dataclass(frozen=True)
class Preparation:
    """What turns a table into numbers. It holds summaries of single columns, and no row.

    Attributes
    ----------
    layout : Layout
    options : Options
    limits : Limits
        Its ``fill`` is on the scale that ``log_counts`` and ``normal_scores`` lead to, and is NaN
        for a column whose gaps ``adjustment`` fills.
    kept, filled, marked : ndarray
        The numeric columns that are passed on, those of them that had gaps or gross cells, and
        those that get an indicator of where.
    codings : tuple
        One for each column of text or dates that is passed on.
    log_counts, normal_scores, adjustment : record or None
        The steps that the options ask for, in the order in which they run.
    """

    layout: Layout
    options: Options
    limits: Limits
    kept: IntArray
    filled: IntArray
    marked: IntArray
    codings: tuple[LevelCoding | DateCoding, ...] = ()
    log_counts: LogCounts | None = None
    normal_scores: NormalScores | None = None
    adjustment: Adjustment | None = None

    @cached_property
    def sources(self) -> IntArray:
        """The position of the user's column behind each prepared column; never decreasing."""
        return self._arranged(self._made_from)

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The name of each prepared column, all different."""
        return self.named(self.layout.labels)

    def named(self, labels: NDArray[np.object_]) -> NDArray[np.object_]:
        """Name the prepared columns after these ``labels`` of the user's columns."""
        numeric = np.repeat(
            np.array(["", " (missing)"], object), [len(self.kept), len(self.marked)]
        )
        suffixes = np.concatenate([numeric, *(coding.suffixes for coding in self.codings)])
        names = labels[self.sources] + self._arranged(suffixes)
        if len(set(names)) < len(names):
            seen: Counter[str] = Counter()
            for k, name in enumerate(names):
                seen[name] += 1
                names[k] = name if seen[name] == 1 else f"{name} ({seen[name]})"
        return names

    @property
    def is_identity(self) -> bool:
        """Whether rows without gaps and gross cells come out as they went in."""
        is_rescaled = self.log_counts or self.normal_scores or self.adjustment
        return not is_rescaled and len(self.kept) == len(self._made_from) == len(self.layout.kinds)

    @cached_property
    def needed(self) -> NDArray[np.bool_]:
        """Which of the user's columns a new table must have."""
        needed = np.zeros(len(self.layout.kinds), dtype=bool)
        needed[self._made_from] = needed[self.options.covariates(self.layout)] = True
        if self.log_counts:
            needed[self.layout.numeric[self.log_counts.columns]] = True
        return needed

    def read(self, X: Any) -> Columns:
        """Read a new table, matching its columns by name."""
        return read_like(X, self.layout, self.needed)

    def apply(self, columns: Columns) -> Matrix:
        """Return the prepared rows in float64, without a copy if nothing needs work."""
        columns = columns.stored(self.layout.is_sparse)
        X = mended(columns, self.limits, copy=bool(self.log_counts or self.normal_scores))
        if self.log_counts:
            X = self.log_counts.apply(X)
        if self.normal_scores:
            self.normal_scores.apply(X)
        X = self.assemble(columns, X)
        return self.adjustment.apply(X) if self.adjustment else X

    def assemble(self, columns: Columns, X: Matrix) -> Matrix:
        """Fill the gaps of the numeric columns X, and set the coded columns among them."""
        marks = np.isnan(X[:, self.marked]) if len(self.marked) else None
        if X is not columns.numbers and not sparse.issparse(X):
            np.copyto(X, self.limits.fill, where=np.isnan(X))
        if len(self.kept) < X.shape[1]:
            X = X[:, self.kept]
        if marks is None and not self.codings:
            return X
        shape = (len(self._made_from), X.shape[0])
        remedy = "Use fewer rows, or leave out the text columns with the most levels."
        require_memory(shape[0] * shape[1], "Encoding the table", remedy)
        out, sources = np.empty(shape), self.assembled_sources
        out[np.searchsorted(sources, self.layout.numeric[self.kept])] = X.T
        if marks is not None:
            out[np.searchsorted(sources, self.layout.numeric[self.marked]) + 1] = marks.T
        for coding in self.codings:
            start = np.searchsorted(sources, coding.source)
            coding.write(columns, out[start : start + len(coding.suffixes)])
        return out.T

    @cached_property
    def assembled_sources(self) -> IntArray:
        """The user's column behind each column of ``assemble``, which still has the covariates."""
        return np.sort(self._made_from)

    @cached_property
    def _made_from(self) -> IntArray:
        coded = (np.full(len(coding.suffixes), coding.source) for coding in self.codings)
        numeric = self.layout.numeric
        return np.concatenate([numeric[self.kept], numeric[self.marked], *coded])

    def _arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put values that are aligned with ``_made_from`` in the order of the output."""
        values = values[np.argsort(self._made_from, kind="stable")]
        return values[self.adjustment.kept] if self.adjustment else values


def mended(columns: Columns, limits: Limits, copy: bool) -> Matrix:
    """Return the numeric columns without their gross cells: a copy if any needs work, or asked.

    In a sparse matrix a gap is a zero.
    """
    X, needs_work = columns.numbers, limits.affect(columns.extent).any()
    if not needs_work:
        return X.copy(order="K") if copy and not sparse.issparse(X) else X
    if not sparse.issparse(X):
        return limits.mend(X)
    return sparse.csr_array((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)
