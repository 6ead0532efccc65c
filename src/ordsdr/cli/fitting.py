"""Build a model from a command's options, and fit it to a table.

A large table is read in batches, of which only a sample is ever held.
"""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import cycle
from typing import Any

import click
import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ordsdr.cli.messages import note, spell
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.memory import require_memory
from ordsdr.core.parallel import one_blas_thread
from ordsdr.errors import Setting, held_warnings
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.batches import BatchFit
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation.models import first_response, last_step, steps_of
from ordsdr.io.datasets.dataset import Dataset, batches, concatenate, load
from ordsdr.io.datasets.files import Encoding
from ordsdr.io.datasets.parsing import encoded_width, is_sparse
from ordsdr.io.datasets.plan import ColumnPlan, Roles
from ordsdr.io.table import LARGE_CELLS
from ordsdr.preparation import Preparer
from ordsdr.progress import progress_bar
from ordsdr.registry import estimator_class
from ordsdr.wording import quoted

PARTIAL = {"sir": "partial-sir", "save": "partial-save"}
# The parameters of the Preparer that --set reaches.
_PREPARING = ("skew", "counts", "outliers")

# A named method's preparation is learnt from a random sample of this many cells, and a tuned fit
# searches on one of that many; but each gets at least so many rows.
_SAMPLE_CELLS, _TUNING_CELLS, _SAMPLE_ROWS = 2**22, 2**25, 20_000
# Exact slices need the whole response in memory, at about 30 bytes a row.
_MOST_RESPONSES = 2**24
_MOST_THREADS = 4


@dataclass(frozen=True)
class Tuning:
    """The options that set an estimator's parameters; None leaves its default."""

    n_components: Any
    n_slices: int | str | None
    shrinkage: float | str | None
    standardize: bool | None
    order: str | None = None
    max_features: int | str | None = None
    splines: bool | None = None
    seed: int = 0
    settings: tuple[str, ...] = ()

    def parameters(self) -> dict[str, Any]:
        """Give the parameters that have an option of their own and were set."""
        others = ("seed", "settings")
        return {k: v for k, v in vars(self).items() if k not in others and v is not None}


def default_method(tuning: Tuning, roles: Roles) -> str:
    """Give ``auto``, or with a note the method that an option calls for."""
    given = [name for name, value in tuning.parameters().items() if value != "auto"]
    given += [setting.partition("=")[0] for setting in tuning.settings]
    if roles.by:
        given.append("by")

    def lacks(method: str) -> list[str]:
        known = {*estimator_class(method)().get_params(), *_PREPARING}
        return [name for name in given if name not in known]

    if not (foreign := lacks("auto")):
        return "auto"
    # Where none takes them all, the default's refusal lists what it does take.
    method = "sir" if roles.by else next((m for m in ("dr", "classifier") if not lacks(m)), "auto")
    if method != "auto":
        option = spell(Setting(foreign[-1]))
        note(f"Using --method {method}, since {option} does not apply to auto.")
    return method


def make_model(method: str, tuning: Tuning, roles: Roles, strict: bool = True) -> Pipeline:
    """Build a method's two steps; an option that it lacks is refused only if ``strict``."""
    if roles.by:
        method = PARTIAL.get(method, method)
        if method not in PARTIAL.values():
            raise click.UsageError(f"--by works with --method sir or save, not {method}.")
    elif method in PARTIAL.values():
        raise click.UsageError(f"{method} needs --by COLUMN, the groups to leave unreduced.")
    model = make_pipeline(Preparer(), estimator_class(method)())
    if isinstance(model[-1], TunedFit):
        model[0].set_params(skew="auto")
    elif strict and roles.baseline:
        raise click.UsageError(f"--baseline does not apply to the method {method}.")
    known, given = [*model[-1].get_params(), *_PREPARING], tuning.parameters()
    for name, value in given.items():
        if strict and name not in known and (value != "auto" or name == "max_features"):
            raise click.UsageError(f"{spell(Setting(name))} does not apply to the method {method}.")
    given |= {"response": roles.response, "weighting": roles.weighting, "random_state": tuning.seed}
    for name, equals, text in (setting.partition("=") for setting in tuning.settings):
        if not equals or name not in known:
            raise click.UsageError(
                f"--set takes NAME=VALUE, and the names for {method} are {', '.join(known)}."
            )
        given[name] = _literal(text)
    for step in model:
        step.set_params(**{name: given[name] for name in given.keys() & step.get_params()})
    return model


