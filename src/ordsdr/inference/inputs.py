"""The fit under examination, when each tool may examine it, and its whitened rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.coordinates.sliced_data import SlicedData, read_rows, read_slices
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, shares_of, strata_of
from ordsdr.core.data.slicing import SlicePlan, Slicing
from ordsdr.core.heldout.folds import thin
from ordsdr.core.heldout.series import time_blocks
from ordsdr.core.memory import require_memory
from ordsdr.core.methods.inverse.solvers import CLASSICAL
from ordsdr.core.methods.method import ShrunkMoments
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.errors import InputError, Part, Phrase, Setting, held_warnings
from ordsdr.inference.robust.observations import Observations

LEVEL = 0.05

MOST_ROWS = 30_000
"""Enough to show a correlation of 0.03. On more, the bias of a fitted surface would show too."""

# Fewer groups than this, if the response varies in them, are batches: tests look inside each.
_FEWEST_CLUSTERS = 20
_NO_KERNEL = Settings(replace(CLASSICAL["dr"], family=None, nested=False))
_READ_PLAINLY = partial(read_rows, plan=SlicePlan())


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


class NotApplicableError(InputError):
    """A tool's assumptions plainly fail for this model or these data."""


@dataclass(frozen=True)
class InferenceInput:
    """A method, its data, and the means to fit it again.

    Attributes
    ----------
    name : str
        The method's, for messages.
    sample : Sample
        The rows.
    columns : ndarray of shape (p,)
        The name of each column. Columns that come from one of the user's share its name.
    refit : callable
        Fits to a sample from scratch, as the model does.
    groups : ndarray or None
        A code for each row; rows that share one are not independent.
    settings : Settings
        With the order that is in force. By default, those of a method that has no kernel.
    shrinkage : float
        The intensity that the fit used.
    read : callable
        Slices a sample, as the model does.
    features : ndarray of shape (p,) or None
        Each column's own name, such as a factor's level, where ``columns`` has its source's.
    covariates : ndarray of shape (n, k) or None
        What the columns were adjusted for.
    is_series : bool
        Whether the ``groups`` are blocks of time.
    """

    name: str
    sample: Sample
    columns: NDArray[np.object_]
    refit: Callable[[Sample], Reduction]
    groups: IntArray | None = None
    settings: Settings = _NO_KERNEL
    shrinkage: float = 0.0
    read: Callable[[Sample], SlicedData] = _READ_PLAINLY
    features: NDArray[np.object_] | None = None
    covariates: FloatArray | None = None
    is_series: bool = False

    @property
    def family(self) -> str | None:
        """The kernel's name, if it has theory of its own."""
        return self.settings.method.family

    @property
    def is_biased(self) -> bool:
        """Whether the fit was shrunk, or is a tuned one, which may be penalised and screened."""
        return self.shrinkage > 0 or self.settings.method is _NO_KERNEL.method

    @cached_property
    def data(self) -> SlicedData:
        """The sliced rows."""
        return self.read(self.sample)

    @cached_property
    def whitened(self) -> Whitened:
        """The rows with covariance I."""
        return whiten(self.data)

    @cached_property
    def strata(self) -> IntArray:
        """Each row's level of the grouping that a partial method conditions on; else 0."""
        cells = self.data.slicing.groups
        if cells is None:
            return np.zeros(len(self.sample.y), np.intp)
        return cells[self.data.rows()[1]]

    def observations(self, seed: int = 0) -> Observations:
        """Return the rows for a robust test; a partial method's are centred in its strata."""
        sample = replace(self.sample, X=self.data.rows()[0].X)
        groups, strata = self.groups, self.strata
        if groups is not None and not self.is_series:
            _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
            if len(first) < _FEWEST_CLUSTERS and (sample.y != sample.y[first][codes]).any():
                strata = np.unique(strata * len(first) + codes, return_inverse=True)[1]
                groups = None
        return Observations(sample, groups, strata, seed, self.covariates)

    def fold_scores(self, train: IntArray) -> FloatArray:
        """Refit to some rows, and return the scores of all; none if the fit fails."""
        try:
            fold = self.quiet_refit(self.sample.take(train))
        except ValueError:
            return np.zeros((len(self.sample.y), 0))  # as with one class left: no evidence
        return project_rows(self.data.rows()[0].X, fold.mean, fold.directions)

    def quiet_refit(self, sample: Sample) -> Reduction:
        """Refit without repeating the warnings of the first fit."""
        with held_warnings():
            return self.refit(sample)

    def classical_refit(self, sample: Sample) -> Reduction:
        """Refit unshrunk and in eigenvalue order."""
        with held_warnings():
            settings = replace(self.settings, shrinkage=0.0, order="eigenvalue")
            return reduce(self.read(sample), settings)

    def repeated(self) -> "InferenceInput":
        """Write counts out as repeated rows, which can be shuffled and drawn one by one."""
        sample = self.sample
        if sample.weighting != "counts" or sample.weights is None:
            return self
        require_memory(
            3 * sample.size * sample.X.shape[1],
            f"Resampling the {sample.size:,.0f} rows that the counts stand for",
            Phrase(
                "Use the classical tests of SIR or SAVE, which resample nothing.",
                "Use --weights for them, or leave out --tests.",
            ),
        )
        rows = np.repeat(np.arange(len(sample.y)), sample.weights.astype(np.intp))
        return self.take(rows, weights=None, weighting="none")

    def thinned(self) -> "InferenceInput":
        """Keep about ``MOST_ROWS`` rows. Sparing rare classes changes no dimension."""
        if len(self.sample.y) <= MOST_ROWS:
            return self
        return self.take(thin(strata_of(self.sample), MOST_ROWS)[0])

    def take(self, rows: IntArray, **changes: Any) -> "InferenceInput":
        """Keep some rows, with these changes to their sample."""
        groups = None if self.groups is None else self.groups[rows]
        covariates = None if self.covariates is None else self.covariates[rows]
        sample = replace(self.sample.take(rows), **changes)
        return replace(self, sample=sample, groups=groups, covariates=covariates)

    def in_time(self, times: FloatArray) -> "InferenceInput":
        """Take blocks of time as the units, unless there are groups that are fewer still."""
        blocks = time_blocks(times, self.sample.y)
        n_groups = 0 if self.groups is None else len(np.unique(self.groups))
        if _FEWEST_CLUSTERS <= n_groups <= blocks.max():
            return self
        return replace(self, groups=blocks, is_series=True)

    def in_cells(self) -> "InferenceInput":
        """Fix a partial method's centring and cells, so that X need not hold the groups."""
        data = self.data
        if data.slicing.groups is None:
            return self
        return replace(self, sample=data.rows()[0], read=partial(_read_cells, data.slicing))

    def require_kernel(self, tool: str, instead: Part) -> None:
        """Refuse a method whose directions are not the eigenvectors of a supervised kernel."""
        method = self.settings.method
        if method.sees in ("variance", "within") or not method.nested or self.family == "lasso":
            cause = f"finds the rank of a supervised kernel, and {self.name} has none"
            raise NotApplicableError(f"{tool} {cause}. Use ", instead, ".")

    def require_plain_sample(self, tool: str, instead: Part) -> None:
        """Refuse weights that leave the sample size unknown, and rows that cannot be exchanged."""
        if self.sample.weighting == "relative":
            cause = "needs weights that are counts, but these are relative"
        elif self.sample.survival and not self.sample.survival.event.all():
            cause = "would take a column that decides who is censored for one that changes the risk"
        elif self.is_series or self.covariates is not None:
            cause = "treats all rows alike, but these share a time or a covariate"
        else:
            return
        raise NotApplicableError(f"{tool} {cause}. Use ", instead, ".")

    def require_independent(self, tool: str, instead: Part) -> None:
        """Refuse rows that come in groups."""
        if self.groups is not None and np.bincount(self.groups).max() > 1:
            cause = "assumes independent rows, but they come in groups"
            raise NotApplicableError(f"{tool} {cause}. Use ", instead, ".")

    def require_classical(self, tool: str, instead: Part) -> None:
        """Refuse a fit that is not the classical estimate from more rows than columns."""
        self.require_plain_sample(tool, instead)
        size, (n, p) = self.sample.size, self.sample.X.shape
        # Methods that invert nothing are never shrunk, however few the rows.
        unguarded = self.settings.method.inverts == "nothing" and not rows_are_plentiful(size, p)
        other_way: tuple[Part, ...] = ()
        if p >= n or p >= size - len(self.data.slicing) or unguarded:
            cause = f"needs many more rows than columns, but there are {n:,} rows and {p:,} columns"
        elif self.data.matrix_free:
            cause = f"inverts the covariance of all {p:,} columns, which a sparse fit never forms"
        elif self.family == "ridge":
            cause, other_way = "does not allow for a ridge", (", or fit with ", Setting("ridge", 0))
        elif self.shrinkage > 0:
            cause = (
                f"holds for unshrunk moments only, but this {self.name} has shrinkage "
                f"{self.shrinkage:.3g} ({size:,.0f} rows, {p:,} columns)"
            )
            other_way = (", or fit with ", Setting("shrinkage", 0))
        else:
            return
        raise NotApplicableError(f"{tool} {cause}. Use ", instead, *other_way, ".")


def _read_cells(slicing: Slicing, sample: Sample) -> SlicedData:
    if sample.y.max() + 1 < len(slicing):
        raise InputError("Some slices have no rows. Use fewer slices.")
    return read_slices(sample, slicing, sample.y)
