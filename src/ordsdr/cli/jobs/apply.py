"""``ordsdr transform`` and ``predict``: one row of results for each row of a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import click
import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator

from ordsdr.cli.messages import note, printable
from ordsdr.cli.results import direction_names
from ordsdr.core.data.arrays import FloatArray
from ordsdr.errors import ShiftWarning, held_warnings
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.evaluation.models import last_inputs, last_step, preparer_of
from ordsdr.evaluation.validation import validation_lines
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.dataset import event_codes
from ordsdr.io.datasets.files import Encoding, NewRows, new_rows, open_labels, read_for
from ordsdr.io.labels import JoinedTable
from ordsdr.io.model_file import load_with_encoding
from ordsdr.io.names import distinct
from ordsdr.io.reader import open_file
from ordsdr.io.table import ReadOptions, Table
from ordsdr.io.writing import write_table
from ordsdr.preparation import Schema
from ordsdr.preparation.text import as_numbers, factorize, parse_numbers
from ordsdr.progress import progress_bar
from ordsdr.wording import counted, quoted_list

Results = Callable[[Any], pl.DataFrame]
_LEVEL = 0.9


@dataclass(frozen=True)
class ApplyJob:
    """The options of ``transform`` and ``predict``."""

    model: str
    file: str
    labels: str | None
    reading: ReadOptions
    id: str | None
    carry: tuple[str, ...]
    output: str
    level: float | None = None


def run(job: ApplyJob, predict: bool) -> None:
    """Read the file as the model's own was read, and write its scores or predictions."""
    check_outputs([job.output], [job.model, job.file, job.labels])
    model, stored = load_with_encoding(job.model)
    if predict and not hasattr(model, "predict"):
        raise ValueError(
            f"{job.model} holds a {type(last_step(model)).__name__} model, which gives scores and "
            "no predictions. Use ordsdr transform, or fit again with no --method."
        )
    encoding = (Encoding() if stored is None else Encoding.from_dict(stored)).for_model(model)
    predictor = Predictor(model, encoding.targets, job.level) if predict else None

    def results(X: Any) -> pl.DataFrame:
        X = X if hasattr(model, "feature_names_in_") else X.to_numpy()
        return predictor.table(X) if predictor else scores_table(model.transform(X))

    with open_file(job.file) as file, held_warnings(ShiftWarning) as shifts:
        table = read_for(file, encoding, job.reading)
        if job.labels:
            table = _with_labels(table, job.labels, encoding, job, predict)
        response = predictor.response_in(table, encoding) if predictor else {}
        rows = new_rows(table, encoding, job.id, job.carry, response)
        seen = predictor.measure if predictor and response else None
        guarded = results if preparer_of(model) else _if_complete(results)
        write_results(rows, guarded, job.output, seen)
    note(*table.notes, *shifts[:1])  # each batch may have found the same
    for line in predictor.validation() if predictor else ():
        click.echo(printable(line), err=True)


def scores_table(scores: Any) -> pl.DataFrame:
    """Name the columns of a matrix of scores."""
    values = np.asarray(scores)
    return pl.DataFrame(values, direction_names(values.shape[1]), orient="row")


