"""The preparations that a tuned fit chooses among, as its search asks for them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ordsdr.core.data.arrays import IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.data.sample import Sample
from ordsdr.core.search.trials import Prepared
from ordsdr.core.selection.folds import Folds
from ordsdr.errors import FitWarning, warn
from ordsdr.preparation import Columns, Options, Preparation, learn_preparation
from ordsdr.preparation.steps.limits import extent_of, survey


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


def _name(options: Options) -> str:
    if options.counts:
        return {"log": "log counts", "clr": "log-ratios"}[options.counts]
    return "normal scores" if options.skew == "normal" else "own units"


def without_gross_values(sample: Sample, rows: IntArray) -> Sample:
    """Draw gross values of a numeric response in to the farthest sound one, and name their rows."""
    if sample.labels is not None or sample.survival is not None:
        return sample
    y = sample.y[:, None]
    is_gross = survey(y, extent_of(y)).limits.is_gross(y)[:, 0]
    sound = sample.y[~is_gross]
    if not is_gross.any() or np.ptp(sound) == 0:
        return sample
    places = np.flatnonzero(is_gross)
    shown = ", ".join(f"{sample.y[k]:g} in row {rows[k]}" for k in places[:5])
    more = f" and {len(places) - 5} more" if len(places) > 5 else ""
    warn(
        FitWarning(
            f"The response has {shown}{more}, far beyond its other values ({sound.min():g} to "
            f"{sound.max():g}). The fit takes the nearest of those instead. Check these rows."
        ),
        stacklevel=5,
    )
    return replace(sample, y=sample.y.clip(sound.min(), sound.max()))
