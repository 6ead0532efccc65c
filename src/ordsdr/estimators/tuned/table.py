"""Read a tuned fit's table, and offer its search the preparations to choose among."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import ChosenRows, SparseRows, is_on_device, on_host
from ordsdr.core.data.sample import check_weights
from ordsdr.core.heldout.folds import Folds
from ordsdr.core.search.constants import USUAL_LIST
from ordsdr.core.search.response import Targets
from ordsdr.core.search.trials import Prepared
from ordsdr.core.search.tuning import Tuned
from ordsdr.errors import InputError, Setting, warn
from ordsdr.estimators.validation.features import check_columns, check_rows
from ordsdr.estimators.validation.parameters import column_names, invalid, is_auto, is_count
from ordsdr.estimators.validation.response import response_columns
from ordsdr.estimators.validation.sample import (
    check_folds,
    check_groups,
    find_time,
    require_weighted_rows,
)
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
from ordsdr.preparation.domain import Domain, GivenRows
from ordsdr.preparation.learning import observed
from ordsdr.preparation.overlap import Reliance
from ordsdr.preparation.preparer import reading_notes
from ordsdr.wording import quoted_list

_SPARED = 0.05  # the share of the rows, or of a class, that a fit can do without
_MOST_REFERENCE_GENES = 10


def as_rows(X: Matrix) -> Matrix:
    """Hand a prepared matrix to the core."""
    return SparseRows(sparse.csr_array(X)) if sparse.issparse(X) else X


class AsGiven:
    """The one preparation of ``prepare=None``."""

    def __init__(self, folds: Folds) -> None:
        self.n_reference, self.baseline = 0, ()
        self.X, self.names, self.n_sources = folds.sample.X, ["none"], folds.sample.X.shape[1]
        self.extrapolate = [False]

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Return a fold's rows."""
        return Prepared(self.X[train], self.X[held_out], np.arange(self.n_sources))

    def learns_from(self, which: int) -> NDArray[np.bool_]:
        """Flag every row."""
        return np.ones(self.X.shape[0], dtype=bool)

    def of_all_rows(self, which: int, among: IntArray | None = None) -> tuple[Matrix, IntArray]:
        """Return all the rows, or those ``among`` some places."""
        return self.X if among is None else self.X[among], np.arange(self.n_sources)

    def domain(self, folds: Folds, fit: Tuned) -> Domain:
        """Learn what the rows are like, in the columns that the ``fit`` uses."""
        weights = np.square(fit.loadings).sum(axis=0)
        return Domain.learn(
            GivenRows.of_numbers(self.X, None), np.arange(len(self.X)), folds, weights
        )

    def covariates(self) -> None:
        """Return None: adjusting is a step of preparation."""

    def preparer(self, fit: Tuned, is_list: bool) -> None:
        """Return None: new rows are taken as they are, too."""


