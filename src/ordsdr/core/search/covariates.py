"""Keep rules from predicting the response by the batch that a row came from.

Adjustment takes each batch's mean out of every column, but leaves its spread and its zeros, which
a curved rule can read. So held-out predictions are split in two: the part that the covariates
explain, and the rest. Only the rest is evidence, by its correlation with the rest of y.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.heldout.scorecard import SIGNAL_GAIN
from ordsdr.core.search.trials import Entry, Trials

# In nats: what a curve may owe to the covariates by luck, and what it must else gain over a line.
_LUCK, _CLEAR_LEAD = 1.0, 4.0


@dataclass(frozen=True)
class CovariateCheck:
    """The held-out rows' response, and an orthonormal ``basis`` of their covariates.

    Both are centred, and multiplied by the ``roots`` of the rows' weights.
    """

    truth: FloatArray
    basis: FloatArray
    roots: FloatArray
    priors: FloatArray

    @classmethod
    def of(cls, trials: Trials) -> "CovariateCheck | None":
        """Return None unless the columns were adjusted."""
        if (covariates := trials.preparations.covariates()) is None:
            return None
        card, roots = trials.card, np.sqrt(trials.scorer.weights)[:, None]
        design = _centred(covariates[card.places], roots)
        vectors, sizes, _ = np.linalg.svd(design / (np.abs(design).max(axis=0) + 1e-300), False)
        y = np.eye(len(card.priors))[card.truth.y] if card.kind == "classes" else card.truth.y
        return cls(_centred(y, roots), vectors[:, sizes > 1e-8 * sizes[0]], roots, card.priors)

    def gains(self, outputs: NDArray[np.float32]) -> tuple[float, float]:
        """Return a rule's gain over chance, in nats: through the covariates, and beyond them."""
        values = outputs.T.astype(np.float64)
        if len(self.priors):
            values = softmax(values + np.log(self.priors + 1e-300), axis=1)
        whole, y = _centred(values, self.roots), self.truth
        rest, y_rest = (own - self.basis @ (self.basis.T @ own) for own in (whole, y))
        lengths = [np.linalg.norm(own) + 1e-6 for own in (whole, y, rest, y_rest)]
        through = np.vdot(whole - rest, y) / (lengths[0] * lengths[1])
        beyond = np.vdot(rest, y_rest) / (lengths[2] * lengths[3])
        size = np.vdot(self.roots, self.roots)
        free = size * (1 - self.basis.shape[1] / len(y))
        # A few rows whose label is rare in their batch can carry a correlation by luck.
        products = np.vecdot(rest, y_rest)
        variance = np.sum(products**2 / np.maximum(self.roots[:, 0] ** 2, 1e-300)) + 1e-12
        cautious = max(products.sum(), 0.0) ** 2 / variance / 2
        gain = free * _nats(beyond)
        return size * _nats(through), gain if cautious > _CLEAR_LEAD else min(gain, cautious)


def _centred(values: FloatArray, roots: FloatArray) -> FloatArray:
    return (values - np.average(values, axis=0, weights=roots[:, 0] ** 2)) * roots


def _nats(correlation: float) -> float:
    """Return the log-likelihood that one row gains from a positive correlation."""
    return float(-np.log1p(-(max(correlation, 0.0) ** 2)) / 2)


def without_batch_readers(trials: Trials, entries: list[Entry]) -> list[Entry]:
    """Drop the curves that gain through the covariates, unless they find what lines cannot.

    Beyond the covariates, such a curve must lead the best line by more than it gains through them,
    or by more than all of that line's gain.
    """
    if (check := CovariateCheck.of(trials)) is None:
        return entries
    through, beyond = np.array([check.gains(own.outputs) for own in entries]).T
    is_line = np.array([own.candidate.is_linear for own in entries])
    of_line = beyond[is_line].max(initial=0)
    leads = beyond - of_line > _CLEAR_LEAD + np.minimum(through, of_line)
    return list(compress(entries, is_line | (through <= _LUCK) | leads))


def adds_to_covariates(trials: Trials, outputs: NDArray[np.float32]) -> bool:
    """Say whether held-out outputs show a signal that is not the covariates', if there are any."""
    check = CovariateCheck.of(trials)
    return check is None or check.gains(outputs)[1] > SIGNAL_GAIN
