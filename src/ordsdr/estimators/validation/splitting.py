"""Turn the ``cv`` parameter and ``groups`` into the core's folds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from ordsdr.core.data.arrays import IntArray, Matrix
from ordsdr.core.data.containers import on_host
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.weights import check_weights
from ordsdr.core.selection.folds import Folds, given_folds, make_folds
from ordsdr.errors import InputError
from ordsdr.estimators.validation.parameters import invalid, is_count


def check_groups(groups: Any, n_rows: int, sample_weight: ArrayLike | None) -> IntArray | None:
    """Return a code for the group of each row whose weight is not 0."""
    if groups is None:
        return None
    values = np.asarray(on_host(groups))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"groups has shape {values.shape}, but X has {n_rows} rows. Give one group a row."
        )
    codes = pd.factorize(values.ravel())[0]
    if codes.min() < 0:
        raise InputError(f"groups is missing in row {codes.argmin()}. Give every row a group.")
    weights = check_weights(sample_weight, n_rows)
    return codes if weights is None else codes[weights > 0]


def check_folds(
    cv: Any,
    sample: Sample,
    X: Matrix,
    y: Any,
    sample_weight: ArrayLike | None,
    groups: Any,
    repeats: int = 1,
) -> Folds:
    """Split ``sample``, which is X and y without their rows of weight 0."""
    codes = check_groups(groups, len(X), sample_weight)
    if not is_count(repeats) or (repeats > 1 and not is_count(cv)):
        raise invalid("repeats", repeats, "a count, with a number of folds")
    if is_count(cv, 2):
        return make_folds(sample, int(cv), codes, repeats)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        allowed = "a number of folds from 2, a splitter, or a list of (train, test) indices"
        raise invalid("cv", cv, allowed)
    weights = check_weights(sample_weight, len(X))
    kept = np.ones(len(X), bool) if weights is None else weights > 0
    places = np.where(kept, np.cumsum(kept) - 1, -1)
    splits = [
        (places[train][kept[train]], places[test][kept[test]])
        for train, test in check_cv(cv).split(X, np.ravel(on_host(y)), on_host(groups))
    ]
    return given_folds(sample, splits, codes)
