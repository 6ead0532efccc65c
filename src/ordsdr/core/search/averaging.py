"""Average the LDAs that few rows cannot tell apart; a sum of linear rules is one projection."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.search.recipe import Recipe

# A recipe this many nats behind the best gets 1/e of its weight; far smaller weights are dropped.
_TEMPERATURE, _LEAST_WEIGHT = 2.0, 0.05


@dataclass(frozen=True)
class Lines:
    """Linear recipes, their weighted loss on each held-out row, and their log-odds' ranges."""

    recipes: list[Recipe]
    losses: FloatArray
    spreads: FloatArray

    @classmethod
    def of(
        cls,
        recipes: list[Recipe],
        log_likelihoods: NDArray[np.float32],
        losses: NDArray[np.float32],
        weights: FloatArray,
    ) -> "Lines":
        """Measure the ranges, without the labels, from log-likelihoods whose largest is 0."""
        possible = np.where(log_likelihoods > -1e17, log_likelihoods, 0.0)
        spreads = -possible.mean(axis=1) @ weights / weights.sum()
        return cls(recipes, losses * weights, spreads + 1e-12)

    def costs(self, without: slice = slice(0)) -> FloatArray:
        """Return each total loss plus handicap, as if the rows ``without`` were like the rest."""
        rest = np.delete(self.losses, without, axis=1)
        scale = self.losses.shape[1] / max(rest.shape[1], 1)
        return scale * rest.sum(axis=1) + [recipe.handicap for recipe in self.recipes]

    @property
    def best(self) -> Recipe:
        """The first recipe of the lowest cost."""
        return self.recipes[int(np.argmin(self.costs().round(3)))]

    def average(self, without: slice = slice(0)) -> Recipe:
        """Return the recipe that weighs these by their costs, each on a common scale."""
        costs, recipes = self.costs(without), self.recipes
        # Weights fall to 0 without a jump, so that rounding cannot change the rule.
        weights = np.maximum(np.exp((costs.min() - costs) / _TEMPERATURE) - _LEAST_WEIGHT, 0.0)
        weights /= weights.sum()
        factors = weights / self.spreads * np.exp(weights @ np.log(self.spreads))
        kept = np.flatnonzero(weights)
        return replace(
            max((recipes[k] for k in kept), key=lambda recipe: recipe.screen.count or np.inf),
            shrinkage=round(float(weights @ [recipe.shrinkage for recipe in recipes]), 3),
            members=tuple((recipes[k].screen, recipes[k].shrinkage, factors[k]) for k in kept),
        )
