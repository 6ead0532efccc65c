"""Split the user's data into folds once, and refit any number of models without each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, check_weights, deviance_residuals, strata_of, weights_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.heldout.folds import N_FOLDS, HeldOutSplit, thin, usable_splits
from ordsdr.core.heldout.metrics import Predictions
from ordsdr.core.heldout.scorecard import Scorecard
from ordsdr.core.ordering.orders import Order
from ordsdr.errors import held_warnings
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.tuned.predictors import SDRRegressor
from ordsdr.estimators.tuned.table import is_sparse
from ordsdr.estimators.validation.features import check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.estimators.validation.response import name_rows, outlying_rows
from ordsdr.estimators.validation.sample import check_folds, check_groups, check_sample, find_time
from ordsdr.evaluation.models import (
    first_response,
    is_projection,
    keeps_all,
    last_inputs,
    last_step,
    leading_scores,
    preparer_of,
    setting_of,
    steps_of,
    suited,
    weighting_of,
)
from ordsdr.preparation import Columns, Preparer, groups_of, read_columns
from ordsdr.preparation.frames import Frame, as_frame, sparse_frame
from ordsdr.wording import quoted

MOST_ROWS = 20_000
"""More held-out rows than this, or training rows for a rule on a few scores, add little."""


class HeldOut:
    """The user's rows and response, split into folds once for any number of models.

    Folds, time, weighting and preparation follow the first of the ``models`` that has them.

    Attributes
    ----------
    X, y, weights : array-like
        As the user gave them; the weights are 1 by default.
    folds : Folds
    sample : Sample
        The rows of the folds, with each one's position in the user's X as ``X``.
    source : ndarray
        For each of the user's rows, its place in ``sample``; -1 if its weight is 0.
    splits : list of HeldOutSplit
        Those that leave something to learn from, as places in ``sample``.
    card : Scorecard
        Measures predictions of their held-out rows.
    preparer : Preparer or None
        What the columns need before a rule can use them all; not fitted.
    """

    def __init__(
        self,
        models: Sequence[BaseEstimator],
        X: Any,
        y: Any,
        response: str,
        *,
        cv: Any = None,
        repeats: int = 1,
        sample_weight: ArrayLike | None = None,
        weighting: str | None = None,
        groups: Any = None,
        time: str | int | None = "auto",
        limit: int = MOST_ROWS,
    ) -> None:
        check_aligned(X, y, sample_weight, groups)
        if sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, pd.DataFrame) and X.shape[1] > len(X):
            X = X.copy()  # gathers the columns in blocks, whose rows are far quicker to take
        elif not (hasattr(X, "columns") or type(X) in (np.ndarray, Columns)):
            X = check_rows(None, X)
        self.X, self.y, first = X, y, first_response(y)
        weighting = weighting or weighting_of(*models)
        cv = setting_of(models, "cv", N_FOLDS) if cv is None else cv
        preparers = list(map(preparer_of, models))
        preparer, table = next(filter(None, preparers), None), None
        time = setting_of(models, "time", time) if time == "auto" else time
        if preparer is not None or time not in ("auto", None):
            table = read_columns(X, preparer and preparer.day_first)
            groups = groups_of(table, groups, preparer)
        if table is not None and all(preparers):  # so the cells are read once, and not in each fold
            self.X = X = table
        numbers, self.preparer = _as_numbers(X, preparer)
        sample = check_sample(numbers, first, sample_weight, response, weighting)
        slice_sample(sample, SlicePlan(2))  # refuses one class and a constant response
        weights = check_weights(sample_weight, len(numbers))
        codes = check_groups(groups, len(numbers), weights)
        found = None if table is None else find_time(time, table, sample, weights, codes)
        folds = check_folds(cv, sample, numbers, first, sample_weight, groups, repeats, found)
        gross: IntArray = np.empty(0, np.intp)
        is_numbers = sample.labels is None and sample.survival is None
        if is_numbers and (far := outlying_rows(sample.y[:, None])).any():
            judge = SDRRegressor(prepare=self.preparer or "auto", weighting=weighting)
            with held_warnings():
                judge.fit(X, first, sample_weight, groups=groups)
                gross = judge._evidence(X, first, sample_weight, groups).gross_rows
            folds = replace(folds, is_gross=np.isin(folds.rows, gross), is_outlying=far[folds.rows])
        self.gross_rows = name_rows(first, sample_weight, gross)
        self.weights = np.ones(len(numbers)) if weights is None else weights
        used, self.source = np.flatnonzero(self.weights), np.full(len(numbers), -1)
        self.source[used] = folds.source
        self.splits = usable_splits(folds, limit * repeats)
        self.sample = replace(folds.sample, X=used[folds.rows])
        self.folds = replace(folds, sample=self.sample)
        self.card = Scorecard(self.folds, self.splits)

    @property
    def n_columns(self) -> int:
        """The number of the user's columns."""
        return int(np.shape(self.X)[1])

    @property
    def largest(self) -> int:
        """The most directions worth judging one by one."""
        return int(np.clip(len(self.card.priors) + 6, 8, 32))

    def describe(self) -> list[str]:
        """Say how the rows were held out."""
        n_scored, count = np.isin(self.source, self.card.places).sum(), len(self.splits)
        folds = f"{count} folds"
        if self.folds.time is not None:
            folds = f"{count} successive periods along {quoted(self.folds.time.name)}"
        elif self.folds.groups is not None:
            folds += ", with each group in one fold"
        first = " The first response is predicted." if np.shape(self.y)[1:] > (1,) else ""
        notes = [
            f"{folds}; every step was fitted again without each, and {n_scored:,} held-out rows "
            f"were scored.{first}"
        ]
        if self.gross_rows:
            notes.append(
                f"The columns do not explain {self.gross_rows}. Those rows play no part in "
                "r2_without_gross or beats_chance."
            )
        return notes

    def predictions(self, own: Predictions) -> pd.DataFrame:
        """Tabulate predictions, with a line for each of the user's rows and repeat."""
        table = predictions_table(self.card, own, self.sample.labels).assign(place=self.card.places)
        # A place may stand for several copies of a row, and a row with a count for several places.
        places = np.r_[self.source, np.arange(len(self.sample.X))]
        rows = np.r_[np.arange(len(self.source)), self.sample.X]
        pairs = pd.DataFrame({"row": rows, "place": places}).drop_duplicates()
        table = pairs.merge(table, on="place").sort_values("row", kind="stable", ignore_index=True)
        given = pd.Series(self.weights[table["row"]])
        table["weight"] *= given / given.groupby([table["place"], table["fold"]]).transform("sum")
        table["weight"] *= self.weights[table["row"].unique()].sum() / table["weight"].sum()
        is_weighted = not np.allclose(table["weight"], 1, atol=0)
        return table.drop(columns="place" if is_weighted else ["place", "weight"])

    def rows(self, positions: IntArray) -> Any:
        """Return rows of X in the user's own form."""
        if isinstance(self.X, Columns):
            return self.X.take(positions).alone()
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
        places = places[~self.folds.is_gross[places]]
        kept, factors = thin(strata_of(self.sample)[places], MOST_ROWS)
        part = self.training(places[kept])
        if len(kept) == len(places):
            return part
        return replace(part, weights=weights_of(part) * factors)


