"""SIR with no one slicing to choose: over every cut of y, or over several numbers of slices.

The first is cumulative slicing (Zhu, Zhu and Feng, 2010), and the second fused SIR.
"""

from collections.abc import Iterable

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import shares_of
from ordsdr.core.data.slicing import SlicePlan, quantile_edges, slice_codes
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor
from ordsdr.core.memory import spans
from ordsdr.core.methods.inverse.solvers import solve_sir, without_noise
from ordsdr.core.methods.method import ShrunkMoments, row_source
from ordsdr.core.moments.row_pass import slice_moments


def solve_cume(shrunk: ShrunkMoments) -> Spectrum:
    """Decompose the mean over rows j of ``c c'``, where c sums z over the rows with y <= y_j."""
    source = row_source(shrunk, "CUME")
    order = source.sample.y.argsort()
    ranked, shares = source.sample.y[order], shares_of(source.sample)[order]

    # All rows of a run of ties take the sum at its end, so that row carries their weight.
    ends = np.flatnonzero(ranked[1:] != ranked[:-1])
    roots = np.zeros(len(order))
    roots[ends] = np.sqrt(np.add.reduceat(shares, np.r_[0, ends + 1])[:-1])

    p = len(source.mean)
    kernel, carried = np.zeros((p, p)), np.zeros(p)
    for rows in spans(0, len(order), p):
        sums = source.X[order[rows]] - source.mean
        sums *= shares[rows, None]
        sums[0] += carried
        carried = np.cumsum(sums, axis=0, out=sums)[-1].copy()
        sums *= roots[rows, None]
        kernel += sums.T @ sums
    spectrum = decompose(source.whitener @ kernel @ source.whitener.T)
    return without_noise(spectrum, len(ends)).mapped(shrunk.whitener)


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
