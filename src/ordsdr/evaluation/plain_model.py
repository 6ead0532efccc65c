"""The plain model by which reductions are compared: normal rules, ridge regression and splines.

With few rows for its columns, a fit predicts its own training rows whatever their response. So
each rule is fitted in many versions, and the other folds' held-out rows pick one for each fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.coordinates.sliced_data import read_rows
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.heldout.metrics import Predictions, row_losses
from ordsdr.core.heldout.scorecard import ALL_COLUMNS
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.pipeline import regularize
from ordsdr.core.rules.affine import least_squares_path
from ordsdr.core.rules.gaussian import BLENDS, GaussianRule, among_all_classes, dimension_grid
from ordsdr.core.rules.spline import SplineBasis, regress
from ordsdr.core.search.constants import MOST_CURVED_COLUMNS, RIDGE_PENALTIES, SMOOTHINGS
from ordsdr.evaluation.refitting import HeldOut, Refit, all_columns

CHANCE = "no columns"

_SPLINE_ROWS, _MOST_CENTRES = 4000, 100


@dataclass(frozen=True)
class Result:
    """One method in one order and dimension, with its predictions of the held-out rows."""

    method: str
    order: str
    n_components: int
    predictions: Predictions


@dataclass(frozen=True)
class Fits:
    """One method's fits without each fold, and the ``place`` of one order among their scores."""

    method: str
    order: str
    refits: list[Refit]
    place: int


