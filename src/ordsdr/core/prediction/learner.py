"""Apply recipes to one set of training rows, sharing the work that they have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ordsdr.core.arrays import FloatArray, IntArray
from ordsdr.core.canonical import orientation, settle_ties
from ordsdr.core.eigen import Spectrum, decompose
from ordsdr.core.folds import Folds, thin, weights_of
from ordsdr.core.frame import Frame
from ordsdr.core.moment_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments import SliceMoments, merge
from ordsdr.core.ordering import rank
from ordsdr.core.pipeline import SlicedData, read_slices
from ordsdr.core.prediction.holdout import Trial
from ordsdr.core.prediction.recipe import KERNELS, Member, Recipe
from ordsdr.core.prediction.screening import Screen
from ordsdr.core.prediction.spline import Spline, SplineBasis, discriminate
from ordsdr.core.problem import Problem
from ordsdr.core.projection import (
    ProjectedMoments,
    column_moments,
    project_rows,
    projected_moments,
    spreads_from_moments,
)
from ordsdr.core.sample import Sample, compact
from ordsdr.core.shrinkage import shrink
from ordsdr.core.slicing import Slicing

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
    """

    columns: IntArray | slice
    mean: FloatArray
    directions: FloatArray
    moments: SliceMoments
    places: IntArray
    projected: Callable[[], ProjectedMoments]

    def scores(self, X: FloatArray) -> FloatArray:
        """Project rows that have all the columns."""
        return project_rows(X[:, self.columns], self.mean, self.directions)


class Learner:
    """The rows ``rows`` of a sample of classes; ``moments`` are theirs, if already known."""

    def __init__(self, sample: Sample, rows: IntArray, moments: SliceMoments | None) -> None:
        assert sample.labels is not None
        self.sample, self.rows, self.moments = sample, rows, moments
        present, self.codes = compact(sample.y[rows], len(sample.labels))
        self.slicing = Slicing(sample.labels[present], None)
        self.weights = None if sample.weights is None else sample.weights[rows]
        if moments is not None and len(present) < len(sample.labels):
            kept = moments.counts[present], moments.means[present]
            self.moments = SliceMoments(*kept, moments.within, moments.dense().covariances[present])
        self._frames: dict[Screen, tuple[IntArray | slice, Frame]] = {}
        self._lines: dict[
            tuple[Screen, float], tuple[IntArray | slice, FloatArray, FloatArray]
        ] = {}
        self._spectra: dict[tuple[Screen, float, str], tuple[Problem, Spectrum]] = {}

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

    def frame(self, screen: Screen) -> tuple[IntArray | slice, Frame]:
        """Return the screened columns and their working coordinates."""
        if screen in self._frames:
            return self._frames[screen]
        columns = slice(None) if screen.count is None else screen.columns(self.columns)
        if self.moments is None:
            X = np.ascontiguousarray(self.sample.X[:, columns][self.rows])
            part = Sample(X, self.codes, self.slicing.labels, self.weights)
            data = read_slices(part, self.slicing, self.codes)
        else:
            moments = self.moments.map_covariances(lambda matrix: matrix[columns][:, columns])
            moments = replace(moments, means=moments.means[:, columns])
            data = SlicedData(self.slicing, "none", moments)
        frame = data.frame("within")
        if len(frame.mean) <= _KEPT_COLUMNS:
            self._frames[screen] = columns, frame
        return columns, frame

    def linear(self, screen: Screen, shrinkages: tuple[float, ...], X: FloatArray) -> FloatArray:
        """Return LDA's log-likelihoods for rows ``X``, of shape (shrinkages, classes, rows).

        They equal those of the linear rule on all of SIR's directions, with no eigenproblem.
        """
        columns, frame = self.frame(screen)
        offsets = frame.moments.offsets
        withins = (shrink(frame.moments, _usable(a), frame.target).within for a in shrinkages)
        solved = np.array([np.linalg.solve(within, offsets.T).T for within in withins])
        slopes = frame.to_columns(solved.reshape(-1, offsets.shape[1]))
        heights = (slopes @ (X[:, columns] - frame.mean).T).reshape(*solved.shape[:2], -1)
        parts = np.split(slopes, len(shrinkages)), solved @ offsets.T
        for shrinkage, own, products in zip(shrinkages, *parts, strict=True):
            self._lines[screen, shrinkage] = columns, own, products
        return heights - 0.5 * np.vecdot(solved, offsets)[:, :, None]

    def _averaged(self, members: tuple[Member, ...], most: int | None) -> View:
        """Find the canonical directions of LDA under a weighted sum of inverse covariances."""
        counts, p = self.columns.counts, self.sample.X.shape[1]
        slopes, products = np.zeros((len(counts), p)), np.zeros((len(counts),) * 2)
        for screen, shrinkage, weight in members:
            if (screen, shrinkage) not in self._lines:
                own = tuple(a for other, a, _ in members if other == screen)
                self.linear(screen, own, self.sample.X[:1])
            columns, own_slopes, own_products = self._lines[screen, shrinkage]
            slopes[:, columns] += weight * own_slopes
            products += weight * own_products
        roots = np.sqrt(self.columns.shares)
        spectrum = decompose(roots * products * roots[:, None])
        clear = np.count_nonzero(spectrum.values[:-1] > 1e-10 * spectrum.values[0])
        spectrum = spectrum.head(min(max(clear, 1), most or len(counts)))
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
        return View(slice(None), self.mean, mixes @ slopes, moments, places, projected)

    def view(self, recipe: Recipe, most: int | None) -> View:
        """Find and order the directions of a recipe, and keep at most ``most``."""
        if recipe.members:
            return self._averaged(recipe.members, most)
        columns, frame = self.frame(recipe.screen)
        if recipe.kernel != "sir" and recipe.screen in self._frames:
            frame = replace(frame, moments=frame.moments.dense())
            self._frames[recipe.screen] = columns, frame
        key = recipe.screen, recipe.shrinkage, recipe.kernel
        if key not in self._spectra:
            problem = Problem(frame, self.slicing, _usable(recipe.shrinkage))
            spectrum = KERNELS[recipe.kernel](problem)
            if not len(spectrum.values):  # the class means are equal
                spectrum = KERNELS["sir2"](problem).head(1)
            self._spectra[key] = problem, settle_ties(spectrum, frame)
        problem, spectrum = self._spectra[key]

        places = np.arange(len(spectrum.values))
        if recipe.order != "eigenvalue":
            projected = _project(problem.frame, spectrum.vectors, spectrum.values)
            places = rank(projected, recipe.order, places)[0]
        vectors = spectrum.vectors[places[:most]]
        vectors /= np.sqrt(np.vecdot(vectors @ problem.moments.within, vectors))[:, None]
        directions = frame.to_columns(vectors)
        signs = orientation(directions, frame.sd)[:, None]
        directions, vectors = directions * signs, vectors * signs
        moments = problem.moments.transformed(vectors)
        describe = partial(_project, frame, vectors, spectrum.values[places[:most]])
        return View(columns, frame.mean, directions, moments, places[:most], describe)

    def spline(
        self, view: View, smoothings: tuple[float, ...], n_rows: int, n_centres: int
    ) -> Spline:
        """Fit the spline rule to the scores of at most about ``n_rows`` of the rows."""
        kept, factors = thin(self.codes, n_rows)
        scores = view.scores(self.sample.X[self.rows[kept]])
        weights = weights_of(self.sample)[self.rows[kept]] * factors / factors.mean()
        members = np.eye(len(self.slicing))[self.codes[kept]]
        basis = SplineBasis.spanning(scores, weights, n_centres, 1)
        return discriminate(basis, scores, members, weights, smoothings)