def preparer_for(data: Dataset) -> Preparer:
    """Make the preparer that the roles of the columns ask for."""
    return Preparer(**asdict(data.options))


def for_columns(model: Pipeline, data: Dataset) -> Any:
    """Tell a model which of the table's columns the options named, and return the one to fit."""
    preparer, estimator, given = model[0], model[-1], data.options
    preparer.set_params(keep=given.keep, day_first=given.day_first)
    if "prepare" in estimator.get_params():
        is_default = preparer.get_params() == Preparer(skew="auto").get_params()
        estimator.set_params(time=data.plan.roles.time_setting, baseline=given.baseline)
        return estimator.set_params(prepare="auto" if is_default else preparer, adjust=given.adjust)
    preparer.set_params(adjust=given.adjust, baseline=given.baseline, weighting=given.weighting)
    if by := data.plan.roles.by:
        preparer.set_output(transform="pandas")
        estimator.set_params(by=list(by))
    return model


def _literal(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


@dataclass(frozen=True)
class TableFit:
    """A model fitted to ``n_rows`` rows; after a fit in batches, ``data`` is a sample of them."""

    model: BaseEstimator
    data: Dataset
    n_rows: int
    notes: list[str]

    @property
    def encoding(self) -> Encoding:
        """How the file was written, and which of its columns the model needs."""
        return Encoding.of(self.data.plan).for_model(self.model)


def read_responses(plan: ColumnPlan) -> Dataset:
    """Read every row's response, weight and group, and none of its predictors."""
    job = f"Holding the response of about {plan.table.n_rows:,} rows"
    require_memory(12 * plan.table.n_rows * len(plan.targets), job, "Use --method sir or dr.")
    with progress_bar("Reading the target") as progress:
        parts = [replace(p, X=pd.DataFrame()) for p in batches(plan, progress, with_X=False)]
    return concatenate(parts)


def stream_tuned(model: Pipeline, responses: Dataset) -> TableFit:
    """Read the table twice: for the sample that the search runs on, and to finish on all rows."""
    plan, notes = responses.plan, _said(responses.notes())
    fit = BatchFit(model[-1], responses.y, responses.weights, _share(plan, _TUNING_CELLS))
    drawn = responses.others.index[fit.is_drawn]
    how = (
        f"Read in batches. The search runs on {len(drawn):,} random rows. The ranking, and any "
        "ridge, LDA or QDA rule that it chooses, come from all the rows."
    )
    with progress_bar("Sampling") as progress:
        parts = batches(plan, progress)
        sample = concatenate([part.take(drawn.get_indexer(part.X.index) >= 0) for part in parts])
    notes += _said([how, *sample.column_notes()])
    estimator = for_columns(model, sample)
    fit.run(sample.columns, sample.groups, (part.X for part in batches(plan)))
    return TableFit(estimator, sample, len(responses), notes)


def stream_named(model: Pipeline, plan: ColumnPlan) -> TableFit:
    """Take the moments while drawing a sample; again if the sample shows that cells need work."""
    preparer, estimator = model
    slice_notes, first = _fix_slices(estimator, plan), _FirstPass(plan)
    with progress_bar("Reading in batches") as progress:
        shards = _accumulate(estimator, first.plain_parts(progress), pd.DataFrame.to_numpy)
    sample = concatenate(first.sample)
    notes = _said([*sample.notes(is_sample=len(sample) < first.n_rows), *slice_notes])
    with held_warnings():  # The second pass meets the same cells.
        for_columns(model, sample)[0].fit(sample.columns, sample_weight=sample.weights)
        is_done = first.is_unchanged_by(preparer)
    if not is_done:
        with progress_bar("Fitting in batches") as progress:
            shards = _accumulate(estimator, batches(plan, progress), preparer.transform)
    estimator = shards[0].merge(*shards[1:]) if shards else estimator
    estimator.summary()  # The directions are found, and any refusal raised, when first asked for.
    return TableFit(make_pipeline(preparer, estimator), sample, first.n_rows, notes)


def _said(notes: Iterable[object]) -> list[str]:
    """Print notes, and return them in the command's words."""
    spelled = list(map(spell, notes))
    note(*spelled)
    return spelled


def _share(plan: ColumnPlan, cells: int) -> float:
    return max(cells / len(plan.predictors), _SAMPLE_ROWS) / plan.table.n_rows


def _fix_slices(estimator: BaseEstimator, plan: ColumnPlan) -> list[str]:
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

    def is_unchanged_by(self, preparer: Preparer) -> bool:
        """Say whether a fitted preparer would pass every row on as it is, and warn of none."""
        if not (self.is_plain and preparer.preparation_.is_identity):
            return False
        return not preparer.preparation_.limits.is_gross(np.array(self.extremes)).any()


def _accumulate(estimator: BaseEstimator, parts: Iterable[Dataset], prepare: Any) -> list[Any]:
    """Deal the batches in turn to a few models, a thread each, and return those that got any."""

    def add(shard: BaseEstimator, part: Dataset) -> None:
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


def read_table(plan: ColumnPlan, models: Iterable[Any], remedy: str) -> tuple[Dataset, list[str]]:
    """Read the whole table and say what was done, or refuse at once if it cannot be held."""
    table, width = plan.table, len(plan.predictors)
    job = f"Holding about {table.n_rows:,} rows and {width:,} columns of {table.source}"
    if is_sparse(table, plan.predictors) and all(map(_takes_sparse, models)):
        plan = replace(plan, keep_sparse=True)
    else:
        require_memory(1.5 * table.n_rows * width, job, remedy)
    with progress_bar("Reading") as progress:
        data = load(plan, progress)
    return data, _said(data.notes())


def _takes_sparse(model: BaseEstimator) -> bool:
    return get_tags(last_step(model)).input_tags.sparse


def holds_classes(data: Dataset) -> bool:
    """Tell whether the first target is classes, by the rule that the reductions follow."""
    roles, no_columns = data.plan.roles, np.empty((len(data), 0))
    y = first_response(data.y)
    sample = check_sample(no_columns, y, data.weights, roles.response, roles.weighting)
    return sample.labels is not None


def check_kind(model: BaseEstimator, data: Dataset) -> None:
    """Refuse a predictor of the wrong kind for the target."""
    target, response = data.plan.targets[0], data.plan.roles.response
    if data.plan.roles.event and (is_classifier(model) or is_regressor(model)):
        raise ValueError("With --event the target is a censored time. Use --method survival.")
    if is_classifier(model) and not holds_classes(data):
        raise ValueError(
            f"The target {quoted(target.name)} holds a measurement. Use --method regressor, or "
            "--response categorical if each value is a class."
        )
    if is_regressor(model) and (response == "categorical" or not target.is_numeric):
        raise ValueError(
            f"The target {quoted(target.name)} holds classes. Use --method classifier."
        )


def fit_table(
    model: BaseEstimator, plan: ColumnPlan, needs_rows: bool, in_batches: bool
) -> TableFit:
    """Fit to the rows that have a response; ``in_batches`` asks for batches at any size."""
    estimator, table = last_step(model), plan.table
    is_tuned = isinstance(estimator, TunedFit)
    can_stream = (is_tuned and not plan.roles.baseline) or (
        hasattr(estimator, "partial_fit")
        and estimator.n_components != "auto"
        and len(plan.targets) == 1
        and not plan.roles.event
    )
    width = encoded_width(table, plan.predictors, plan.text)
    # The moments of a table that is nearly square are larger than its rows.
    is_tall = table.n_rows > (1 if in_batches else 30) * width
    is_large = table.is_large or table.n_rows * width > LARGE_CELLS
    if can_stream and is_tall and is_large and not (needs_rows or table.is_sparse):
        if not is_tuned:
            return stream_named(model, plan)
        responses = read_responses(plan)
        check_kind(model, responses)
        return stream_tuned(model, responses)
    remedy = (
        "Use fewer rows or --columns. A tall table of any size can be read in batches, without "
        "--tests or --report, by the default method and by dr, sir, save, sir2, ssdr and pca."
    )
    data, notes = read_table(plan, [model], remedy)
    check_kind(model, data)
    return TableFit(fit_rows(for_columns(model, data), data), data, len(data), notes)


def fit_rows(model: BaseEstimator, data: Dataset) -> Any:
    """Fit each step of a model to rows that have been read."""
    *preparers, estimator = steps_of(model)
    X, extras = data.columns, {"sample_weight": data.weights, "groups": data.groups}
    extras = {name: rows for name, rows in extras.items() if has_fit_parameter(estimator, name)}
    if data.weights is not None and "sample_weight" not in extras:
        raise ValueError(f"{type(estimator).__name__} takes no weights. Choose another --method.")
    with progress_bar("Fitting"):
        for preparer in preparers:
            X = preparer.fit_transform(X, sample_weight=data.weights)
        estimator.fit(X, data.y, **extras)
    return model