class PlainModel:
    """Predicts the held-out rows from each fold's scores, or from all the columns."""

    def __init__(self, data: HeldOut, rule: str = "auto") -> None:
        self.data, self.card, self.rule = data, data.card, rule

    def baselines(self) -> list[Result]:
        """Return the results of no reduction, and of ignoring the columns."""
        parts = (all_columns(self.data, split) for split in self.data.splits)
        unreduced = self._picked([self._from_columns(*part) for part in parts])
        return [
            Result(ALL_COLUMNS, "", self.data.n_columns, unreduced),
            Result(CHANCE, "", 0, self.card.as_given.chance),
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
        sizes = dimension_grid(min(available, most or self.data.largest), len(self.card.priors))
        return [
            Result(fits.method, fits.order, size, self._reduced(fits, [size] * len(fits.refits)))
            for size in sizes or [0]
        ]

    def at_best_dimension(self, fits: Fits, *others: Result, most: int | None = None) -> Result:
        """Predict each fold at the dimension, or by one of ``others``, that is best on the rest."""
        curve, truth = [*self.by_dimension(fits, most), *others], self.card.truth
        losses = np.array([row_losses(truth, point.predictions) for point in curve])
        picked = Predictions.picked([point.predictions for point in curve], self.card.picks(losses))
        return replace(curve[np.argmin(losses @ truth.weights)], predictions=picked)

    def _reduced(self, fits: Fits, sizes: Sequence[int]) -> Predictions:
        """Predict each fold from its leading ``sizes[k]`` scores."""
        outputs, size = [], max(*sizes, 1)
        for refit, count in zip(fits.refits, sizes, strict=True):
            train, new = refit.scores[fits.place]
            # A fit that found no direction predicts from a constant.
            known, new = (
                own[:, :count] if own[:, :count].size else np.zeros((len(own), 1))
                for own in (train.X, new)
            )
            mean = np.average(known, axis=0, weights=train.weights)
            sd = np.sqrt(np.average((known - mean) ** 2, axis=0, weights=train.weights))
            scale = np.divide(1.0, sd, out=np.zeros_like(sd), where=sd > 0)
            train, new = replace(train, X=(known - mean) * scale), (new - mean) * scale
            if train.labels is None:
                outputs.append(_regressions(train, new, self._bends(size)))
            else:
                moments = slice_moments(train.X, train.y, len(train.labels), train.weights)
                outputs.append(self._normal_rules(train, moments, new, self._bends(size)))
        return self._picked(outputs)

    def _from_columns(self, train: Sample, new: Matrix) -> np.ndarray:
        """Do the same with no reduction, but with the shrinkage that the reductions get."""
        shrunk = regularize(read_rows(train, SlicePlan()), Method(solve_sir, sees="means"), "auto")
        working, size = shrunk.working, shrunk.working.moments.n_features
        new = project_rows(new, working.mean, working.to_columns(np.eye(size)))
        bends = self._bends(self.data.n_columns) and size <= 2 * MOST_CURVED_COLUMNS
        if train.labels is None:
            return _regressions(replace(train, X=working.coordinates(train.X)), new, bends)
        return self._normal_rules(train, shrunk.moments, new, bends)

    def _normal_rules(
        self, train: Sample, moments: SliceMoments, new: FloatArray, bends: bool
    ) -> np.ndarray:
        """Return log-likelihoods of shape (rules, classes, rows), for every class."""
        blends = {"lda": (0.0,), "qda": (1.0,)}.get(self.rule, BLENDS if bends else (0.0,))
        moments, priors = shrink(moments, 1e-8, 1.0), self.card.priors
        present = pd.Index(self.data.sample.labels).get_indexer(train.labels)
        outputs = np.array([GaussianRule.of(moments, blend)(new).T for blend in blends])
        if self.rule != "auto":  # a rule that was asked for takes its training rows' shares
            outputs += np.log(moments.shares / priors[present])[:, None]
        return among_all_classes(outputs, present, len(priors))

    def _bends(self, n_scores: int = 1) -> bool:
        """Say whether rules may bend. On wide data, training scores fit y too well to show how."""
        n_rows = min(len(split.train) for split in self.data.splits)
        has_room = n_rows > 2 * self.data.n_columns and n_scores <= MOST_CURVED_COLUMNS
        return has_room and self.card.kind != "times"

    def _picked(self, outputs: list[np.ndarray]) -> Predictions:
        """Pick among each fold's outputs, of shape (rules, outputs, rows)."""
        count, card = min(map(len, outputs)), self.card
        joined = np.concatenate([own[:count] for own in outputs], axis=2)
        scales, losses, _ = card.scorer(joined)
        picks, rows = card.picks(losses), np.arange(joined.shape[2])
        if self.rule == "auto" or card.kind != "classes":
            return card.predictions((joined[picks, :, rows] * scales[picks, None]).T)
        likeliest = (joined[0].T + np.log(card.priors)).argmax(axis=1)
        return replace(card.predictions(joined[0]), values=likeliest)

    def _completed(self, own: Predictions) -> Predictions:
        """Give a classifier that has no probabilities those that its predictions bear out."""
        if self.card.kind != "classes" or own.probabilities is not None:
            return own
        votes = 5.0 * (own.values == np.arange(len(self.card.priors))[:, None])
        return replace(self.card.predictions(votes), values=own.values)

    def describe(self) -> list[str]:
        """Say how the rows were held out and predicted."""
        rule = {
            "classes": "LDA",
            "numbers": "ridge regression",
            "times": "ridge regression on the residuals of a Cox model with no columns",
        }[self.card.kind]
        if self.card.kind == "classes" and self.rule != "auto":
            rule = self.rule.upper()
        elif self.card.kind != "times" and self._bends():
            curve = "moved towards QDA" if self.card.kind == "classes" else "or a spline"
            rule += f", {curve} where that helps"
        held_out, *others = self.data.describe()
        plain = (
            f"The plain model, for all the columns and for a method that only reduces, is {rule}."
        )
        return [held_out, plain, *others]


def _regressions(train: Sample, new: FloatArray, bends: bool) -> FloatArray:
    """Fit ridge regressions and splines to centred rows; return (rules, 1, new rows)."""
    X, y, weights = train.X, train.y[:, None], weights_of(train)
    unit = max(weights @ np.square(X).mean(axis=1), 1e-300)
    path = least_squares_path(X, y, weights, unit * np.array(RIDGE_PENALTIES))
    outputs = [rule(new).T for rule in path]
    if bends:
        rows = slice(None, None, -(-len(y) // _SPLINE_ROWS))
        X, y, weights = X[rows], y[rows], weights[rows] / weights[rows].mean()
        # The cubic follows a trend out to the tails, but in many scores it needs more centres.
        for power in (1, 3) if 4 * X.shape[1] + 4 <= min(len(y), _MOST_CENTRES) else (1,):
            basis = SplineBasis.spanning(X, weights, min(25 * X.shape[1], _MOST_CENTRES), power)
            outputs += list(regress(basis, X, y, weights, SMOOTHINGS[:-1])(new).T[:, None])
    return np.array(outputs)
