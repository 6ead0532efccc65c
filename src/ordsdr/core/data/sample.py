"""Rows, a response and weights, and the rules for reading the last two."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, xlogy

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import on_host
from ordsdr.errors import TABLE, InputError, Phrase, Setting
from ordsdr.wording import counted

WEIGHTINGS = ("relative", "counts")

MOST_SLICES = 10_000
"""More classes or slices than this are refused."""

ROWS_A_COLUMN = 10
"""From this many rows for each varying column, ``"auto"`` keeps the classical estimate."""

MOST_COPIES = 10
"""Where too few distinct rows would spoil a fit, each is worth at most this many on average."""

ROWS_A_SLICE = 10
"""A slice needs this many rows before ``"auto"`` makes one."""

FEWEST_ROWS = 4
"""Two slices of two rows each are the least whose means and spreads can be compared."""

_FEWEST_CLUSTERS = 8
_LONGEST_SCALE = 21  # marks out of twenty

Weighting: TypeAlias = Literal["none", "counts", "relative"]


def check_weights(
    sample_weight: ArrayLike | None, n_rows: int, weighting: str = "relative"
) -> FloatArray | None:
    """Return one finite, non-negative weight a row."""
    if sample_weight is None:
        return None
    name, weights = Setting("sample_weight"), np.asarray(on_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            name, f" has shape {weights.shape}, but X has {n_rows} rows. Give one a row."
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = valid.argmin()
        raise InputError(name, f" is {weights[row]} in row {row}. Use finite weights of 0 or more.")
    if weighting == "counts" and not (valid := (weights % 1 == 0) & (weights <= 2**53)).all():
        row = valid.argmin()
        raise InputError(
            f"The count in row {row} is {weights[row]}, which is no number of rows. Use whole "
            "numbers, or ",
            Phrase("weighting='relative'", "--weights"),
            ".",
        )
    return weights


@dataclass(frozen=True)
class Survival:
    """Each row's time, and whether it ended in the event or was censored."""

    event: NDArray[np.bool_]
    time: FloatArray

    def take(self, rows: IntArray) -> "Survival":
        """Copy the given rows."""
        return Survival(self.event[rows], self.time[rows])


def expected_events(
    survival: Survival, weights: FloatArray, risks: FloatArray | float = 1.0
) -> FloatArray:
    """Return each row's cumulative hazard at its own time, given its relative risk (Breslow's)."""
    places = np.unique(survival.time, return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(places, weights * risks)[::-1])[::-1]
    return risks * np.cumsum(np.bincount(places, weights * survival.event) / at_risk)[places]


def deviance_residuals(survival: Survival, weights: FloatArray | None = None) -> FloatArray:
    """Return the deviance residuals of the Cox model with no columns; higher is sooner."""
    event = survival.event
    expected = expected_events(survival, np.ones(len(event)) if weights is None else weights)
    martingale = event - expected
    deviance = -2 * (martingale + xlogy(event, expected))
    return np.sign(martingale) * np.sqrt(np.maximum(deviance, 0))


@dataclass(frozen=True)
class Sample:
    """Checked data, ready for any method.

    Attributes
    ----------
    X : matrix of shape (n_rows, n_features)
        Not yet known to be finite: the first pass over it finds out.
    y : ndarray of shape (n_rows,)
        Indices into ``labels`` for classes, float64 values for a continuous response, and
        for censored times their deviance residuals among all the rows.
    labels : ndarray or None
        The classes that occur, sorted or in the order of ``levels``; None for any other response.
    weights : ndarray of shape (n_rows,) or None
        Positive, and on the scale of counts.
    weighting : {"none", "counts", "relative"}
        How the user's weights were read.
    levels : ndarray or None
        Every category of an ordered categorical response, in its declared order.
    survival : Survival or None
        The times and events of a censored response.
    """

    X: Matrix
    y: NDArray[Any]
    labels: NDArray[Any] | None = None
    weights: FloatArray | None = None
    weighting: Weighting = "none"
    levels: NDArray[Any] | None = None
    survival: Survival | None = None

    @property
    def size(self) -> float:
        """The number of rows, or their total weight."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def take(self, rows: IntArray) -> "Sample":
        """Copy the given rows; classes that none of them has are dropped and the rest recoded."""
        y, labels = self.y[rows], self.labels
        if labels is not None:
            present, y = compact(y, len(labels))
            labels = labels[present]
        weights = None if self.weights is None else self.weights[rows]
        survival = self.survival and self.survival.take(rows)
        return Sample(self.X[rows], y, labels, weights, self.weighting, self.levels, survival)


def weights_of(sample: Sample) -> FloatArray:
    """Return the weights, which are 1 where the sample has none."""
    return np.ones(len(sample.y)) if sample.weights is None else sample.weights


def shares_of(sample: Sample) -> FloatArray:
    """Return each row's share of the total weight."""
    return weights_of(sample) / sample.size


