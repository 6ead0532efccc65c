"""Read a tuned fit's X, as its ``prepare`` and ``adjust`` ask."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.containers import is_on_device, on_host
from ordsdr.core.data.weights import check_weights
from ordsdr.core.search.targets import Targets
from ordsdr.core.selection.folds import Folds
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.predictors.preparing import AsGiven, Learnt, as_rows
from ordsdr.estimators.validation.columns import check_columns, check_rows
from ordsdr.estimators.validation.parameters import invalid
from ordsdr.estimators.validation.sample import require_weighted_rows
from ordsdr.estimators.validation.several import response_columns
from ordsdr.estimators.validation.splitting import check_folds
from ordsdr.preparation import (
    Columns,
    Options,
    Preparer,
    candidate_options,
    learn_preparation,
    read_columns,
)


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
    def read(cls, model: Any, X: Any, sample_weight: Any) -> Self:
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


def _asked_options(model: Any) -> Options | None:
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