def predictions_table(card: Scorecard, own: Predictions, labels: np.ndarray | None) -> pd.DataFrame:
    """Tabulate the judged rows: what was observed and predicted of the (first) response."""
    truth, columns = card.as_given, dict[str, Any](fold=card.fold + 1)
    if truth.survival is not None:
        columns |= {
            "time": truth.survival.time,
            "event": truth.survival.event,
            "risk": own.values[:, 0],
        }
    elif labels is None or own.probabilities is None:
        columns |= {"observed": truth.y[:, 0], "predicted": own.values[:, 0]}
    else:
        columns["observed"] = pd.Categorical.from_codes(truth.y, labels, card.is_ordered)
        columns["predicted"] = pd.Categorical.from_codes(own.values, labels, card.is_ordered)
        columns |= {f"probability_{name}": own.probabilities[:, h] for h, name in enumerate(labels)}
    return pd.DataFrame(columns | {"weight": truth.weights})


def as_matrix(X: Any) -> Matrix:
    """Check rows of numbers; sparse ones, also in a frame, stay sparse."""
    return check_rows(None, X, in_blocks=is_sparse(X))


def _as_numbers(X: Any, preparer: Preparer | None) -> tuple[Matrix, Any]:
    """Return the matrix by which the rows are split, and the preparer that they need, if any."""
    if preparer is None:
        try:
            return as_matrix(X), None
        except ValueError:  # the partial methods take columns of text
            preparer = Preparer()
    with held_warnings():
        prepared = clone(preparer).fit_transform(X)
    return as_matrix(prepared), preparer


@dataclass(frozen=True)
class Refit:
    """What is kept of one fold's fit.

    Attributes
    ----------
    scores : list of (Sample, ndarray)
        For each order, the leading scores of training rows and of the held-out rows. Empty for a
        model that only predicts.
    n_components : int
        The directions that the fit kept, or else the columns that it predicts from.
    predictions : Predictions or None
        A predictor's own, for the held-out rows.
    """

    scores: list[tuple[Sample, FloatArray]]
    n_components: int
    predictions: Predictions | None


def refit(
    data: HeldOut,
    model: BaseEstimator,
    orders: Sequence[Order | None],
    count: int,
    tell: Callable[[int], None],
) -> list[Refit]:
    """Fit a clone without each fold, ``tell`` how many are done, and keep ``count`` scores."""
    refits = []
    for split in data.splits:
        refits.append(_record(data, _fit(data, model, split.train), split, orders, count))
        tell(len(refits))
    return refits


