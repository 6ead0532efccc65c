"""A model's applicability domain: the rows that are like those it learnt from.

Rows are judged as they were given, before any gap is filled or any value drawn in, and only by the
columns that the model uses.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.data.ramps import GROUP_SIZE
from ordsdr.core.data.sample import strata_of
from ordsdr.core.heldout.folds import N_FOLDS, Folds, Split, thin
from ordsdr.core.heldout.region import Region
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.errors import Phrase, ShiftWarning
from ordsdr.preparation.record import Preparation, mended
from ordsdr.preparation.schema import Columns, Kind, Schema
from ordsdr.preparation.steps.levels import GAP, OTHER, LevelCoding
from ordsdr.preparation.steps.limits import Extent, extent_of, survey
from ordsdr.wording import quoted_list

# The region is learnt from at most this many of the heaviest columns, rows and cells.
_MOST_COLUMNS, _MOST_ROWS, _MOST_CELLS = 512, 3000, 2**18
# In the other columns, only a value that is this many times as far as a gross one counts.
_FAR_BEYOND = 10.0
# The share of honest rows that may be outside for an unknown level, and for a gap.
_UNKNOWN_SHARE, _GAP_SHARE = 0.015, 0.005
# The distance of a row that has either, unless its numbers lie further out.
_ODD_CELL = 2.0
_CALENDAR = re.compile(r"(?i)year|yr|quarter|month|week|day|date")
_TRENDING = 0.9  # a column's correlation with the time
_FEWEST_SHIFTED, _CHECKED_ROWS = 10, 200


@dataclass(frozen=True)
class GivenRows:
    """Rows of a table and the preparation that reads them, or rows of numbers that need none."""

    columns: Columns
    preparation: Preparation | None

    @classmethod
    def of_numbers(cls, X: Matrix, names: NDArray[np.object_] | None) -> Self:
        """Wrap rows that have been checked, without a copy."""
        n_rows, width = X.shape
        schema, zeros = Schema(names, *np.zeros((2, width), np.int8)), np.zeros(width)
        numbers = X.matrix if isinstance(X, SparseRows) else X
        extent = Extent(zeros, zeros, zeros > 0)
        return cls(Columns(schema, numbers, {}, pd.RangeIndex(n_rows), extent), None)

    def take(self, rows: IntArray) -> Self:
        """Return some of the rows."""
        return replace(self, columns=self.columns.take(rows))

    def blocks(self, positions: IntArray) -> Iterator[tuple[slice, FloatArray]]:
        """Give runs of rows, with a row of values for each of some numeric columns."""
        X, places = self._numbers(), self.columns.schema.numeric.searchsorted(positions)
        X = X[:, places] if sparse.issparse(X) else X
        for rows in runs(0, X.shape[0], max(CACHE_NUMBERS // (len(places) + 8), 128)):
            if sparse.issparse(X):
                yield rows, X[rows].toarray(order="F").T
            else:
                yield rows, np.ascontiguousarray(X[rows].T[places], np.float64)

    def _numbers(self) -> Matrix:
        """Return the numeric columns, with ``<LOD`` as a low value and counts as logs."""
        if (preparation := self.preparation) is None:
            return self.columns.numbers
        if not (counts := preparation.log_counts) and not np.isinf(self.columns.extent.low).any():
            return self.columns.numbers
        limits = preparation.limits.without_bounds()
        if counts is None:
            return mended(self.columns, limits, copy=False)
        limits.least[counts.columns] = 0.0
        columns = self.columns.stored(preparation.schema.is_sparse)
        return counts.apply(mended(columns, limits, copy=True), columns.is_absent)

    def far_cells(self) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """Flag, in each needed column that has any, the cells that are far beyond gross."""
        preparation, (low, high, _) = cast(Preparation, self.preparation), self.columns.extent
        limits, numeric = preparation.limits.widened(_FAR_BEYOND), self.columns.schema.numeric
        has_any = ((low < limits.lower) | (high > limits.upper)) & preparation.needed[numeric]
        for k in np.flatnonzero(has_any):
            values = self.columns.values(j := int(numeric[k]))
            yield j, ((values < limits.lower[k]) | (values > limits.upper[k])) & np.isfinite(values)

    def coded(self, positions: IntArray) -> Iterator[tuple[int, IntArray]]:
        """Give, for those columns that are levels or dates, each row's level, OTHER or GAP."""
        for coding in self.preparation.codings if self.preparation else ():
            if (j := coding.source) not in positions:
                continue
            if isinstance(coding, LevelCoding):
                yield j, coding.places(self.columns.text(j))
            else:
                yield j, np.where(np.isnan(self.columns.values(j)), GAP, 0)


class Verdict(NamedTuple):
    """Each row's distance, with the limit at 1, and for one beyond it the column most to blame.

    ``swamped`` are the columns in which unknown levels or gaps have gone from the exception to the
    rule. No one row shows that, where the training rows had some too.
    """

    distance: FloatArray
    blamed: IntArray
    swamped: list[int]


