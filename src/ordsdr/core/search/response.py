"""The response as the search sees it: classes, or standardised numbers with their slices."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import compact
from ordsdr.core.search import constants
from ordsdr.core.selection.folds import thin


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
    is_censored : bool
        Whether the numbers stand for censored times.
    """

    codes: IntArray
    numbers: FloatArray | None
    counts: FloatArray
    ratio: float
    is_censored: bool = False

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
        return replace(self, codes=codes, numbers=numbers, counts=self.counts[rows])

    def thinned(self, limit: int) -> tuple[IntArray, "Response"]:
        """Pick about ``limit`` rows, sparing rare classes, weighted to stand for them all."""
        rows, factors = thin(self.codes, limit)
        part = self.take(rows)
        return rows, replace(part, counts=part.counts * factors, ratio=part.ratio / factors.mean())
