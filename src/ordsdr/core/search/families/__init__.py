"""The families of candidates. Each is one module, with a record that proposes and fits."""

from collections.abc import Sequence
from itertools import chain, groupby

from ordsdr.core.parallel import side_by_side
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.training import Training


def fit_candidates(training: Training, candidates: Sequence[Candidate]) -> list[Model]:
    """Return a model for each candidate. Neighbours of a family may share their work."""
    groups = [list(own) for _, own in groupby(candidates, lambda own: (type(own), own.screen.by))]
    fitted = side_by_side(
        lambda group: group[0].fit_all(training, group), groups, training.is_large
    )
    return list(chain.from_iterable(fitted))
