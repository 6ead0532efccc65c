"""The user's data, split into folds once for any number of models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.data.survival import deviance_residuals
from ordsdr.core.data.weights import check_weights
from ordsdr.core.selection.folds import N_FOLDS, thin
from ordsdr.core.selection.holdout import HeldOutSplit, usable_splits
from ordsdr.errors import held_warnings
from ordsdr.estimators.predictors.gross_values import without_gross_values
from ordsdr.estimators.predictors.table import is_sparse
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.estimators.validation.splitting import check_folds, check_groups
from ordsdr.evaluation.models import first_response
from ordsdr.preparation import Preparer
from ordsdr.preparation.reading.frames import Frame, as_frame, sparse_frame

MOST_ROWS = 20_000
"""More held-out rows than this, or training rows for a rule on a few scores, add little."""


@dataclass(frozen=True)
class HeldOut:
    """Rows, a response and their splits.

    Attributes
    ----------
    X, y, weights : array-like
        As the user gave them; the weights are 1 by default.
    sample : Sample
        Their distinct rows, with each one's position in the user's X as ``X``.
    source : ndarray
        For each of the user's rows, its place in ``sample``; -1 if its weight is 0.
    groups : ndarray or None
        A code for the group of each row of ``sample``.
    splits : list of HeldOutSplit
        Those that leave something to learn from, as places in ``sample``.
    preparer : Preparer or None
        What the columns need before a rule can use them all; not fitted.
    notes : list of str
        On gross values of the response, which ``sample`` draws in, as one would decide any score.
    """

    X: Any
    y: Any
    weights: FloatArray
    sample: Sample
    source: IntArray
    groups: IntArray | None
    splits: list[HeldOutSplit]
    preparer: Any
    notes: list[str]

    @classmethod
    def make_folds(
        cls,
        X: Any,
        y: Any,
        response: str,
        *,
        cv: Any = N_FOLDS,
        repeats: int = 1,
        sample_weight: ArrayLike | None = None,
        weighting: str = "relative",
        groups: Any = None,
        preparer: Any = None,
        limit: int = MOST_ROWS,
    ) -> Self:
        """Split the rows. Copies of a row, and the rows of a group, stay together."""
        check_aligned(X, y, sample_weight, groups)
        if sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, pd.DataFrame) and X.shape[1] > len(X):
            X = X.copy()  # gathers the columns in blocks, whose rows are far quicker to take
        elif not (hasattr(X, "columns") or type(X) is np.ndarray):
            X = check_rows(None, X)
        first = first_response(y)
        numbers, preparer = _as_numbers(X, preparer)
        sample = check_sample(numbers, first, sample_weight, response, weighting)
        with held_warnings() as gross:
            sample = without_gross_values(sample, first, sample_weight)
        slice_sample(sample, SlicePlan(2))  # refuses one class and a constant response
        folds = check_folds(cv, sample, numbers, first, sample_weight, groups, repeats)
        weights = check_weights(sample_weight, len(numbers))
        weights = np.ones(len(numbers)) if weights is None else weights
        used, source = np.flatnonzero(weights), np.full(len(numbers), -1)
        source[used] = folds.source
        codes = check_groups(groups, len(numbers), sample_weight)
        return cls(
            X,
            y,
            weights,
            replace(folds.sample, X=used[folds.rows]),
            source,
            None if codes is None else codes[folds.rows],
            usable_splits(folds, limit * repeats),
            preparer,
            list(map(str, gross)),
        )

    def rows(self, positions: IntArray) -> Any:
        """Return rows of X in the user's own form."""
        if (frame := self._sparse_frame) is not None:
            return sparse_frame(frame.data[positions], frame.index[positions], self.X.columns)
        return _safe_indexing(self.X, positions)

    @cached_property
    def _sparse_frame(self) -> Frame | None:
        """A sparse frame as one matrix; pandas would look up each row in each column."""
        frame = as_frame(self.X) if isinstance(self.X, pd.DataFrame) and is_sparse(self.X) else None
        return frame if frame and sparse.issparse(frame.data) else None

    def training(self, places: IntArray) -> Sample:
        """Return some rows' positions and response, as if there were no other rows."""
        part = self.sample.take(places)
        if part.survival is None:
            return part
        return replace(part, y=deviance_residuals(part.survival, part.weights))

    def thinned(self, places: IntArray) -> Sample:
        """Do the same for as many of them as a rule on a few scores needs."""
        kept, factors = thin(strata_of(self.sample)[places], MOST_ROWS)
        part = self.training(places[kept])
        if len(kept) == len(places):
            return part
        return replace(part, weights=weights_of(part) * factors)


def as_matrix(X: Any) -> Matrix:
    """Check rows of numbers; sparse ones, also in a frame, stay sparse."""
    return check_rows(None, X, in_blocks=is_sparse(X))


def _as_numbers(X: Any, preparer: Any) -> tuple[Matrix, Any]:
    """Return the matrix by which the rows are split, and the preparer that they need, if any."""
    if preparer is None:
        try:
            return as_matrix(X), None
        except ValueError:  # the partial methods take columns of text
            preparer = Preparer()
    with held_warnings():
        prepared = clone(preparer).fit_transform(X)
    return as_matrix(prepared), preparer
