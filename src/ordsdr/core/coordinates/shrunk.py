"""What a method is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import Spectrum, inverse_root
from ordsdr.core.linalg.triangular import lean_product
from ordsdr.core.moments.sliced import SlicedRows, SliceMoments
from ordsdr.core.moments.trend import Trend
from ordsdr.errors import InputError, Phrase


@dataclass(frozen=True)
class ShrunkMoments:
    """One fit, in the working coordinates of ``working``.

    Attributes
    ----------
    working : WorkingBasis
        The unshrunk moments, and the way back to the columns.
    slicing : Slicing
        The slices.
    shrinkage : float
        The intensity in force.
    sample, codes : Sample and ndarray, or None
        The rows and each one's slice; None when only moments are at hand.
    cells, trend : SliceMoments and Trend, or None
        What a stream keeps in place of the rows: see :class:`SlicedData`.
    """

    working: WorkingBasis
    slicing: Slicing
    shrinkage: float
    sample: Sample | None = None
    codes: IntArray | None = None
    cells: SliceMoments | None = None
    trend: Trend | None = None

    @cached_property
    def moments(self) -> SliceMoments:
        """The shrunk moments."""
        return shrink(self.working.moments, self.shrinkage, self.working.target)

    @cached_property
    def whitener(self) -> FloatArray:
        """R with ``R @ moments.total @ R.T = I``: a whitened direction ``u`` is ``u @ R`` here."""
        if self.shrinkage == 0 and self.working.whitener is not None:
            return self.working.whitener
        return inverse_root(self.moments.total)

    @cached_property
    def whitened(self) -> SliceMoments:
        """The shrunk moments, with total covariance I."""
        return self.moments.transformed(self.whitener)

    def whitened_for_contrasts(self) -> SliceMoments:
        """Return ``whitened``, except that all slice covariances may lack one common term."""
        rows, (H, k) = self.working.rows, self.moments.means.shape
        if rows is None or len(rows) >= H * k:
            return self.whitened
        # Whitening few rows once is cheaper than whitening each slice's covariance.
        assert self.sample is not None
        assert self.codes is not None
        slices = SlicedRows.of(self.codes, H, self.sample.weights)
        rows = lean_product(rows, self.whitener.T)
        means, covariances = slices.means_and_covariances(rows, 1 - self.shrinkage)
        within = np.eye(k) - (means.T * slices.shares) @ means
        return SliceMoments(slices.counts, means, within, covariances)

    def rows(self, needed_by: str) -> tuple[FloatArray, Sample, IntArray]:
        """Return the rows' centred coordinates (n, k), the sample and the codes."""
        if self.sample is None or self.codes is None:
            raise InputError(
                f"{needed_by} needs the rows themselves, not only their moments. ",
                Phrase(
                    "Call fit with an array or frame that is in memory.",
                    "Use a file that fits in memory.",
                ),
            )
        return self.working.coordinates(self.sample.X), self.sample, self.codes


Solver: TypeAlias = Callable[[ShrunkMoments], Spectrum]
