"""Refit an estimator without each fold, and see the fold's rows through that fit."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, strata_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.selection.folds import Folds, scoring_limit, thin
from ordsdr.core.selection.holdout import usable_splits
from ordsdr.estimators.predictors.tuned import TunedPredictor
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.estimators.validation.sample import check_sample, check_weights
from ordsdr.estimators.validation.splitting import check_folds, check_groups

# Rules on a few scores gain nothing from more rows than this.
_RULE_ROWS = 20_000
_MOST_LEVELS = 200


def leading_scores(model: Any, X: Any, count: int, order: Order | None = None) -> FloatArray:
    """Project on the first ``count`` candidates, kept or not; there may be fewer."""
    if not isinstance(model, TunedPredictor):
        model = copy.copy(model) if order is None else model.reorder(order)
        state = model._fitted()
        model._fit = replace(state, n_components=min(count, len(model.scores_)))
    scores = np.asarray(model.transform(X), dtype=np.float64)
    return scores[:, :count]


def response_of(model: Any) -> str:
    """Return how an estimator reads y: ``"categorical"``, ``"continuous"`` or ``"auto"``."""
    if isinstance(model, TunedPredictor):
        return model._response
    if getattr(model, "slice_edges", None) is not None:
        return "continuous"
    return getattr(model, "response", "auto")


def first_response(y: Any) -> Any:
    """Return y, or the first of several responses."""
    return _safe_indexing(y, 0, axis=1) if np.ndim(y) == 2 else y


def ranking_of(model: Any) -> Ranking:
    """Return the ranking of a fitted reduction or predictor."""
    state = model._fitted()
    return getattr(state, "result", state).ranking


def flatters(model: Any, n_rows: int) -> bool:
    """Say whether a fitted model may separate its training rows far better than new ones."""
    if not hasattr(model, "components_"):
        return True
    size = min(n_rows, ranking_of(model).projected.counts.sum())
    return not rows_are_plentiful(size, int(np.count_nonzero(model.scale_)))


@dataclass(frozen=True)
class Fold:
    """One split, as indices into the dealt rows.

    Attributes
    ----------
    train, held_out : ndarray
        All the training rows, and the held-out rows that are scored.
    weights : ndarray
        Of the held-out rows, as independent observations.
    taught : Sample
        The training rows from which rules are learnt, with their indices as ``X``.
    """

    train: IntArray
    held_out: IntArray
    weights: FloatArray
    taught: Sample


@dataclass(frozen=True)
class Refit:
    """What is kept of one fold's fit.

    Attributes
    ----------
    scores : list of (ndarray, ndarray)
        For each order, the leading scores of the ``taught`` rows and of the held-out ones.
    n_components : int
        How many the fit kept.
    predictions : ndarray or None
        A predictor's own, for the held-out rows.
    """

    scores: list[tuple[FloatArray, FloatArray]]
    n_components: int
    predictions: np.ndarray | None


@dataclass(frozen=True)
class HeldOut:
    """Data dealt into folds once, for any number of estimators.

    Attributes
    ----------
    X, y : array-like
        As the user gave them.
    sample : Sample
        Their distinct rows, as numbers.
    rows : ndarray
        Where each of those is in ``X``.
    groups : ndarray or None
        A code for the group of each.
    folds : list of Fold
        The splits that leave something to learn from.
    """

    X: Any
    y: Any
    sample: Sample
    rows: IntArray
    groups: IntArray | None
    folds: list[Fold]

    @classmethod
    def make_folds(
        cls,
        X: Any,
        y: Any,
        response: str,
        cv: Any = 5,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
    ) -> Self:
        """Split the rows. Copies of a row, and the rows of a group, stay together."""
        check_aligned(X, y, sample_weight, groups)
        X = X.tocsr() if sparse.issparse(X) else X
        numbers, first = _as_numbers(X), first_response(y)
        sample = check_sample(numbers, first, sample_weight, response)
        slice_sample(sample, SlicePlan(2))  # refuses one class and a constant response
        folds = check_folds(cv, sample, numbers, first, sample_weight, groups)
        dealt = slice(None) if folds.rows is None else folds.rows
        weights = check_weights(sample_weight, len(numbers))
        rows = np.arange(len(numbers)) if weights is None else np.flatnonzero(weights)
        codes = check_groups(groups, len(numbers), sample_weight)
        codes = None if codes is None else codes[dealt]
        return cls(X, y, folds.sample, rows[dealt], codes, _usable(folds))

    def _inputs(self, model: Any, rows: IntArray) -> Any:
        """Return rows of X: as an array, which is quickest, unless their own form matters."""
        encoded = np.shape(self.X)[1] != self.sample.X.shape[1]
        if sparse.issparse(self.X) and not get_tags(model).input_tags.sparse:
            return self.sample.X[rows]
        if encoded or hasattr(model, "by") or sparse.issparse(self.X):
            return _safe_indexing(self.X, self.rows[rows])
        return self.sample.X[rows]

    def refit(
        self,
        model: Any,
        orders: Sequence[Order | None],
        count: int,
        step: Callable[[], None] = lambda: None,
    ) -> list[Refit]:
        """Fit a clone to each fold's training rows; keep ``count`` scores in each order."""
        refits = []
        for fold in self.folds:
            fitted = self._fit(model, fold.train)
            taught, new = self._inputs(model, fold.taught.X), self._inputs(model, fold.held_out)
            width = count if model.n_components is None else max(count, fitted.n_components_)
            scores = [
                (leading_scores(fitted, taught, width, o), leading_scores(fitted, new, width, o))
                for o in orders
            ]
            predictions = fitted.predict(new) if isinstance(fitted, TunedPredictor) else None
            refits.append(Refit(scores, fitted.n_components_, predictions))
            step()
        return refits

    def _fit(self, model: Any, rows: IntArray) -> Any:
        """Fit with the whole sample's reading of y, and at most the directions that there are."""
        model = clone(model)
        if getattr(model, "response", None) == "auto" and np.ndim(self.y) == 1:
            model.response = "continuous" if self.sample.labels is None else "categorical"
        if isinstance(model, TunedPredictor) and not is_count(model.cv):
            model.cv = 5  # the user's splits index all the rows
        extras: dict[str, Any] = {}
        if self.sample.weights is not None:
            extras["sample_weight"] = self.sample.weights[rows]
        if self.groups is not None and has_fit_parameter(model, "groups"):
            extras["groups"] = self.groups[rows]
        X, y = self._inputs(model, rows), _safe_indexing(self.y, self.rows[rows])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No direction of|.* finds no direction")
            try:
                return model.fit(X, y, **extras)
            except ValueError:
                if not is_count(model.n_components):
                    raise
                return model.set_params(n_components=None).fit(X, y, **extras)

    def scores(
        self, model: Any, orders: Sequence[Order | None], refits: list[Refit], count: int
    ) -> list[Sample]:
        """Lay the folds' held-out scores over each other, on the axes of the fitted ``model``."""
        rows = np.concatenate([fold.held_out for fold in self.folds])
        weights = np.concatenate([fold.weights for fold in self.folds])
        samples = []
        for place, order in enumerate(orders):
            target = leading_scores(model, self.X, count, order)
            blocks = [
                _matched(*refit.scores[place], target[self.rows[fold.taught.X]])
                for fold, refit in zip(self.folds, refits, strict=True)
            ]
            samples.append(
                Sample(np.vstack(blocks), self.sample.y[rows], self.sample.labels, weights)
            )
        return samples


