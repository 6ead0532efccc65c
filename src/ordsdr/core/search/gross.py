"""Tell a gross response, such as a slip of the keyboard, from an extreme one that X explains."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.heldout.folds import N_FOLDS, Folds, thin
from ordsdr.core.search.response import Targets
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.stages import search
from ordsdr.core.search.trials import Preparations, Trials

_ORDINARY_ROWS = 3000


def gross_rows(folds: Folds, targets: Targets, preparations: Preparations) -> NDArray[np.bool_]:
    """Flag those of the folds' outlying rows that a fit without them does not see coming.

    The response is put on a scale that turns logarithmic far out, where no one row decides a fit.
    A row is explained if its held-out prediction there gets at least half way to it.
    """
    is_outlying, is_gross = folds.is_outlying, np.zeros(len(folds.rows), bool)
    if targets.values is None or not is_outlying.any():
        return is_gross
    values, response = targets.values[folds.rows], targets.response(folds)
    if not (spread := values[~is_outlying].std(axis=0)).all():
        return is_gross
    tamed = np.arcsinh((values - np.median(values, axis=0)) / (3 * spread))

    ordinary = np.flatnonzero(~is_outlying)
    rows = np.r_[
        ordinary[thin(response.codes[ordinary], _ORDINARY_ROWS)[0]], np.flatnonzero(is_outlying)
    ]
    codes = (np.arange(len(rows)) if folds.groups is None else folds.groups[rows]) % N_FOLDS
    splits = [(np.sort(rows[codes != k]), np.sort(rows[codes == k])) for k in np.unique(codes)]
    shuffled, scale = replace(folds, splits=splits, time=None), tamed[rows].std(axis=0)
    trials = Trials(
        shuffled, replace(response, numbers=tamed / scale), preparations, None, len(rows)
    )
    places = trials.card.places
    predicted = search(trials, SearchSpace(), lambda _: None).outputs.T * scale

    misses = np.abs(tamed[places] - predicted) > np.abs(tamed[places]) / 2
    is_beyond = np.abs(tamed[places]) > np.abs(tamed[~is_outlying]).max(axis=0)
    is_gross[places] = (misses & is_beyond).any(axis=1)
    # A slice that has no other rows is no accident.
    return is_gross & np.isin(response.codes, response.codes[~is_gross])