def all_columns(data: HeldOut, split: HeldOutSplit) -> tuple[Sample, Matrix]:
    """Return a split's training rows and held-out rows as numbers, with no reduction."""
    train = data.training(split.train[~data.folds.is_gross[split.train]])
    parts = [data.rows(train.X), data.rows(data.sample.X[split.held_out])]
    if data.preparer is not None:
        with held_warnings():  # a model that prepares has given them
            parts = list(map(_fit(data, data.preparer, split.train).transform, parts))
    return replace(train, X=as_matrix(parts[0])), as_matrix(parts[1])


def _record(
    data: HeldOut,
    fitted: BaseEstimator,
    split: HeldOutSplit,
    orders: Sequence[Order | None],
    count: int,
) -> Refit:
    last, labels = last_step(fitted), data.sample.labels
    new = last_inputs(fitted, data.rows(data.sample.X[split.held_out]))
    predicts = hasattr(last, "predict") and not (labels is not None and is_projection(last))
    predictions = _predict(last, new, labels) if predicts else None
    if isinstance(last, Reducer):
        size = last.n_components_
    elif is_projection(last) or not predicts:
        size = np.shape(last.transform(new))[1]
    else:
        return Refit([], np.shape(data.X)[1], predictions)
    train = data.thinned(split.train)
    known, scores = last_inputs(fitted, data.rows(train.X)), []
    if predictions is not None or not keeps_all(last):
        count = max(count, size)
    for order in orders:
        own, other = (leading_scores(last, X, count, order) for X in (known, new))
        scores.append((replace(train, X=own), other))
    return Refit(scores, size, predictions)


def _predict(step: BaseEstimator, X: Any, labels: np.ndarray | None) -> Predictions:
    values = np.asarray(step.predict(X))
    values = values[:, 0] if values.ndim == 2 else values
    if labels is None:
        return Predictions(values.astype(np.float64)[:, None])
    code_of = pd.Index(labels).get_indexer
    if not hasattr(step, "predict_proba"):
        return Predictions(code_of(values))
    probabilities = np.zeros((len(values), len(labels)))
    probabilities[:, code_of(step.classes_)] = step.predict_proba(X)
    return Predictions(code_of(values), probabilities)


def _fit(data: HeldOut, model: BaseEstimator, places: IntArray) -> Any:
    """Fit a clone step by step, giving each step the weights and groups if it takes them."""
    sample, extras = data.sample, dict[str, Any]()
    places = places[np.argsort(sample.X[places])]  # the user's order of rows
    weights = weights_of(sample)[places]
    # Counts are rounded up, as a cell of a table may have been shared among the folds.
    if sample.weighting == "none":
        places = np.repeat(places, np.ceil(weights).astype(np.intp))  # merged copies are parted
    else:
        extras["sample_weight"] = np.ceil(weights) if sample.weighting == "counts" else weights
    if data.folds.groups is not None:
        extras["groups"] = data.folds.groups[places]
    model, X = clone(model), data.rows(sample.X[places])
    y = _safe_indexing(data.y, sample.X[places])
    *early, last = (_adapted(step, data) for step in steps_of(model))
    for step in early:
        X = step.fit_transform(suited(X, step), y, **_accepted(step, extras))
    if sample.labels is not None and is_projection(last):
        y = pd.get_dummies(sample.y[places]).to_numpy(np.float64)
    elif sample.survival and is_regressor(last) and not isinstance(last, Reducer):
        y = data.training(places).y
    X, extras = suited(X, last), _accepted(last, extras)
    try:
        last.fit(X, y, **extras)
    except ValueError:  # a method with fewer directions than were asked for keeps all that it has
        if not (isinstance(last, Reducer) and is_count(last.n_components)):
            raise
        last.set_params(n_components=None).fit(X, y, **extras)
    return model


def _adapted(step: BaseEstimator, data: HeldOut) -> Any:
    """Make one of our estimators read a fold as the whole sample was read."""
    if not isinstance(step, Reducer | Preparer):
        return step
    settings, sample = step.get_params(deep=False), data.sample
    if settings.get("response") == "auto" and np.ndim(data.y) == 1 and not sample.survival:
        if sample.labels is None:
            step.set_params(response="continuous")
        elif not getattr(step, "_needs_ordered_response", False):  # it uses the classes' numbers
            step.set_params(response="categorical")
    if "weighting" in settings and sample.weighting != "none":
        step.set_params(weighting=sample.weighting)
    if not is_count(settings.get("cv", N_FOLDS)):  # the user's splits index all the rows
        step.set_params(cv=N_FOLDS)
    return step


def _accepted(step: BaseEstimator, extras: dict[str, Any]) -> dict[str, Any]:
    taker = getattr(step, "estimator", step) if hasattr(step, "cv") else step  # as in GridSearchCV
    return {name: value for name, value in extras.items() if has_fit_parameter(taker, name)}
