"""Score each row by a fit that has not seen it, on the axes of the fit to all the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray


class FoldScores(NamedTuple):
    """One fold's training rows in the user's X, its held-out places, and the scores of both."""

    rows: IntArray
    train: FloatArray
    held_out: IntArray
    new: FloatArray


def out_of_fold_scores(
    own: FloatArray, folds: Sequence[FoldScores], source: IntArray, n_classes: int
) -> FloatArray:
    """Lay each fold's held-out scores on the axes of the whole fit.

    ``own`` holds that fit's scores of the user's rows, and ``source`` their places in the folds.
    Rows of weight 0 were never trained on, and keep their scores. Rows that no fold holds out
    get NaN.
    """
    # The class means span this many directions, which a fold may find in any rotation.
    joint = max(2, n_classes - 1)
    blocks = [slice(0, joint), *(slice(j, j + 1) for j in range(joint, own.shape[1]))]
    scores = np.full(
        (max(source.max(), *(fold.held_out.max() for fold in folds)) + 1, own.shape[1]), np.nan
    )
    for rows, train, held_out, new in folds:
        scores[held_out] = np.hstack(
            [_matched(train[:, b], new[:, b], own[rows, b]) for b in blocks]
        )
    return np.where(source[:, None] < 0, own, scores[source])


def _matched(train: FloatArray, new: FloatArray, target: FloatArray) -> FloatArray:
    """Turn and scale ``new`` as would bring ``train`` closest to ``target`` (Procrustes).

    Only training rows are matched, so no held-out row is moved towards its own class. Along a
    direction that the fold lacks, its rows are at the mean.
    """
    if not (train.shape[1] and target.shape[1]):
        return np.zeros((len(new), target.shape[1]))
    own, wanted = (np.maximum(part.std(axis=0), 1e-300) for part in (train, target))
    left, _, right = np.linalg.svd((train / own).T @ (target / wanted), full_matrices=False)
    return (new / own) @ left @ right * wanted
