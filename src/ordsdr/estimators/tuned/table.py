"""Read a tuned fit's table, and offer its search the preparations to choose among."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows, is_on_device, on_host
from ordsdr.core.data.sample import Sample, check_weights
from ordsdr.core.heldout.folds import Folds
from ordsdr.core.search.response import Targets
from ordsdr.core.search.trials import Prepared
from ordsdr.errors import FitWarning, InputError, Setting, warn
from ordsdr.estimators.validation.features import check_columns, check_rows
from ordsdr.estimators.validation.parameters import invalid
from ordsdr.estimators.validation.response import response_columns
from ordsdr.estimators.validation.sample import check_folds, require_weighted_rows
from ordsdr.preparation import (
    Columns,
    Options,
    Preparation,
    Preparer,
    candidate_options,
    learn_preparation,
    read_columns,
)
from ordsdr.preparation.steps.limits import extent_of, survey

_NAMED = 5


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


@dataclass(frozen=True)
class TrainingTable:
    """The user's X and weights.

    Attributes
    ----------
    rows : matrix
        X as numbers, by which rows are dealt into folds.
    weights : ndarray or None
    columns : Columns or None
        X as it was given, unless it is not to be prepared.
    options : list of Options
        The preparations to choose among.
    """

    rows: Matrix
    weights: FloatArray | None
    columns: Columns | None
    options: list[Options]

    @classmethod
    def read(cls, model: BaseEstimator, X: Any, sample_weight: Any) -> Self:
        """Check X, and record its columns on the model."""
        options = _asked_options(model)
        if options is None:
            rows = check_rows(model, X, in_blocks=is_sparse(X))
            return cls(rows, check_weights(sample_weight, len(rows), model.weighting), None, [])
        columns = read_columns(on_host(X) if is_on_device(X) else X)
        check_columns(model, X if hasattr(X, "columns") else columns, reset=True)
        weights = check_weights(sample_weight, columns.shape[0], model.weighting)
        if weights is not None:
            require_weighted_rows(int(np.count_nonzero(weights)))
        rows = as_rows(learn_preparation(columns, options, weights)[1])
        offered = candidate_options(columns, options) if model.prepare == "auto" else [options]
        return cls(rows, weights, columns, offered)

    def folds(self, cv: Any, targets: Targets, y: Any, groups: Any, repeats: int = 1) -> Folds:
        """Deal the rows; a splitter sees the first of several responses."""
        first = (response_columns(y) or [y])[0]
        return check_folds(cv, targets.sample, self.rows, first, self.weights, groups, repeats)

    def preparations(self, folds: Folds) -> AsGiven | Learnt:
        """Return the ways to prepare the rows that have been dealt into these folds."""
        if self.columns is None:
            return AsGiven(folds)
        used = np.arange(len(self.rows)) if self.weights is None else np.flatnonzero(self.weights)
        return Learnt(self.columns, self.options, used, self.weights, folds)


def is_sparse(X: Any) -> bool:
    """Say whether X is a sparse matrix, or a frame of sparse columns."""
    return sparse.issparse(X) or hasattr(X, "sparse")


def _asked_options(model: BaseEstimator) -> Options | None:
    """Return the preparation that was asked for, or the first of those to choose among."""
    prepare, adjust = model.prepare, model.adjust
    if isinstance(prepare, Preparer):
        own = Options(**prepare.get_params())
        adjust = own.adjust if adjust is None else adjust
        return replace(own, adjust=adjust, weighting=model.weighting)
    if isinstance(prepare, str) and prepare == "auto":
        return Options(adjust=adjust, weighting=model.weighting)
    if prepare is not None:
        raise invalid("prepare", prepare, "'auto', a Preparer or None")
    if adjust is not None:
        raise InputError(
            Setting("adjust"), " is done in preparation. Use ", Setting("prepare", "auto"), "."
        )
    return None


class GrossResponseWarning(FitWarning):
    """A few values of the response lie far beyond the others."""


def without_gross_values(sample: Sample, y: Any, sample_weight: Any) -> Sample:
    """Draw gross values in to the farthest sound one, and name their rows in the user's ``y``."""
    if sample.labels is not None or sample.survival is not None:
        return sample
    column = sample.y[:, None]
    is_gross = survey(column, extent_of(column)).limits.is_gross(column)[:, 0]
    sound = sample.y[~is_gross]
    if not is_gross.any() or np.ptp(sound) == 0:
        return sample
    weights = check_weights(sample_weight, len(y))
    rows = np.flatnonzero(is_gross) if weights is None else np.flatnonzero(weights)[is_gross]
    labels = y.index[rows] if hasattr(y, "iloc") else rows
    pairs = zip(sample.y[is_gross][:_NAMED], labels, strict=False)
    shown = ", ".join(f"{value:g} in row {label}" for value, label in pairs)
    more = f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else ""
    warn(
        GrossResponseWarning(
            f"The response has {shown}{more}, far beyond its other values ({sound.min():g} to "
            f"{sound.max():g}). The nearest of those is taken instead. Check these rows."
        ),
        stacklevel=5,
    )
    return replace(sample, y=sample.y.clip(sound.min(), sound.max()))