class Predictor:
    """Tabulates a model's predictions, and keeps those that the file's own response can check."""

    def __init__(self, model: BaseEstimator, targets: Sequence[str], level: float | None) -> None:
        self.model, self.targets, self.level = model, targets, level or _LEVEL
        self.tuned = cast(TunedFit, last_step(model))
        self.kind = self.tuned._predicts()
        self.has_intervals = self.tuned._fitted().intervals is not None
        if level and not self.has_intervals:
            raise click.UsageError(
                "--level needs a model of one numeric target, fitted with this release."
            )
        self._given: list[pd.DataFrame] = []
        self._outputs: list[FloatArray] = []

    def table(self, X: Any) -> pl.DataFrame:
        """Give the class and its probabilities, or the numbers and any interval; and novelty."""
        model, X = self.tuned, last_inputs(self.model, X)
        X = X if model.prepare_ is None else model.prepare_.preparation_.read(X)
        outputs = model._outputs(X)
        if (labels := model.labels_) is not None:
            table = pl.DataFrame({"prediction": labels[outputs.argmax(axis=1)].tolist()})
            names = [f"probability_{own}" for own in labels]
            table = table.hstack(pl.DataFrame(outputs, names, orient="row"))
        elif (width := outputs.shape[1]) > 1:  # one of classes has a column for each class
            ends = self.targets if len(self.targets) == width else range(1, width + 1)
            table = pl.DataFrame(outputs, [f"prediction_{end}" for end in ends], orient="row")
        else:
            table = pl.DataFrame({"prediction": outputs[:, 0]})
        if self.has_intervals:
            lower, upper = model._interval(outputs[:, 0], self.level).T
            table = table.with_columns(lower=lower, upper=upper)
        if model._domain is not None:
            with held_warnings():  # predicting has given them
                table = table.with_columns(outside=model.novelty(X)["outside"].to_numpy())
        return table

    def response_in(self, table: Table, encoding: Encoding) -> dict[str, bool]:
        """Find the response's columns, if the table has them all; flag those that hold labels."""
        found = [name for name in map(table.lookup.get, encoding.response) if name]
        widths = {"classes": 1, "times": 2}
        needed = widths.get(self.kind or "", len(self.tuned._fitted().rule.scale))
        is_as_wide = encoding.width in (None, len(table.names))
        if not (is_as_wide and len(found) == len(encoding.response) == needed):
            return {}
        labelled = {"classes": found[0], "times": found[-1]}.get(self.kind or "")
        return {name: name == labelled for name in found}

    def measure(self, response: pd.DataFrame, results: pl.DataFrame) -> None:
        """Keep a batch's response and results. A cell that cannot be read counts as a gap."""
        given: dict[str, Any] = {}
        for k, (name, cells) in enumerate(response.items()):
            if cells.dtype.kind == "f":
                given[name] = cells.where(np.isfinite(cells)).to_numpy()
            elif self.kind == "classes":
                text = factorize(cells).labelled()
                given[name] = text.spread(text.levels, None)
            elif self.kind == "times" and k == 1:
                given[name] = event_codes(factorize(cells))
            else:
                text = factorize(cells)
                numbers = parse_numbers(text, *(as_numbers(text) or ()))[0]
                given[name] = text.spread(np.where(np.isfinite(numbers), numbers, np.nan))
        names = results.columns[1:] if self.kind == "classes" else results.columns
        outputs = results[[name for name in names if name != "outside"]].to_numpy()
        has_result = ~np.isnan(outputs).any(axis=1)
        self._given.append(pd.DataFrame(given)[has_result])
        self._outputs.append(outputs[has_result])

    def validation(self) -> list[str]:
        """Say how well the rows that had a response were predicted."""
        if not self._given:
            return []
        given, outputs = pd.concat(self._given), np.vstack(self._outputs)
        return validation_lines(self.tuned, given, outputs, self.level)


def write_results(
    rows: Iterable[NewRows],
    results: Results,
    output: str,
    measure: Callable[[pd.DataFrame, pl.DataFrame], None] | None = None,
) -> None:
    """Write each row's label and carried columns, and then its results, which ``measure`` sees."""

    def frames(progress: Callable[[float], None]) -> Iterator[pl.DataFrame]:
        for batch in rows:
            table, carried = results(batch.X), batch.carried
            if measure:
                measure(batch.response, table)
            carried.columns = distinct([*table.columns, *carried.columns])[0][table.width :]
            yield carried.hstack(table)
            progress(batch.done)

    with progress_bar("Writing", quiet=output == "-") as progress:
        write_table(frames(progress), output)


def _if_complete(results: Results) -> Results:
    """Leave the results empty for a row with a gap, which only a preparation can fill."""

    def of_complete_rows(X: pd.DataFrame) -> pl.DataFrame:
        schema = Schema(X.columns.to_numpy(), *np.zeros((2, X.shape[1]), dtype=int))  # all numbers
        numbers = schema.read(X, np.ones(X.shape[1], dtype=bool)).numbers
        X = pd.DataFrame(np.where(np.isinf(numbers), np.nan, numbers), X.index, X.columns)
        gaps = X.isna()
        is_incomplete = gaps.any(axis="columns").to_numpy()
        if is_incomplete.any():
            note(
                f"{counted(is_incomplete.sum(), 'row')} got an empty result, for missing "
                f"values in {quoted_list(X.columns[gaps.any()])}. A model with a "
                "Preparer, as ordsdr fit saves it, fills them."
            )
        at = pl.Series(np.arange(len(X))).set(pl.Series(is_incomplete), None)
        return results(X.fillna(0.0)).select(pl.all().gather(at))

    return of_complete_rows


def _with_labels(
    table: Table, labels: str, encoding: Encoding, job: ApplyJob, predict: bool
) -> Table:
    """Add what only the second file has: the model's columns, those to carry, the response."""
    carried = [part.strip() for item in job.carry for part in (item, *item.split(","))]
    with open_labels(labels, job.file, job.reading, tuple(carried)) as second:
        response = encoding.response if predict else ()
        names = [*encoding.columns, *carried, *response]
        found = (second.lookup.get(name) for name in names if not table.lookup.get(name))
        if not (wanted := list(dict.fromkeys(filter(None, found)))):
            return table
        return JoinedTable(table, second, wanted, job.id)
