"""Random permutations and resamples of the rows that respect groups of dependent rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.parallel import Workers, seeded_map
from ordsdr.errors import Estimator
from ordsdr.inference.inputs import InferenceInput, NotApplicableError

T = TypeVar("T")


# A first round of this many permutations settles a p-value of 0.01, or one of 0.15 or more.
_FIRST_ROUND, _UNCLEAR = 99, (0.01, 0.15)


@dataclass(frozen=True)
class ResamplingOptions:
    """How many replicates to draw, from which seed, on how many workers; may fewer be enough?"""

    count: int
    seed: int
    n_jobs: int | None
    may_stop: bool = False

    def until_clear(self, test: Callable[["ResamplingOptions"], pd.DataFrame]) -> pd.DataFrame:
        """Run a permutation test in full, unless a short one leaves no p-value near 5%."""
        if self.may_stop:
            table = test(replace(self, count=_FIRST_ROUND))
            if not table["p_value"].between(*_UNCLEAR, inclusive="neither").any():
                return table
        return test(self)

    def map(
        self, task: Callable[[int, np.random.Generator], T], title: str, on: Workers = "processes"
    ) -> list[T]:
        """Run ``task(index, rng)`` once for each replicate."""
        return seeded_map(
            task, self.count, random_state=self.seed, n_jobs=self.n_jobs, title=title, prefer=on
        )

    def map_surviving(self, task: Callable[[int, np.random.Generator], T], title: str) -> list[T]:
        """Leave out resamples that cannot be fitted, such as those with one class left."""

        def attempt(index: int, rng: np.random.Generator) -> T | ValueError:
            try:
                return task(index, rng)
            except ValueError as error:
                return error

        outcomes = self.map(attempt, title)
        fitted = [each for each in outcomes if not isinstance(each, ValueError)]
        if 2 * len(fitted) <= self.count:
            error = next(each for each in outcomes if isinstance(each, ValueError))
            raise NotApplicableError(
                f"{self.count - len(fitted)} of {self.count} resamples cannot be fitted. {error}"
            )
        return fitted


def exceedances(null: FloatArray, observed: FloatArray) -> IntArray:
    """Count the entries of ``null`` that reach each observed value, to within rounding error."""
    lowered = observed * np.where(observed > 0, 1 - 1e-9, 1 + 1e-9)
    return len(null) - np.sort(null).searchsorted(lowered)


def shuffle_within(strata: IntArray, rng: np.random.Generator) -> IntArray:
    """Return a random permutation that moves each item within its stratum."""
    mixed = rng.permutation(len(strata))
    if not strata.any():
        return mixed
    permutation = np.empty_like(mixed)
    permutation[strata.argsort(kind="stable")] = mixed[strata[mixed].argsort(kind="stable")]
    return permutation


def draw_within(strata: IntArray, rng: np.random.Generator) -> IntArray:
    """Replace each item by a random one of its stratum."""
    sizes = np.bincount(strata)
    places = (sizes.cumsum() - sizes)[strata] + rng.integers(sizes[strata])
    return strata.argsort(kind="stable")[places]


class Resampler:
    """The units that are moved or drawn: single rows, or groups of them."""

    def __init__(self, inputs: InferenceInput) -> None:
        sample, groups = inputs.sample, inputs.groups
        self.sample, self.has_groups = sample, groups is not None
        codes = np.arange(len(sample.y)) if groups is None else groups
        _, self.first, self.unit, self.sizes = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        self.whole = np.array_equal(sample.y, sample.y[self.first][self.unit])
        """Whether the response belongs to the unit, as a diagnosis does to a patient."""
        self.members = self.unit.argsort(kind="stable")
        self.starts = self.sizes.cumsum() - self.sizes
        # A partial method is conditional on its own grouping, which no row may leave.
        self.kept = inputs.strata
        self.strata = self.kept[self.first]
        self.whole &= np.array_equal(self.kept, self.strata[self.unit])

    @property
    def scheme(self) -> str:
        """Say what a permutation moves."""
        if not self.has_groups:
            return "rows"
        return "whole groups" if self.whole else "rows within groups"

    @cached_property
    def _swappable(self) -> IntArray:
        """The strata within which a one-to-one permutation moves its units."""
        keys, strata = (self.sizes, self.strata) if self.whole else (self.unit, self.kept)
        return np.unique(keys * (strata.max() + 1) + strata, return_inverse=True)[1]

    def require_swaps(self) -> None:
        """Refuse groups that leave almost nothing to permute."""
        if gammaln(np.bincount(self._swappable) + 1).sum() < np.log(100):
            raise NotApplicableError(
                f"The {len(self.sizes)} groups can be permuted in too few ways, as only groups of "
                "one size can change places. Use kind='robust'."
            )

    def require_resamples(self) -> None:
        """Refuse so few groups that resamples would hardly differ, and so look certain."""
        if self.has_groups and len(self.sizes) - len(np.unique(self._drawn_within)) < 4:
            raise NotApplicableError(
                f"{len(self.sizes)} groups are too few to resample. Give finer groups; or, if they "
                "are batches, leave them out and use ",
                Estimator("PartialSIR"),
                ".",
            )

    @cached_property
    def _drawn_within(self) -> IntArray:
        by_class = self.whole and self.sample.labels is not None
        return self.sample.y[self.first] if by_class else self.strata

    def _rows_of(self, units: IntArray) -> IntArray:
        sizes = self.sizes[units]
        offsets = np.repeat(self.starts[units] - (sizes.cumsum() - sizes), sizes)
        return self.members[offsets + np.arange(len(offsets))]

    def permutation(self, rng: np.random.Generator) -> IntArray:
        """Permute the rows: inside groups if y varies there, else as groups of equal size."""
        moved = shuffle_within(self._swappable, rng)
        if not (self.has_groups and self.whole):
            return moved
        permutation = np.empty_like(self.members)
        permutation[self.members] = self._rows_of(moved)
        return permutation

    @property
    def keeps_slices(self) -> bool:
        """Whether ``donors`` only ever rearranges the responses."""
        return not self.whole or self.sizes.min() == self.sizes.max()

    def donors(self, rng: np.random.Generator) -> IntArray:
        """Give each row the row whose response it takes, when y has nothing to do with X."""
        if self.keeps_slices:
            donors = np.empty_like(self.unit)
            donors[self.permutation(rng)] = np.arange(len(donors))  # as if X were permuted
            return donors
        return self.first[shuffle_within(self.strata, rng)][self.unit]

    def resample(self, rng: np.random.Generator) -> IntArray:
        """Draw units with replacement, within each class where units have one."""
        return self._rows_of(draw_within(self._drawn_within, rng))