def _matched(taught: FloatArray, new: FloatArray, target: FloatArray) -> FloatArray:
    """Turn and scale ``new`` as would bring ``taught`` closest to ``target``.

    Only training rows are matched, so no held-out row is moved towards its own class. Directions
    that the fold lacks are NaN.
    """
    width = min(target.shape[1], taught.shape[1])
    block = np.full((len(new), target.shape[1]), np.nan)
    if width:
        taught, new, target = taught[:, :width], new[:, :width], target[:, :width]
        own, wanted = (np.maximum(part.std(axis=0), 1e-300) for part in (taught, target))
        turn = orthogonal_procrustes(taught / own, target / wanted)[0]
        block[:, :width] = (new / own) @ turn * wanted
    return block


def _as_numbers(X: Any) -> Any:
    """Return the matrix by which rows are dealt, and on which the unreduced rule works."""
    if sparse.issparse(X):
        require_memory(3 * np.prod(X.shape), "Holding out rows of this matrix", "Use fewer rows.")
        return X.toarray()
    if isinstance(X, pd.DataFrame):  # the partial methods take columns of labels
        labels = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
        if few := [name for name in labels if X[name].nunique() <= _MOST_LEVELS]:
            X = pd.get_dummies(X, columns=few, dtype=np.float64)
    elif hasattr(X, "iter_columns"):
        labels = [column for column in X.iter_columns() if column.dtype.to_python() is str]
        if few := [column.name for column in labels if column.n_unique() <= _MOST_LEVELS]:
            X = X.to_dummies(few)
    return check_rows(None, X)


def _usable(folds: Folds) -> list[Fold]:
    sample, strata = folds.sample, strata_of(folds.sample)
    indexed = replace(sample, X=np.arange(len(strata)))
    usable = []
    for split in usable_splits(folds, scoring_limit(10 * len(strata))):
        kept, factors = thin(strata[split.train], _RULE_ROWS)
        taught = indexed.take(split.train[kept])
        if len(kept) < len(split.train):
            taught = replace(taught, weights=folds.weights[split.train[kept]] * factors)
        usable.append(Fold(split.train, split.held_out, split.weights, taught))
    return usable
