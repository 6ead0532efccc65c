"""A learnt preparation, and how it is applied to any rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.data.ramps import RampedRows, Ramps
from ordsdr.core.memory import require_memory
from ordsdr.preparation.options import Options
from ordsdr.preparation.overlap import Reliance
from ordsdr.preparation.schema import Columns, Schema
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.scales import LogCounts, NormalScores
from ordsdr.wording import numbered

_MANY_COLUMNS = 100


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
    reliance : Reliance or None
        Which columns the tuned fit that learnt this goes on to use.
    ramps : Ramps or None
        Of the columns that those steps lead to, which they follow. A tuned fit adds them when its
        directions bend.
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
    reliance: Reliance | None = None
    ramps: Ramps | None = None

    @cached_property
    def sources(self) -> IntArray:
        """The position of the user's column behind each prepared column; ramps come last."""
        sources = self._arranged(self._made_from)
        return sources if self.ramps is None else np.r_[sources, sources[self.ramps.sources]]

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The name of each prepared column, all different."""
        return self.named(self.schema.labels)

    def named(self, labels: NDArray[np.object_]) -> NDArray[np.object_]:
        """Name the prepared columns after these ``labels`` of the user's columns."""
        numeric = np.array([""] * len(self.kept) + [" (missing)"] * len(self.marked), dtype=object)
        suffixes = np.concatenate([numeric, *(coding.suffixes for coding in self.codings)])
        names = labels[self._arranged(self._made_from)] + self._arranged(suffixes)
        if self.ramps is not None:
            sources = self.ramps.sources
            numbers = 1 + np.arange(len(sources)) - sources.searchsorted(sources)
            names = np.r_[names, names[sources] + [f" (ramp {k})" for k in numbers]]
        return np.array(numbered(names.tolist()), dtype=object)

    @property
    def is_identity(self) -> bool:
        """Whether rows without gaps come out as they went in."""
        is_rescaled = self.log_counts or self.normal_scores or self.adjustment
        is_changed = is_rescaled or self.ramps or self.limits.is_bounded.any()
        return not is_changed and len(self.kept) == len(self._made_from) == len(self.schema.kinds)

    @property
    def lacks_means(self) -> bool:
        """Whether some levels are still to be given their mean responses."""
        return not all(len(coding.suffixes) for coding in self.codings)

    @property
    def is_like_genes(self) -> bool:
        """Whether the columns are counts, or so many that two studies never have quite the same."""
        return bool(self.log_counts) or len(self.schema.numeric) >= _MANY_COLUMNS

    @cached_property
    def inputs(self) -> NDArray[np.bool_]:
        """Which of the user's columns play any part in the prepared ones."""
        return self._with_helpers(self._made_from)

    @cached_property
    def needed(self) -> NDArray[np.bool_]:
        """Which of the user's columns the model reads from a new table."""
        if self.reliance is None:
            return self.inputs
        return self._with_helpers(self.reliance.weights > 0)

    @cached_property
    def required(self) -> NDArray[np.bool_]:
        """Which of those it cannot do without."""
        required = self.needed.copy()
        if self.reliance is not None and self.reliance.may_lack:
            required[self.schema.numeric[self.options.measurements(self.schema)]] = False
        return required

    @property
    def library(self) -> IntArray:
        """The positions of the counts that add up to a row's total."""
        return self.schema.numeric[self.log_counts.library if self.log_counts else []]

    @property
    def reference(self) -> IntArray:
        """The same, if they are a few reference genes; otherwise none."""
        return self.library if self.options.n_reference else self.library[:0]

    def _with_helpers(self, chosen: NDArray[Any]) -> NDArray[np.bool_]:
        """Flag some columns, and those that it takes to prepare them."""
        flags = np.zeros(len(self.schema.kinds), dtype=bool)
        flags[chosen] = flags[self.options.covariates(self.schema)] = True
        if self.log_counts and flags[self.schema.numeric[self.log_counts.columns]].any():
            flags[self.library] = True
        return flags

    def read(self, X: Any, in_full: bool = False) -> Columns:
        """Read from a new table, by name, the columns that are needed, or all that are prepared."""
        columns = self.schema.read(X, self.required, self.inputs if in_full else self.needed)
        if self.reliance is not None:
            library, reference = (own[self.needed[own]] for own in (self.library, self.reference))
            self.reliance.check_absent(columns, library)
            if self.is_like_genes:
                self.reliance.check_gaps(columns, self.filled, reference)
        return columns

    def without_unused(self) -> "Preparation":
        """Return a preparation of the same width that holds nothing of the unused columns."""
        if (self.needed == self.inputs).all():
            return self
        is_unused, scores = ~self.needed[self.schema.numeric], self.normal_scores
        codings = tuple(own if self.needed[own.source] else own.blank() for own in self.codings)
        spellings = {j: own for j, own in self.schema.spellings.items() if self.needed[j]}
        adjustment = self.adjustment
        if adjustment:
            is_used = self.needed[self.assembled_sources[adjustment.kept]]
            parts = {name: getattr(adjustment, name) * is_used for name in ("coefficients", "fill")}
            adjustment = replace(adjustment, **parts)
        return replace(
            self,
            schema=replace(self.schema, spellings=spellings),
            limits=self.limits.cleared(is_unused),
            filled=self.filled[~is_unused[self.filled]],
            codings=codings,
            log_counts=self.log_counts if self.needed[self.library].all() else None,
            normal_scores=scores and scores.of(~is_unused[scores.columns]),
            adjustment=adjustment,
        )

    def apply(self, columns: Columns) -> Matrix:
        """Return the prepared rows in float64, without a copy if nothing needs work.

        With ramps, they are made a block at a time as they are read.
        """
        columns = columns.stored(self.schema.is_sparse)
        X = mended(columns, self.limits, copy=bool(self.log_counts or self.normal_scores))
        if self.log_counts:
            X = self.log_counts.apply(X, columns.is_absent)
        if self.normal_scores:
            self.normal_scores.apply(X)
        X = self.assemble(columns, X)
        X = self.adjustment.apply(X) if self.adjustment else X
        if self.ramps is None:
            return X
        return RampedRows(SparseRows(sparse.csr_array(X)) if sparse.issparse(X) else X, self.ramps)

    def covariates(self, columns: Columns) -> FloatArray | None:
        """Return the covariates as they are adjusted for: numbers, and indicators of batches."""
        if self.adjustment is None:
            return None
        unadjusted = replace(self, adjustment=None, ramps=None).apply(columns)
        return np.asarray(unadjusted)[:, self.adjustment.covariates]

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
