"""The plain model by which reductions are compared: normal rules, ridge regression and splines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.coordinates.sliced_data import read_rows
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.pipeline import regularize
from ordsdr.core.rules.gaussian import GaussianRule, dimension_grid
from ordsdr.core.rules.spline import SplineBasis, regress
from ordsdr.evaluation.metrics import Predictions
from ordsdr.evaluation.refitting import Refit, all_columns
from ordsdr.evaluation.scorecard import CHANCE, UNREDUCED, Result, Scorecard

# The share of a class's own covariance, against the pooled one, in the normal rules on offer.
_BLENDS = {"auto": (0.0, 0.3, 0.95), "lda": (0.0,), "qda": (1.0,)}
# Penalties to try for each power of the radial function. The cubic follows a trend out to the
# tails, but in d scores its coefficients obey d + 1 constraints, so it needs more centres.
_SMOOTHINGS = {3: (10.0, 1.0, 0.1, 0.01, 1e-3), 1: (30.0, 3.0, 0.3, 0.03)}
_RIDGES = 10.0 ** np.arange(4.0, -6.1, -0.5)
_SPLINE_ROWS, _MOST_CENTRES = 4000, 100

# With more columns or scores than this, a rule stays linear unless QDA is asked for.
_MOST_CURVED_COLUMNS = 256
# The log-likelihood of a class that a fold's training rows lack.
_UNSEEN = -1e18


def predict_from_scores(train: Sample, new: FloatArray, rule: str, curved: bool) -> FloatArray:
    """Predict the rows ``new``; ``curved`` allows more than a plane.

    Returns numbers, or for classes the log-likelihoods under each normal rule on offer, with shape
    (rules, rows, classes).
    """
    mean = np.average(train.X, axis=0, weights=train.weights)
    sd = np.sqrt(np.average((train.X - mean) ** 2, axis=0, weights=train.weights))
    scale = np.divide(1.0, sd, out=np.zeros_like(sd), where=sd > 0)
    scores, new = (train.X - mean) * scale, (new - mean) * scale
    if train.labels is None:
        return _regress(replace(train, X=scores), new, curved)
    moments = slice_moments(scores, train.y, len(train.labels), train.weights)
    return _log_likelihoods(moments, new, rule, curved)


def predict_from_columns(train: Sample, new: Matrix, rule: str, curved: bool) -> FloatArray:
    """Do the same with no reduction, but with the shrinkage that the reductions get."""
    shrunk = regularize(read_rows(train, SlicePlan()), Method(solve_sir, sees="means"), "auto")
    working, size = shrunk.working, shrunk.working.moments.n_features
    new = project_rows(new, working.mean, working.to_columns(np.eye(size)))
    if train.labels is None:
        return _regress(replace(train, X=working.coordinates(train.X)), new, curved)
    return _log_likelihoods(shrunk.moments, new, rule, curved)


def _log_likelihoods(moments: SliceMoments, new: FloatArray, rule: str, curved: bool) -> FloatArray:
    moments = shrink(moments, 1e-8, 1.0)
    blends = _BLENDS[rule] if curved or rule == "qda" else _BLENDS["lda"]
    return np.array([GaussianRule.of(moments, blend)(new) for blend in blends])


def _regress(train: Sample, new: FloatArray, curved: bool) -> FloatArray:
    """Fit ridge regression and splines, and let generalised cross-validation pick one."""
    weights = weights_of(train)
    fits = [_ridge(train.X, train.y, weights / weights.mean(), new)]
    if curved:
        rows = slice(None, None, -(-len(weights) // _SPLINE_ROWS))
        X, y, weights = train.X[rows], train.y[rows], weights[rows] / weights[rows].mean()
        if len(X) < len(train.X):  # scores from different rows would differ by chance
            fits = [(_ridge(X, y, weights, new[:1])[0], fits[0][1])]
        powers = [1, 3] if 4 * X.shape[1] + 4 <= min(len(y), _MOST_CENTRES) else [1]
        fits += [_spline(X, y, weights, new, power) for power in powers]
    return min(fits, key=lambda fit: fit[0])[1]


def _gcv(squares: FloatArray, degrees: FloatArray, n_rows: int) -> FloatArray:
    """Return the criterion, with the degrees of freedom inflated as Kim and Gu (2004) advise."""
    spare = n_rows - 1 - 1.4 * degrees
    return np.where(spare > 0, squares / np.maximum(spare, 1e-9) ** 2, np.inf)


def _ridge(
    X: FloatArray, y: FloatArray, weights: FloatArray, new: FloatArray
) -> tuple[float, FloatArray]:
    """Fit to centred ``X``; return the criterion and the predictions."""
    level, weighted = weights @ y / len(y), X.T * weights
    values, vectors = np.linalg.eigh(weighted @ X)
    values, cross = np.maximum(values, 0), weighted @ (y - level) @ vectors
    inverses = 1 / (values + _RIDGES[:, None] * max(values.mean(), 1e-300))
    explained = (inverses * (2 - values * inverses)) @ cross**2
    criteria = _gcv(
        np.maximum(weights @ (y - level) ** 2 - explained, 0), inverses @ values, len(y)
    )
    best = criteria.argmin()
    return criteria[best], level + new @ (vectors @ (inverses[best] * cross))


def _spline(
    X: FloatArray, y: FloatArray, weights: FloatArray, new: FloatArray, power: int
) -> tuple[float, FloatArray]:
    smoothings = _SMOOTHINGS[power]
    basis = SplineBasis.spanning(X, weights, min(25 * X.shape[1], _MOST_CENTRES), power)
    _, scatter, cross = basis.sums(X, y[:, None], weights)
    solved = basis.solve(scatter, np.hstack([cross, scatter]), smoothings)
    slopes, degrees = solved[:, :, 0], np.trace(solved[:, :, 1:], axis1=1, axis2=2)
    explained = np.vecdot(slopes, 2 * cross[:, 0] - slopes @ scatter)
    total = weights @ (y - weights @ y / len(y)) ** 2
    criteria = _gcv(np.maximum(total - explained, 0), degrees, len(y))
    best = criteria.argmin()
    spline = regress(basis, X, y[:, None], weights, [smoothings[best]])
    return criteria[best], spline(new)[:, 0]


@dataclass(frozen=True)
class Fits:
    """One method's fits without each fold, and the ``place`` of one order among their scores."""

    method: str
    order: str
    refits: list[Refit]
    place: int


