"""Apply recipes to one set of training rows, sharing the work that they have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, compact, weights_of
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import RANK_TOLERANCE, Spectrum, decompose
from ordsdr.core.moments.projection import (
    ProjectedMoments,
    column_moments,
    project_rows,
    projected_moments,
    spreads_from_moments,
)
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments, merge
from ordsdr.core.ordering.canonical import orientation, settle_ties
from ordsdr.core.ordering.orders import rank
from ordsdr.core.pipeline import SlicedData, read_slices
from ordsdr.core.rules.spline import Spline, SplineBasis, discriminate
from ordsdr.core.search.recipe import KERNELS, Member, Recipe
from ordsdr.core.search.screening import Screen
from ordsdr.core.selection.folds import Folds, thin
from ordsdr.core.selection.holdout import Trial

# Exactly 0 may leave nothing to invert, and exactly 1 no differences in spread to order by.
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 1e-8, 1 - 1e-4
# Screens of at most this many columns are kept for the recipes that follow.
_KEPT_COLUMNS = 256


@dataclass(frozen=True)
class View:
    """The leading directions of one recipe.

    Attributes
    ----------
    columns : ndarray or slice
        The columns that passed the screen.
    mean : ndarray of shape (k,)
        Their means.
    directions : ndarray of shape (d, k)
        Best first.
    moments : SliceMoments
        The shrunk moments of the scores.
    places : ndarray of shape (d,)
        Each direction's place in the kernel's own order, from 0.
    projected : callable
        Returns the unshrunk class means and variances of the scores, and the eigenvalues.
    lifts : ndarray of shape (H,)
        What each direction adds to each class's log-likelihood, to be fair to small classes.
    """

    columns: IntArray | slice
    mean: FloatArray
    directions: FloatArray
    moments: SliceMoments
    places: IntArray
    projected: Callable[[], ProjectedMoments]
    lifts: FloatArray

    def scores(self, X: FloatArray) -> FloatArray:
        """Project rows that have all the columns."""
        return (X[:, self.columns] - self.mean) @ self.directions.T


class _Line(NamedTuple):
    """One LDA: with M the class means and P the shrunk inverse covariance, M P and M P M'."""

    columns: IntArray | slice
    slopes: FloatArray
    products: FloatArray
    lifts: FloatArray


