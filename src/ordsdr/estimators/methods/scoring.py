"""Score any directions by a criterion."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.moments.projection import project_rows, score_moments
from ordsdr.core.ordering.orders import Order, score
from ordsdr.core.ordering.reduction import Ranking, unranked
from ordsdr.errors import InputError
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.ranked import Slices
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_slices
from ordsdr.estimators.validation.sample import check_chunk, complete_sample, numbers_may_be_classes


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
