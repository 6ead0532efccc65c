"""Fit candidates to training rows: one module for each source of directions."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import groupby

from ordsdr.core.parallel import one_blas_thread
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
    models: list[Model] = []
    for (method, _), group in groupby(candidates, lambda own: (own.method, own.screen.by)):
        if method == "ridge":
            models += fit_ridge(training, list(group))
            continue
        # The curved fits take turns with NumPy's and SciPy's BLAS, whose threads would fight.
        with nullcontext() if method == "moments" else one_blas_thread():
            models += [_ONE_AT_A_TIME[method](training, own) for own in group]
    return models
