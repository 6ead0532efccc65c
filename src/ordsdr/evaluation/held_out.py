"""Refit a model without each fold, and see the fold's rows through that fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.data.survival import deviance_residuals
from ordsdr.core.data.weights import check_weights
from ordsdr.core.ordering.orders import Order
from ordsdr.core.selection.folds import N_FOLDS, thin
from ordsdr.core.selection.holdout import HeldOutSplit, usable_splits
from ordsdr.errors import held_warnings
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.estimators.validation.splitting import check_folds, check_groups
from ordsdr.evaluation.metrics import Predictions
from ordsdr.evaluation.models import (
    first_response,
    is_projection,
    last_inputs,
    last_step,
    leading_scores,
    steps_of,
    suited,
)
from ordsdr.preparation import Preparer

MOST_ROWS = 20_000
"""More held-out rows than this, or training rows for a rule on a few scores, add little."""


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


@dataclass(frozen=True)
class HeldOut:
    """Data dealt into folds once, for any number of models.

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
    """

    X: Any
    y: Any
    weights: FloatArray
    sample: Sample
    source: IntArray
    groups: IntArray | None
    splits: list[HeldOutSplit]
    preparer: Any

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
        )

    def rows(self, places: IntArray) -> Any:
        """Return rows of X in the user's own form."""
        return _safe_indexing(self.X, self.sample.X[places])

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
        return (
            part if len(kept) == len(places) else replace(part, weights=weights_of(part) * factors)
        )

    def columns(self, split: HeldOutSplit) -> tuple[Sample, Matrix]:
        """Return all the columns, as numbers, of a split's training rows and held-out rows."""
        parts = self.rows(split.train), self.rows(split.held_out)
        if self.preparer is not None:
            with held_warnings():  # a model that prepares has given them
                preparer = self._fit(self.preparer, split.train)
                parts = preparer.transform(parts[0]), preparer.transform(parts[1])
        train, new = (check_rows(None, part, in_blocks=sparse.issparse(part)) for part in parts)
        return replace(self.training(split.train), X=train), new

    def refit(
        self,
        model: Any,
        orders: Sequence[Order | None],
        count: int,
        tell: Callable[[int], None] = lambda done: None,
    ) -> list[Refit]:
        """Fit a clone without each fold; keep at least ``count`` scores in each order."""
        refits = []
        for split in self.splits:
            fitted = self._fit(model, split.train)
            last, scores = last_step(fitted), []
            new = self._inputs(fitted, self.sample.X[split.held_out])
            size = getattr(last, "n_components_", np.shape(self.X)[1])
            predicts = hasattr(last, "predict") and not self._uses_indicators(last)
            if isinstance(last, Reducer) or is_projection(last) or not predicts:
                train = self.thinned(split.train)
                known = self._inputs(fitted, train.X)
                if not isinstance(last, Reducer):
                    size = np.shape(last.transform(new))[1]
                scores = [
                    (
                        replace(train, X=leading_scores(last, known, max(count, size), order)),
                        leading_scores(last, new, max(count, size), order),
                    )
                    for order in orders
                ]
            refits.append(Refit(scores, size, self._predict(last, new) if predicts else None))
            tell(len(refits))
        return refits

    def _inputs(self, fitted: Any, positions: IntArray) -> Any:
        return last_inputs(fitted, _safe_indexing(self.X, positions))

    def _uses_indicators(self, step: Any) -> bool:
        return self.sample.labels is not None and is_projection(step)

    def _predict(self, last: Any, X: Any) -> Predictions:
        values, labels = np.asarray(last.predict(X)), self.sample.labels
        values = values[:, 0] if values.ndim == 2 else values
        if labels is None:
            return Predictions(values.astype(np.float64))
        code_of = pd.Index(labels).get_indexer
        if not hasattr(last, "predict_proba"):
            return Predictions(code_of(values))
        probabilities = np.zeros((len(values), len(labels)))
        probabilities[:, code_of(last.classes_)] = last.predict_proba(X)
        return Predictions(code_of(values), probabilities)

    def _fit(self, model: Any, places: IntArray) -> Any:
        """Fit a clone step by step, giving each step the weights and groups if it takes them."""
        extras: dict[str, Any] = {}
        places = places[np.argsort(self.sample.X[places])]  # the user's order of rows
        weights = weights_of(self.sample)[places]
        if self.sample.weighting == "none":  # the copies that were merged are parted again
            places = np.repeat(places, np.ceil(weights).astype(np.intp))
        else:  # a cell of a table of counts may have been shared among the folds
            counts = self.sample.weighting == "counts"
            extras["sample_weight"] = np.ceil(weights) if counts else weights
        if self.groups is not None:
            extras["groups"] = self.groups[places]
        model, X, y = clone(model), self.rows(places), _safe_indexing(self.y, self.sample.X[places])
        *early, last = steps_of(model)
        for step in early:
            X = self._adapted(step).fit_transform(suited(X, step), y, **_accepted(step, extras))
        if self._uses_indicators(last):
            y = pd.get_dummies(self.sample.y[places]).to_numpy(np.float64)
        elif self.sample.survival and is_regressor(last) and not isinstance(last, Reducer):
            y = self.training(places).y
        self._fit_last(self._adapted(last), suited(X, last), y, _accepted(last, extras))
        return model

    def _adapted(self, step: Any) -> Any:
        """Make one of our estimators read a fold as the whole sample was read."""
        if not isinstance(step, Reducer | Preparer):
            return step
        settings, sample = step.get_params(deep=False), self.sample
        if settings.get("response") == "auto" and np.ndim(self.y) == 1 and not sample.survival:
            if sample.labels is None:
                step.set_params(response="continuous")
            elif not getattr(step, "_needs_ordered_response", False):  # it uses the numbers
                step.set_params(response="categorical")
        if "weighting" in settings and sample.weighting != "none":
            step.set_params(weighting=sample.weighting)
        if "cv" in settings and np.iterable(settings["cv"]):  # such splits index all the rows
            step.set_params(cv=N_FOLDS)
        return step

    @staticmethod
    def _fit_last(step: Any, X: Any, y: Any, extras: dict[str, Any]) -> None:
        """Fit; a method that has fewer directions than were asked for keeps all that it has."""
        try:
            step.fit(X, y, **extras)
        except ValueError:
            if not (isinstance(step, Reducer) and is_count(step.n_components)):
                raise
            step.set_params(n_components=None).fit(X, y, **extras)


def _accepted(step: Any, extras: dict[str, Any]) -> dict[str, Any]:
    taker = getattr(step, "estimator", step) if hasattr(step, "cv") else step  # as in GridSearchCV
    return {name: value for name, value in extras.items() if has_fit_parameter(taker, name)}


def _as_numbers(X: Any, preparer: Any) -> tuple[Matrix, Any]:
    """Return the matrix by which the rows are dealt, and the preparer that they need, if any."""
    if preparer is None:
        try:
            return check_rows(None, X, in_blocks=sparse.issparse(X)), None
        except ValueError:  # the partial methods take columns of text
            preparer = Preparer()
    with held_warnings():
        prepared = clone(preparer).fit_transform(X)
    return check_rows(None, prepared, in_blocks=sparse.issparse(prepared)), preparer
