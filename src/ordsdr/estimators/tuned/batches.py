"""A tuned fit of a table that is too large to hold: choose on a sample, and finish on all rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.heldout.folds import N_FOLDS
from ordsdr.core.search.stand_in import AllRows
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.table import Learnt, TrainingTable
from ordsdr.preparation import Columns


class BatchFit:
    """Reads the responses and weights of all rows, and marks a ``share`` as ``is_drawn``."""

    def __init__(self, model: TunedFit, y: Any, weights: FloatArray | None, share: float) -> None:
        self.model, self.y, self.weights = model, y, weights
        self.targets = model._targets(np.empty((len(y), 0)), y, weights)
        self.is_used = np.ones(len(y), bool) if weights is None else weights > 0
        codes = self.targets.codes
        is_drawn = np.random.default_rng(0).random(len(codes)) < share
        # However rare a class is, it is in the sample.
        is_drawn |= pd.Series(codes).groupby(codes).cumcount().to_numpy() < N_FOLDS
        self.is_drawn = self.is_used.copy()
        self.is_drawn[self.is_used] = is_drawn

    def run(self, X: Columns, groups: Any, batches: Iterable[pd.DataFrame]) -> None:
        """Search on the drawn rows X, and then read ``batches``, which hold all the rows."""
        model, is_drawn = self.model, self.is_drawn
        model._forget()
        table = TrainingTable.read(
            model, X, None if self.weights is None else self.weights[is_drawn]
        )
        targets = self.targets.take(np.flatnonzero(is_drawn[self.is_used]), table.rows)
        folds = table.folds(model, targets, self.y[is_drawn], groups)
        preparations = table.preparations(folds)
        assert isinstance(preparations, Learnt)

        def prepared() -> Iterator[FloatArray]:
            """Start only once the search has chosen a preparation."""
            rows = slice(0, 0)
            for batch in batches:
                rows = slice(rows.stop, rows.stop + len(batch))
                yield preparations.of_batch(batch)[self.is_used[rows]]

        all_rows = AllRows(self.targets, prepared(), model._outlying(self.targets))
        with model._threads():
            model._search(folds, targets, preparations, all_rows)