class Learnt:
    """The preparations of a table; ``used`` are the rows of ``columns`` that were dealt.

    What needs no response is learnt once, so a level has the same fate in every fold and in the
    final fit. The levels' mean responses and the covariates' effects are learnt in each fold.
    """

    preparation: Preparation

    def __init__(
        self,
        columns: Columns,
        options: list[Options],
        used: IntArray,
        weights: FloatArray | None,
        folds: Folds,
        is_as_given: bool,
    ) -> None:
        # The folds already hold a copy of rows that need no work, and it may be very large.
        self._dealt = folds.sample.X if is_as_given else None
        self.columns, self.options, self.used, self.weights = columns, options, used, weights
        self.rows, self.source = used[folds.rows], folds.source
        self.counts = folds.sample.weights
        self.y, self.is_classes = folds.sample.y, folds.sample.labels is not None
        self.names, self.n_sources = [_name(own) for own in options], columns.shape[1]
        self.extrapolate = [bool(folds.time) and not own.without_trend for own in options]
        self.n_reference = options[0].n_reference or 0
        self.baseline = tuple(options[0].forced(columns.schema).tolist())
        self._shared: dict[int, Preparation] = {}
        self._wide: dict[int, FloatArray] = {}
        self._learning, self._preparing = Lock(), Lock()

    def _columns_of(self, which: int) -> Preparation:
        """Learn what needs no response, once."""
        with self._learning:
            if which not in self._shared:
                options = self.options[which]
                self._shared[which] = learn_columns(self.columns, options, self.weights, True)
        return self._shared[which]

    def _learn(self, which: int, places: IntArray) -> tuple[Preparation, Matrix]:
        """Learn from the rows at these places in the folds, and return them prepared."""
        y, rows = self.y[places], self.columns.take(self.rows[places])
        weights = None if self.counts is None else self.counts[places]
        return learn_effects(
            self._columns_of(which), rows, weights, y.astype(str) if self.is_classes else y
        )

    def _learn_all(self, which: int) -> tuple[Preparation, Matrix]:
        """Learn from all the rows, and return them prepared."""
        if self._dealt is not None and self._columns_of(which).is_identity:
            return self._columns_of(which), self._dealt
        return self._learn(which, np.arange(len(self.rows)))

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Learn from a fold's training rows, and prepare its rows.

        If there is nothing to learn, the folds of a wide table share one prepared copy of it.
        """
        shared, schema = self._columns_of(which), self.columns.schema
        has_effects = shared.lacks_means or len(shared.options.covariates(schema))
        if len(self.rows) < self.n_sources and not (has_effects or schema.is_sparse):
            with self._preparing:
                if (X := self._wide.get(which)) is None:
                    X = np.ascontiguousarray(self._learn_all(which)[1])
                    self._wide = {which: X}
            return Prepared(ChosenRows(X, train), ChosenRows(X, held_out), shared.sources)
        preparation, X = self._learn(which, train)
        new = preparation.apply(self.columns.take(self.rows[held_out]))
        return Prepared(as_rows(X), as_rows(new), preparation.sources)

    def learns_from(self, which: int) -> NDArray[np.bool_]:
        """Flag all the rows but those with a cell that was drawn in, if these can be spared.

        A slip that is drawn in still sits at the far end of its column, with another's response.
        """
        if self.options[which].outliers == "clip" and not self.columns.schema.is_sparse:
            limits = self._columns_of(which).limits
            bounded = np.flatnonzero(limits.is_bounded)
            values = self.columns.numbers[:, bounded][self.rows]
            is_drawn_in = values != values.clip(limits.least[bounded], limits.most[bounded])
            sound = ~(is_drawn_in & np.isfinite(values)).any(axis=1)
            codes = self.y if self.is_classes else np.zeros(len(sound), np.intp)
            is_few = (np.bincount(codes, ~sound) <= _SPARED * np.bincount(codes)).all()
            if is_few and rows_are_plentiful(sound.sum(), len(self._columns_of(which).sources)):
                return sound
        return np.ones(len(self.rows), dtype=bool)

    def of_all_rows(self, which: int, among: IntArray | None = None) -> tuple[Matrix, IntArray]:
        """Learn ``preparation`` from all the rows, or those ``among`` some, and prepare them."""
        self.preparation, X = self._learn_all(which) if among is None else self._learn(which, among)
        self._chosen, self._wide = which, {}
        return as_rows(X), self.preparation.sources

    def domain(self, folds: Folds, fit: Tuned) -> Domain:
        """Learn what the rows are like, in the columns that the ``fit`` uses."""
        preparation = replace(self.preparation, ramps=fit.ramps)
        weights = Reliance.of(fit.loadings, preparation.sources, self.n_sources, False).weights
        weights[preparation.options.covariates(preparation.schema)] = np.inf
        return Domain.learn(GivenRows(self.columns, preparation), self.rows, folds, weights)

    def covariates(self) -> FloatArray | None:
        """Return the columns that the rows are adjusted for, if there are any."""
        if not len(self.options[0].covariates(self.columns.schema)):
            return None
        return self._learn_all(0)[0].covariates(self.columns.take(self.rows))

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
        if not shared.lacks_means:
            return None
        y, rows = self.y[self.source], self.columns.take(self.used)
        weights = None if self.weights is None else self.weights[self.used]
        X = learn_effects(shared, rows, weights, y.astype(str) if self.is_classes else y)[1]
        return pd.DataFrame(X, rows.index, copy=False)

    def preparer(self, fit: Tuned, is_list: bool) -> Preparer:
        """Return what ``of_all_rows`` learnt as a transformer, which warns of gross cells.

        It asks only for the columns that the ``fit`` uses, and for all of them if it ``is_list``.
        """
        preparation = replace(self.preparation, ramps=fit.ramps)
        may_lack = preparation.is_like_genes and not is_list
        reliance = Reliance.of(fit.loadings, preparation.sources, self.n_sources, may_lack)
        return Preparer.fitted(replace(preparation, reliance=reliance), self.columns)


def _name(options: Options) -> str:
    if options.counts:
        return {"log": "log counts", "clr": "log-ratios"}[options.counts]
    scale = "normal scores" if options.skew == "normal" else "own units"
    if options.outliers == "clip":
        scale += ", outliers drawn in"
    left_out = [part for part in ("trend", "cycles") if getattr(options, f"without_{part}")]
    return f"{scale}, no {' or '.join(left_out)} in time" if left_out else scale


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
    n_predictors : int
        How many of the user's columns those use.
    """

    rows: Matrix
    weights: FloatArray | None
    columns: Columns | None
    options: list[Options]
    n_predictors: int = 0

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
        if options.n_reference is None:
            options = replace(options, n_reference=_n_reference(model, columns.shape[1]))
        offered = options.candidates(observed(columns, weights, model.weighting)[0])
        plain = learn_columns(columns, offered[0], weights, with_means=False)
        plain, rows = learn_effects(plain, columns, weights)
        if len(idle := np.setdiff1d(options.forced(columns.schema), plain.sources)):
            raise InputError(
                Setting("baseline"),
                f" names {quoted_list(columns.names[idle])}, which cannot be used: a column must "
                "not be adjusted for, empty, or text whose values are all rare or all the same.",
            )
        return cls(as_rows(rows), weights, columns, offered, len(np.unique(plain.sources)))

    def groups(self, cv: Any, given: Any) -> Any:
        """Return the user's groups or else the table's own, and warn of how the table was read."""
        if self.columns is None:
            return given
        is_open = given is None and (is_count(cv) or "Group" in type(cv).__name__)
        for note in reading_notes(self.columns, self.options[0], has_groups=not is_open):
            warn(note, stacklevel=5)
        return groups_of(self.columns, None, self.options[0]) if is_open else given

    def folds(
        self, model: BaseEstimator, targets: Targets, y: Any, groups: Any, repeats: int = 1
    ) -> Folds:
        """Split the rows, and say how the table was read; a splitter sees the first response."""
        groups = self.groups(model.cv, groups)
        first = (response_columns(y) or [y])[0]
        columns, sample = self.columns, targets.sample
        if columns is None and model.time not in ("auto", None):
            columns = read_columns(pd.DataFrame(np.asarray(self.rows), columns=column_names(model)))
        codes = check_groups(groups, len(self.rows), self.weights)
        time = (
            None if columns is None else find_time(model.time, columns, sample, self.weights, codes)
        )
        return check_folds(model.cv, sample, self.rows, first, self.weights, groups, repeats, time)

    def preparations(self, folds: Folds) -> AsGiven | Learnt:
        """Return the ways to prepare the rows that have been dealt into these folds."""
        if self.columns is None:
            return AsGiven(folds)
        used = np.arange(len(self.rows)) if self.weights is None else np.flatnonzero(self.weights)
        options = self.options
        if folds.time is not None and not options[0].without_trend and self.n_predictors > 1:
            # A trend or a cycle that is fitted to chance recurs for ever, so each must pay.
            name = folds.time.name
            cycles = [replace(own, without_trend=name) for own in options]
            options = [replace(own, without_cycles=name) for own in cycles] + cycles + options
        is_as_given = self.rows is self.columns.numbers
        return Learnt(self.columns, options, used, self.weights, folds, is_as_given)


