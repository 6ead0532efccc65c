"""Run seeded replicates on all cores, and gather their scores in one table."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ordsdr.core.compute.resampling import seeded_map
from ordsdr.estimators.validation.parameters import is_count

CELL = ["study", "n", "method", "order", "d"]

Row: TypeAlias = tuple[Any, ...]
"""What names a cell within its study, followed by one score."""

Replicate: TypeAlias = Callable[[np.random.Generator], Iterable[Row]]


def run_replicates(
    study: str,
    replicate: Replicate,
    count: int,
    random_state: int | None,
    n_jobs: int | None,
    cell: Sequence[str] = CELL,
) -> pd.DataFrame:
    """Tabulate ``count`` replicates, and give each distinct warning of theirs once."""
    if not is_count(count):
        raise ValueError(f"replicates={count!r} is not valid. Use a positive whole number.")
    task = partial(_recorded, replicate)
    outcomes = seeded_map(task, count, random_state=random_state, n_jobs=n_jobs, title=study)
    for message, category in dict.fromkeys(pair for _, said in outcomes for pair in said):
        warnings.warn(message, category, stacklevel=3)
    rows = [(study, *row[:-1], k, row[-1]) for k, (own, _) in enumerate(outcomes) for row in own]
    return pd.DataFrame(rows, columns=[*cell, "replicate", "score"])


def _recorded(
    replicate: Replicate, _: int, rng: np.random.Generator
) -> tuple[list[Row], list[tuple[str, type[Warning]]]]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        rows = list(replicate(rng))
    return rows, [(str(warning.message), warning.category) for warning in caught]