def strata_of(sample: Sample) -> IntArray:
    """Return the classes' codes, or one code for all rows of a continuous response."""
    return np.zeros(len(sample.y), np.intp) if sample.labels is None else sample.y


def numeric_response(sample: Sample) -> FloatArray:
    """Return y as numbers: whole numbers that were read as classes get their values back."""
    if sample.labels is None:
        return sample.y.astype(np.float64, copy=False)
    is_numeric = sample.labels.dtype.kind in "iuf" and sample.levels is None
    return (sample.labels[sample.y] if is_numeric else sample.y).astype(np.float64)


def compact(codes: IntArray, n_codes: int) -> tuple[IntArray, IntArray]:
    """Return the codes in ``range(n_codes)`` that occur, and ``codes`` renumbered without gaps."""
    occurs = np.zeros(n_codes, dtype=bool)
    occurs[codes] = True
    if occurs.all():
        return np.arange(n_codes), codes
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def is_whole(values: NDArray[Any]) -> bool:
    """Say whether every value is a whole number."""
    if values.dtype.kind != "f":
        return True
    return all(np.array_equal(part, np.rint(part)) for part in (values[:64], values))


def distinct(values: NDArray[Any], whole: bool) -> tuple[NDArray[Any], IntArray]:
    """Return the sorted distinct numbers and each value's index among them."""
    low, high = values.min().item(), values.max().item()
    if not whole or high - low > max(len(values), 1024) or max(high, -low) > 2**53:
        return np.unique(values, return_inverse=True)
    numbers = values.astype(np.intp, copy=False)
    present, codes = compact(numbers - int(low) if low else numbers, int(high - low) + 1)
    return (present + int(low)).astype(values.dtype), codes


def are_classes(values: NDArray[Any], counts: NDArray[Any]) -> bool:
    """Say whether whole numbers, sorted and with these rows each, are read as classes.

    Up to five values are, as a quantity would get no fewer slices. More are classes if each has
    rows enough for a slice, unless they thin out as counts and ratings do. Codes from 0 or 1 need
    fewer rows if they outnumber any rating scale, or if only a few are rare, and far rarer.
    """
    n_values, rarest = len(values), counts.min()
    if n_values > 2 and (counts.sum() < 2 * n_values or n_values > MOST_SLICES):
        return False
    if n_values <= 5:
        return True
    if values[0] in (0, 1) and values[-1] - values[0] == n_values - 1 and _are_by_size(counts):
        return True
    fill_slices = rarest + 1e-9 >= min(n_values, ROWS_A_SLICE)
    are_codes = (values[0] >= 0 and values[-1] <= 1.1 * n_values) and (
        n_values > _LONGEST_SCALE or np.median(counts) >= max(ROWS_A_SLICE, 4 * rarest)
    )
    return bool((fill_slices or are_codes) and not _thin_out(counts))


def _are_by_size(counts: NDArray[Any]) -> bool:
    """Say whether codes go in order of size, as clusters do, more neatly than counts would.

    The frequencies of counts trail off in ones, and neighbours that are close often change places.
    """
    falls = -np.diff(np.sqrt(counts))  # each has a standard error of sqrt(1/2)
    if len(counts) < _FEWEST_CLUSTERS or falls.min() < 0:
        return False
    return bool(counts[-1] >= 3 or ndtr(np.sqrt(2) * falls).prod() < 0.05)


def _thin_out(counts: NDArray[Any]) -> bool:
    """Say whether frequencies fall from one peak: to both ends, or to a tail of rare values."""
    half_average = counts.mean() / 2
    is_hump = max(counts[0], counts[-1]) < half_average
    has_tail = any(
        end[0] < ROWS_A_SLICE and end[:2].mean() < half_average for end in (counts, counts[::-1])
    )
    # The ends may pile up, at zero or at a ceiling. A count's root has a standard error of 1/2.
    roots = np.sqrt(counts[1:-1])
    one_peak = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
    return bool((is_hump or has_tail) and (one_peak - roots).max() < 3)


def effective_weights(weights: FloatArray, norm: float | None = None) -> FloatArray:
    """Rescale relative weights to sum to their effective number of rows (Kish's).

    Where they are totals over several rows each, ``norm`` is the length of the rows' own weights.
    """
    largest = weights.max()
    weights = weights / largest  # equal weights become exactly 1, and no square overflows
    squares = weights @ weights if norm is None else (norm / largest) ** 2
    return weights * (weights.sum() / squares)


def require_enough_rows(n_rows: float) -> None:
    """Refuse fewer rows than any direction needs."""
    if n_rows < FEWEST_ROWS:
        raise InputError(
            TABLE,
            f" has {counted(round(n_rows), 'sample')}, and directions need at least "
            f"{FEWEST_ROWS} rows. Give more.",
        )
