"""The held-out rows on which rules for classes or slices are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.copies import rows_differ
from ordsdr.core.data.sample import strata_of
from ordsdr.core.rules.calibration import LogLossScorer
from ordsdr.core.selection.folds import Folds, scoring_limit


@dataclass(frozen=True)
class HeldOutSplit:
    """Training rows, held-out rows, and the latter's weights as independent observations."""

    train: IntArray
    held_out: IntArray
    weights: FloatArray


@dataclass(frozen=True)
class Trial:
    """One split that can be learnt from and judged.

    Attributes
    ----------
    index : int
        Its place among the splits.
    train, held_out : ndarray
        Row indices; the held-out rows are thinned where there are very many.
    present : ndarray
        The classes that the training rows have.
    """

    index: int
    train: IntArray
    held_out: IntArray
    present: IntArray


def set_trials(
    folds: Folds, codes: IntArray, priors: FloatArray | None = None
) -> tuple[list[Trial], LogLossScorer]:
    """Return the usable splits, and the judge of their held-out rows laid end to end.

    Rows of a class that their training rows lack cannot tell rules apart and are left out. With
    ``priors``, the classes are weighed as if they occurred that often.
    """
    counts = np.bincount(codes, folds.sample.weights)
    shares = counts / counts.sum()
    priors = shares if priors is None else priors
    scored = zip(folds.splits, *folds.scored(codes, scoring_limit(len(codes))), strict=True)
    trials, weights = [], []
    for index, ((train, _), held_out, own) in enumerate(scored):
        seen = np.bincount(codes[train], minlength=len(counts)) > 0
        known = (seen & (priors > 0))[codes[held_out]]
        if seen.sum() > 1 and known.any() and varies(folds.sample.X, train):
            trials.append(Trial(index, train, held_out[known], np.flatnonzero(seen)))
            weights.append(own[known])
    if not trials:
        raise ValueError(
            f"None of the {len(folds.splits)} folds of these {len(codes)} distinct samples leaves "
            "two classes or slices to learn from and a row of one of them to test on. Give more "
            "rows, or groups that spread each class over several folds."
        )
    labels = codes[np.concatenate([trial.held_out for trial in trials])].astype(np.intp)
    return trials, LogLossScorer(
        labels, np.concatenate(weights) * (priors / shares)[labels], priors
    )


def usable_splits(folds: Folds, limit: int, y: NDArray[Any] | None = None) -> list[HeldOutSplit]:
    """Return the splits whose training rows vary in X and in y, with about ``limit`` rows held out.

    ``y`` stands in for the sample's response, for example by its slices.
    """
    sample = folds.sample
    y = sample.y if y is None else y
    strata = y if y.dtype.kind in "iu" else strata_of(sample)
    usable = [
        HeldOutSplit(train, held_out, weights)
        for (train, _), held_out, weights in zip(
            folds.splits, *folds.scored(strata, limit), strict=True
        )
        if len(held_out) and len(train) > 1 and np.ptp(y[train]) > 0 and varies(sample.X, train)
    ]
    if not usable:
        raise ValueError(
            f"None of the {len(folds.splits)} folds of these {len(y)} distinct samples leaves "
            "training rows in which both the columns and the response vary. Give more rows, or "
            "groups that spread each class over several folds."
        )
    return usable


def varies(X: Matrix, rows: IntArray) -> bool:
    """Say whether any two of the rows differ."""
    return any(rows_differ(X, part[1:], part[:-1]).any() for part in (rows[[0, -1]], rows))
