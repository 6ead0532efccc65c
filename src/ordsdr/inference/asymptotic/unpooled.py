"""Tests of the partial methods that whiten each group by its own covariance."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import members
from ordsdr.core.linalg.eigen import symmetric_inverse_root
from ordsdr.core.methods.inverse.partial import group_roots
from ordsdr.core.pipeline import SlicedData
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.asymptotic.sir_save import SirTests
from ordsdr.inference.whitened import Whitened


def whiten_by_group(data: SlicedData) -> Whitened:
    """Whiten with symmetric roots in the columns' own units, so that the groups' axes agree."""
    (sample, codes), working, groups = data.rows(), data.working("none"), data.slicing.groups
    assert groups is not None
    z = working.coordinates(sample.X)
    for own, root in zip(members(groups[codes]), group_roots(working.moments, groups), strict=True):
        z[own] = z[own] @ root
    loadings = working.to_columns(symmetric_inverse_root(working.moments.total))
    return Whitened(z, codes, sample, loadings, groups)


class GroupSirTests:
    """The sum of SIR's tests of columns in each group."""

    title = "SIR's in each group, of slice means"

    def __init__(self, rows: Whitened) -> None:
        self.rows, self.roots = rows, group_roots(rows.moments, rows.groups)
        self.parts = []
        for own, root in zip(members(rows.groups[rows.codes]), self.roots, strict=True):
            sample = replace(rows.sample, X=rows.z).take(own)
            one_group = np.zeros(sample.y.max() + 1, dtype=np.intp)
            alone = Whitened(sample.X @ root, sample.y, sample, root @ rows.loadings, one_group)
            self.parts.append(SirTests(alone))

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        results = [
            part.coordinates(np.linalg.qr(root @ basis)[0], general)
            for part, root in zip(self.parts, self.roots, strict=True)
        ]
        return sum(results, ChiSquareTest(0.0, 0))
