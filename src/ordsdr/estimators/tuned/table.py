"""Read a tuned fit's table, and offer its search the preparations to choose among."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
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
from ordsdr.estimators.validation.parameters import invalid, is_count
from ordsdr.estimators.validation.response import response_columns
from ordsdr.estimators.validation.sample import check_folds, require_weighted_rows
from ordsdr.preparation import (
    Columns,
    Options,
    Preparation,
    Preparer,
    groups_of,
    learn_columns,
    learn_effects,
    read_columns,
)
from ordsdr.preparation.learning import observed
from ordsdr.preparation.preparer import reading_notes
from ordsdr.preparation.steps.limits import outliers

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
    """The preparations of a table; ``used`` are the rows of ``columns`` that were dealt.

    What needs no response is learnt once, so a level has the same fate in every fold and in the
    final fit. The levels' mean responses and the covariates' effects are learnt in each fold.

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
        self._shared: dict[int, Preparation] = {}

    def _learn(self, which: int, places: IntArray) -> tuple[Preparation, Matrix]:
        """Learn from the rows behind these places in the folds; return one row for each place."""
        wanted = self.rows[places]
        behind = np.isin(self.rows[self.source], wanted, kind="table")
        rows, y, order = self.used[behind], self.y[self.source[behind]], None
        if len(rows) == len(wanted) == np.count_nonzero(np.bincount(wanted)):  # none was merged
            rows, y = wanted, self.y[places]
        else:
            order = rows.searchsorted(wanted)
        if which not in self._shared:
            self._shared[which] = learn_columns(
                self.columns, self.options[which], self.weights, True
            )
        preparation, X = learn_effects(
            self._shared[which],
            self.columns.take(rows),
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
        self._chosen = which
        return as_rows(X), self.preparation.sources

    def of_batch(self, X: pd.DataFrame) -> FloatArray:
        """Prepare rows of the table that these were drawn from, as ``of_all_rows`` did its own.

        A row that was drawn, as its index shows, again leaves itself out of its level's mean.
        """
        prepared = np.asarray(self.preparation.apply(self.preparation.read(X)))
        if self._own is not None:
            places = self._own.index.get_indexer(X.index)
            prepared[places >= 0] = self._own.to_numpy()[places[places >= 0]]
        return prepared

    @cached_property
    def _own(self) -> pd.DataFrame | None:
        """The prepared rows by their labels, if any column of them depends on the response."""
        shared = self._shared[self._chosen]
        if all(len(coding.suffixes) for coding in shared.codings):
            return None
        y, rows = self.y[self.source], self.columns.take(self.used)
        weights = None if self.weights is None else self.weights[self.used]
        X = learn_effects(shared, rows, weights, y.astype(str) if self.is_classes else y)[1]
        return pd.DataFrame(X, rows.index, copy=False)

    def preparer(self) -> Preparer:
        """Return what ``of_all_rows`` learnt as a transformer, which warns of gross cells."""
        return Preparer.fitted(self.preparation, self.columns)


def _name(options: Options) -> str:
    if options.counts:
        return {"log": "log counts", "clr": "log-ratios"}[options.counts]
    scale = "normal scores" if options.skew == "normal" else "own units"
    return f"{scale}, outliers drawn in" if options.outliers == "clip" else scale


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
        columns = read_columns(on_host(X) if is_on_device(X) else X, options.day_first)
        check_columns(model, X if hasattr(X, "columns") else columns, reset=True)
        weights = check_weights(sample_weight, columns.shape[0], model.weighting)
        if weights is not None:
            require_weighted_rows(int(np.count_nonzero(weights)))
        offered = options.candidates(observed(columns, weights, model.weighting)[0])
        plain = learn_columns(columns, offered[0], weights, with_means=False)
        rows = as_rows(learn_effects(plain, columns, weights)[1])
        return cls(rows, weights, columns, offered)

    def groups(self, cv: Any, given: Any) -> Any:
        """Return the user's groups or else the table's own, and warn of how the table was read."""
        if self.columns is None:
            return given
        is_open = given is None and (is_count(cv) or "Group" in type(cv).__name__)
        for note in reading_notes(self.columns, self.options[0], has_groups=not is_open):
            warn(note, stacklevel=5)
        return groups_of(self.columns, None, self.options[0]) if is_open else given

    def folds(self, cv: Any, targets: Targets, y: Any, groups: Any, repeats: int = 1) -> Folds:
        """Deal the rows, and say how the table was read; a splitter sees the first response."""
        groups = self.groups(cv, groups)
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
    """Return the preparation that was asked for, in which held-out rows settle each ``"auto"``."""
    prepare, adjust = model.prepare, model.adjust
    if isinstance(prepare, Preparer):
        own = Options(**prepare.get_params())
        adjust = own.adjust if adjust is None else adjust
        return replace(own, adjust=adjust, weighting=model.weighting)
    if isinstance(prepare, str) and prepare == "auto":
        return Options(skew="auto", adjust=adjust, weighting=model.weighting)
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
    is_gross = outliers(sample.y.astype(float))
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
