"""Score any directions, or rank the outputs of any transformer, by a criterion."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter, validate_data

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import require_in_memory
from ordsdr.core.data.sample import Sample, check_weights
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.dimension import DimensionChoice, ScoreMap, choose_dimension
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.projection import project_rows, score_moments
from ordsdr.core.ordering.orders import Order, score
from ordsdr.core.ordering.reduction import Ranking, unranked
from ordsdr.errors import InputError
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.ranked import Components, RankedTransformer, Slices
from ordsdr.estimators.validation.features import check_columns, check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_slices
from ordsdr.estimators.validation.sample import (
    check_chunk,
    check_groups,
    complete_sample,
    numbers_may_be_classes,
    require_weighted_rows,
)


def rank_columns(sample: Sample, plan: SlicePlan, n_features: int) -> Ranking:
    """List the columns of ``sample.X`` as candidates, with their variances as eigenvalues."""
    slicing, codes = slice_sample(sample, plan)
    projected = score_moments(sample.X, codes, len(slicing), sample.weights, None, n_features)
    return unranked(projected, slicing, sample.weighting)


@with_shared_docs
def score_directions(
    X: Any,
    y: Any,
    directions: ArrayLike,
    order: Order = "auto",
    *,
    n_slices: Slices = "auto",
    slice_edges: ArrayLike | None = None,
    response: str = "auto",
    sample_weight: ArrayLike | None = None,
    weighting: str = "relative",
) -> FloatArray:
    """Score any directions by a criterion, for example on rows that they were not fitted to.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Classes or numbers.
    directions : array-like of shape (n_directions, n_features)
        One a row, like ``components_``.
    order : str or callable, default="auto"
        The criterion. ``"auto"`` gives F, and ``"eigenvalue"`` the variance along each direction.
    %(slicing)s
    sample_weight : array-like of shape (n_samples,), optional
        As in ``fit``.

    Returns
    -------
    ndarray of shape (n_directions,)
        In the order given. Larger is better, except for ``"bayes_error"``.

    Examples
    --------
    >>> from ordsdr import score_directions
    >>> X = [[0, 0], [2, 1], [4, 1], [6, 0]]
    >>> score_directions(X, ["a", "a", "b", "b"], [[1, 0], [0, 1]], order="f")
    array([2., 0.])
    """
    check_aligned(X, y, sample_weight)
    rows = check_rows(None, X)
    vectors = np.atleast_2d(np.asarray(directions, dtype=np.float64))
    if vectors.shape[1:] != rows.shape[1:] or not np.isfinite(vectors).all():
        raise InputError(
            f"directions has shape {vectors.shape}, but X has {rows.shape[1]} columns. "
            "Give finite directions, one a row."
        )
    plan = check_slices(n_slices, slice_edges)
    anchor = np.nan_to_num(np.asarray(rows[:1], dtype=np.float64)[0], posinf=0, neginf=0)
    chunk = check_chunk(project_rows(rows, anchor, vectors), y, sample_weight, response, weighting)
    sample = complete_sample(chunk, numbers_may_be_classes(response, slice_edges))
    return score(rank_columns(sample, plan, rows.shape[1]).projected, order)


@dataclass(frozen=True)
class RankedOutputs:
    """A ranking of outputs that are computed elsewhere."""

    ranking: Ranking

    def reordered(self, order: Order) -> "RankedOutputs":
        """Return the same outputs in another order."""
        return RankedOutputs(self.ranking.reordered(order)[0])


@with_shared_docs
class Reordered(RankedTransformer):
    """Any scikit-learn transformer, with its outputs ranked by a criterion.

    Parameters
    ----------
    transformer : estimator
        For example ``FastICA``, ``NMF`` or ``KernelPCA``. It is cloned. If its ``fit`` takes no
        ``sample_weight``, counts repeat its rows and relative weights affect only the ranking.
    %(n_components)s
    %(order)s
    %(slicing)s

    Attributes
    ----------
    transformer_ : estimator
        The fitted clone.
    scores_, eigenvalues_, eigen_rank_ : ndarray of shape (n_outputs,)
        For each output, best first: the criterion, its variance, and its place among the
        transformer's outputs (from 1), which is what ``order="eigenvalue"`` follows.
    n_components_ : int
        The number of outputs kept.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.decomposition import FastICA
    >>> from ordsdr import Reordered
    >>> ica = Reordered(FastICA(6, random_state=0), n_components=2)
    >>> ica.fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        transformer: Any,
        n_components: Components = None,
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        weighting: str = "relative",
    ) -> None:
        self.transformer = transformer
        self.n_components, self.order, self.n_slices = n_components, order, n_slices
        self.slice_edges, self.response, self.weighting = slice_edges, response, weighting

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.transformer).input_tags
        return tags

    def _limit(self, ranking: Ranking) -> str:
        return "the transformer has no more outputs than that"

    def _fit_transformer(self, X: Any, y: Any, weights: Any, weighting: str) -> Any:
        """Fit a clone of the transformer."""
        transformer = clone(self.transformer)
        if weights is None:
            transformer.fit(X, y)
        elif has_fit_parameter(transformer, "sample_weight"):
            transformer.fit(X, y, sample_weight=weights)
        else:
            transformer.fit(*_repeated(X, y, weights, weighting))
        return transformer

    def _rank(self, X: Any, outputs: Sample) -> RankedOutputs:
        """List the outputs in the transformer's own order."""
        clean = replace(outputs, X=outputs.X * ~_are_rounding_error(outputs.X, X))
        return RankedOutputs(rank_columns(clean, self._check_ranking(), clean.X.shape[1]))

    def _choose_by_refitting(
        self, X: Any, y: Any, outputs: Sample, present: IntArray, groups: IntArray | None
    ) -> DimensionChoice:
        """Refit the transformer in each fold; row ``i`` of ``outputs`` is ``present[i]`` of X.

        X may be anything, so the folds are made from a column that numbers the distinct rows.
        """
        if get_tags(self.transformer).input_tags.pairwise:
            raise InputError(
                "n_components='auto' cannot hold rows out of a precomputed kernel. Give a number."
            )
        (X, y), orders = indexable(X, y), self._orders_to_try()
        contents = np.c_[outputs.X.astype(np.float32), outputs.y]
        _, first, numbers = np.unique(contents, axis=0, return_index=True, return_inverse=True)

        def pick(data: Any, numbered: FloatArray) -> Any:
            return _safe_indexing(data, present[first[numbered[:, 0].astype(np.intp)]])

        def refit(train: Sample, _: int | None) -> list[ScoreMap]:
            rows = pick(X, train.X)
            transformer = self._fit_transformer(
                rows, pick(y, train.X), train.weights, train.weighting
            )
            own = self._rank(rows, replace(train, X=_outputs(transformer, rows)))

            def scores(places: IntArray, numbered: FloatArray) -> FloatArray:
                return _outputs(transformer, pick(X, numbered))[:, places - 1]

            ranked = (own.reordered(order).ranking for order in orders)
            return [partial(scores, ranking.eigen_rank) for ranking in ranked]

        numbered = replace(outputs, X=numbers.reshape(-1, 1).astype(np.float64))
        largest = outputs.X.shape[1]
        return choose_dimension(numbered, refit, orders=orders, largest=largest, groups=groups)

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Fit the transformer, and rank its outputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Whatever the transformer takes.
        y : array-like of shape (n_samples,)
            Classes or numbers.
        sample_weight : array-like of shape (n_samples,), optional
            Read as ``weighting`` says.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold when ``n_components="auto"``, which refits the
            transformer in each fold.

        Returns
        -------
        self
        """
        self._forget()
        self._check_ranking()
        check_aligned(X, y, sample_weight, groups)
        require_in_memory(X)
        transformer = self._fit_transformer(X, y, sample_weight, self.weighting)
        values = _outputs(transformer, X)
        sample = self._one_sample(values, y, sample_weight)
        validate_data(self, X, skip_check_array=True)
        if hasattr(X, "columns"):
            check_columns(self, X, reset=True)
        outputs, choice = self._rank(X, sample), None
        if self.n_components == "auto":
            weights = check_weights(sample_weight, len(values))
            present = np.arange(len(values)) if weights is None else np.flatnonzero(weights)
            codes = check_groups(groups, len(values), sample_weight)
            choice = self._choose_by_refitting(X, y, sample, present, codes)
        self.transformer_ = transformer
        self._fit = self._keep(outputs.reordered(self.order), choice)
        return self

    def transform(self, X: Any) -> FloatArray:
        """Return the transformer's best outputs, best first.

        An output that did not vary over the training rows, beyond rounding error, is 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Whatever the transformer takes.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        kept = self.eigen_rank_[: self.n_components_] - 1
        if hasattr(X, "columns"):
            check_columns(self, X, reset=False)
        return _outputs(self.transformer_, X)[:, kept] * (self.eigenvalues_[: len(kept)] > 0)


