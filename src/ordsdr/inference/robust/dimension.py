"""Test "k directions suffice": does a further one predict the residuals of held-out rows?"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import decompose
from ordsdr.inference.robust.curves import curve_terms, standardized
from ordsdr.inference.robust.held_out import agreement, ridge_fit
from ordsdr.inference.robust.null_model import NullModel, fit_null_model
from ordsdr.inference.robust.observations import Observations

# Whitened coordinates are clipped here before squaring, so that no outlier chooses a direction.
_CLIP = 2.5

MOST_NULLS = 10
"""Unless asked, no more are fitted: a surface in more scores is too coarse, and slow."""


def null_tests(rows: Observations) -> Iterator[tuple[float, float]]:
    """Yield the statistic and the p-value of dimension 0, 1, ..., for as long as one is asked for.

    Each null is tested against a trend and against a bend, and the better of the two directions
    joins the next null.
    """
    m, bend = rows.coordinates.shape[1], False
    model = NullModel(rows, np.zeros((m, 0)))
    for k in range(m):
        if k:
            further = _further_direction(model, bend, slice(None), model.residuals)
            model = fit_null_model(rows, np.column_stack([model.directions, further]))
        # Refitted to the training rows alone, the null leaves them no trace of the held-out rows.
        unseen = [
            model.linearization.take(train).residuals(model.residuals[train])
            for train, _ in rows.splits
        ]
        statistic, bend = max((_statistic(model, bend, unseen), bend) for bend in (False, True))
        yield statistic, min(2 * float(ndtr(-statistic)), 1.0)


def _coordinates(model: NullModel, bend: bool) -> FloatArray:
    z = model.rows.coordinates
    return z.clip(-_CLIP, _CLIP) if bend else z


def _further_direction(
    model: NullModel, bend: bool, train: IntArray | slice, residuals: FloatArray
) -> FloatArray:
    """Find the direction, outside the model's, along which the residuals trend or bend most."""
    z, residuals = _coordinates(model, bend)[train], model.rows.regressors(residuals, train)
    factor = np.hstack([(z.T * each) @ z for each in residuals.T]) if bend else z.T @ residuals
    others = np.linalg.qr(model.directions, "complete")[0][:, model.directions.shape[1] :]
    return others @ decompose(others.T @ (factor @ factor.T) @ others).vectors[0]


def _statistic(model: NullModel, bend: bool, unseen: list[FloatArray]) -> float:
    """Learn a further direction and its effect on training rows, and judge them on the rest."""
    rows, k = model.rows, model.directions.shape[1]
    # The terms of a bend are the new score, its square, and its product with each old score.
    degrees = np.array([[1] + [0] * k])
    if bend:
        degrees = np.column_stack([[1, 2] + [1] * k, np.eye(k + 2, k, -2, dtype=np.intp)])
    predictions = np.zeros_like(model.residuals)
    for (train, held_out), residuals in zip(rows.splits, unseen, strict=True):
        score = _coordinates(model, bend) @ _further_direction(model, bend, train, residuals)
        scores = np.column_stack([standardized(score), model.scores])
        terms = model.surface.residuals(rows.regressors(curve_terms(scores, degrees)))
        predictions[held_out] = ridge_fit(terms, residuals, train)[held_out]
    return agreement(rows, model.residuals, model.linearization.residuals(predictions))


def best_index(rows: Observations) -> FloatArray:
    """Return the scores (n x 1) along the one direction that fits the response best."""
    empty = NullModel(rows, np.zeros((rows.coordinates.shape[1], 0)))
    start = _further_direction(empty, False, slice(None), empty.residuals)
    return fit_null_model(rows, start[:, None]).scores
