"""One fit for each of several responses, so that each gets its own scales and its own smoothing."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.rules.ensemble import SideBySide
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families.metric import Metric
from ordsdr.core.search.families.process import Process
from ordsdr.core.search.families.thresholds import Thresholds
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered

_MOST_RESPONSES = 10


@dataclass(frozen=True)
class Separate(Candidate):
    """``each`` is a candidate that tunes itself, and is fitted to one response at a time."""

    each: Candidate

    method = "columns"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        is_several = not plan.response.is_classes and 1 < plan.response.n_outputs <= _MOST_RESPONSES
        if not (is_several and plan.space.averages):
            return []
        return [
            cls(own.screen, own.n_components, f"{family.__name__.lower()} of each response", own)
            for family in (Metric, Process, Thresholds)
            for own in family.proposals(plan, best)
            if own.screen.count is None
        ]

    def fit(self, training: Training) -> Model:
        block = training.block(self.screen)
        models = [self.each.fit(_alone(training, k)) for k in range(block.response.n_outputs)]
        inputs = [
            (own.widened(len(training.sd))[:, block.columns] / block.factors).T for own in models
        ]
        rule = SideBySide(tuple(inputs), tuple(own.rule for own in models))
        return Model(block.columns, np.diag(block.factors), rule)


@remembered
def _alone(training: Training, k: int) -> Training:
    response = replace(training.response, numbers=training.response.targets[:, [k]])
    return Training(training.X, response, training.final)
