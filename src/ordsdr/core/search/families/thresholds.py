"""Rules that see each column through ramps, and so place thresholds as trees do."""

from dataclasses import dataclass

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.ramps import GROUP_SIZE, Ramps
from ordsdr.core.rules.affine import Affine, LogLoss, likelihood_path
from ordsdr.core.rules.ensemble import RampRule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families.likelihood import PENALTIES
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import learn_scales, smooth_rule
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered


@dataclass(frozen=True)
class Thresholds(Candidate):
    """A Gaussian process or logistic regression on the ramps. Each column is a direction."""

    penalty: float = np.nan

    method = "columns"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        if not plan.takes_columns or plan.asked or plan.n < 4 * GROUP_SIZE:
            return []
        found: list[Candidate] = []
        for screen in plan.curve_screen:
            if plan.response.is_classes:
                found += [cls(screen, plan.width(screen), "additive", own) for own in PENALTIES]
            found.append(cls(screen, plan.width(screen), "ramps"))
        return found

    def fit(self, training: Training) -> Model:
        block = training.block(self.screen)
        ramps, heights, features = _ramps(training, self.screen)
        rule: Affine | Matern
        if self.rule == "additive":
            rule = _path(training, self.screen)[self.penalty]
        else:
            stretch = learn_scales(features, block.response, ramps.sources)
            scale, rule = smooth_rule(features * stretch, block.response, training.final)
            heights = heights * stretch * scale
        ramp_rule = RampRule(ramps.sources, ramps.lower, ramps.upper, heights, rule)
        return Model(block.columns, np.diag(block.factors), ramp_rule)


@remembered
def _ramps(training: Training, screen: Screen) -> tuple[Ramps, FloatArray, FloatArray]:
    """Return ramps, heights that give those of a column a variance of 1, and their values."""
    rows = training.block(screen).rows
    ramps = Ramps.spanning(rows, np.clip(128 // rows.shape[1], 2, 8))
    features = ramps.features(rows)
    variances = np.bincount(ramps.sources, features.var(axis=0))
    heights = 1 / np.sqrt(variances, dtype=float)[ramps.sources]
    return ramps, heights, features * heights


@remembered
def _path(training: Training, screen: Screen) -> dict[float, Affine]:
    response, features = training.block(screen).response, _ramps(training, screen)[2]
    path = likelihood_path(features, LogLoss(response.codes, response.weights), PENALTIES)
    return dict(zip(PENALTIES, path, strict=True))
