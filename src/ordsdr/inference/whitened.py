"""Rows with mean 0 and covariance I, on which every classical test is defined."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, shares_of
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.pipeline import SlicedData, read_slices


@dataclass(frozen=True)
class Whitened:
    """The n rows in k whitened coordinates; k is below p where columns are redundant.

    Attributes
    ----------
    z : ndarray of shape (n, k)
        The coordinates.
    codes : ndarray of shape (n,)
        Each row's slice.
    sample : Sample
        Their response and weights.
    loadings : ndarray of shape (k, p)
        The shortest map from the standardised columns to ``z``.
    groups : ndarray of shape (H,)
        The group that each slice lies in, and that ``z`` is centred in; 0 but for partial methods.
    """

    z: FloatArray
    codes: IntArray
    sample: Sample
    loadings: FloatArray
    groups: IntArray

    @property
    def n_contrasts(self) -> int:
        """The number of independent differences between slices of one group."""
        return len(self.groups) - int(self.groups[-1]) - 1

    @cached_property
    def shares(self) -> FloatArray:
        """Each row's share of the total count."""
        return shares_of(self.sample)

    @cached_property
    def moments(self) -> SliceMoments:
        """The slice moments of ``z``."""
        return self.moments_of(self.z)

    @cached_property
    def by_slice(self) -> IntArray:
        """The rows, one slice after another."""
        return self.codes.argsort(kind="stable")

    def moments_of(self, scores: FloatArray) -> SliceMoments:
        """Return the slice moments of other columns of the same rows."""
        H = len(self.groups)
        keep = H * scores.shape[1] ** 2 <= MOST_KEPT_NUMBERS
        return slice_moments(scores, self.codes, H, self.sample.weights, keep=keep)

    @cached_property
    def _row_space(self) -> FloatArray:
        return np.linalg.qr(self.loadings.T)[0]

    def beyond_the_rest(self, columns: IntArray) -> FloatArray:
        """Return an orthonormal basis (k x r) of what ``columns`` hold and the others do not."""
        directions = self.loadings[:, columns]
        if len(self.loadings) < self.loadings.shape[1]:
            # A combination of these columns is their own only if no redundancy involves it.
            own = self._row_space[columns]
            overlaps, combinations = np.linalg.eigh(own @ own.T)
            directions = directions @ combinations[:, overlaps > 1 - 1e-9]
        return np.linalg.qr(directions)[0]


def whiten(data: SlicedData) -> Whitened:
    """Whiten tall data, leaving out constant and redundant directions."""
    (sample, codes), slicing = data.rows(), data.slicing
    data = read_slices(sample, slicing, codes) if data.moments is None else data
    working = data.working("total")
    groups = np.zeros(len(slicing), dtype=np.intp) if slicing.groups is None else slicing.groups
    directions = working.to_columns(ShrunkMoments(working, slicing, 0.0).whitener)
    z = project_rows(sample.X, working.mean, directions)
    return Whitened(z, codes, sample, directions * working.sd, groups)
