"""Fit a model to a table that is read in batches, and of which only a sample is ever held."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from ordsdr.cli.messages import note
from ordsdr.cli.models import for_columns
from ordsdr.core.compute.memory import require_memory
from ordsdr.core.compute.threads import one_blas_thread
from ordsdr.core.data.arrays import FloatArray
from ordsdr.errors import held_warnings
from ordsdr.estimators.predictors.batches import BatchFit
from ordsdr.io.datasets.dataset import Dataset, batches, concatenate
from ordsdr.io.datasets.plan import ColumnPlan
from ordsdr.progress import progress_bar

# A named method's preparation is learnt from a random sample of this many cells, and a tuned fit
# searches on one of that many; but each gets at least so many rows.
_SAMPLE_CELLS, _TUNING_CELLS, _SAMPLE_ROWS = 2**22, 2**25, 20_000
# Exact slices need the whole response in memory, at about 30 bytes a row.
_MOST_RESPONSES = 2**24
_MOST_THREADS = 4


class Streamed(NamedTuple):
    """A fitted model, a sample of its rows, the number of them all, and what was done."""

    model: Any
    sample: Dataset
    n_rows: int
    notes: list[str]


def read_responses(plan: ColumnPlan) -> Dataset:
    """Read every row's response, weight and group, and none of its predictors."""
    job = f"Holding the response of about {plan.table.n_rows:,} rows"
    require_memory(12 * plan.table.n_rows * len(plan.targets), job, "Use --method sir or dr.")
    with progress_bar("Reading the target") as progress:
        parts = [replace(p, X=pd.DataFrame()) for p in batches(plan, progress, with_X=False)]
    return concatenate(parts)


def stream_tuned(model: Pipeline, responses: Dataset) -> Streamed:
    """Read the table twice: for the sample that the search runs on, and to finish on all rows."""
    plan, notes = responses.plan, responses.notes()
    fit = BatchFit(model[-1], responses.y, responses.weights, _share(plan, _TUNING_CELLS))
    drawn = responses.others.index[fit.is_drawn]
    notes.append(
        f"Read in batches. The search runs on {len(drawn):,} random rows. The ranking, and any "
        "ridge, LDA or QDA rule that it chooses, come from all the rows."
    )
    note(*notes)
    with progress_bar("Sampling") as progress:
        parts = batches(plan, progress)
        sample = concatenate([part.take(drawn.get_indexer(part.X.index) >= 0) for part in parts])
    estimator = for_columns(model, sample)
    fit.run(sample.X, sample.groups, (part.X for part in batches(plan)))
    return Streamed(estimator, sample, len(responses), notes)


def stream_named(model: Pipeline, plan: ColumnPlan) -> Streamed:
    """Take the moments while drawing a sample; again if the sample shows that cells need work."""
    preparer, estimator = model
    slice_notes, first = _fix_slices(estimator, plan), _FirstPass(plan)
    with progress_bar("Reading in batches") as progress:
        shards = _accumulate(estimator, first.plain_parts(progress), pd.DataFrame.to_numpy)
    sample = concatenate(first.sample)
    notes = sample.notes(is_sample=len(sample) < first.n_rows) + slice_notes
    note(*notes)
    with held_warnings():  # The second pass meets the same cells.
        for_columns(model, sample)[0].fit(sample.X, sample_weight=sample.weights)
        is_done = first.is_unchanged_by(preparer)
    if not is_done:
        with progress_bar("Fitting in batches") as progress:
            shards = _accumulate(estimator, batches(plan, progress), preparer.transform)
    estimator = shards[0].merge(*shards[1:]) if shards else estimator
    estimator.summary()  # The directions are found, and any refusal raised, when first asked for.
    return Streamed(make_pipeline(preparer, estimator), sample, first.n_rows, notes)


def _share(plan: ColumnPlan, cells: int) -> float:
    return max(cells / len(plan.predictors), _SAMPLE_ROWS) / plan.table.n_rows


def _fix_slices(estimator: Any, plan: ColumnPlan) -> list[str]:
    """Cut a numeric response as a fit in memory would, or say that it is too long for that."""
    if not plan.targets[0].is_numeric or estimator.response == "categorical":
        return []
    if plan.table.n_rows > _MOST_RESPONSES:
        return [f"With over {_MOST_RESPONSES:,} rows, slices are cut at approximate quantiles."]
    whole = read_responses(plan)
    whole.notes()  # refuses a response of no use
    estimator.set_params(**estimator._exact_slices(whole.y, whole.weights))
    return []


class _FirstPass:
    """Draws a random sample, and keeps each column's extremes while all cells are numbers."""

    def __init__(self, plan: ColumnPlan) -> None:
        self.plan, self.n_rows, self.is_plain = plan, 0, True
        self.sample: list[Dataset] = []
        self.extremes: list[FloatArray] = []

    def plain_parts(self, progress: Any) -> Iterator[Dataset]:
        """Read the whole table, and give its batches up to the first with text or a gap."""
        rng, share = np.random.default_rng(0), _share(self.plan, _SAMPLE_CELLS)
        for part in batches(self.plan, progress):
            self.sample.append(part.take(rng.random(len(part)) < share))
            self.n_rows += len(part)
            self.is_plain &= all(dtype.kind == "f" for dtype in part.X.dtypes)
            if self.is_plain and len(part):
                X = part.X.to_numpy()
                self.extremes += [X.min(axis=0), X.max(axis=0)]
                self.is_plain = not np.isnan(self.extremes[-1]).any()
                if self.is_plain:
                    yield part

    def is_unchanged_by(self, preparer: Any) -> bool:
        """Say whether a fitted preparer would pass every row on as it is."""
        if not (self.is_plain and preparer.preparation_.is_identity):
            return False
        extremes = pd.DataFrame(self.extremes, columns=self.sample[0].X.columns)
        return np.array_equal(preparer.transform(extremes), self.extremes)


def _accumulate(estimator: Any, parts: Iterable[Dataset], prepare: Any) -> list[Any]:
    """Deal the batches in turn to a few models, a thread each, and return those that got any."""

    def add(shard: Any, part: Dataset) -> None:
        shard.partial_fit(prepare(part.X), part.y, part.weights)

    shards = [clone(estimator) for _ in range(min(pl.thread_pool_size(), _MOST_THREADS))]
    running: deque[Future[None]] = deque()
    # Idle BLAS threads spin, which would take the cores that the file is decoded on.
    with one_blas_thread(), ThreadPoolExecutor(len(shards)) as pool:
        for part, shard in zip(filter(len, parts), cycle(shards)):
            if len(running) == len(shards):
                running.popleft().result()
            running.append(pool.submit(add, shard, part))
        for future in running:
            future.result()
    return [shard for shard in shards if shard.__sklearn_is_fitted__()]
