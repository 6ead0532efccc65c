"""``ordsdr transform`` and ``predict``: one row of results for each row of a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from ordsdr.cli.fitting import named
from ordsdr.cli.messages import note
from ordsdr.cli.results import direction_names
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.applying import RowReader, read_for
from ordsdr.io.datasets.encoding import Column, ColumnEncoding
from ordsdr.io.datasets.training import open_labels
from ordsdr.io.model_file import load_with_encoding
from ordsdr.io.tables.joined import JoinedTable, sample_column
from ordsdr.io.tables.names import by_position, distinct
from ordsdr.io.tables.reader import TableFile, open_file
from ordsdr.io.tables.table import ReadOptions, Table
from ordsdr.io.tables.writing import write_table
from ordsdr.progress import progress_bar

Results = Callable[[Any, Any], pl.DataFrame]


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


def scores(model: Any, X: Any) -> pl.DataFrame:
    """Give the rows' scores along the kept directions."""
    values = np.asarray(model.transform(X))
    return pl.DataFrame(values, direction_names(values.shape[1]), orient="row")


def predictions(model: Any, X: Any) -> pl.DataFrame:
    """Give the predicted class and each class's probability, or the predicted number."""
    table = pl.DataFrame({"prediction": model.predict(X).tolist()})
    if not hasattr(model, "predict_proba"):
        return table
    names = [f"probability_{label}" for label in model.classes_]
    return table.hstack(pl.DataFrame(model.predict_proba(X), names, orient="row"))


def write_results(model: Any, reader: RowReader, results: Results, output: str) -> None:
    """Write each row's label and results; a row with a gap keeps its place, with empty results."""
    names = getattr(model, "feature_names_in_", None)
    features = None if names is None else pd.Index(names)

    def frames(progress: Callable[[float], None]) -> Iterator[pl.DataFrame]:
        for batch in reader:
            # A batch with no complete row still needs the columns that results would have.
            X = batch.X if len(batch.X) else np.zeros((1, batch.X.shape[1]))
            table = results(model, X if features is None else named(X, features))
            if not batch.complete.all():
                at = pl.Series(np.cumsum(batch.complete) - 1).set(pl.Series(~batch.complete), None)
                table = table.select(pl.all().gather(at))
            carried = batch.carried
            carried.columns = distinct([*table.columns, *carried.columns])[0][table.width :]
            yield carried.hstack(table)
            progress(batch.done)

    with progress_bar("Writing", quiet=output == "-") as progress:
        write_table(frames(progress), output)


def run(job: ApplyJob, predict: bool) -> None:
    """Run ``transform`` or ``predict``."""
    path, output = job.model, job.output
    check_outputs([output], [path, job.file, job.labels])
    model, stored = load_with_encoding(path)
    if predict and not hasattr(model, "predict"):
        raise ValueError(
            f"{path} holds a {type(model).__name__} model, which gives scores and no predictions. "
            "Use ordsdr transform, or fit with --method classifier or --method regressor."
        )
    encoding = _encoding_of(model) if stored is None else ColumnEncoding.from_dict(stored)
    with open_file(job.file) as file:
        if job.labels is None:
            table = read_for(file, encoding, job.reading)
        else:
            table = _with_labels(file, encoding, job)
        reader = RowReader(table, encoding, job.id, job.carry)
        write_results(model, reader, predictions if predict else scores, output)
    note(*table.notes, *reader.notes)


def _with_labels(file: TableFile, encoding: ColumnEncoding, job: ApplyJob) -> Table:
    """Add the model's columns, and those to carry, that only the second file has."""
    carried = [part.strip() for item in job.carry for part in (item, *item.split(","))]
    assert job.labels
    with open_labels(job.labels, job.file, job.reading, tuple(carried)) as second:
        table = read_for(file, encoding, job.reading)
        key = sample_column(table, second, job.id)
        names = [*(column.name for column in encoding.columns), *carried]
        found = (second.lookup.get(name) for name in names if not table.lookup.get(name))
        if not (wanted := list(dict.fromkeys(filter(None, found)))):
            return table
        return JoinedTable(table, key, second, wanted)


def _encoding_of(model: Any) -> ColumnEncoding:
    """Describe the columns of a model that was saved from Python, which are all numbers."""
    if hasattr(model, "feature_names_in_"):
        return ColumnEncoding(tuple(Column(str(name)) for name in model.feature_names_in_))
    width = model.n_features_in_
    return ColumnEncoding(tuple(Column(by_position(index)) for index in range(width)), width=width)
