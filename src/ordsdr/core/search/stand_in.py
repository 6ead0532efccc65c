"""A few weighted rows with exactly the moments of a table that is too large to hold.

Ridge regression and the moment methods see only each slice's mean and covariance of the columns
and the response. So they give the same answer on these rows as on the whole table.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments, merge
from ordsdr.core.search.response import Response, Targets
from ordsdr.core.search.training import Training


@dataclass(frozen=True)
class AllRows:
    """The responses of a whole table, and its prepared rows in consecutive batches.

    ``is_outlying`` flags the rows whose response is far out.
    """

    targets: Targets
    batches: Iterable[FloatArray]
    is_outlying: NDArray[np.bool_]

    def stand_in(self, sample: Training, sampled: Targets) -> Training:
        """Read the batches once. The response gets the units that it has in the ``sample``."""
        (mean, sd, _), values = sampled.units, self.targets.values
        numbers = np.empty((len(self.targets.codes), 0)) if values is None else (values - mean) / sd
        n_slices, p = len(self.targets.slicing), len(sample.mean)
        job = f"The covariances of {p:,} columns in {n_slices:,} classes or slices"
        require_memory(6 * n_slices * p * p, job, "Use fewer columns.")

        # An outlier is gross if it lies beyond every response that the search has kept.
        kept = sample.response.targets
        is_beyond = self.is_outlying.any() and (
            np.abs(numbers) > 1.001 * np.abs(kept).max(axis=0)
        ).any(axis=1)
        moments = self._moments(numbers, ~(self.is_outlying & is_beyond))
        points = np.vstack(list(map(_points, moments.means, moments.covariances)))
        each = len(points) // n_slices
        response = Response(
            np.arange(n_slices).repeat(each),
            None if values is None else points[:, p:],
            moments.counts.repeat(each) / each,
            sample.response.ratio,
        )
        return Training(points[:, :p].copy(), response, final=True)

    def _moments(self, numbers: FloatArray, is_kept: NDArray[np.bool_]) -> SliceMoments:
        """Return each slice's moments of the columns and the ``numbers`` side by side."""
        targets, weights = self.targets, weights_of(self.targets.sample)
        total: list[SliceMoments] = []
        rows = slice(0, 0)
        for X in filter(len, self.batches):
            rows = slice(rows.stop, rows.stop + len(X))
            kept = slice(None) if is_kept[rows].all() else is_kept[rows]
            joined = np.hstack([X, numbers[rows]])[kept]
            codes, own = targets.codes[rows][kept], weights[rows][kept]
            total = [merge([*total, slice_moments(joined, codes, len(targets.slicing), own)])]
        return total[0]


def _points(mean: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return two points on each principal axis, which together have this mean and covariance."""
    sd = np.sqrt(covariance.diagonal())
    units = np.where(sd > 0, sd, 1.0)  # on correlations, a tiny column keeps its digits
    values, axes = np.linalg.eigh(covariance / units / units[:, None])
    steps = (axes * np.sqrt(len(mean) * np.maximum(values, 0))).T * sd
    return mean + np.vstack([steps, -steps])
