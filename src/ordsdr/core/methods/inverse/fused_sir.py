"""Fused SIR: the average of SIR's kernel over several numbers of slices."""

from collections.abc import Iterable

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.slicing import SlicePlan, quantile_edges, slice_codes
from ordsdr.core.linalg.eigen import Spectrum, decompose_factor
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.row_access import row_source
from ordsdr.core.methods.spectra import without_noise
from ordsdr.core.moments.row_pass import slice_moments


def solve_fused_sir(shrunk: ShrunkMoments, plan: SlicePlan, fewest: int) -> Spectrum:
    """Fuse the slicings into ``fewest`` slices, one more, and so on up to the plan's count.

    Without rows, the slices are made from a stream's finer cells.
    """
    if shrunk.slicing.labels is not None:
        return solve_sir(shrunk)
    most = plan.count_for(shrunk.moments.size) if plan.edges is None else len(shrunk.slicing)
    wanted = range(min(fewest, most), most + 1)
    if plan.edges is not None:
        cells, whitener = shrunk.moments, shrunk.whitener
    elif shrunk.sample is None and shrunk.cells is not None:
        cells, whitener = shrunk.cells, shrunk.working.to_columns(shrunk.whitener)
    else:
        source = row_source(shrunk, "FusedSIR")
        y, weights, whitener = source.sample.y, source.sample.weights, source.whitener
        ranked = np.sort(y) if weights is None else y
        edges = np.unique(np.concatenate([quantile_edges(ranked, H, weights) for H in wanted]))
        cells = slice_moments(source.X, slice_codes(y, edges), len(edges) + 1, weights, keep=False)

    places = np.arange(len(cells.counts), dtype=np.float64)
    slicings = (slice_codes(places, quantile_edges(places, H, cells.counts)) for H in wanted)
    factor = fused_factor(cells.shares, cells.offsets @ whitener.T, slicings)
    return without_noise(decompose_factor(factor), len(places) - 1).mapped(shrunk.whitener)


def fused_factor(
    shares: FloatArray, offsets: FloatArray, slicings: Iterable[IntArray]
) -> FloatArray:
    """Return F such that ``F.T @ F`` averages SIR's kernel over ways to pool cells into slices."""
    parts = []
    for codes in slicings:
        members = (codes == np.arange(codes.max() + 1)[:, None]) * shares
        parts.append(members @ offsets / np.sqrt(members.sum(axis=1))[:, None])
    return np.vstack(parts) / np.sqrt(len(parts))
