"""The fit under examination, and the conditions under which each tool may examine it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, SlicedData, read_slices, reduce
from ordsdr.errors import InputError, Part, Phrase, Setting, held_warnings
from ordsdr.inference.whitened import Whitened, whiten

_INSTEAD = Phrase("ordering_test, or n_components='auto'", "--components auto")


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
    settings : Settings
        With the order that is in force.
    shrinkage : float
        The intensity that the fit used.
    read, refit : callable
        Slice a sample, or fit to it from scratch, as the model does.
    groups : ndarray or None
        A code for each row; rows that share one are not independent.
    """

    name: str
    sample: Sample
    settings: Settings
    shrinkage: float
    read: Callable[[Sample], SlicedData]
    refit: Callable[[Sample], Reduction]
    groups: IntArray | None = None

    @property
    def family(self) -> str | None:
        """The kernel's name, if it has theory of its own."""
        return self.settings.method.family

    @cached_property
    def data(self) -> SlicedData:
        """The sliced rows."""
        return self.read(self.sample)

    @cached_property
    def whitened(self) -> Whitened:
        """The rows with covariance I."""
        return whiten(self.data)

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
            "Use the classical tests of SIR or SAVE, which resample nothing.",
        )
        rows = np.repeat(np.arange(len(sample.y)), sample.weights.astype(np.intp))
        plain = replace(sample.take(rows), weights=None, weighting="none")
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, sample=plain, groups=groups)

    def in_cells(self) -> "InferenceInput":
        """Fix a partial method's centring and cells, so that X need not hold the groups."""
        data = self.data
        if data.slicing.groups is None:
            return self
        return replace(self, sample=data.rows()[0], read=partial(_read_cells, data.slicing))

    def require_kernel(self, tool: str) -> None:
        """Refuse a method whose directions are not the eigenvectors of a supervised kernel."""
        method = self.settings.method
        if method.sees in ("variance", "within") or not method.nested or self.family == "lasso":
            cause = f"finds the rank of a supervised kernel, and {self.name} has none"
            raise NotApplicableError(f"{tool} {cause}. Use ", _INSTEAD, ".")

    def require_counts(self, tool: str, instead: Part = _INSTEAD) -> None:
        """Refuse weights that leave the sample size unknown."""
        if self.sample.weighting == "relative":
            cause = "needs weights that are counts, but these are relative"
            raise NotApplicableError(f"{tool} {cause}. Use ", instead, ".")

    def require_independent(self, tool: str, instead: Part = _INSTEAD) -> None:
        """Refuse rows that come in groups."""
        if self.groups is not None and np.bincount(self.groups).max() > 1:
            cause = "assumes independent rows, but they come in groups"
            raise NotApplicableError(f"{tool} {cause}. Use ", instead, ".")

    def require_classical(self, tool: str, instead: Part = _INSTEAD) -> None:
        """Refuse a fit that is not the classical estimate from more rows than columns."""
        self.require_counts(tool, instead)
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
