"""A learnt preparation, and how it is applied to any rows."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import require_memory
from ordsdr.preparation.options import Options
from ordsdr.preparation.schema import Columns, Schema
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.scales import LogCounts, NormalScores


@dataclass(frozen=True)
class Preparation:
    """What turns a table into numbers. It holds summaries of single columns, and no row.

    Attributes
    ----------
    schema : Schema
    options : Options
    limits : Limits
        Its ``fill`` is on the scale that ``log_counts`` and ``normal_scores`` lead to, and is NaN
        for a column whose gaps ``adjustment`` fills.
    kept, filled, marked : ndarray
        The numeric columns that are passed on, those of them that had gaps, and those that
        get an indicator of where.
    codings : tuple
        One for each column of text or dates that is passed on.
    log_counts, normal_scores, adjustment : record or None
        The steps that the options ask for, in the order in which they run.
    """

    schema: Schema
    options: Options
    limits: Limits
    kept: IntArray
    filled: IntArray
    marked: IntArray
    codings: tuple[LevelCoding | DateCoding, ...] = ()
    log_counts: LogCounts | None = None
    normal_scores: NormalScores | None = None
    adjustment: Adjustment | None = None

    @cached_property
    def sources(self) -> IntArray:
        """The position of the user's column behind each prepared column; never decreasing."""
        return self._arranged(self._made_from)

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The name of each prepared column, all different."""
        return self.named(self.schema.labels)

    def named(self, labels: NDArray[np.object_]) -> NDArray[np.object_]:
        """Name the prepared columns after these ``labels`` of the user's columns."""
        numeric = np.repeat(
            np.array(["", " (missing)"], object), [len(self.kept), len(self.marked)]
        )
        suffixes = np.concatenate([numeric, *(coding.suffixes for coding in self.codings)])
        names = labels[self.sources] + self._arranged(suffixes)
        if len(set(names)) < len(names):
            seen: Counter[str] = Counter()
            for k, name in enumerate(names):
                seen[name] += 1
                names[k] = name if seen[name] == 1 else f"{name} ({seen[name]})"
        return names

    @property
    def is_identity(self) -> bool:
        """Whether rows without gaps come out as they went in."""
        is_rescaled = self.log_counts or self.normal_scores or self.adjustment
        is_changed = is_rescaled or self.limits.is_bounded.any()
        return not is_changed and len(self.kept) == len(self._made_from) == len(self.schema.kinds)

    @cached_property
    def needed(self) -> NDArray[np.bool_]:
        """Which of the user's columns a new table must have."""
        needed = np.zeros(len(self.schema.kinds), dtype=bool)
        needed[self._made_from] = needed[self.options.covariates(self.schema)] = True
        if self.log_counts:
            needed[self.schema.numeric[self.log_counts.columns]] = True
        return needed

    def read(self, X: Any) -> Columns:
        """Read a new table, matching its columns by name."""
        return self.schema.read(X, self.needed)

    def apply(self, columns: Columns) -> Matrix:
        """Return the prepared rows in float64, without a copy if nothing needs work."""
        columns = columns.stored(self.schema.is_sparse)
        X = mended(columns, self.limits, copy=bool(self.log_counts or self.normal_scores))
        if self.log_counts:
            X = self.log_counts.apply(X)
        if self.normal_scores:
            self.normal_scores.apply(X)
        X = self.assemble(columns, X)
        return self.adjustment.apply(X) if self.adjustment else X

    def covariates(self, columns: Columns) -> FloatArray | None:
        """Return the covariates as they are adjusted for: numbers, and indicators of batches."""
        if self.adjustment is None:
            return None
        return np.asarray(replace(self, adjustment=None).apply(columns))[
            :, self.adjustment.covariates
        ]

    def assemble(self, columns: Columns, X: Matrix) -> Matrix:
        """Fill the gaps of the numeric columns X, and set the coded columns among them."""
        marks = np.isnan(X[:, self.marked]) if len(self.marked) else None
        if X is not columns.numbers and not sparse.issparse(X):
            np.copyto(X, self.limits.fill, where=np.isnan(X))
        if len(self.kept) < X.shape[1]:
            X = X[:, self.kept]
        if marks is None and not self.codings:
            return X
        shape = (len(self._made_from), X.shape[0])
        remedy = "Use fewer rows, or leave out the text columns with the most levels."
        require_memory(shape[0] * shape[1], "Encoding the table", remedy)
        out, sources = np.empty(shape), self.assembled_sources
        out[np.searchsorted(sources, self.schema.numeric[self.kept])] = X.T
        if marks is not None:
            out[np.searchsorted(sources, self.schema.numeric[self.marked]) + 1] = marks.T
        for coding in self.codings:
            start = np.searchsorted(sources, coding.source)
            coding.write(columns, out[start : start + len(coding.suffixes)])
        return out.T

    @cached_property
    def assembled_sources(self) -> IntArray:
        """The user's column behind each column of ``assemble``, which still has the covariates."""
        return np.sort(self._made_from)

    @cached_property
    def _made_from(self) -> IntArray:
        coded = (np.full(len(coding.suffixes), coding.source) for coding in self.codings)
        numeric = self.schema.numeric
        return np.concatenate([numeric[self.kept], numeric[self.marked], *coded])

    def _arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put values that are aligned with ``_made_from`` in the order of the output."""
        values = values[np.argsort(self._made_from, kind="stable")]
        return values[self.adjustment.kept] if self.adjustment else values


def mended(columns: Columns, limits: Limits, copy: bool) -> Matrix:
    """Return the numeric columns within their bounds: a copy if any needs work, or asked.

    In a sparse matrix a gap is a zero.
    """
    X, needs_work = columns.numbers, limits.affect(columns.extent).any()
    if not needs_work:
        return X.copy(order="K") if copy and not sparse.issparse(X) else X
    if not sparse.issparse(X):
        return limits.bounded(X)
    return sparse.csr_array((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)
