"""The held-out rows on which rules for classes or slices are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.copies import rows_differ
from ordsdr.core.data.sample import strata_of
from ordsdr.core.selection.folds import Folds
from ordsdr.core.selection.scorers import LogLossScorer


@dataclass(frozen=True)
class HeldOutSplit:
    """Training rows, held-out rows, and the latter's weights as independent observations."""

    train: IntArray
    held_out: IntArray
    weights: FloatArray


@dataclass(frozen=True)
class Trial(HeldOutSplit):
    """A split for rules of classes or slices; ``present`` are those that its training rows have."""

    present: IntArray


def set_trials(
    folds: Folds, codes: IntArray, limit: int, priors: FloatArray | None = None
) -> tuple[list[Trial], LogLossScorer]:
    """Return the usable splits, and the scorer of their held-out rows laid end to end.

    Rows of a class that their training rows lack cannot tell rules apart and are left out. With
    ``priors``, the classes are weighed as if they occurred that often.
    """
    counts = np.bincount(codes, folds.sample.weights)
    shares = counts / counts.sum()
    priors = shares if priors is None else priors
    trials, unseen = [], 0.0
    for split in usable_splits(folds, limit, codes):
        seen = np.bincount(codes[split.train], minlength=len(counts)) > 0
        weights = split.weights * (priors / shares)[codes[split.held_out]]
        known = seen[codes[split.held_out]] & (weights > 0)
        unseen += weights[~known].sum()
        if known.any():
            parts = split.held_out[known], weights[known], np.flatnonzero(seen)
            trials.append(Trial(split.train, *parts))
    if not trials:
        raise ValueError(
            f"No fold of these {len(codes)} distinct samples holds out a row whose class its "
            "training rows have. Give more rows, or groups that spread each class over folds."
        )
    labels = codes[np.concatenate([trial.held_out for trial in trials])].astype(np.intp)
    weights = np.concatenate([trial.weights for trial in trials])
    return trials, LogLossScorer(labels, weights, priors, unseen / (unseen + weights.sum()))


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
