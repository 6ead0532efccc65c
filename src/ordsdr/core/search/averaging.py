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
_MOST_LINES = 24


class _Member(NamedTuple):
    """An average of entries: their weights, its cost, its position and its dimension."""

    weights: FloatArray
    cost: float
    position: FloatArray
    size: int


def _average(members: Sequence[_Member], diversity: float) -> tuple[_Member, float]:
    """Return the best average of the members, and the value of the objective there."""
    positions = np.array([member.position for member in members])
    positions -= positions[0]
    costs, gram = np.array([member.cost for member in members]), positions @ positions.T
    linear = costs - diversity * gram.diagonal()
    curvature = 2 * diversity * gram + constants.EVENNESS * np.eye(len(gram))
    # A heavy price on the weights' sum, less 1, stands for the constraint.
    price = 1e4 * (curvature.diagonal().max() + np.ptp(linear))
    root = np.linalg.cholesky(curvature + price)
    weights = nnls(root.T, np.linalg.solve(root, price - (linear - linear.min())))[0]
    weights *= weights >= constants.LEAST_WEIGHT * weights.max()
    weights /= weights.sum()
    cost = float(weights @ linear + diversity * weights @ gram @ weights)
    combined = _Member(
        weights @ np.array([member.weights for member in members]),
        cost,
        members[0].position + weights @ positions,
        sum(member.size for member, weight in zip(members, weights, strict=True) if weight),
    )
    return combined, cost + 0.5 * constants.EVENNESS * float(weights @ weights)


class Averager:
    """Finds weights for the entries from their costs, for any number of sets of costs."""

    def __init__(self, entries: Sequence[Entry], scorer: Scorer, nats: float, nested: bool) -> None:
        """``nested`` keeps to screens of one ranking, which use no more columns than the widest."""
        self.entries, self.scorer, self.nats = entries, scorer, nats
        self.groups: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
        for k, entry in enumerate(entries):
            own = entry.candidate
            is_line = own.method == "ridge" or own.rule == "logistic"
            group = self.groups[entry.preparation, own.screen.by if nested else None]
            group["lines" if is_line else (own.method, own.rule)].append(k)
        self.price = constants.AVERAGE_PRICE * np.log(max(scorer.weights.sum(), 2.0))
        self.sizes = np.array([entry.candidate.n_components for entry in entries])
        self.penalties = np.array([entry.candidate.complexity_penalty for entry in entries])
        self._positions: dict[int, FloatArray] = {}

    def _member(self, k: int, cost: float) -> _Member:
        if k not in self._positions:
            position = self.scorer.positions(self.entries[k].outputs[None])[0]
            self._positions[k] = position * np.sqrt(self.nats)
        return _Member(
            1.0 * (np.arange(len(self.entries)) == k), cost, self._positions[k], self.sizes[k]
        )

    def weights(self, losses: FloatArray) -> FloatArray:
        """Return a weight for each entry, given their total losses in nats."""
        costs, options = losses + self.penalties, []
        for families in self.groups.values():
            members = []
            for name, places in families.items():
                best = sorted(places, key=lambda k: round(costs[k], 3))
                if name == "lines":  # a sum of linear rules is one linear rule
                    lines = [self._member(k, costs[k]) for k in best[:_MOST_LINES]]
                    line = _average(lines, constants.LINE_DIVERSITY)[0]
                    members.append(
                        line._replace(
                            size=self.sizes[line.weights > 0].max(),
                            cost=line.cost - (1 - constants.KEEP) * line.weights @ self.penalties,
                        )
                    )
                else:
                    members.append(
                        self._member(
                            best[0], losses[best[0]] + constants.KEEP * self.penalties[best[0]]
                        )
                    )
            whole, value = _average(members, constants.DIVERSITY)
            widest = self.sizes[np.concatenate(list(families.values()))].max()
            options.append((value + self.price * np.log(min(whole.size, widest)), whole.weights))
            options += [
                (own.cost + 0.5 * constants.EVENNESS + self.price * np.log(own.size), own.weights)
                for own in members
            ]
        return min(options, key=lambda option: round(option[0], 3))[1]
