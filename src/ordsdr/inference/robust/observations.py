"""The rows as the robust tests see them: a bounded response, independent units, and folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.coordinates.sliced_data import read_rows
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan, members
from ordsdr.core.heldout.folds import N_FOLDS, Split
from ordsdr.core.methods.inverse.classical import solve_pca
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.inference.robust.regression import curve_terms, standardized

# Fitting k directions takes time in the square of k times this.
_MOST_COORDINATES = 500
# Further classes share an indicator with one of these.
_MOST_CLASSES = 20
_PCA = Settings(Method(solve_pca, inverts="nothing", sees="variance"), "eigenvalue")


def column_basis(columns: FloatArray) -> FloatArray:
    """Return an orthonormal basis of the span of columns whose entries are of about unit size."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-8 * len(columns)
    # Long columns are much faster to work on when each lies together in memory.
    return np.matmul(columns, vectors[:, kept] / np.sqrt(values[kept]), order="F")


@dataclass(frozen=True)
class Observations:
    """A sample, and which of its rows belong together.

    Regressions are weighted by multiplying the response and every regressor by ``roots``.

    Attributes
    ----------
    sample : Sample
        Without weights, or with relative ones.
    groups : ndarray or None
        A code for each row; rows that share one are not independent.
    strata : ndarray of shape (n,)
        The levels that a partial method conditions on, and 0 for any other method.
    seed : int
        Decides the folds.
    """

    sample: Sample
    groups: IntArray | None
    strata: IntArray
    seed: int = 0

    def take(self, rows: IntArray) -> "Observations":
        """Return some rows of one stratum."""
        groups = None if self.groups is None else self.groups[rows]
        strata = np.zeros_like(rows)
        return replace(self, sample=self.sample.take(rows), groups=groups, strata=strata)

    @cached_property
    def weights(self) -> FloatArray:
        """The weights, with mean 1."""
        weights = weights_of(self.sample)
        return weights / weights.mean()

    @cached_property
    def roots(self) -> FloatArray:
        """The square roots of the weights, as a column."""
        return np.sqrt(self.weights)[:, None]

    @cached_property
    def _membership(self) -> sparse.csr_array:
        assert self.groups is not None
        codes = np.unique(self.groups, return_inverse=True)[1]
        return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))

    def by_unit(self, values: FloatArray) -> FloatArray:
        """Sum over each independent unit: a group, or else a row."""
        return values if self.groups is None else self._membership @ values

    @cached_property
    def n_units(self) -> int:
        """The number of independent units."""
        return len(self.by_unit(self.weights))

    @property
    def degree(self) -> int:
        """The degree of a curve. It grows with the units, to keep its bias below the noise."""
        return min(round(self.n_units ** (1 / 3)) + 1, 15)

    @cached_property
    def most_terms(self) -> int:
        """The number of terms of a curve that the units of an average stratum can support."""
        return self.n_units // (6 * (int(self.strata.max()) + 1))

    @cached_property
    def _levels(self) -> FloatArray:
        return self.roots * (self.strata[:, None] == np.arange(self.strata.max() + 1))

    def regressors(self, terms: FloatArray, rows: IntArray | slice = slice(None)) -> FloatArray:
        """Weight the terms of these rows, and give each stratum a copy of its own."""
        return (self._levels[rows, :, None] * terms[:, None]).reshape(len(terms), -1)

    @cached_property
    def response(self) -> FloatArray:
        """Uncorrelated functions of y with variance 1: class indicators, or y and its square.

        The square shows a change in spread. y is first squeezed into an interval, so that no
        outlier can dominate.
        """
        y, labels = self.sample.y, self.sample.labels
        if labels is None:
            scores = np.empty((len(y), 1))
            for rows in members(self.strata):
                scores[rows] = standardized(y[rows, None])
            terms = curve_terms(scores, np.array([[1], [2]]))
        else:
            terms = np.eye(min(len(labels), _MOST_CLASSES))[y % _MOST_CLASSES]
        terms -= self.weights @ terms / len(y)
        return column_basis(terms * self.roots) * np.sqrt(len(y))

    @cached_property
    def _principal_axes(self) -> Reduction:
        return reduce(read_rows(self.sample, SlicePlan()), _PCA)

    @property
    def rank(self) -> int:
        """The number of dimensions in which the columns vary."""
        variances = self._principal_axes.ranking.projected.eigenvalues
        return int(np.sum(variances > 1e-10 * variances[0]))

    @property
    def is_reduced(self) -> bool:
        """Whether ``coordinates`` are only the leading principal components."""
        return self.rank > min(len(self.strata) // 2, _MOST_COORDINATES)

    @cached_property
    def coordinates(self) -> FloatArray:
        """The whitened rows, with a ridge where they are few for their columns."""
        axes, n = self._principal_axes, len(self.strata)
        kept = min(self.rank, n // 2, _MOST_COORDINATES)
        variances, directions = axes.ranking.projected.eigenvalues, axes.directions[:kept]
        ridge = 0.0 if rows_are_plentiful(n, self.rank) else variances.sum() / n
        z = project_rows(self.sample.X, axes.mean, directions) / np.sqrt(variances[:kept] + ridge)
        if kept < np.count_nonzero(axes.sd):
            return z
        # Turn back, so that a column's outliers stay in one coordinate and can be clipped there.
        return z @ (directions * axes.sd)[:, axes.sd > 0]

    @cached_property
    def splits(self) -> list[Split]:
        """Random folds of the units, which do not depend on the order of rows or columns.

        Equal rows are separate observations here. ``make_folds`` would merge them, and on 0/1
        columns no fold could then confirm what the others show.
        """
        lengths = np.vecdot(self.coordinates, self.coordinates).astype(np.float32)
        order = np.lexsort([self.weights, self.sample.y, lengths])
        units = order if self.groups is None else self.groups[order]
        _, first, codes = np.unique(units, return_index=True, return_inverse=True)
        shuffled = np.random.default_rng(self.seed).permutation(len(first))
        folds = np.empty_like(order)
        folds[order] = shuffled[first.argsort().argsort()][codes] % N_FOLDS
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]