@dataclass(frozen=True)
class Domain:
    """What the training rows were like. It holds summaries of many rows, and no row.

    Attributes
    ----------
    numeric, coded : ndarray
        The positions in the user's table of the numbers that are judged, and of levels and dates.
    region : Region
        Of those numbers.
    unknown, gaps : dict
        By position, the share of held-out rows with an unknown level, and with a gap, for the
        columns in which that is no surprise.
    n_rows : int
        How many rows showed all this.
    spans : dict
        By position, the range of each column of numbers or dates, rounded outward.
    whole_days : tuple
        The positions of the dates that have no time of day.
    """

    numeric: IntArray
    coded: IntArray
    region: Region
    unknown: dict[int, float]
    gaps: dict[int, float]
    n_rows: int
    spans: dict[int, tuple[float, float]] = field(default_factory=dict)
    whole_days: tuple[int, ...] = ()

    @classmethod
    def learn(cls, given: GivenRows, order: IntArray, folds: Folds, weights: FloatArray) -> Self:
        """Learn from a sample of the rows, which the folds have in this ``order``.

        ``weights`` say how much the model uses each column.
        """
        schema, preparation = given.columns.schema, given.preparation
        coded = np.array([own.source for own in preparation.codings] if preparation else [], int)
        used = np.flatnonzero(weights > 0)
        covariates = preparation.options.covariates(schema) if preparation else used[:0]
        numeric, coded = np.setdiff1d(used, coded), np.intersect1d(coded, np.r_[used, covariates])
        spans, whole_days = _spans(given, used)
        numeric = np.sort(numeric[np.argsort(-weights[numeric], kind="stable")[:_MOST_COLUMNS]])

        rows = thin(strata_of(folds.sample), min(_MOST_ROWS, _MOST_CELLS // (len(numeric) + 1)))[0]
        given, splits = given.take(order[rows]), _splits_among(folds, rows)
        X = np.hstack([values for _, values in given.blocks(numeric)]).T
        times = None if folds.times is None else folds.times[rows]
        is_kept = ~_tell_the_time(X, schema.labels[numeric], times)
        X, numeric, places = X[:, is_kept], numeric[is_kept], dict(given.coded(coded))
        is_gap = np.column_stack([np.isnan(X), *(own == GAP for own in places.values())])
        gaps = _usual_gaps(is_gap, [*numeric.tolist(), *places])
        X[survey(X, extent_of(X)).limits.is_gross(X)] = np.nan  # or they would set the limits
        region = Region.learn(X, splits)
        # However often batches are new, the effect of a new one is still in its rows.
        unknown = _usual_unknown({j: places[j] for j in places if j not in covariates}, splits)
        return cls(numeric, coded, region, unknown, gaps, len(rows), spans, whole_days)

    def judge(self, given: GivenRows) -> Verdict:
        """Judge each row by itself, and by the columns that its table has."""
        columns, numeric, region = given.columns, self.numeric, self.region
        if columns.is_absent is not None and (is_absent := columns.is_absent[numeric]).any():
            numeric, region = numeric[~is_absent], region.of(~is_absent)
        n_rows, positions = len(columns), np.r_[numeric, -1]
        has_gaps = columns.extent.has_gaps[columns.schema.numeric.searchsorted(numeric)]
        gappy = np.flatnonzero(has_gaps)
        distance, blamed = np.empty(n_rows), np.full(n_rows, -1)
        is_gap = np.empty((len(gappy), n_rows), bool)
        for rows, values in given.blocks(numeric):
            distance[rows], places = region.judge(values)
            blamed[rows], is_gap[:, rows] = positions[places], np.isnan(values[gappy])

        odd = [(j, own, self.gaps) for j, own in zip(numeric[gappy].tolist(), is_gap, strict=True)]
        for j, places in given.coded(self.coded):
            odd += [(j, places == GAP, self.gaps), (j, places == OTHER, self.unknown)]
        if len(self.spans) > _MOST_COLUMNS:
            odd += [(j, is_gross, {}) for j, is_gross in given.far_cells()]
        swamped = []
        for j, is_odd, usual in odd:
            if j not in usual:
                is_odd &= distance < _ODD_CELL
                distance[is_odd], blamed[is_odd] = _ODD_CELL, j
            elif np.count_nonzero(is_odd) > max(n_rows * (usual[j] + 0.6), _FEWEST_SHIFTED):
                swamped.append(j)
        return Verdict(distance, blamed, swamped)

    def shift(self, given: GivenRows) -> ShiftWarning | None:
        """Say so if far more rows are outside than would be by chance. A sample of them tells."""
        if (n_rows := len(given.columns)) < _FEWEST_SHIFTED:
            return None
        if n_rows > _CHECKED_ROWS:
            given = given.take(np.linspace(0, n_rows - 1, _CHECKED_ROWS).astype(np.intp))
        distance, blamed, swamped = self.judge(given)
        is_outside, names = distance > 1, given.columns.names
        share, bearable = is_outside.mean(), min(0.2 + 15 / self.n_rows, 0.6)
        if share > bearable and is_outside.sum() >= _FEWEST_SHIFTED:
            counts = pd.Series(blamed[is_outside]).value_counts()
            leading = names[counts.index[counts >= counts.iloc[0] / 5]]
            amount = f"About {share:.0%}" if n_rows > _CHECKED_ROWS else f"{share:.0%}"
            return ShiftWarning(
                f"{amount} of these rows are unlike the "
                f"training rows, chiefly in {quoted_list(leading)}, so their results are not to "
                "be trusted. Check the units, the labels and where the rows came from. ",
                Phrase("novelty(X)", "the column 'outside' of ordsdr predict"),
                " marks them.",
            )
        if swamped:
            return ShiftWarning(
                "Most of these rows have a gap or an unknown level in "
                f"{quoted_list(names[swamped])}, which few training rows had. Check the labels."
            )
        return None


def rounded_outward(span: FloatArray) -> FloatArray:
    """Widen ranges, given as (2, ...), to round numbers, so that the ends are no row's values."""
    digits = 1 - np.floor(np.log10(np.where(span[1] > span[0], 2 * (span[1] - span[0]), 1.0)))
    up, down = 10 ** digits.clip(0), 10 ** (-digits).clip(0)  # whole factors leave no stray digits
    return np.array([np.floor(span[0] * up / down), np.ceil(span[1] * up / down)]) * down / up


def _spans(
    given: GivenRows, used: IntArray
) -> tuple[dict[int, tuple[float, float]], tuple[int, ...]]:
    """Return the ranges of the numbers and dates in use, and which dates are whole days."""
    columns, preparation = given.columns, given.preparation
    if preparation is None:
        return {}, ()
    schema, (low, high, _) = columns.schema, columns.extent
    ends = np.full((2, len(schema.kinds)), np.nan)
    ends[:, schema.numeric] = np.where(np.isinf(low), preparation.limits.floor, low), high
    if preparation.log_counts:  # which are listed as logs
        ends[:, schema.numeric[preparation.log_counts.columns]] = np.nan
    times = {j: columns.values(j) for j in used[schema.kinds[used] >= Kind.DATE].tolist()}
    for j, days in times.items():
        ends[:, j] = np.nanmin(days), np.nanmax(days)
    used = used[np.isfinite(ends[:, used]).all(axis=0)]
    spans = zip(*rounded_outward(ends[:, used]).tolist(), strict=True)
    whole_days = tuple(j for j, days in times.items() if not (days % 1 > 0).any())
    return dict(zip(used.tolist(), spans, strict=True)), whole_days


def _splits_among(folds: Folds, rows: IntArray) -> list[Split]:
    """Return the first few splits, for some of the rows and as places among them."""
    splits = folds.splits[:N_FOLDS]
    if len(folds.splits) > N_FOLDS and 2 * sum(len(own) for _, own in splits) < len(folds.rows):
        splits = folds.split(rows, N_FOLDS)  # the user's own hold out too few at a time
    among = [[np.flatnonzero(np.isin(rows, side, kind="table")) for side in own] for own in splits]
    every = np.arange(len(rows))
    return [(a, b) for a, b in among if len(a) and len(b)] or [(every, every)]


def _tell_the_time(
    X: FloatArray, names: Sequence[str], times: FloatArray | None
) -> NDArray[np.bool_]:
    """Flag the columns that only say when a row is from, since every forecast is for later."""
    is_clock = np.array([bool(_CALENDAR.fullmatch(name)) for name in names], bool)
    if times is None:
        return is_clock
    with np.errstate(invalid="ignore", divide="ignore"):
        return is_clock | (pd.DataFrame(X).corrwith(pd.Series(times)).abs().to_numpy() > _TRENDING)


def _usual_gaps(is_gap: NDArray[np.bool_], positions: list[int]) -> dict[int, float]:
    """Return the share of gaps in all columns but those with so few that a gap is a surprise."""
    counts = is_gap.sum(axis=0)
    # For each row, how many other rows share the rarest of its gaps.
    company = np.where(is_gap, counts - 1, len(is_gap)).min(axis=1, initial=len(is_gap))
    usual = np.flatnonzero(counts >= np.quantile(company, _GAP_SHARE, method="lower"))
    return {positions[k]: float(counts[k] / len(is_gap)) for k in usual}


def _usual_unknown(places: dict[int, IntArray], splits: Sequence[Split]) -> dict[int, float]:
    """Return the share of unknown levels in all columns but those where it is least."""
    shares = {}
    for j, own in places.items():
        is_new = [
            ~np.isin(own[new], [GAP, *np.unique(own[old][own[old] >= 0])]) for old, new in splits
        ]
        shares[j] = float(np.concatenate(is_new).mean())
    ranked = sorted(shares, key=shares.__getitem__)
    totals = np.cumsum([shares[j] for j in ranked])
    # In a small table, one level that is too rare to be learnt is more than that share.
    most = np.clip(GROUP_SIZE / sum(map(len, splits[-1])), _UNKNOWN_SHARE, 2 * _UNKNOWN_SHARE)
    return {j: shares[j] for j, total in zip(ranked, totals, strict=True) if total > most}