def _usable(shrinkage: float) -> float:
    return min(max(shrinkage, _LEAST_SHRINKAGE), _MOST_SHRINKAGE)


def _project(frame: Frame, vectors: FloatArray, eigenvalues: FloatArray) -> ProjectedMoments:
    """Return the unshrunk class means and variances along ``vectors``."""
    moments = frame.moments
    spreads = spreads_from_moments(moments, vectors)
    offsets = moments.offsets @ vectors.T
    return projected_moments(moments.counts, offsets, spreads, eigenvalues, frame.n_varying)


def learners(folds: Folds, trials: list[Trial]) -> tuple[Learner, list[Learner]]:
    """Return a learner for all the rows, and one for each trial.

    Where it can be, the rows are read once: each trial's moments merge those of the other folds.
    """
    sample = folds.sample
    (n, p), H, count = sample.X.shape, int(sample.y.max()) + 1, len(folds.splits)
    small = p < min(len(trial.train) for trial in trials) and count * H * p * p <= MOST_KEPT_NUMBERS
    fold_codes = folds.partition() if small else None
    if fold_codes is None:
        each = [Learner(sample, trial.train, None) for trial in trials]
        return Learner(sample, np.arange(n), None), each

    cells = slice_moments(sample.X, fold_codes * H + sample.y, count * H, sample.weights)
    parts = []
    for fold in range(count):
        own = slice(fold * H, (fold + 1) * H)
        counts, covariances = cells.counts[own], np.asarray(cells.covariances)[own]
        within = np.tensordot(counts / counts.sum(), covariances, axes=1)
        parts.append(SliceMoments(counts, cells.means[own], within, covariances))
    each = [
        Learner(sample, trial.train, merge(parts[: trial.index] + parts[trial.index + 1 :]))
        for trial in trials
    ]
    return Learner(sample, np.arange(n), merge(parts)), each
