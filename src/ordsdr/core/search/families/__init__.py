"""Fit candidates to training rows: one module for each source of directions."""

from collections.abc import Callable, Sequence
from itertools import chain, groupby

from ordsdr.core.parallel import side_by_side
from ordsdr.core.search.candidate import Candidate, Model, Source
from ordsdr.core.search.families.curves import fit_columns, fit_metric
from ordsdr.core.search.families.index import fit_index
from ordsdr.core.search.families.moments import fit_moments
from ordsdr.core.search.families.ridge import fit_ridge
from ordsdr.core.search.training import Training

_ONE_AT_A_TIME: dict[Source, Callable[[Training, Candidate], Model]] = {
    "moments": fit_moments,
    "index": fit_index,
    "metric": fit_metric,
    "columns": fit_columns,
}


def fit_candidates(training: Training, candidates: Sequence[Candidate]) -> list[Model]:
    """Return a model for each candidate. Neighbours of ridge share their passes over the rows."""
    groups = [list(own) for _, own in groupby(candidates, lambda own: (own.method, own.screen.by))]

    def fit(group: list[Candidate]) -> list[Model]:
        if group[0].method == "ridge":
            return fit_ridge(training, group)
        return [_ONE_AT_A_TIME[own.method](training, own) for own in group]

    return list(chain.from_iterable(side_by_side(fit, groups, training.is_large)))
