"""Keep the columns that, one at a time, tell the classes or slices apart best."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.criteria import f_statistic


@dataclass(frozen=True)
class Screen:
    """Keep ``count`` columns (None for all), ranked by differences in mean or in spread too."""

    count: int | None = None
    by: Literal["mean", "spread"] = "mean"

    def columns(self, columns: ProjectedMoments) -> IntArray | slice:
        """Return the kept columns, in their own order."""
        if self.count is None:
            return slice(None)
        scores = f_statistic(columns) if self.by == "mean" else _likelihood_ratio(columns)
        scores = np.where(columns.eigenvalues > 0, scores, -np.inf)
        # Single precision keeps rounding error from deciding between equal columns.
        scores = np.clip(scores, -1e30, 1e30).astype(np.float32)
        count = min(self.count, len(scores))
        contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return np.sort(contenders[np.argsort(-scores[contenders], kind="stable")[:count]])


def _likelihood_ratio(columns: ProjectedMoments) -> FloatArray:
    """Compare a normal for each slice with one for all; small slices lean on the total."""
    total = np.maximum(columns.between + columns.within, 1e-300)
    counts = columns.counts[:, None]
    return -columns.shares @ np.log(((counts - 1) * columns.variances / total + 2) / (counts + 1))


def screen_grid(n_columns: int) -> list[Screen]:
    """List screens from all columns down to one, in steps of a half, or a third among many."""
    counts = [n_columns]
    while counts[-1] > 1:
        counts.append(counts[-1] // (2 if counts[-1] < 100 else 3))
    return [Screen(), *map(Screen, counts[1:])]
