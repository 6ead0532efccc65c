"""From checked responses to what the search predicts, and back to the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.responses import joint_cells
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan, Slicing, slice_sample
from ordsdr.core.linalg.eigen import decompose
from ordsdr.core.search.response import Response
from ordsdr.core.selection.folds import Folds


@dataclass(frozen=True)
class Targets:
    """One or more responses of the same rows.

    Attributes
    ----------
    sample : Sample
        With one response, by which rows are dealt into folds.
    slicing, codes : Slicing and ndarray
        The classes or slices, and each row's.
    values : ndarray of shape (n, n_outputs) or None
        The numbers to predict; None for one response of classes.
    """

    sample: Sample
    slicing: Slicing
    codes: IntArray
    values: FloatArray | None

    @classmethod
    def of(cls, responses: Sequence[Sample]) -> "Targets":
        """Among several responses, one of classes is predicted as an indicator for each."""
        first = responses[0]
        sliced = [slice_sample(own, SlicePlan(6)) for own in responses]  # refuses a constant one
        if len(responses) == 1:
            return cls(first, *sliced[0], first.y[:, None] if first.labels is None else None)
        values = np.column_stack(
            [own.y if own.labels is None else np.eye(len(own.labels))[own.y] for own in responses]
        )
        scaled = cls(first, *sliced[0], values).standardised
        axes = decompose((scaled.T * weights_of(first)) @ scaled).vectors[:2]
        leading = [replace(first, y=y, labels=None) for y in (axes @ scaled.T).round(9) if y.any()]
        cells = slice_sample(joint_cells(leading, [SlicePlan(3)] * len(leading)), SlicePlan())
        mixture = scaled @ np.cos(np.arange(scaled.shape[1]))
        return cls(replace(first, y=mixture, labels=None, levels=None), *cells, values)

    def take(self, rows: IntArray, X: Matrix) -> "Targets":
        """Copy some rows, among which every slice occurs, and give them the columns X."""
        sample, values = replace(self.sample.take(rows), X=X), self.values
        return Targets(
            sample, self.slicing, self.codes[rows], values if values is None else values[rows]
        )

    @property
    def kind(self) -> str:
        """What is predicted: ``"classes"``, ``"numbers"``, ``"several"`` or ``"times"``."""
        if self.values is None:
            return "classes"
        if self.values.shape[1] > 1:
            return "several"
        return "numbers" if self.sample.survival is None else "times"

    @property
    def units(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each output's mean and standard deviation, and its ``least`` as in ``Ensemble``."""
        if self.values is None:
            ones = np.ones(len(self.slicing))
            return 0 * ones, ones, -np.inf * ones
        mean = np.average(self.values, axis=0, weights=self.sample.weights)
        sd = np.sqrt(np.average((self.values - mean) ** 2, axis=0, weights=self.sample.weights))
        least = self.values.min(axis=0)
        return mean, sd, np.where(least >= 0, least / 2, -np.inf)

    @property
    def standardised(self) -> FloatArray:
        """The values with mean 0 and variance 1; to the last bit the same in any units."""
        assert self.values is not None
        mean, sd, _ = self.units
        return ((self.values - mean) / sd).astype(np.float32).astype(np.float64)

    def response(self, folds: Folds) -> Response:
        """Return the response of the folds' rows."""
        numbers = None if self.values is None else self.standardised[folds.rows]
        codes = self.codes[folds.rows].astype(np.intp)
        return Response(
            codes, numbers, folds.weights, folds.effective_size_ratio, self.kind == "times"
        )
