"""What a method is: how it describes itself, and the moments and rows that it is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, TypeAlias

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import Spectrum, inverse_root
from ordsdr.core.linalg.triangular import lean_product
from ordsdr.core.moments.sliced import SlicedRows, SliceMoments, Trend
from ordsdr.errors import InputError, Phrase

Family: TypeAlias = Literal[
    "sir",
    "save",
    "sir2",
    "dr",
    "ire",
    "phd",
    "phd-response",
    "sir-unpooled",
    "save-unpooled",
    "ridge",
    "lasso",
]


@dataclass(frozen=True)
class Method:
    """A way to find directions.

    Attributes
    ----------
    solve : callable
        From a :class:`ShrunkMoments` to a :class:`Spectrum` in its working coordinates.
    standardize : bool
        Whether to scale the columns: by their standard deviation, or when shrinking by that
        within slices. Methods that do not depend on units leave it on.
    inverts : {"nothing", "total", "slices"}
        Which covariances the method inverts; ``shrinkage="auto"`` keeps those sound.
    sees : {"variance", "within", "means", "spreads"}
        The most that the directions depend on: the total covariance, that within slices, the
        slice means as well, or the slice covariances too.
    family : str or None
        The theory that its tests follow. A method with none is tested by refitting it.
    nested : bool
        Whether the leading directions of one fit serve every smaller dimension. If not, the
        solver also takes the two arguments of :meth:`at`.
    chooses_by : {"normal rules", "local fits", "bic"}
        What chooses the dimension: normal rules or local linear fits on held-out rows, or the
        BIC table among the solver's extras.
    """

    solve: Callable[..., Spectrum]
    standardize: bool = True
    inverts: Literal["nothing", "total", "slices"] = "total"
    sees: Literal["variance", "within", "means", "spreads"] = "spreads"
    family: Family | None = None
    nested: bool = True
    chooses_by: Literal["normal rules", "local fits", "bic"] = "normal rules"

    def at(self, dimension: int | None, rough: bool = False) -> "Method":
        """Return the method that finds a subspace of at most this dimension.

        None leaves the dimension to BIC. A ``rough`` fit is enough to compare dimensions.
        """
        if self.nested:
            return self
        return replace(self, solve=partial(self.solve, dimension=dimension, rough=rough))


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


@dataclass(frozen=True)
class RowSource:
    """Rows that are not copied: a method takes sums over them, and then whitens the sums.

    Attributes
    ----------
    X : matrix of shape (n, m)
        The user's columns, or the working coordinates if those are far fewer.
    mean : ndarray of shape (m,)
        Of those columns.
    basis : ndarray of shape (k, m)
        ``(X - mean) @ basis.T`` are the working coordinates.
    shrunk : ShrunkMoments
        The moments of those rows.
    sample : Sample
        The response and the weights.
    """

    X: Matrix
    mean: FloatArray
    basis: FloatArray
    shrunk: ShrunkMoments
    sample: Sample

    @cached_property
    def whitener(self) -> FloatArray:
        """``(X - mean) @ whitener.T`` are the whitened rows."""
        return self.shrunk.whitener @ self.basis


def row_source(shrunk: ShrunkMoments, needed_by: str) -> RowSource:
    """Reach the rows without a copy of tall data."""
    sample, k = shrunk.sample, shrunk.moments.n_features
    if sample is not None and sample.X.shape[1] < min(len(sample.y), 2 * k):
        basis = shrunk.working.to_columns(np.eye(k))
        return RowSource(sample.X, shrunk.working.mean, basis, shrunk, sample)
    coordinates, sample, _ = shrunk.rows(needed_by)
    return RowSource(coordinates, np.zeros(k), np.eye(k), shrunk, sample)


def whitened_rows(shrunk: ShrunkMoments, needed_by: str) -> tuple[FloatArray, Sample, IntArray]:
    """Return the whitened rows as a new array, the sample, and each row's slice."""
    coordinates, sample, codes = shrunk.rows(needed_by)
    return coordinates @ shrunk.whitener.T, sample, codes


def representatives(
    points: FloatArray, weights: FloatArray, most: int
) -> tuple[IntArray, FloatArray]:
    """Pick at most about ``most`` distinct rows of centred points, with weights that total all.

    They are evenly spaced in distance from the centre, so neither the order of the rows nor a
    rotation matters, and whole-number weights act as repeated rows.
    """
    keys = np.vecdot(points, points)
    nudge = np.random.default_rng(0).normal(size=points.shape[1])  # breaks ties in distance
    keys += 1e-7 * np.sqrt(keys.mean()) * (points @ nudge)
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf) > 1e-13 * keys.mean())
    rows, weights = order[starts], np.add.reduceat(weights[order], starts)
    if len(rows) <= most:
        return rows, weights
    running = np.cumsum(weights)
    places = running[-1] / most * (np.arange(most) + 0.5 - 1e-6)
    picked, counts = np.unique(running.searchsorted(places), return_counts=True)
    return rows[picked], counts * (running[-1] / most)
