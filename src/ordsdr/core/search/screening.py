"""Rank the columns by what they say about the response, in an order that ignores their places."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray

Criterion: TypeAlias = Literal["mean", "moderated", "spread", "joint", "slope"]


@dataclass(frozen=True)
class Screen:
    """Keep the ``count`` best columns, or all of them if that is None.

    Columns are ranked one at a time, by differences in ``"mean"`` or in ``"spread"`` too, or for
    genes by a ``"moderated"`` difference in mean; by ``"joint"`` forward selection; or by the
    ``"slope"`` of a smooth fit along them.
    """

    count: int | None = None
    by: Criterion = "mean"


def _rounded(scores: FloatArray) -> NDArray[Any]:
    """Keep few enough digits that rounding error does not decide between equal columns."""
    return (1 + scores).astype(np.float32)


def by_mean(correlations: FloatArray, tiebreak: FloatArray) -> IntArray:
    """Take from each class or response in turn the column most correlated with it."""
    overall = np.lexsort((tiebreak, -_rounded(np.linalg.norm(correlations, axis=0))))
    if len(correlations) <= 2:
        return overall
    own = np.argsort(-_rounded(np.abs(correlations[:, overall])), axis=1, kind="stable")
    return overall[np.argsort(own.argsort(axis=1).min(axis=0), kind="stable")]


def by_spread(
    counts: FloatArray, variance_ratios: FloatArray, kurtoses: FloatArray, tiebreak: FloatArray
) -> IntArray:
    """Compare a normal for each slice with one for all; small slices lean on the total.

    Heavy tails and rare values make variances differ by chance, so that part of the comparison is
    discounted by the kurtosis, as Box (1953) does for Bartlett's test.
    """
    sizes, shares = counts[:, None], counts / counts.sum()
    ratios = (sizes * variance_ratios + 2) / (sizes + 2)
    in_mean = -np.log(shares @ ratios)
    in_spread = (-shares @ np.log(ratios) - in_mean) * 2 / np.maximum(kurtoses - 1, 2)
    return np.lexsort((tiebreak, -_rounded(in_mean + in_spread)))


def forward_selection(rows: FloatArray, targets: FloatArray, count: int) -> IntArray:
    """Pick ``count`` columns, each the one that adds most to a ridge fit of those before it.

    Both arrays are centred, and the columns have length 1.
    """
    gram, cross = rows.T @ rows + 0.1 * np.eye(rows.shape[1]), rows.T @ targets
    picked = np.empty(min(count, len(gram)), np.intp)
    left, factor = gram.diagonal().copy(), np.zeros((len(picked), len(gram)))
    for k in range(len(picked)):
        j = picked[k] = np.argmax(_rounded(np.vecdot(cross, cross) / left) * np.isfinite(left))
        factor[k] = (gram[j] - factor[:k, j] @ factor[:k]) / np.sqrt(left[j])
        cross -= np.outer(factor[k], cross[j] / np.sqrt(left[j]))
        left -= factor[k] ** 2
        left[j] = np.inf
    return picked
