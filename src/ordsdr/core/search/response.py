"""The response as the search sees it, classes or standardised numbers, and in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_moderate
from ordsdr.core.data.sample import Sample, Survival, compact, weights_of
from ordsdr.core.data.slicing import SlicePlan, Slicing, joint_cells, slice_sample
from ordsdr.core.heldout.folds import Folds, thin
from ordsdr.core.linalg.eigen import decompose
from ordsdr.core.search import constants


@dataclass(frozen=True)
class Response:
    """The response and the weight of each row.

    Attributes
    ----------
    codes : ndarray of shape (n,)
        The class or slice, from 0 without gaps.
    numbers : ndarray of shape (n, n_responses) or None
        What is to be predicted, unless that is the class.
    counts : ndarray of shape (n,)
        The sample's own weights, which the moment methods take.
    ratio : float
        Independent observations for each unit of those.
    survival : Survival or None
        The censored times, if the numbers are their deviance residuals.
    """

    codes: IntArray
    numbers: FloatArray | None
    counts: FloatArray
    ratio: float
    survival: Survival | None = None

    @property
    def is_classes(self) -> bool:
        """Whether the class is predicted."""
        return self.numbers is None

    @property
    def n_slices(self) -> int:
        """The number of classes or slices."""
        return int(self.codes.max()) + 1

    @property
    def n_outputs(self) -> int:
        """The number of classes or responses."""
        return self.n_slices if self.numbers is None else self.numbers.shape[1]

    @property
    def effort(self) -> int:
        """2 if there are rows enough to repay longer and finer fits, and otherwise 1."""
        return 1 + (len(self.codes) > constants.MANY_ROWS)

    @property
    def weights(self) -> FloatArray:
        """The weights as independent observations, against which penalties are set.

        They are rounded, so that they are the same to the last bit on any scale.
        """
        return (self.counts * self.ratio).astype(np.float32).astype(np.float64)

    @property
    def shares(self) -> FloatArray:
        """Each row's share of the total weight."""
        return self.counts / self.counts.sum()

    @property
    def targets(self) -> FloatArray:
        """The numbers, or an indicator for each class."""
        return np.eye(self.n_slices)[self.codes] if self.numbers is None else self.numbers

    @property
    def contrasts(self) -> FloatArray:
        """The targets, less the first of two classes, which says nothing more than the second."""
        return self.targets[:, int(self.is_classes and self.n_slices == 2) :]

    def with_tails_drawn_in(self) -> "Response | None":
        """Return numbers on a scale that turns logarithmic far out, if that changes them much."""
        if self.numbers is None:
            return None
        low, middle, high = np.quantile(self.numbers, [0.1, 0.5, 0.9], axis=0)
        tamed = np.arcsinh((self.numbers - middle) / np.where(high > low, high - low, 1.0))
        tamed = (tamed - tamed.mean(axis=0)) / tamed.std(axis=0)
        likeness = np.mean(tamed * self.numbers, axis=0) / self.numbers.std(axis=0)
        return None if likeness.min() > constants.WILD_TAILS else replace(self, numbers=tamed)

    def take(self, rows: IntArray) -> "Response":
        """Copy the given rows; slices that none of them has are dropped and the rest recoded."""
        numbers = None if self.numbers is None else self.numbers[rows]
        codes = compact(self.codes[rows], self.n_slices)[1]
        survival = self.survival and self.survival.take(rows)
        return Response(codes, numbers, self.counts[rows], self.ratio, survival)

    def thinned(self, limit: int) -> tuple[IntArray, "Response"]:
        """Pick about ``limit`` rows, sparing rare classes, weighted to stand for them all."""
        rows, factors = thin(self.codes, limit)
        part = self.take(rows)
        return rows, replace(part, counts=part.counts * factors, ratio=part.ratio / factors.mean())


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
        for own in responses:
            require_moderate(own.y, 4)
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
        survival = folds.sample.survival if self.kind == "times" else None
        return Response(codes, numbers, folds.weights, folds.effective_size_ratio, survival)
