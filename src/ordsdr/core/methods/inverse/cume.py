"""Cumulative slicing (Zhu, Zhu and Feng, 2010)."""

import numpy as np

from ordsdr.core.compute.spans import spans
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.sample import shares_of
from ordsdr.core.linalg.eigen import Spectrum, decompose
from ordsdr.core.methods.row_access import row_source
from ordsdr.core.methods.spectra import without_noise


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
