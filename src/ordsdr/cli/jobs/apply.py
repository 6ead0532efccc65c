"""``ordsdr transform`` and ``predict``: one row of results for each row of a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator

from ordsdr.cli.messages import note
from ordsdr.cli.results import direction_names
from ordsdr.evaluation.models import last_step, preparer_of
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.files import Encoding, NewRows, new_rows, open_labels, read_for
from ordsdr.io.labels import JoinedTable
from ordsdr.io.model_file import load_with_encoding
from ordsdr.io.names import distinct
from ordsdr.io.reader import open_file
from ordsdr.io.table import ReadOptions, Table
from ordsdr.io.writing import write_table
from ordsdr.preparation import Schema
from ordsdr.progress import progress_bar
from ordsdr.wording import counted, quoted_list

Results = Callable[[Any], pl.DataFrame]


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

    def results(X: Any) -> pl.DataFrame:
        X = X if hasattr(model, "feature_names_in_") else X.to_numpy()
        return (
            predictions_table(model, X, encoding.targets)
            if predict
            else scores_table(model.transform(X))
        )

    with open_file(job.file) as file:
        table = read_for(file, encoding, job.reading)
        if job.labels:
            table = _with_labels(table, job.labels, encoding, job)
        rows = new_rows(table, encoding, job.id, job.carry)
        write_results(rows, results if preparer_of(model) else _if_complete(results), job.output)
    note(*table.notes)


def scores_table(scores: Any) -> pl.DataFrame:
    """Name the columns of a matrix of scores."""
    values = np.asarray(scores)
    return pl.DataFrame(values, direction_names(values.shape[1]), orient="row")


def predictions_table(model: BaseEstimator, X: Any, targets: Sequence[str]) -> pl.DataFrame:
    """Give the predicted class and each class's probability, or the predicted number or numbers."""
    predicted = model.predict(X)
    if predicted.ndim == 2:  # Among several responses, one of classes has a column for each class.
        width = predicted.shape[1]
        ends = targets if len(targets) == width else range(1, width + 1)
        return pl.DataFrame(predicted, [f"prediction_{end}" for end in ends], orient="row")
    table = pl.DataFrame({"prediction": predicted.tolist()})
    if not hasattr(model, "predict_proba"):
        return table
    columns = dict(zip(model.classes_, model.predict_proba(X).T, strict=True))
    declared = last_step(model).labels_
    return table.hstack(pl.DataFrame({f"probability_{own}": columns[own] for own in declared}))


def write_results(rows: Iterable[NewRows], results: Results, output: str) -> None:
    """Write each row's label and carried columns, and then its results."""

    def frames(progress: Callable[[float], None]) -> Iterator[pl.DataFrame]:
        for batch in rows:
            table, carried = results(batch.X), batch.carried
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


def _with_labels(table: Table, labels: str, encoding: Encoding, job: ApplyJob) -> Table:
    """Add the model's columns, and those to carry, that only the second file has."""
    carried = [part.strip() for item in job.carry for part in (item, *item.split(","))]
    with open_labels(labels, job.file, job.reading, tuple(carried)) as second:
        names = [*encoding.columns, *carried]
        found = (second.lookup.get(name) for name in names if not table.lookup.get(name))
        if not (wanted := list(dict.fromkeys(filter(None, found)))):
            return table
        return JoinedTable(table, second, wanted, job.id)
