"""Tell counts that look like class codes by their order, which shows in the columns."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.matrices import DeviceRows
from ordsdr.core.data.sample import ROWS_A_COLUMN, Sample, numeric_response
from ordsdr.core.moments.projection import column_moments

GRADES = range(6, 129)
"""The numbers of values that may be pooled. A stream keeps a cell for each of as many."""


def may_be_pooled(values: NDArray[Any], counts: NDArray[Any], n_features: int) -> bool:
    """Say whether values could be counts, and some have too few rows for a covariance.

    Counts start at 0. Frequencies far more even than chance leaves them come from a design, or
    from slices that the user has cut.
    """
    is_uneven = len(counts) in GRADES and counts.var(ddof=1) > counts.mean() / 4
    return bool(is_uneven and values[0] == 0 and counts.min() < ROWS_A_COLUMN * n_features)


def are_graded(counts: FloatArray, offsets: FloatArray, variances: FloatArray) -> bool:
    """Say whether a trend over the H slices holds most of what they differ by beyond chance.

    The differences are those in the mean and the mean square (H, p) of the standardised columns.
    Among classes in no particular order, a trend holds about one part in H - 1.
    """
    shares, squares = counts / counts.sum(), variances + offsets**2
    total = shares @ squares
    varying = total > 0
    gaps = np.hstack(
        [
            offsets[:, varying] / np.sqrt(total[varying]),
            (squares[:, varying] / total[varying] - 1) / np.sqrt(2),
        ]
    )
    ranks = np.cumsum(shares) - shares / 2 - 0.5
    trend = np.sum((counts * ranks @ gaps) ** 2) / (counts @ ranks**2)
    # By chance, each column of gaps adds about 1 for each degree of freedom.
    chance, whole = gaps.shape[1], counts @ np.vecdot(gaps, gaps)
    beyond_chance = whole - chance * (len(counts) - 1)
    return bool(trend - chance > max(beyond_chance / 2, 5 * np.sqrt(2 * chance)))


def pooled_if_graded(sample: Sample) -> Sample:
    """Read whole-number classes as a quantity if they are small, and neighbours are alike."""
    assert sample.labels is not None
    if len(sample.labels) not in GRADES:
        return sample
    if not may_be_pooled(sample.labels, np.bincount(sample.y, sample.weights), sample.X.shape[1]):
        return sample
    X = np.asarray(sample.X) if isinstance(sample.X, DeviceRows) else sample.X
    if not are_graded(*column_moments(X, sample.y, len(sample.labels), sample.weights)):
        return sample
    return replace(sample, y=numeric_response(sample), labels=None)