class Learner:
    """The rows ``rows`` of a sample of classes; ``moments`` are theirs, if already known."""

    def __init__(self, folds: Folds, rows: IntArray, moments: SliceMoments | None) -> None:
        sample, self.worth = folds.sample, folds.worth
        assert sample.labels is not None
        self.sample, self.rows, self.moments = sample, rows, moments
        present, self.codes = compact(sample.y[rows], len(sample.labels))
        self.slicing = Slicing(sample.labels[present], None)
        self.weights = None if sample.weights is None else sample.weights[rows]
        if moments is not None and len(present) < len(sample.labels):
            kept = moments.counts[present], moments.means[present]
            self.moments = SliceMoments(
                *kept, moments.within, np.asarray(moments.covariances)[present]
            )
        self._bases: dict[Screen, tuple[IntArray | slice, WorkingBasis]] = {}
        self._lines: dict[tuple[Screen, float], _Line] = {}
        self._thinned: dict[int, tuple[IntArray, FloatArray]] = {}
        self._spectra: dict[tuple[Screen, float, str], tuple[ShrunkMoments, Spectrum]] = {}

    @cached_property
    def mean(self) -> FloatArray:
        """The mean of each column."""
        if self.moments is not None:
            return self.moments.mean
        X = self.sample.X[self.rows]
        return X[0] + np.average(X - X[0].astype(np.float64), axis=0, weights=self.weights)

    @cached_property
    def columns(self) -> ProjectedMoments:
        """Each column's class means and variances."""
        if self.moments is None:
            X = self.sample.X[self.rows]
            parts = column_moments(X, self.codes, len(self.slicing), self.weights)
        else:
            spreads = np.asarray(self.moments.covariances).diagonal(axis1=1, axis2=2)
            parts = self.moments.counts, self.moments.offsets, spreads
        return projected_moments(*parts, None, self.sample.X.shape[1])

    def working(self, screen: Screen) -> tuple[IntArray | slice, WorkingBasis]:
        """Return the screened columns and their working coordinates."""
        if screen in self._bases:
            return self._bases[screen]
        columns = slice(None) if screen.count is None else screen.columns(self.columns)
        if self.moments is None:
            X = np.ascontiguousarray(self.sample.X[:, columns][self.rows])
            part = Sample(X, self.codes, self.slicing.labels, self.weights)
            data = read_slices(part, self.slicing, self.codes)
        else:
            means = self.moments.means[:, columns]
            moments = self.moments.map_covariances(lambda part: part[columns][:, columns], means)
            data = SlicedData(self.slicing, "none", moments)
        working = data.working("within")
        if len(working.mean) <= _KEPT_COLUMNS:
            self._bases[screen] = columns, working
        return columns, working

    def linear(self, screen: Screen, shrinkages: tuple[float, ...], X: FloatArray) -> FloatArray:
        """Return LDA's log-likelihoods for rows ``X``, of shape (shrinkages, classes, rows).

        They equal those of the linear rule on all of SIR's directions, and one eigenproblem
        serves every shrinkage.
        """
        columns, working = self.working(screen)
        offsets, intensities = working.moments.offsets, np.array([[_usable(a)] for a in shrinkages])
        variances, axes = np.linalg.eigh(working.moments.within)
        variances *= variances > RANK_TOLERANCE * variances[-1]
        shrunk = (1 - intensities) * variances + intensities * working.target
        solved = (offsets @ axes / shrunk[:, None]).reshape(-1, len(axes)) @ axes.T
        slopes = working.to_columns(solved).reshape(len(shrinkages), len(offsets), -1)
        products = (solved @ offsets.T).reshape(len(shrinkages), len(offsets), -1)
        lifts = self._lifts((variances / shrunk).sum(axis=1, keepdims=True), intensities)
        for shrinkage, *line in zip(shrinkages, slopes, products, lifts, strict=True):
            self._lines[screen, shrinkage] = _Line(columns, *line)
        levels = lifts - 0.5 * products.diagonal(axis1=1, axis2=2)
        return slopes @ (X[:, columns] - working.mean).T + levels[:, :, None]

    def _lifts(self, traces: FloatArray, intensities: FloatArray) -> FloatArray:
        """Undo LDA's bias against small classes, whose noisier means look farther from any row.

        With P the shrunk inverse covariance, that noise adds ``tr(P Sigma) / n_h`` to a squared
        distance. ``traces`` are ``tr(P W)``, which understate it since P was fitted to W; the
        divisor is the leave-one-out correction.
        """
        n = len(self.rows)
        degrees = max(n - len(self.slicing), 1)
        unfitted = np.maximum(1 - (1 - intensities) * traces / degrees, 1e-12)
        counts = np.maximum(self.columns.counts * self.worth, 1.0)
        return 0.5 * traces * (n / degrees) / unfitted / counts

    def _lines_of(self, screen: Screen, shrinkages: tuple[float, ...]) -> list[_Line]:
        if any((screen, shrinkage) not in self._lines for shrinkage in shrinkages):
            self.linear(screen, shrinkages, self.sample.X[:1])
        return [self._lines[screen, shrinkage] for shrinkage in shrinkages]

    def _averaged(self, members: tuple[Member, ...], most: int | None) -> View:
        """Find the canonical directions of LDA under a weighted sum of inverse covariances."""
        counts, p = self.columns.counts, self.sample.X.shape[1]
        slopes, products = np.zeros((len(counts), p)), np.zeros((len(counts),) * 2)
        lifts = np.zeros(len(counts))
        for screen, group in groupby(members, key=lambda member: member[0]):
            own = {shrinkage: weight for _, shrinkage, weight in group}
            for line, weight in zip(self._lines_of(screen, tuple(own)), own.values(), strict=True):
                slopes[:, line.columns] += weight * line.slopes
                products += weight * line.products
                lifts += weight * line.lifts
        roots = np.sqrt(self.columns.shares)
        spectrum = decompose(roots * products * roots[:, None])
        clear = int((spectrum.values[:-1] > 1e-10 * spectrum.values[0]).sum()) or 1
        spectrum = spectrum.head(min(clear, most or len(counts)))
        mixes = spectrum.vectors * roots / np.sqrt(np.maximum(spectrum.values, 1e-100))[:, None]
        # The scores get unit total variance, and the rule's covariance is scaled to match.
        scores = project_rows(self.sample.X, self.mean, mixes @ slopes)[self.rows]
        factors = 1 / np.sqrt(np.average(scores**2, axis=0, weights=self.weights) + 1e-100)
        factors *= orientation(mixes @ slopes, np.sqrt(self.columns.eigenvalues))
        mixes *= factors[:, None]
        within = np.diag(factors**2)
        shared = np.broadcast_to(within, (len(counts), *within.shape))

        def projected() -> ProjectedMoments:
            moments = column_moments(scores * factors, self.codes, len(counts), self.weights)
            return projected_moments(*moments, spectrum.values / (1 + spectrum.values), p)

        moments = SliceMoments(counts, products @ mixes.T, within, shared)
        places = np.arange(len(mixes))
        return View(
            slice(None),
            self.mean,
            mixes @ slopes,
            moments,
            places,
            projected,
            lifts / clear,
        )

    def view(self, recipe: Recipe, most: int | None) -> View:
        """Find and order the directions of a recipe, and keep at most ``most``."""
        if recipe.members:
            return self._averaged(recipe.members, most)
        columns, working = self.working(recipe.screen)
        lazy = isinstance(working.moments.covariances, LazyCovariances)
        if lazy and recipe.kernel != "sir" and recipe.screen in self._bases:
            working = replace(working, moments=working.moments.dense())
            self._bases[recipe.screen] = columns, working
        key = recipe.screen, recipe.shrinkage, recipe.kernel
        if key not in self._spectra:
            problem = ShrunkMoments(working, self.slicing, _usable(recipe.shrinkage))
            spectrum = KERNELS[recipe.kernel](problem)
            if not len(spectrum.values):  # the class means are equal
                spectrum = KERNELS["sir2"](problem).head(1)
            self._spectra[key] = problem, settle_ties(spectrum, working)
        problem, spectrum = self._spectra[key]

        places: IntArray = np.arange(len(spectrum.values))
        if recipe.order != "eigenvalue":
            projected = _project(problem.working, spectrum.vectors, spectrum.values)
            places = rank(projected, recipe.order, places)[0]
        vectors = spectrum.vectors[places[:most]]
        vectors /= np.sqrt(np.vecdot(vectors @ problem.moments.within, vectors))[:, None]
        directions = working.to_columns(vectors)
        signs = orientation(directions, working.sd)[:, None]
        directions, vectors = directions * signs, vectors * signs
        moments = problem.moments.transformed(vectors)
        lifts = np.zeros(len(self.slicing))
        if recipe.kernel == "sir":
            lifts = self._lines_of(recipe.screen, (recipe.shrinkage,))[0].lifts / len(places)
        describe = partial(_project, working, vectors, spectrum.values[places[:most]])
        return View(columns, working.mean, directions, moments, places[:most], describe, lifts)

    def spline(
        self, view: View, smoothings: tuple[float, ...], n_rows: int, n_centres: int
    ) -> Spline:
        """Fit the spline rule to the scores of at most about ``n_rows`` of the rows."""
        if n_rows not in self._thinned:
            self._thinned[n_rows] = thin(self.codes, n_rows)
        kept, factors = self._thinned[n_rows]
        scores = view.scores(self.sample.X[self.rows[kept]])
        weights = weights_of(self.sample)[self.rows[kept]] * factors * (self.worth / factors.mean())
        members = np.eye(len(self.slicing))[self.codes[kept]]
        basis = SplineBasis.spanning(scores, weights, n_centres, 1)
        return discriminate(basis, scores, members, weights, smoothings)