def _repeated(X: Any, y: Any, sample_weight: ArrayLike, weighting: str) -> tuple[Any, Any]:
    """Repeat rows by their counts; with relative weights, take each weighted row once."""
    X, y = indexable(X, y)
    weights = check_weights(sample_weight, len(y))
    assert weights is not None
    require_weighted_rows(int(np.count_nonzero(weights)))
    counts = weights > 0 if weighting == "relative" else np.ceil(weights)
    require_memory(
        counts.sum() * np.prod(np.shape(X)[1:]),
        "Repeating rows for a transformer that takes no sample_weight",
        "Use a transformer that does, or weighting='relative'.",
    )
    rows = np.repeat(np.arange(len(y)), counts.astype(np.intp))
    return _safe_indexing(X, rows), _safe_indexing(y, rows)


def _outputs(transformer: Any, X: Any) -> FloatArray:
    outputs = transformer.transform(X)
    return np.asarray(outputs.toarray() if sparse.issparse(outputs) else outputs, dtype=np.float64)


def _are_rounding_error(outputs: FloatArray, X: Any) -> NDArray[np.bool_]:
    """Mark outputs that are vanishingly small beside the others, and beside every column of X."""
    with np.errstate(invalid="ignore", over="ignore"):
        sd = outputs.std(axis=0)
    tiny = (sd < 1e-12 * sd.max()) & np.isfinite(sd.max())
    if tiny.any() and (columns := np.asarray(X)).dtype.kind == "f":
        own = columns.std(axis=0)
        tiny &= sd < 1e-6 * own.min(where=own > 1e-14 * np.abs(columns[0]), initial=np.inf)
    return tiny
