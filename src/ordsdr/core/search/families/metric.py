"""A smooth fit of many columns, in the metric that it teaches.

A smooth fit is made, and distances are then stretched along the directions in which it is steep;
this is repeated a few times. It is the recursive feature machine of Radhakrishnan, Beaglehole,
Pandit and Belkin (2024), a close relative of OPG, with a bounded number of centres.
"""

from dataclasses import dataclass

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.core.rules.held import Held, box_around
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.constants import MOST_INDEX_COLUMNS
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import smooth_rule, smooth_slopes
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered


@dataclass(frozen=True)
class Metric(Candidate):
    """A Gaussian process on the leading axes of the learned metric."""

    method = "metric"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        space, is_classes = plan.space, plan.response.is_classes
        found: list[tuple[Screen, int]] = []
        for screen in plan.curve_screen:
            width = plan.width(screen)
            if space.averages:
                found.append((screen, width))
            elif not (is_classes and plan.asked in (1, 2)):  # a network does better, and sooner
                grid = [d for d in dimension_grid(width, 0) if d in (2, 4, width) or d > 7]
                found += [(screen, d) for d in plan.dimensions(screen, grid, width)]
            if is_classes and space.n_components == "auto" and width > 4 and not space.screens:
                # A winding boundary in two columns is lost among idle ones, but for a screen.
                found.append((plan.screen(2), min(2, plan.most)))
            if space.max_features and not space.screens:
                lists = plan.screens("slope", min(plan.most, MOST_INDEX_COLUMNS))
                found += [(own, min(plan.width(own), plan.asked or plan.p)) for own in lists]
        return [cls(screen, d, "process") for screen, d in found]

    def fit(self, training: Training) -> Model:
        block = training.block(self.screen)
        axes = metric_axes(training, self.screen)[: self.n_components]
        scores = block.rows @ axes.T
        scale, rule = smooth_rule(scores, block.response, training.final)
        held = Held(rule, *box_around(scores * scale), block.response.is_classes)
        return Model(block.columns, axes * (scale * block.factors), held)


@remembered
def metric_axes(training: Training, screen: Screen) -> FloatArray:
    """Return the learned metric as directions in the block, by how much the fit varies on each."""
    block = training.block(screen)
    rows, response = block.response.thinned(10_000)
    features, stretch = block.rows[rows], np.eye(len(block.columns))
    for _ in range(1 + response.effort):  # later rounds fit noise
        slopes = smooth_slopes(features @ stretch, response) @ stretch
        squares, axes = np.linalg.eigh(slopes.T @ slopes)
        # A root of the typical slope, and not the slope, keeps weak directions in play.
        stretch = (axes * (np.abs(squares) + 1e-12 * squares[-1] + 1e-100) ** (1 / 3)) @ axes.T
        stretch /= stretch.max()
    scores = features @ stretch
    return signed(np.linalg.eigh(scores.T @ scores)[1].T[::-1] @ stretch)
