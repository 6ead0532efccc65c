"""The rows as the robust tests see them: a bounded response, independent units, and folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.coordinates.sliced_data import read_rows
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, expected_events, weights_of
from ordsdr.core.data.slicing import SlicePlan, members
from ordsdr.core.heldout.folds import N_FOLDS, Split
from ordsdr.core.methods.inverse.solvers import solve_pca
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.inference.robust.regression import LeastSquares, curve_terms, standardized

# Fitting k directions takes time in the square of k times this.
_MOST_COORDINATES = 500
# Further classes share an indicator with one of these.
_MOST_CLASSES = 20
_COX_STEPS = 8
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
    covariates : ndarray of shape (n, k) or None
        What the columns were adjusted for; so is the response.
    log_risks : ndarray or None
        Of censored times, under the null hypothesis that :meth:`given` has fitted.
    bands : ndarray or int
        Rows of about the same log risk, which share a baseline hazard: so hazards need not be
        proportional.
    """

    sample: Sample
    groups: IntArray | None
    strata: IntArray
    seed: int = 0
    covariates: FloatArray | None = None
    log_risks: FloatArray | None = None
    bands: IntArray | int = 0

    def take(self, rows: IntArray) -> "Observations":
        """Return some rows of one stratum."""
        groups = None if self.groups is None else self.groups[rows]
        covariates = None if self.covariates is None else self.covariates[rows]
        return Observations(self.sample.take(rows), groups, 0 * rows, self.seed, covariates)

    @cached_property
    def weights(self) -> FloatArray:
        """The weights, with mean 1."""
        weights = weights_of(self.sample)
        return weights / weights.mean()

    def given(self, terms: FloatArray) -> "Observations":
        """Fit Cox's model of censored times to some terms; any other response needs nothing.

        A regression is then one more step of that fit: each row is weighted by the events expected
        of it, and the surface is the log risk, wherever the censoring falls.
        """
        if self.sample.survival is None:
            return self
        log_risks = np.zeros(len(terms))
        for _ in range(_COX_STEPS):
            rows = replace(self, log_risks=log_risks, bands=0)
            fit = LeastSquares(rows.regressors(terms), ridge=0.3)
            fitted = (fit.terms @ fit.coefficients(rows.response) / rows.roots)[:, 0]
            log_risks = log_risks + np.clip(fitted - log_risks, -1, 1)
        log_risks = log_risks.round(9)
        cuts = np.quantile(log_risks, np.linspace(0, 1, self.degree + 1)[1:-1])
        rows = replace(self, log_risks=log_risks, bands=np.digitize(log_risks, cuts))
        # These depend on X alone, and are costly.
        known = {"_principal_axes", "coordinates", "splits"} & vars(self).keys()
        vars(rows).update({name: vars(self)[name] for name in known})
        return rows

    @cached_property
    def _expected_events(self) -> FloatArray:
        """By Breslow's estimate in each stratum and band."""
        survival, expected = self.sample.survival, np.empty(len(self.strata))
        assert survival is not None
        risks = np.ones(len(expected)) if self.log_risks is None else np.exp(self.log_risks)
        cells = self.strata * self.degree + self.bands
        for rows in members(np.unique(cells, return_inverse=True)[1]):
            expected[rows] = expected_events(survival.take(rows), self.weights[rows], risks[rows])
        return np.maximum(expected, 1e-6)[:, None]

    @property
    def martingale_residuals(self) -> FloatArray:
        """Each row's event less those expected, weighted: 0 on average, however it was censored."""
        assert self.sample.survival is not None
        residuals = self.sample.survival.event[:, None] - self._expected_events
        roots = np.sqrt(self.weights / self._expected_events.mean())[:, None]
        return self._adjusted(residuals * roots)

    def _adjusted(self, response: FloatArray) -> FloatArray:
        """Take out what the covariates explain, which the columns' spreads would still show."""
        if self.covariates is None:
            return response
        design = standardized(self.covariates)
        design -= np.average(design, axis=0, weights=self.roots[:, 0] ** 2)
        return LeastSquares(design * self.roots).residuals(response)

    @cached_property
    def _exposure(self) -> FloatArray | float:
        """A row's further weight in a step of Cox's model, with mean 1."""
        if self.log_risks is None:
            return 1.0
        return self._expected_events / self._expected_events.mean()

    @cached_property
    def roots(self) -> FloatArray:
        """The square roots of the weights in a regression, as a column."""
        return np.sqrt(self.weights[:, None] * self._exposure)

    def covariance(self, residuals: FloatArray) -> FloatArray:
        """Return the pooled covariance of weighted residuals."""
        return residuals.T @ (residuals * self._exposure) / len(residuals)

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

    @cached_property
    def n_informative(self) -> int:
        """The units; of censored times, no more than there are events."""
        survival = self.sample.survival
        return self.n_units if survival is None else min(self.n_units, int(survival.event.sum()))

    @property
    def degree(self) -> int:
        """The degree of a curve. It grows with the units, to keep its bias below the noise."""
        return min(round(self.n_informative ** (1 / 3)) + 1, 15)

    @cached_property
    def most_terms(self) -> int:
        """The number of terms of a curve that the units of an average stratum can support."""
        return self.n_informative // (6 * (int(self.strata.max()) + 1))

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
        outlier can dominate. Censored times give their martingale residuals, or after :meth:`given`
        the working response of Cox's model.
        """
        y, labels, survival = self.sample.y, self.sample.labels, self.sample.survival
        if survival is not None:
            if self.log_risks is None:
                return self.martingale_residuals
            steps = survival.event[:, None] / self._expected_events - 1
            return self._adjusted((self.log_risks[:, None] + steps) * self.roots)
        if labels is None:
            scores = np.empty((len(y), 1))
            for rows in members(self.strata):
                scores[rows] = standardized(y[rows, None])
            terms = curve_terms(scores, np.array([[1], [2]]))
        else:
            terms = np.eye(min(len(labels), _MOST_CLASSES))[y % _MOST_CLASSES]
        terms -= self.weights @ terms / len(y)
        return column_basis(self._adjusted(terms * self.roots)) * np.sqrt(len(y))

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
