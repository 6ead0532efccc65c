"""Sort rows into slices: the classes, or intervals of y that never split a tie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Unstored
from ordsdr.core.data.sample import ROWS_A_SLICE, Sample, compact, distinct
from ordsdr.errors import TARGET, Estimator, InputError, Setting


@dataclass(frozen=True)
class SlicePlan:
    """How to cut a continuous response.

    Attributes
    ----------
    count : int
        Slices wanted.
    adapt : bool
        Whether to take fewer when there are under ``ROWS_A_SLICE`` rows for each.
    edges : ndarray or None
        Increasing cuts that override ``count``.
    degree : int
        If positive, streams also keep the sums for a polynomial in y of this degree.
    pool : bool
        Whether whole numbers that look like classes are cut as a quantity if they act as one.
    """

    count: int = 5
    adapt: bool = True
    edges: FloatArray | None = None
    degree: int = 0
    pool: bool = False

    def count_for(self, size: float) -> int:
        """Return the number of slices to aim for with ``size`` rows."""
        supported = max(2, int(size / ROWS_A_SLICE + 1e-9))
        return min(self.count, supported) if self.adapt else self.count


@dataclass(frozen=True)
class Slicing:
    """The slices that a fit used.

    Attributes
    ----------
    labels : ndarray or None
        The class of each slice; None for a continuous response.
    edges : ndarray or None
        Slice ``h`` holds ``edges[h - 1] < y <= edges[h]``; None for classes.
    first : int
        The slice of the first row, which the published form of SSDR takes as its reference.
    groups : ndarray or None
        For the partial methods, whose slices are cells of group and response: each one's group.
    """

    labels: NDArray[Any] | None
    edges: FloatArray | None
    first: Unstored[int] = 0
    groups: IntArray | None = None

    def __len__(self) -> int:
        if self.labels is not None:
            return len(self.labels)
        assert self.edges is not None
        return len(self.edges) + 1

    def name(self, h: int) -> str:
        """Name slice ``h`` for a message."""
        if self.labels is not None:
            return f"class {self.labels.tolist()[h]!r}"
        return f"slice {h + 1} of {len(self)}"


def quantile_edges(y: FloatArray, count: int, weights: FloatArray | None = None) -> FloatArray:
    """Cut ``y`` into at most ``count`` slices of about equal weight.

    Each ideal cut moves to the nearer end of the run of ties that it falls in, but never to an
    end of the data, so any ``y`` with two values gives at least two slices. With at most
    ``count`` values, each is a slice. An edge is the largest value of the slice below it.
    """
    count = min(count, len(y))
    if weights is None:
        ranked, total = np.sort(y), float(len(y))
    else:
        order = np.argsort(y)
        ranked, running = y[order], np.cumsum(weights[order])
        total = running[-1]
    rises = ranked[1:] != ranked[:-1]
    if np.count_nonzero(rises) < count:
        return ranked[:-1][rises]

    ideal = total * np.arange(1, count) / count
    straddled = ranked[ideal.astype(np.intp) if weights is None else running.searchsorted(ideal)]
    start, stop = ranked.searchsorted(straddled, "left"), ranked.searchsorted(straddled, "right")
    below, above = (start, stop) if weights is None else (running[start - 1], running[stop - 1])
    start_is_nearer = ideal - below <= above - ideal + 1e-12 * total
    cuts = np.where((start > 0) & (start_is_nearer | (stop == len(y))), start, stop)
    return ranked[np.unique(cuts) - 1]


def slice_codes(y: FloatArray, edges: FloatArray) -> IntArray:
    """Return the slice of each value: the number of edges below it."""
    if len(edges) > 64 or len(y) < 2000:
        return edges.searchsorted(y)
    codes = np.zeros(len(y), dtype=np.uint8)
    for edge in edges:  # branch-free, and several times faster than a binary search
        codes += (y > edge).view(np.uint8)
    return codes


def slice_sample(sample: Sample, plan: SlicePlan) -> tuple[Slicing, IntArray]:
    """Return the slices, of which there are at least two and none is empty, and each row's."""
    if sample.labels is not None:
        slicing = Slicing(sample.labels, None, int(sample.y[0]))
        if len(slicing) < 2:
            raise InputError(
                TARGET,
                f" has 1 class ({slicing.name(0)}), so no direction can separate anything. "
                "Give rows from at least two classes.",
            )
        if 2 < len(slicing) == len(sample.y) >= sample.size:
            raise InputError(
                f"Each of the {len(slicing)} rows is a class of its own, as with an identifier. "
                "Choose another response. For a measurement, use ",
                Setting("response", "continuous"),
                " or ",
                Estimator("SDRRegressor"),
                ".",
            )
        return slicing, sample.y

    if plan.edges is None:
        edges = quantile_edges(sample.y, plan.count_for(sample.size), sample.weights)
        codes = slice_codes(sample.y, edges)
    else:
        present, codes = compact(slice_codes(sample.y, plan.edges), len(plan.edges) + 1)
        edges = plan.edges[present[:-1]]
    if len(edges) == 0:
        low, high = sample.y.min(), sample.y.max()
        if plan.edges is None:
            raise InputError(
                TARGET,
                f" is constant (always {low:g}), so no direction can explain it. Give a response "
                "that varies.",
            )
        raise InputError(
            "All of ",
            TARGET,
            " falls in one slice. Give ",
            Setting("slice_edges"),
            f" inside its range, which is near {low:g} to {high:g}, or leave them out.",
        )
    if 2 < len(edges) + 1 == len(sample.y) >= sample.size:
        raise InputError(
            f"Each of the {len(sample.y)} rows has a slice to itself, so slices cannot be "
            "compared. Use fewer, such as ",
            Setting("n_slices", "auto"),
            " gives.",
        )
    return Slicing(None, edges, int(codes[0])), codes


def members(groups: IntArray) -> list[IntArray]:
    """Return the indices in each group, for codes from 0 without gaps."""
    return np.split(groups.argsort(kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def slice_within(
    sample: Sample, groups: IntArray, plan: SlicePlan
) -> tuple[IntArray, IntArray, IntArray]:
    """Slice y inside each group. Return each cell's group and slice, and each row's cell."""
    if sample.labels is not None:
        slices = sample.y
    elif plan.edges is not None:
        slices = slice_codes(sample.y, plan.edges)
    else:
        slices = np.empty(len(groups), np.intp)
        for rows in members(groups):
            y, weights = sample.y[rows], None if sample.weights is None else sample.weights[rows]
            count = plan.count_for(len(y) if weights is None else weights.sum())
            slices[rows] = slice_codes(y, quantile_edges(y, count, weights))
    width = int(slices.max()) + 1
    cells, codes = distinct(groups * width + slices, whole=True)
    return cells // width, cells % width, codes


def joint_cells(responses: Sequence[Sample], plans: Sequence[SlicePlan]) -> Sample:
    """Slice the first response, the second inside each slice, and so on; cells become classes."""
    codes: IntArray = np.zeros(len(responses[0].y), np.intp)
    names = [""]
    for response, plan in zip(responses, plans, strict=True):
        parents, places, codes = slice_within(response, codes, plan)
        names = [f"{names[g]}.{h + 1}" for g, h in zip(parents, places, strict=True)]
    labels = np.array([f"cell {name[1:]}" for name in names])
    return replace(responses[0], y=codes, labels=labels, levels=None)
