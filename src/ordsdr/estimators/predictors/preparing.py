"""The preparations that a tuned fit chooses among, as its search asks for them."""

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
    """Preparations learnt from training rows; ``used`` are the rows of ``columns`` that were dealt.

    The folds merge rows that are equal once prepared. A preparation learns from each of those rows
    as it was given, or one person's name would seem as frequent as all of them together.
    """

    preparation: Preparation

    def __init__(
        self,
        columns: Columns,
        options: list[Options],
        used: IntArray,
        weights: FloatArray | None,
        folds: Folds,
    ) -> None:
        assert folds.rows is not None
        assert folds.source is not None
        self.columns, self.options, self.used, self.weights = columns, options, used, weights
        self.rows, self.source = used[folds.rows], folds.source
        self.y, self.is_classes = folds.sample.y, folds.sample.labels is not None
        self.names, self.n_sources = [_name(own) for own in options], columns.shape[1]

    def _learn(self, which: int, places: IntArray) -> tuple[Preparation, Matrix]:
        """Learn from the rows behind these places in the folds; return one row for each place."""
        wanted = self.rows[places]
        behind = np.isin(self.rows[self.source], wanted, kind="table")
        rows, y, order = self.used[behind], self.y[self.source[behind]], None
        if len(rows) == len(wanted) == np.count_nonzero(np.bincount(wanted)):  # none was merged
            rows, y = wanted, self.y[places]
        else:
            order = rows.searchsorted(wanted)
        preparation, X = learn_preparation(
            self.columns.take(rows),
            self.options[which],
            None if self.weights is None else self.weights[rows],
            y.astype(str) if self.is_classes else y,
        )
        return preparation, X if order is None else X[order]

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Learn from a fold's training rows, and prepare its rows."""
        preparation, X = self._learn(which, train)
        new = preparation.apply(self.columns.take(self.rows[held_out]))
        return Prepared(as_rows(X), as_rows(new), preparation.sources)

    def of_all_rows(self, which: int) -> tuple[Matrix, IntArray]:
        """Learn from all the rows, keep the result as ``preparation``, and prepare them."""
        self.preparation, X = self._learn(which, np.arange(len(self.rows)))
        return as_rows(X), self.preparation.sources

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
