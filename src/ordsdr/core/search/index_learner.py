"""Directions for a continuous response from one set of training rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.linalg.eigen import Spectrum, decompose
from ordsdr.core.moments.projection import column_moments, project_rows, projected_moments
from ordsdr.core.pipeline import read_rows
from ordsdr.core.search.index import IndexModel, response_features
from ordsdr.core.search.recipe import solve_means_then_spreads
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.tuned import FINAL_ROWS, widen

SEARCH_ROWS = 3000
MOST_REFINED = 8

_SLICES = SlicePlan(6)


@dataclass(frozen=True)
class Space:
    """Where directions are sought: among screened columns, or among leading principal axes."""

    screen: Screen = field(default_factory=Screen)
    n_axes: int | None = None


@dataclass(frozen=True)
class Source:
    """How directions are found.

    ``"ridge"`` is ridge regression's one direction, ``"index"`` those of an index model, and
    ``"columns"`` every column, weighted by its part in the largest index model.
    """

    space: Space
    method: Literal["ridge", "index", "columns"]
    n_components: int
    ridge: float = 0.0


def spaced(sample: Sample, limit: int) -> Sample:
    """Return at most ``limit`` evenly spaced rows."""
    n = len(sample.y)
    return sample if n <= limit else sample.take(np.linspace(0, n - 1, limit).astype(np.intp))


class IndexLearner:
    """The training rows as seen in one space. ``path`` lists the index models' dimensions."""

    def __init__(self, sample: Sample, space: Space, path: list[int], n_steps: int) -> None:
        self.n_axes, self.path, self.n_steps = space.n_axes, path, n_steps
        self.n_columns = sample.X.shape[1]
        self.columns: IntArray | slice = slice(None)
        if space.screen.count is not None:
            slicing, codes = slice_sample(sample, SlicePlan(4))
            moments = column_moments(sample.X, codes, len(slicing), sample.weights)
            self.columns = space.screen.columns(projected_moments(*moments, None, self.n_columns))
        self.sample = replace(sample, X=sample.X[:, self.columns])
        self.working: WorkingBasis = read_rows(self.sample, SlicePlan(2)).working("total")
        self.rank = self.working.moments.n_features
        # Columns that were screened out have no weight, so any centre serves for them.
        self.mean = widen(self.working.mean[None], self.columns, self.n_columns)[0]

    def on_axes(self, n_axes: int | None) -> "IndexLearner":
        """Return a learner for the leading principal axes; no index model may be fitted yet."""
        other = copy.copy(self)
        other.n_axes = n_axes
        return other

    def directions(self, source: Source) -> FloatArray:
        """Return directions as rows, over all the columns and in their units."""
        if source.method == "ridge":
            return self.ridges([source.ridge])
        if source.method == "columns":
            found = self._weighted_columns()
        else:
            found = self._index(source.n_components) @ self._basis
        return widen(found, self.columns, self.n_columns)

    @cached_property
    def _axes(self) -> Spectrum:
        return decompose(self.working.moments.total)

    @cached_property
    def _covariances(self) -> FloatArray:
        """The covariance of y with the score on each principal axis."""
        weights, y = weights_of(self.sample), self.sample.y
        pull = weights * (y - np.average(y, weights=weights)) / weights.sum()
        return self._axes.vectors @ (pull @ self.working.coordinates(self.sample.X))

    def ridges(self, penalties: Sequence[float]) -> FloatArray:
        """Return ridge regression's coefficients, one row a penalty on the scaled columns."""
        variances = np.abs(self._axes.values) + np.array(penalties)[:, None] / self.sample.size
        found = self.working.to_columns(self._covariances / variances @ self._axes.vectors)
        return widen(found, self.columns, self.n_columns)

    @cached_property
    def _basis(self) -> FloatArray:
        """The index model's coordinates, one a row, with an average variance of 1."""
        if self.n_axes is None:
            varying = self.working.sd > 0
            return np.eye(len(varying))[varying] / self.working.sd[varying, None]
        axes = self._axes.head(self.n_axes)
        return self.working.to_columns(axes.vectors) / np.sqrt(axes.values.mean())

    def _model(self, limit: int) -> tuple[IndexModel, Sample]:
        sample = spaced(self.sample, limit)
        weights = weights_of(sample)
        rows = project_rows(sample.X, self.working.mean, self._basis)
        return IndexModel(rows, response_features(sample.y, weights), weights), sample

    @cached_property
    def _refined(self) -> tuple[FloatArray, dict[int, FloatArray]]:
        """Return a full set of rough directions, and the refined ones for each dimension."""
        model, sample = self._model(SEARCH_ROWS)
        if np.ptp(sample.y) == 0:  # thinning lost every row with another value
            model, sample = self._model(len(self.sample.y))
        data = read_rows(replace(sample, X=model.rows), _SLICES)
        shrinkage = min(0.8, 2 * len(self._basis) / sample.size)
        problem = ShrunkMoments(data.working("none"), data.slicing, shrinkage)
        spectrum = solve_means_then_spreads(problem, (self.path[0] + 1) // 2)
        rough = problem.working.to_columns(spectrum.vectors)
        sizes = [min(size, len(rough)) for size in self.path]
        found = model.path(rough.T, sizes, self.n_steps)
        return rough, {size: columns.T for size, columns in zip(self.path, found, strict=True)}

    def _index(self, size: int) -> FloatArray:
        rough, refined = self._refined
        found = refined[min(size, MOST_REFINED)]
        if len(self.sample.y) > SEARCH_ROWS:
            found = next(self._model(FINAL_ROWS)[0].path(found.T, [len(found)], 2)).T
        if size <= MOST_REFINED:
            return found
        # Directions beyond those that can be refined are the rough ones, made uncorrelated.
        stacked = np.vstack([found, rough[len(found) : size]])
        rows = self._model(SEARCH_ROWS)[0].rows
        triangle = np.linalg.qr(rows @ stacked.T / np.sqrt(len(rows)), mode="r")
        return np.linalg.pinv(np.transpose(triangle)) @ stacked

    def _weighted_columns(self) -> FloatArray:
        leading = self._refined[1][self.path[0]]
        parts = 0.5 ** np.arange(len(leading)) @ leading**2
        weights = (parts / parts.mean() + 0.02) ** 0.25
        return (self._basis * weights[:, None])[
            np.argsort(-weights.astype(np.float32), stable=True)
        ]
