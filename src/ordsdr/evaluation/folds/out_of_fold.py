"""Scores of the training rows that are no better than those of new rows would be."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.evaluation.folds.held_out import HeldOut
from ordsdr.evaluation.folds.refitting import Refit


def out_of_fold_scores(
    data: HeldOut, refits: list[Refit], place: int, own: FloatArray
) -> FloatArray:
    """Lay the folds' held-out scores in the order at ``place`` on the axes of the whole fit.

    ``own`` holds that fit's scores of the user's rows. Rows of weight 0 were never trained on, and
    keep them. Rows that no usable fold holds out get NaN.
    """
    sample = data.sample
    # The class means span this many directions, which a fold may find in any rotation.
    joint = max(2, 0 if sample.labels is None else len(sample.labels) - 1)
    scores = np.full((len(sample.y), own.shape[1]), np.nan)
    for split, refit in zip(data.splits, refits, strict=True):
        (train, new), target = refit.scores[place], own[data.thinned(split.train).X]
        blocks = [slice(0, joint), *(slice(j, j + 1) for j in range(joint, own.shape[1]))]
        scores[split.held_out] = np.hstack(
            [_matched(train.X[:, b], new[:, b], target[:, b]) for b in blocks]
        )
    return np.where(data.source[:, None] < 0, own, scores[data.source])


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
