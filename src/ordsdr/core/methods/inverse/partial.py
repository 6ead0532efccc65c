"""Partial SIR and SAVE: reduce the columns given a grouping (Chiaromonte, Cook and Li, 2002).

Once the rows are centred in their groups, the total covariance is the pooled one, and the
partial method is the plain one with a slice for each cell of group and response.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ordsdr.core.coordinates.sliced_data import SlicedData, read_slices
from ordsdr.core.data.arrays import FloatArray, IntArray, require_finite
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan, Slicing, members, slice_sample, slice_within
from ordsdr.core.linalg.eigen import (
    Spectrum,
    checked_inverse_root,
    decompose,
    symmetric_inverse_root,
)
from ordsdr.core.methods.inverse.solvers import without_noise
from ordsdr.core.methods.method import ShrunkMoments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.errors import InputError, Setting


def read_groups(sample: Sample, columns: Sequence[int], plan: SlicePlan) -> SlicedData:
    """Centre the rows and slice y inside each group; ``columns`` of X hold the groups."""
    X, weights = np.array(sample.X, dtype=np.float64, order="C"), weights_of(sample)
    with np.errstate(invalid="ignore", over="ignore"):
        require_finite(np.einsum("ij,ij->j", X, X))
    whole = slice_sample(sample, plan)[0]  # refuses a y that no method could use
    groups = np.zeros(len(X), np.intp)
    for column in columns:
        levels = np.unique(X[:, column], return_inverse=True)[1]
        groups = np.unique(groups * len(X) + levels, return_inverse=True)[1]
    if groups.max() >= sample.size / 2:
        raise InputError(
            f"The {len(X):,} rows fall into {groups.max() + 1:,} groups, too many to fit inside. "
            "Group by a column with a few levels."
        )
    cell_groups, cell_slices, codes = slice_within(sample, groups, plan)
    if len(cell_groups) == cell_groups[-1] + 1:
        raise InputError(
            f"The response is constant inside each of the {len(cell_groups):,} groups, so nothing "
            "is left to explain. Group by a column with a few levels, in each of which it varies."
        )
    mean = X[0] + weights @ (X - X[0]) / weights.sum()
    for rows in members(groups):
        own = X[rows] - X[rows[0]]  # so that a column that is constant in the group becomes 0
        X[rows] = own - weights[rows] @ own / weights[rows].sum() + mean
    names = [
        f"group {g + 1}, {f'slice {h + 1}' if whole.labels is None else whole.name(h)}"
        for g, h in zip(cell_groups, cell_slices, strict=True)
    ]
    slicing = Slicing(np.array(names), None, int(codes[0]), cell_groups)
    return read_slices(replace(sample, X=X, y=codes, labels=slicing.labels), slicing, codes)


def group_roots(moments: SliceMoments, groups: IntArray) -> list[FloatArray]:
    """Return the symmetric inverse root of each group's covariance, from its centred cells."""
    roots = []
    for g, cells in enumerate(members(groups)):
        shares = moments.shares[cells] / moments.shares[cells].sum()
        offsets = moments.offsets[cells]
        covariance = (offsets.T * shares) @ offsets
        for share, h in zip(shares, cells, strict=True):
            covariance += share * moments.covariances[h]
        if checked_inverse_root(covariance, moments.total.diagonal(), most=1e12) is None:
            raise InputError(
                f"The covariance of group {g + 1} ({moments.counts[cells].sum():g} rows) has no "
                "inverse. Use ",
                Setting("pooled", True),
                ", or a number for ",
                Setting("shrinkage"),
                ".",
            )
        roots.append(symmetric_inverse_root(covariance))
    return roots


def solve_unpooled(kernel: Callable[[SliceMoments], FloatArray], shrunk: ShrunkMoments) -> Spectrum:
    """Decompose a kernel of cells that are each whitened by their own group's covariance."""
    moments, groups = shrunk.moments, shrunk.slicing.groups
    assert groups is not None
    roots = np.array(group_roots(moments, groups))[groups]
    covariances = roots @ np.asarray(moments.covariances) @ roots
    means = np.vecdot(roots, moments.offsets[:, None])
    within = np.tensordot(moments.shares, covariances, axes=1)
    spectrum = decompose(kernel(SliceMoments(moments.counts, means, within, covariances)), unit=1.0)
    return without_noise(spectrum).mapped(symmetric_inverse_root(moments.total))
