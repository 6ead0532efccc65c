"""The held-out rows on which rules for classes or slices are compared."""

from dataclasses import dataclass

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.copies import rows_differ
from ordsdr.core.rules.calibration import Judge
from ordsdr.core.selection.folds import Folds, scoring_limit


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
) -> tuple[list[Trial], Judge]:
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
    return trials, Judge(labels, np.concatenate(weights) * (priors / shares)[labels], priors)


def varies(X: Matrix, rows: IntArray) -> bool:
    """Say whether any two of the rows differ."""
    return any(rows_differ(X, part[1:], part[:-1]).any() for part in (rows[[0, -1]], rows))
