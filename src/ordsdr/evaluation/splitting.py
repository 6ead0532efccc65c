"""The folds of a comparison: repeated, and traced back to each of the user's rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.copies import distinct_rows
from ordsdr.core.data.sample import Sample
from ordsdr.core.selection.folds import Folds, make_folds


def repeated(folds: Folds, groups: IntArray | None, repeats: int) -> Folds:
    """Add further splits of the same distinct rows, each time dealt in another order."""
    splits = list(folds.splits)
    for seed in range(1, repeats):
        noise = np.random.default_rng(seed).normal(size=(len(folds.sample.y), 1))
        other = make_folds(replace(folds.sample, X=noise), len(folds.splits), groups)
        rows: Any = other.rows
        splits += [(rows[train], rows[held_out]) for train, held_out in other.splits]
    return replace(folds, splits=splits)


def places_among(kept: IntArray, sample: Sample, groups: IntArray | None) -> IntArray:
    """Return where each row of a sample, or the copy that stands for it, is among rows ``kept``."""
    n_rows = len(sample.y)
    kinds = np.arange(n_rows)
    if len(np.unique(kept)) < n_rows:
        # With a group of its own, no row is merged, but its copies are still listed next to it.
        counted = replace(sample, weighting="relative")
        listed = distinct_rows(counted, kinds if groups is None else groups * n_rows + kinds)[0]
        copies = distinct_rows(counted, groups)[2].astype(np.intp)
        kinds[listed] = np.repeat(np.arange(len(copies)), copies)
    places = np.empty(n_rows, np.intp)
    places[kinds[kept]] = np.arange(len(kept))
    return places[kinds]
