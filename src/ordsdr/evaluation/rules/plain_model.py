"""Predict the held-out rows from each fold's scores, or from all the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.evaluation.folds.refitting import Refit, all_columns
from ordsdr.evaluation.metrics import Predictions
from ordsdr.evaluation.rules.reference import predict_from_columns, predict_from_scores
from ordsdr.evaluation.scorecard import CHANCE, UNREDUCED, Result, Scorecard

# With more columns or scores than this, a rule stays linear unless QDA is asked for.
_MOST_CURVED_COLUMNS = 256
# The log-likelihood of a class that a fold's training rows lack.
_UNSEEN = -1e18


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