class PlainModel:
    """Fits the reference rules in each fold, and calibrates them on the other folds."""

    def __init__(self, card: Scorecard, rule: str = "auto") -> None:
        self.card, self.data, self.rule = card, card.data, rule

    def baselines(self) -> list[Result]:
        """Return the results of no reduction, and of ignoring the columns."""
        parts = (all_columns(self.data, split) for split in self.data.splits)
        unreduced = self._by_rule([self._apply(predict_from_columns, *part) for part in parts])
        n_columns = np.shape(self.data.X)[1]
        return [
            Result(UNREDUCED, "", n_columns, unreduced),
            Result(CHANCE, "", 0, self.card.chance),
        ]

    def at_own_dimension(self, fits: Fits) -> Result:
        """Judge a predictor by its own predictions, and a reduction by the scores that it keeps."""
        kept = [refit.n_components for refit in fits.refits]
        if own := [refit.predictions for refit in fits.refits if refit.predictions is not None]:
            predictions = self._completed(Predictions.joined(own))
        else:
            predictions = self._reduced(fits, kept)
        return Result(fits.method, fits.order, sorted(kept)[len(kept) // 2], predictions)

    def by_dimension(self, fits: Fits, most: int | None = None) -> list[Result]:
        """Judge each number of leading scores; there are none for a model that only predicts."""
        if not fits.refits[0].scores:
            return []
        available = max(refit.scores[fits.place][1].shape[1] for refit in fits.refits)
        largest = min(available, most or self.card.largest)
        sizes = dimension_grid(largest, self.card.n_classes) or [0]
        return [
            Result(fits.method, fits.order, size, self._reduced(fits, [size] * len(fits.refits)))
            for size in sizes
        ]

    def at_best_dimension(self, fits: Fits, *others: Result) -> Result:
        """Predict each fold at the dimension, or by one of ``others``, that is best on the rest."""
        curve = [*self.by_dimension(fits), *others]
        losses = np.array([self.card.losses(point.predictions) for point in curve])
        chosen = self.card.others.totals(losses).argmin(axis=0)
        predictions = self.card.others.combine([point.predictions for point in curve], chosen)
        return replace(
            curve[np.argmin(losses @ weights_of(self.card.truth))], predictions=predictions
        )

    def _reduced(self, fits: Fits, sizes: Sequence[int]) -> Predictions:
        """Predict each fold from its leading ``sizes[k]`` scores."""
        outputs = []
        for refit, size in zip(fits.refits, sizes, strict=True):
            train, new = refit.scores[fits.place]
            known, new = train.X[:, :size], new[:, :size]
            if not new.shape[1]:  # a fit that found no direction predicts from a constant
                known, new = np.zeros((len(known), 1)), np.zeros((len(new), 1))
            outputs.append(self._apply(predict_from_scores, replace(train, X=known), new))
        return self._by_rule(outputs)

    def _apply(self, predict: Callable[..., FloatArray], train: Sample, new: Any) -> FloatArray:
        """Run a reference rule on one fold; log-likelihoods are given for every class."""
        output = predict(
            train, new, self.rule, self.is_curved and new.shape[1] <= _MOST_CURVED_COLUMNS
        )
        if train.labels is None:
            return output
        present = pd.Index(self.data.sample.labels).get_indexer(train.labels)
        shares = np.bincount(train.y, weights_of(train)) / train.size
        widened = np.full((*output.shape[:2], self.card.n_classes), _UNSEEN)
        widened[:, :, present] = output + np.log(shares / self.card.prior[present])
        return widened

    @property
    def is_curved(self) -> bool:
        """Whether rules may bend. On wide data, training scores fit y too closely to show how."""
        n_rows = min(len(split.train) for split in self.data.splits)
        return self.card.kind != "survival" and n_rows > 2 * np.shape(self.data.X)[1]

    def _by_rule(self, outputs: list[FloatArray]) -> Predictions:
        if self.card.kind == "survival":
            return Predictions(np.concatenate(outputs))
        if self.card.kind == "numbers":
            return self.card.others.shrunk(np.concatenate(outputs))
        log_likelihoods = np.concatenate(outputs, axis=1)
        predictions = self.card.others.calibrated(log_likelihoods)
        if self.rule == "auto":
            return predictions
        return replace(predictions, values=(log_likelihoods[0] + np.log(self.card.prior)).argmax(1))

    def _completed(self, own: Predictions) -> Predictions:
        """Give a classifier that has no probabilities those that its predictions bear out."""
        if not self.card.n_classes or own.probabilities is not None:
            return own
        votes = 5.0 * (own.values[:, None] == np.arange(self.card.n_classes))
        return replace(self.card.others.calibrated(votes[None]), values=own.values)

    def describe(self) -> list[str]:
        """Say how the rows were held out and predicted."""
        data, curved = self.data, self.is_curved
        together = "" if data.groups is None else ", with each group in one fold"
        first = " The first response is predicted." if np.shape(data.y)[1:] > (1,) else ""
        n_scored = np.isin(data.source, self.card.truth.X).sum()
        rule = {
            "classes": "LDA" + ", moved towards QDA where that helps" * curved,
            "numbers": "ridge regression" + ", or a spline where that helps" * curved,
            "survival": "ridge regression on the residuals of a Cox model with no columns",
        }[self.card.kind]
        if self.card.n_classes and self.rule != "auto":
            rule = self.rule.upper()
        return [
            f"{len(data.splits)} folds{together}; every step was fitted again without each, and "
            f"{n_scored:,} held-out rows were scored.{first}",
            f"The plain model, for all the columns and for a method that only reduces, is {rule}.",
            *data.notes,
        ]
