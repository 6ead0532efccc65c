"""Read new rows as a fitted model expects them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl

from ordsdr.io.datasets import kinds
from ordsdr.io.datasets.parsing import read_batches
from ordsdr.io.datasets.schema import Column, Schema
from ordsdr.io.tables.names import by_position
from ordsdr.io.tables.options import ReadOptions
from ordsdr.io.tables.reader import TableFile
from ordsdr.io.tables.table import Table
from ordsdr.io.tables.text.cells import clean_all
from ordsdr.wording import counted, listed, quoted


@dataclass(frozen=True)
class NewRows:
    """A batch: the columns carried to the output, those for the model, and the share read."""

    carried: pl.DataFrame
    X: pd.DataFrame
    done: float


def read_for(file: TableFile, schema: Schema, options: ReadOptions) -> Table:
    """Find the table in a file, turning it if the model's columns are its rows."""
    names = tuple(column.name for column in schema.columns)
    options = replace(options, fitted=schema.notation)
    table = file.read(replace(options, expected=names))
    wanted = set(names)
    is_listed_downwards = not wanted.isdisjoint(table.head[table.names[0]])
    if is_listed_downwards and not wanted.issubset(table.names) and not options.transpose:
        return file.read(replace(options, transpose=True))
    return table


def new_rows(
    table: Table, schema: Schema, id: str | None = None, carry: tuple[str, ...] = ()
) -> Iterator[NewRows]:
    """Match a table's columns to a model's by name, and give every row in the file's order."""
    matched = _match(table, schema)
    columns = [_as_found(table, *pair) for pair in zip(schema.columns, matched, strict=True)]
    label = table.lookup.find(id, "--id") if id else _label(table, schema, matched)
    names = list(filter(None, dict.fromkeys([label, *table.lookup.find_all(carry, "--carry")])))
    counter, n_read = "row number" if "row" in names else "row", 0
    for X, batch in read_batches(table, columns, [Column(name, "text") for name in names]):
        X.columns = [column.name for column in schema.columns]
        carried = [clean_all(batch.cells[name]).alias(name) for name in names]
        if label is None:
            carried.insert(0, pl.Series(counter, np.arange(len(X)) + n_read + 1))
        elif label == by_position(0):
            carried[0] = carried[0].alias(counter)
        n_read += len(X)
        yield NewRows(pl.DataFrame(carried), X, batch.done)


def _as_found(table: Table, column: Column, name: str) -> Column:
    """A model from Python does not know which of its numbers a file spells true and false."""
    is_flag = column.is_numeric and name not in table.numeric and kinds.are_flags(table.head[name])
    return replace(column, name=name, kind="flag" if is_flag else column.kind)


def _match(table: Table, schema: Schema) -> list[str]:
    wanted = [column.name for column in schema.columns]
    if schema.width is not None:
        return _match_by_position(table, schema, wanted, schema.width)
    exact = set(wanted).intersection(table.names)
    found = [name if name in exact else table.lookup.get(name) for name in wanted]
    seen = set(exact)
    missing = []
    for name, match in zip(wanted, found, strict=True):
        if match is None or (name not in exact and match in seen):
            missing.append(quoted(name))
        seen.add(match or "")
    if missing:
        cause = " No header was found in it; --header-row names one."
        if table.has_header:
            cause = " Add or rename them, or give a second file that has them with --labels."
        raise ValueError(
            f"{table.source} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing)}.{cause}"
        )
    matched = [name for name in found if name is not None]
    _check_repeats(table, matched)
    return matched


def _check_repeats(table: Table, matched: list[str]) -> None:
    """Refuse columns that share a name, unless the order that tells them apart has been kept."""
    used = set(matched)
    shared = [name for name in table.repeated if name in used or f"{name} (2)" in used]
    if shared and [name for name in table.names if name in used] != matched:
        raise ValueError(
            f"{table.source} has more than one column named {quoted(shared[0])}, and its columns "
            "are not in the order of the fit, so they cannot be told apart. Restore that order, "
            "or give them different names in both files and fit again."
        )


def _match_by_position(table: Table, schema: Schema, wanted: list[str], width: int) -> list[str]:
    """Match a file without names, which has the training file's columns, with or without y."""
    if width == len(table.names) or width - len(schema.targets) == len(table.names):
        positions = [by_position(index) for index in range(width)]
        if width != len(table.names):
            positions = [name for name in positions if name not in schema.targets]
        names = dict(zip(positions, table.names, strict=False))
        if names.keys() >= set(wanted):
            return [names[name] for name in wanted]
    raise ValueError(
        f"{table.source} has {counted(len(table.names), 'column')}. The model was fitted on a file "
        f"without a header, so it needs the same {width:,} in order, with or without the target."
    )


def _label(table: Table, schema: Schema, used: list[str]) -> str | None:
    taken = {*used, *map(table.lookup.get, schema.targets)}
    if schema.label and (name := table.lookup.get(schema.label)) and name not in taken:
        return name
    spare = (name for name in table.names if name not in taken)
    return next((n for n in spare if kinds.names_rows(table, n)), None)
