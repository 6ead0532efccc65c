"""Turn the folds' scores into held-out figures with standard errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.core.selection.losses import CVLosses
from ordsdr.evaluation.held_out import Fold, HeldOut, Refit
from ordsdr.evaluation.reference import predict_from_columns, predict_from_scores

Row: TypeAlias = dict[str, Any]

UNREDUCED, CHANCE = "all columns", "no columns"
_ERRORS_TO_BEAT_CHANCE = 2.0


class Scorecard:
    """Judges fits on the held-out rows of ``data``, laid end to end."""

    def __init__(self, data: HeldOut, rule: str = "auto") -> None:
        self.data, self.rule = data, rule
        sample = data.sample
        self.metric = "r2" if sample.labels is None else "error"
        self.n_classes = 0 if sample.labels is None else len(sample.labels)
        self.largest = int(np.clip(self.n_classes + 6, 8, 32))
        # On wide data the training scores fit y too closely to show its spread or curvature.
        self.curved = min(len(fold.train) for fold in data.folds) > 2 * sample.X.shape[1]
        self.weights = np.concatenate([fold.weights for fold in data.folds])
        # Made from all the rows: one from a fold's training rows leans away from its held-out ones.
        y, weights = sample.y, weights_of(sample)
        self.guess = (
            np.bincount(y, weights).argmax() if self.n_classes else np.average(y, 0, weights)
        )
        self.chance = np.concatenate([self._chance(fold) for fold in data.folds])
        self.notes = [self._describe_folds(), self._describe_rule()]

    def _describe_folds(self) -> str:
        data = self.data
        together = "" if data.groups is None else ", with each group in one fold"
        first = " The first response is predicted." if np.shape(data.y)[1:] > (1,) else ""
        return (
            f"{len(data.folds)} folds{together}; every step was fitted again without each, and "
            f"{len(self.weights):,} held-out rows were scored.{first}"
        )

    def _describe_rule(self) -> str:
        if self.metric == "r2":
            rule = "ridge regression" + " or a spline, as the training rows favour" * self.curved
        elif self.rule == "auto":
            rule = "LDA" + ", moved towards QDA as far as the training rows support" * self.curved
        else:
            rule = self.rule.upper()
        return f"Reduced and unreduced rows are predicted by {rule}."

    def _losses(self, fold: Fold, predictions: np.ndarray) -> FloatArray:
        """Score predicted labels or numbers."""
        sample = self.data.sample
        truth = sample.y[fold.held_out]
        if sample.labels is None:
            return (predictions - truth) ** 2
        return (predictions != sample.labels[truth]).astype(np.float64)

    def _decoded_losses(self, fold: Fold, train: Sample, predictions: np.ndarray) -> FloatArray:
        return self._losses(
            fold, predictions if train.labels is None else train.labels[predictions]
        )

    def _chance(self, fold: Fold) -> FloatArray:
        return self._decoded_losses(fold, self.data.sample, np.full(len(fold.held_out), self.guess))

    def _reduced(self, refits: list[Refit], place: int, sizes: Sequence[int]) -> FloatArray:
        """Predict each fold from its leading ``sizes[k]`` scores in the order at ``place``."""
        losses = []
        for fold, refit, size in zip(self.data.folds, refits, sizes, strict=True):
            taught, new = (part[:, :size] for part in refit.scores[place])
            if not taught.shape[1]:
                losses.append(self._chance(fold))
                continue
            train = replace(fold.taught, X=taught)
            predictions = predict_from_scores(train, new, self.rule, self.curved)
            losses.append(self._decoded_losses(fold, train, predictions))
        return np.concatenate(losses)

    def _unreduced(self, fold: Fold) -> FloatArray:
        sample = self.data.sample
        train = sample.take(fold.train)
        predictions = predict_from_columns(train, sample.X[fold.held_out], self.rule, self.curved)
        return self._decoded_losses(fold, train, predictions)

    def _mean(self, values: FloatArray) -> float:
        return float(self.weights @ values / self.weights.sum())

    def _std_error(self, values: FloatArray) -> float:
        """Return that of the mean; where whole groups vary more than their rows imply, theirs."""
        gaps, groups = values - self._mean(values), self.data.groups
        variance = self.weights @ gaps**2
        if groups is not None:
            codes = np.concatenate([groups[fold.held_out] for fold in self.data.folds])
            variance = max(variance, np.square(np.bincount(codes, self.weights * gaps)).sum())
        return float(np.sqrt(variance) / self.weights.sum())

    def _row(
        self, method: str, order: str, size: int, losses: FloatArray, loss: float | None = None
    ) -> Row:
        loss, chance = self._mean(losses) if loss is None else loss, self._mean(self.chance)
        value, error = loss, self._std_error(losses)
        if self.metric == "r2":
            ratio = loss / (chance or 1.0)
            value, error = (
                1 - ratio,
                self._std_error(losses - ratio * self.chance) / (chance or 1.0),
            )
        margin = _ERRORS_TO_BEAT_CHANCE * self._std_error(self.chance - losses)
        return {
            "method": method,
            "order": order,
            "n_components": size,
            self.metric: value,
            "std_error": error,
            "beats_chance": chance - loss > margin + 1e-9 * chance,
        }

    def baselines(self) -> list[Row]:
        """Return the rows for no reduction, and for ignoring X."""
        unreduced = np.concatenate([self._unreduced(fold) for fold in self.data.folds])
        return [
            self._row(UNREDUCED, "", self.data.sample.X.shape[1], unreduced),
            self._row(CHANCE, "", 0, self.chance),
        ]

    def judge(
        self, name: str, model: Any, orders: list[str], refits: list[Refit]
    ) -> tuple[list[Row], list[Row]]:
        """Return a model's row for each order, and its rows for each order and dimension."""
        kept = [refit.n_components for refit in refits]
        typical = sorted(kept)[len(kept) // 2]
        available = min(max(refit.scores[0][0].shape[1] for refit in refits), self.largest)
        sizes = dimension_grid(available, self.n_classes) or [0]
        predictions = [refit.predictions for refit in refits if refit.predictions is not None]
        rows, curves = [], []
        for place, order in enumerate(orders):
            losses = np.array([self._reduced(refits, place, [size] * len(kept)) for size in sizes])
            curves += [self._row(name, order, *point) for point in zip(sizes, losses, strict=True)]
            if predictions:
                own = map(self._losses, self.data.folds, predictions)
                rows.append(self._row(name, order, typical, np.concatenate(list(own))))
            elif model.n_components is not None:
                rows.append(self._row(name, order, typical, self._reduced(refits, place, kept)))
            else:
                rows.append(self._best(name, order, sizes, losses))
        return rows, curves

    def _best(self, name: str, order: str, sizes: list[int], losses: FloatArray) -> Row:
        """Pick a dimension, and allow for the luck of the pick."""
        ledger: CVLosses[int] = CVLosses(self.weights)
        ledger.add(sizes, losses, losses, [0.0] * len(sizes))
        self.notes.append(
            f"Where no dimension was given, the best one up to {self.largest} is shown, with its "
            "figure corrected for having been picked."
        )
        best = ledger.leader()
        loss = max(ledger.bias_corrected_loss(), self._mean(losses[best]))
        return self._row(name, order, sizes[best], losses[best], loss)