def _n_reference(model: BaseEstimator, n_columns: int) -> int | None:
    """Give a fifth of a short list of counts to the reference genes that normalise it."""
    length = USUAL_LIST if isinstance(model.max_features, str) else model.max_features
    least = model.n_components if is_count(model.n_components) else 1
    if not (is_count(length) and least < length < n_columns):
        return None
    return int(np.clip(round(length / 5), 1, min(length - least, _MOST_REFERENCE_GENES)))


def is_sparse(X: Any) -> bool:
    """Say whether X is a sparse matrix, or a frame of sparse columns."""
    return sparse.issparse(X) or hasattr(X, "sparse")


def _asked_options(model: BaseEstimator) -> Options | None:
    """Return the preparation that was asked for, in which held-out rows settle each ``"auto"``."""
    prepare, roles = model.prepare, {"adjust": model.adjust, "baseline": model.baseline}
    given = {name: columns for name, columns in roles.items() if columns is not None}
    if isinstance(prepare, Preparer):
        return Options(**prepare.get_params() | given | {"weighting": model.weighting})
    if is_auto(prepare):
        return Options(skew="auto", weighting=model.weighting, **given)
    if prepare is not None:
        raise invalid("prepare", prepare, "'auto', a Preparer or None")
    for name in given:
        raise InputError(Setting(name), " needs preparation. Use ", Setting("prepare", "auto"), ".")
    return None
