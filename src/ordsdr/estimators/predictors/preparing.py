"""The preparations that a tuned fit chooses among, as its search asks for them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.search.trials import Prepared
from ordsdr.core.selection.folds import Folds
from ordsdr.preparation import Columns, Options, Preparation, Preparer, learn_preparation


def as_rows(X: Matrix) -> Matrix:
    """Hand a prepared matrix to the core."""
    return SparseRows(sparse.csr_array(X)) if sparse.issparse(X) else X


class AsGiven:
    """The one preparation of ``prepare=None``."""

    def __init__(self, folds: Folds) -> None:
        self.X, self.names, self.n_sources = folds.sample.X, ["none"], folds.sample.X.shape[1]

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Return a fold's rows."""
        return Prepared(self.X[train], self.X[held_out], np.arange(self.n_sources))

    def of_all_rows(self, which: int) -> tuple[Matrix, IntArray]:
        """Return all the rows."""
        return self.X, np.arange(self.n_sources)

    def preparer(self) -> None:
        """Return None: new rows are taken as they are, too."""


class Learnt:
    """Preparations learnt from training rows; ``rows`` are the folds' rows among ``columns``."""

    preparation: Preparation

    def __init__(
        self, columns: Columns, options: list[Options], rows: IntArray, folds: Folds
    ) -> None:
        self.columns, self.rows, self.sample = columns, rows, folds.sample
        # Copies of a row have been merged, and count as they did unless the weights are relative.
        weighting = "relative" if folds.sample.weighting == "relative" else "counts"
        self.options, self.weighting = options, weighting
        self.names, self.n_sources = [_name(own) for own in options], columns.shape[1]

    def _learn(self, which: int, rows: IntArray | slice) -> tuple[Preparation, Matrix]:
        sample, options = self.sample, replace(self.options[which], weighting=self.weighting)
        weights = None if sample.weights is None else sample.weights[rows]
        y = sample.y[rows] if sample.labels is None else sample.y[rows].astype(str)
        return learn_preparation(self.columns.take(self.rows[rows]), options, weights, y)

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Learn from a fold's training rows, and prepare its rows."""
        preparation, X = self._learn(which, train)
        new = preparation.apply(self.columns.take(self.rows[held_out]))
        return Prepared(as_rows(X), as_rows(new), preparation.sources)

    def of_all_rows(self, which: int) -> tuple[Matrix, IntArray]:
        """Learn from all the rows, keep the result as ``preparation``, and prepare them."""
        preparation, X = self._learn(which, slice(None))
        self.preparation = replace(preparation, options=self.options[which])
        return as_rows(X), preparation.sources

    def of_new_rows(self, X: Any) -> FloatArray:
        """Prepare other rows as ``of_all_rows`` did its own."""
        return np.asarray(self.preparation.apply(self.preparation.read(X)))

    def preparer(self) -> Preparer:
        """Return what ``of_all_rows`` learnt as a transformer, which warns of gross cells."""
        return Preparer.fitted(self.preparation, self.columns)


def _name(options: Options) -> str:
    if options.counts:
        return {"log": "log counts", "clr": "log-ratios"}[options.counts]
    return "normal scores" if options.skew == "normal" else "own units"
