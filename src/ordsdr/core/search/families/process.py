"""A Gaussian process with a learnt scale for each column, for small and middling tables."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.rules.held import Held, box_around
from ordsdr.core.rules.matern import Prior, learn_prior, warped
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.constants import FEW_ROWS, MOST_INDEX_COLUMNS
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import fit_process, n_centres
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered


@dataclass(frozen=True)
class Process(Candidate):
    """The process on the columns along which it varies most, each of which is a direction."""

    method = "columns"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        if plan.is_large or plan.response.is_classes or not plan.takes_columns:
            return []
        found: list[Candidate] = []
        for screen in plan.curve_screen:
            if (width := plan.width(screen)) <= MOST_INDEX_COLUMNS:
                grid = [width] if plan.space.averages else [2, 3, 5, 8, width]
                found += [cls(screen, d, "process") for d in plan.dimensions(screen, grid, width)]
        return found

    def fit(self, training: Training) -> Model:
        block, (prior, ranked) = training.block(self.screen), _prior(training, self.screen)
        assert prior.warp is not None
        kept, response = ranked[: self.n_components], block.response
        prior, scores = replace(prior, warp=prior.warp[:, kept]), block.rows[:, kept]
        # A bend is exponential, so far values are drawn in before they meet it.
        box = box_around(scores)
        count = min(n_centres(5, training.final), 4 * len(scores))
        rule = fit_process(prior, scores.clip(*box), response, count)
        return Model(
            block.columns[kept], np.diag(block.factors[kept]), Held(rule, *box, is_classes=False)
        )


@remembered
def _prior(training: Training, screen: Screen) -> tuple[Prior, IntArray]:
    """Return the likeliest prior, and the block's columns by how much a shuffle changes its fit."""
    block = training.block(screen)
    rows, response = block.response.thinned(FEW_ROWS * (1 + training.final))
    X = block.rows[rows].clip(*box_around(block.rows))
    prior = learn_prior(X, response.targets, response.weights)
    rule = prior.fit(X, response.targets, response.weights, warped(X, prior.warp))
    fitted, others = rule(X), np.random.default_rng(0).permutation(X)
    changes = [np.var(rule(np.where(own, others, X)) - fitted) for own in np.eye(X.shape[1])]
    return prior, np.argsort(-np.array(changes), kind="stable")