def _usable(shrinkage: float) -> float:
    return min(max(shrinkage, _LEAST_SHRINKAGE), _MOST_SHRINKAGE)


def _project(
    working: WorkingBasis, vectors: FloatArray, eigenvalues: FloatArray
) -> ProjectedMoments:
    """Return the unshrunk class means and variances along ``vectors``."""
    moments = working.moments
    spreads = spreads_from_moments(moments, vectors)
    offsets = moments.offsets @ vectors.T
    return projected_moments(moments.counts, offsets, spreads, eigenvalues, working.n_varying)


def learners(folds: Folds, trials: list[Trial]) -> tuple[Learner, list[Learner]]:
    """Return a learner for all the rows, and one for each trial.

    Where it can be, the rows are read once: each trial's moments merge those of the other folds.
    """
    sample = folds.sample
    (n, p), H, count = sample.X.shape, int(sample.y.max()) + 1, len(folds.splits)
    small = p < min(len(trial.train) for trial in trials) and count * H * p * p <= MOST_KEPT_NUMBERS
    fold_codes = folds.partition() if small else None
    if fold_codes is None:
        each = [Learner(folds, trial.train, None) for trial in trials]
        return Learner(folds, np.arange(n), None), each

    cells = slice_moments(sample.X, fold_codes * H + sample.y, count * H, sample.weights)
    parts = []
    for fold in range(count):
        own = slice(fold * H, (fold + 1) * H)
        counts, covariances = cells.counts[own], np.asarray(cells.covariances)[own]
        within = np.tensordot(counts / counts.sum(), covariances, axes=1)
        parts.append(SliceMoments(counts, cells.means[own], within, covariances))
    each = [
        Learner(folds, trial.train, merge(parts[: trial.index] + parts[trial.index + 1 :]))
        for trial in trials
    ]
    return Learner(folds, np.arange(n), merge(parts)), each
