"""Refit a model without each fold, and see the fold's rows through that fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.ordering.orders import Order
from ordsdr.core.selection.folds import N_FOLDS
from ordsdr.core.selection.holdout import HeldOutSplit
from ordsdr.errors import held_warnings
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.evaluation.folds.held_out import HeldOut, as_matrix
from ordsdr.evaluation.metrics import Predictions
from ordsdr.evaluation.models import (
    is_projection,
    keeps_all,
    last_inputs,
    last_step,
    leading_scores,
    steps_of,
    suited,
)
from ordsdr.preparation import Preparer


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
    model: Any,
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
    train = data.training(split.train)
    parts = [data.rows(train.X), data.rows(data.sample.X[split.held_out])]
    if data.preparer is not None:
        with held_warnings():  # a model that prepares has given them
            parts = list(map(_fit(data, data.preparer, split.train).transform, parts))
    return replace(train, X=as_matrix(parts[0])), as_matrix(parts[1])


def _record(
    data: HeldOut, fitted: Any, split: HeldOutSplit, orders: Sequence[Order | None], count: int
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


def _predict(step: Any, X: Any, labels: np.ndarray | None) -> Predictions:
    values = np.asarray(step.predict(X))
    values = values[:, 0] if values.ndim == 2 else values
    if labels is None:
        return Predictions(values.astype(np.float64))
    code_of = pd.Index(labels).get_indexer
    if not hasattr(step, "predict_proba"):
        return Predictions(code_of(values))
    probabilities = np.zeros((len(values), len(labels)))
    probabilities[:, code_of(step.classes_)] = step.predict_proba(X)
    return Predictions(code_of(values), probabilities)


def _fit(data: HeldOut, model: Any, places: IntArray) -> Any:
    """Fit a clone step by step, giving each step the weights and groups if it takes them."""
    sample, extras = data.sample, dict[str, Any]()
    places = places[np.argsort(sample.X[places])]  # the user's order of rows
    weights = weights_of(sample)[places]
    # Counts are rounded up, as a cell of a table may have been shared among the folds.
    if sample.weighting == "none":
        places = np.repeat(places, np.ceil(weights).astype(np.intp))  # merged copies are parted
    else:
        extras["sample_weight"] = np.ceil(weights) if sample.weighting == "counts" else weights
    if data.groups is not None:
        extras["groups"] = data.groups[places]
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


def _adapted(step: Any, data: HeldOut) -> Any:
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


def _accepted(step: Any, extras: dict[str, Any]) -> dict[str, Any]:
    taker = getattr(step, "estimator", step) if hasattr(step, "cv") else step  # as in GridSearchCV
    return {name: value for name, value in extras.items() if has_fit_parameter(taker, name)}
