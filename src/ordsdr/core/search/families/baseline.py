"""Lines beside a baseline: columns, such as clinical ones, that are never screened or penalised.

The baseline gets its own linear, logistic or Cox regression. It is then regressed out of the other
columns, and any penalised line is fitted to what is left of those. As the two parts are
uncorrelated, their outputs add up; for numbers, that is exactly ridge with the baseline spared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.rules.affine import Affine
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families import fit_candidates
from ordsdr.core.search.families.likelihood import Likelihood
from ordsdr.core.search.families.ridge import Ridge
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered, select
from ordsdr.errors import InputError, Setting

# Only enough to keep the slopes finite where columns repeat each other, or separate the classes.
_LINEAR_PENALTY, _LIKELIHOOD_PENALTY = 1e-8, 0.05
# What is left of a column below this share of its standard deviation is rounding error.
_EXPLAINED = 1e-6


class Parts(NamedTuple):
    """The baseline's ``columns`` and ``line``; the ``slopes`` of X on it, and any ``rest``."""

    columns: IntArray
    line: Model
    slopes: FloatArray
    rest: Training | None


@remembered
def split_off(training: Training, baseline: tuple[int, ...]) -> Parts:
    """Regress the columns on those made from the user's ``baseline``; for classes, within each."""
    response = training.response
    columns = np.flatnonzero(np.isin(training.sources, baseline))
    rest = np.asarray(training.X, dtype=np.float64) - training.mean
    centred, factors = rest[:, columns], training.factors[columns]
    within = centred - training.offsets[:, columns][response.codes] * response.is_classes
    roots = np.sqrt(response.shares)
    solver = np.linalg.pinv(within * factors * roots[:, None], 1e-6) * roots * factors[:, None]
    slopes = solver @ rest
    rest -= centred @ slopes
    rest[:, columns] = 0.0
    rest[:, np.abs(rest).max(axis=0) <= _EXPLAINED * training.sd] = 0.0
    others = Training(rest, response, training.final) if rest.any() else None
    return Parts(columns, _own_line(training, columns), slopes, others)


def _own_line(training: Training, columns: IntArray) -> Model:
    """Fit the baseline alone; in a fold where it is constant, it predicts the mean."""
    response = training.response
    slopes = np.zeros((response.n_outputs, len(columns)))
    if not training.sd[columns].any():
        return Model(columns, slopes, Affine(_mean_of(training) * (not response.is_classes)))
    candidate: Candidate = Ridge(Screen(), 1, "line", _LINEAR_PENALTY)
    if response.is_classes or response.survival is not None:
        candidate = Likelihood(Screen(), 1, "", _LIKELIHOOD_PENALTY, (_LIKELIHOOD_PENALTY,))
    line = candidate.fit(Training(select(training.X, columns), response, training.final))
    slopes[:, line.columns] = line.directions
    return Model(columns, slopes, line.rule)


def _mean_of(training: Training) -> FloatArray:
    return training.response.shares @ training.response.targets


@dataclass(frozen=True)
class WithBaseline(Candidate):
    """The line of the user's ``baseline`` columns, plus any ``added`` line of the others."""

    baseline: tuple[int, ...]
    added: Candidate | None

    method = "ridge"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        """List the baseline alone, and then with each line; the ``plan`` is that of the rest."""
        response, baseline = plan.response, plan.space.baseline
        size = response.n_outputs - response.is_classes
        if (plan.asked or size) < size:
            raise InputError(
                "With ",
                Setting("baseline"),
                f" the model has a direction for each of {size} contrasts or responses. Raise ",
                Setting("n_components"),
                ", or leave it open.",
            )
        rule = "logistic" if response.is_classes else "cox" if response.survival else "line"
        lines = [*Ridge.proposals(plan, best), *Likelihood.proposals(plan, best)]
        return [
            cls(Screen(0, plan.by_mean), size, rule, baseline, None),
            *(cls(own.screen, size, own.rule, baseline, own) for own in lines),
        ]

    @property
    def penalty(self) -> float:
        """That on the other columns."""
        return getattr(self.added, "penalty", np.inf)

    def fit(self, training: Training) -> Model:
        return self.fit_all(training, [self])[0]

    @classmethod
    def fit_all(cls, training: Training, candidates: Sequence[Self]) -> list[Model]:
        parts = split_off(training, candidates[0].baseline)
        alone, added = parts.line, [own.added for own in candidates if own.added]
        if parts.rest is None:
            return [alone] * len(candidates)
        models = dict(zip(added, fit_candidates(parts.rest, added), strict=True))
        shared: dict[int, IntArray] = {}  # models with the same columns are scored together

        def joined(other: Model) -> Model:
            assert isinstance(other.rule, Affine)
            assert isinstance(alone.rule, Affine)
            columns = shared.setdefault(id(other.columns), np.r_[parts.columns, other.columns])
            own = alone.directions - other.directions @ parts.slopes[:, other.columns].T
            twice = 0.0 if training.response.is_classes else _mean_of(training)
            rule = Affine(alone.rule.intercept + other.rule.intercept - twice)
            return Model(columns, np.c_[own, other.directions], rule)

        return [joined(models[own.added]) if own.added else alone for own in candidates]
