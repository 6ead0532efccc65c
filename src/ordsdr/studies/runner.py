"""Run seeded replicates on all cores, and gather their scores in one table."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ordsdr.core.compute.resampling import seeded_map
from ordsdr.errors import held_warnings, warn
from ordsdr.estimators.validation.parameters import check_count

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
    """Tabulate ``count`` replicates, and give each distinct warning of our methods once."""
    check_count("replicates", count)
    task = partial(_recorded, replicate)
    outcomes = seeded_map(task, count, random_state=random_state, n_jobs=n_jobs, title=study)
    for warning in {str(warning): warning for _, held in outcomes for warning in held}.values():
        warn(warning, stacklevel=3)
    rows = [(study, *row[:-1], k, row[-1]) for k, (own, _) in enumerate(outcomes) for row in own]
    return pd.DataFrame(rows, columns=[*cell, "replicate", "score"])


def _recorded(
    replicate: Replicate, _: int, rng: np.random.Generator
) -> tuple[list[Row], list[Warning]]:
    with held_warnings() as held:
        return list(replicate(rng)), held
