"""Settle what training rows cannot, such as how far to trust a rule, on the other folds' rows.

With few rows for its columns, a fit predicts its own training rows whatever their response. Each
fold's choice is therefore made on the held-out rows of the other folds, and never on its own.
"""

from collections.abc import Sequence

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.evaluation.metrics import Predictions

_N_FACTORS, _SCALING_STEPS = 24, 8
# Factors are compared on about this many log-likelihoods, but on no fewer rows than the second.
_MOST_NUMBERS, _FEWEST_ROWS = 40_000, 500


class OtherFolds:
    """Chooses among candidates for each fold.

    Parameters
    ----------
    truth : Sample
        The folds' held-out rows, laid end to end, with their indices as ``X``.
    fold : ndarray
        The fold of each of those rows.
    chance : ndarray or float
        The classes' shares, or the mean: the prediction that ignores the columns.
    """

    def __init__(self, truth: Sample, fold: IntArray, chance: FloatArray) -> None:
        self.truth, self.fold, self.chance = truth, fold, chance
        others = np.array([~np.isin(truth.X, truth.X[fold == k]) for k in range(fold[-1] + 1)])
        others[~others.any(axis=1)] = True  # a lone split has only its own rows
        self._weights = others.T * weights_of(truth)[:, None]

    def totals(self, losses: FloatArray, rows: slice = slice(None)) -> FloatArray:
        """Sum losses of shape (candidates, rows) over the other folds: (candidates, folds)."""
        return losses @ self._weights[rows]

    def combine(self, candidates: Sequence[Predictions], chosen: IntArray) -> Predictions:
        """Take each fold's predictions from the candidate that was chosen for it."""
        return Predictions.joined(
            [candidates[c].take(self.fold == k) for k, c in enumerate(chosen)]
        )

    def shrunk(self, values: FloatArray) -> Predictions:
        """Draw predicted numbers towards the mean."""
        factors, gaps = np.linspace(1, 0, _N_FACTORS), values - self.chance
        losses = (self.chance + factors[:, None] * gaps - self.truth.y) ** 2
        return Predictions(self.chance + factors[self.totals(losses).argmin(0)][self.fold] * gaps)

    def calibrated(self, log_likelihoods: FloatArray) -> Predictions:
        """Pick a rule from log-likelihoods of shape (rules, rows, classes), and its temperature."""
        n_rows, n_classes = log_likelihoods.shape[1:]
        rows = slice(None, None, -(-n_rows // max(_MOST_NUMBERS // n_classes, _FEWEST_ROWS)))
        gaps = log_likelihoods.transpose(0, 2, 1).copy()
        gaps -= gaps.max(axis=1, keepdims=True)
        y, factors, priors, losses = self.truth.y[rows], [], [], []
        for rule in gaps[:, :, rows]:
            factors.append(_inverse_temperatures(rule))
            odds = _exp(factors[-1][:, None, None].astype(np.float32) * rule.astype(np.float32))
            priors.append(self._matching_priors(odds, weights_of(self.truth)[rows]))
            own = priors[-1][:, y] * odds[:, y, np.arange(len(y))]
            own /= (priors[-1][:, None] @ odds)[:, 0]
            losses.append(-np.log(self._floored(own, self.chance[y])))
        chosen = self.totals(np.vstack(losses), rows).argmin(axis=0)[self.fold]
        picked = gaps[chosen // _N_FACTORS, :, np.arange(n_rows)]
        joint = np.vstack(priors)[chosen] * _exp(np.ravel(factors)[chosen, None] * picked)
        probabilities = self._floored(joint / joint.sum(axis=1, keepdims=True), self.chance)
        return Predictions(probabilities.argmax(axis=1), probabilities)

    def _matching_priors(self, odds: FloatArray, weights: FloatArray) -> FloatArray:
        """Scale the priors until each class is expected about as often as it occurs.

        ``odds`` has shape (temperatures, classes, rows). No row's own class is looked at.
        """
        shares, weights = (
            part.astype(odds.dtype) for part in (self.chance, weights / weights.sum())
        )
        priors = np.tile(shares, (len(odds), 1))
        for _ in range(_SCALING_STEPS):
            inverse = weights / (priors[:, None] @ odds)
            priors = shares / np.vecdot(odds, inverse)
            priors /= priors.sum(axis=1, keepdims=True)
        return priors

    def _floored(self, probabilities: FloatArray, shares: FloatArray) -> FloatArray:
        """Mix in a little of the classes' shares, so that none is ever ruled out."""
        floor = 1 / (len(self.fold) + 100)
        return (1 - floor) * probabilities + floor * shares


def _exp(logs: FloatArray) -> FloatArray:
    """Exponentiate in place, stopping short of underflow, which is slow and rules a class out."""
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)


def _inverse_temperatures(gaps: FloatArray) -> FloatArray:
    """List factors from one that makes a typical row's odds nearly even, to 2; and then 0."""
    margin = -np.median(np.partition(gaps, -2, axis=0)[-2])
    return np.r_[np.geomspace(0.1 / max(margin, 1), 2, _N_FACTORS - 1), 0]
