"""Weigh candidates into an average that does better than any of them.

The loss of an average is the average of its members' losses, less their spread about it (Krogh and
Vedelsby, 1995): exactly so for squared error, and nearly so for log-loss. The weights minimise
that, with a little less credit for the spread and a pull towards equal weights.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.search import constants
from ordsdr.core.search.trials import Entry
from ordsdr.core.selection.scorers import Scorer

# Of the linear candidates, only so many of the best are averaged.
_MOST_LINES = 16


class _Member(NamedTuple):
    """An average of entries: their weights, and its loss, penalty, position and dimension."""

    weights: FloatArray
    loss: float
    penalty: float
    position: FloatArray
    size: int


def _average(members: Sequence[_Member]) -> _Member:
    """Return the best average of the members."""
    each, losses, penalties, positions, sizes = map(np.array, zip(*members, strict=True))
    gram = (positions - positions[0]) @ (positions - positions[0]).T
    linear = losses + penalties - constants.DIVERSITY * gram.diagonal()
    curvature = 2 * constants.DIVERSITY * gram + constants.EVENNESS * np.eye(len(gram))
    # A heavy price on the weights' sum, less 1, stands for the constraint.
    price = 1e4 * (curvature.diagonal().max() + np.ptp(linear))
    root = np.linalg.cholesky(curvature + price)
    weights = nnls(root.T, np.linalg.solve(root, price - (linear - linear.min())))[0]
    weights *= weights >= constants.LEAST_WEIGHT * weights.max()
    weights /= weights.sum()
    loss = weights @ (losses - gram.diagonal()) + weights @ gram @ weights
    return _Member(
        weights @ each, loss, weights @ penalties, weights @ positions, sizes @ (weights > 0)
    )


class Averager:
    """Finds weights for entries of one preparation, from any number of sets of their losses.

    The best entry of each kind takes part. Linear rules add up to one linear rule, so the good
    ones among them take part as one. One small model is taken instead if it does about as
    well, or if the average would have more than ``most`` directions.
    """

    def __init__(self, entries: Sequence[Entry], scorer: Scorer, nats: float, most: float) -> None:
        self.entries, self.scorer, self.nats, self.most = entries, scorer, nats, most
        self.penalties = np.array([entry.complexity_penalty for entry in entries])
        self.sizes = np.array([entry.candidate.n_components for entry in entries])
        self.kinds: dict[object, list[int]] = defaultdict(list)
        for k, own in enumerate(entry.candidate for entry in entries):
            self.kinds["lines" if own.is_line else (own.method, own.rule)].append(k)
        self._positions: dict[int, FloatArray] = {}

    def _member(self, k: int, loss: float) -> _Member:
        entry = self.entries[k]
        if k not in self._positions:
            self._positions[k] = self.scorer.positions(entry.outputs[None])[0] * np.sqrt(self.nats)
        alone = 1.0 * (np.arange(len(self.entries)) == k)
        return _Member(alone, loss, self.penalties[k], self._positions[k], self.sizes[k])

    def weights(self, losses: FloatArray) -> FloatArray:
        """Return a weight for each entry, given their total losses in nats."""
        costs = (losses + self.penalties).round(3)
        ranked = {kind: sorted(own, key=costs.__getitem__) for kind, own in self.kinds.items()}
        lines = [self._member(k, losses[k]) for k in ranked.pop("lines", [])[:_MOST_LINES]]
        line = [_average(lines)._replace(size=max(own.size for own in lines))] if lines else []
        members = line + [self._member(own[0], losses[own[0]]) for own in ranked.values()]
        whole = _average([member._replace(penalty=0.0) for member in members])

        most = self.most if whole.size > self.most else min(whole.size, self.sizes.max() + 1) / 2
        small = [k for own in ranked.values() for k in own if self.sizes[k] <= most]
        fewer = line + [
            self._member(k, losses[k]) for k in sorted(small, key=costs.__getitem__)[:1]
        ]
        if whole.size > self.most and fewer:
            return min(fewer, key=lambda own: round(own.loss + own.penalty, 3)).weights
        trust = np.clip(np.log(self.scorer.weights.sum() / constants.ROWS_TO_TRUST_ONE), -1, 1)
        for one in sorted(fewer, key=lambda own: own.size):
            error = np.sqrt(2) * np.linalg.norm(one.position - whole.position)  # of the gap in loss
            if one.loss <= whole.loss + trust * (error + constants.CURVE_PRICE):
                return one.weights
        return whole.weights
