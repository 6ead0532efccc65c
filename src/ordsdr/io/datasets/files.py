"""Open the file that a fit learns from, with any labels for it, or new rows for a fitted model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import polars as pl

from ordsdr.io.atomic import StrPath
from ordsdr.io.datasets.dataset import without_gappy_columns
from ordsdr.io.datasets.parsing import Column, Schema, read_batches
from ordsdr.io.datasets.plan import (
    ColumnPlan,
    Roles,
    are_flags,
    group_column,
    make_plan,
    names_rows,
)
from ordsdr.io.held_tables import MatrixTable
from ordsdr.io.labels import JoinedTable, samples_in_rows
from ordsdr.io.names import by_position
from ordsdr.io.reader import TableFile, open_file
from ordsdr.io.table import ReadOptions, Table
from ordsdr.io.text.cells import clean_all
from ordsdr.spelling import is_number
from ordsdr.wording import counted, listed, quoted


@dataclass(frozen=True)
class Source:
    """A file to learn from and how to read it; ``labels`` is a second file with the response."""

    file: StrPath
    roles: Roles
    reading: ReadOptions = field(default_factory=ReadOptions)
    labels: StrPath | None = None


@contextmanager
def open_training(source: Source) -> Iterator[ColumnPlan]:
    """Open the files, and plan the reading of their columns."""
    roles, options = source.roles, source.reading
    named = (*roles.targets, roles.id, *(name for _, name in _beside(roles)), *roles.columns)
    expected = tuple(name for name in named if name and name not in ("first", "last"))
    with open_file(source.file) as file, ExitStack() as stack:
        if source.labels is None:
            table = file.read(replace(options, expected=expected))
            for target in (name for name in roles.targets if not table.lookup.get(name)):
                _refuse_misplaced(table, target, options)
        else:
            second = stack.enter_context(open_labels(source.labels, source.file, options, expected))
            table, roles = _join(samples_in_rows(file, options, second, roles.id), second, roles)
        plan = make_plan(table, roles)
        yield without_gappy_columns(plan) if roles.gaps == "columns" else plan


def _beside(roles: Roles) -> list[tuple[str, str]]:
    """List each option and name that a second file may answer, the targets aside."""
    one = {"event": roles.event, "weights": roles.weights, "counts": roles.counts}
    named = [*one.items(), ("groups", roles.groups)]
    named += [(role, name) for role in ("by", "adjust") for name in getattr(roles, role)]
    return [(f"--{role}", name) for role, name in named if name]


def _join(table: Table, labels: Table, roles: Roles) -> tuple[Table, Roles]:
    """Add the targets to a table, and whichever other columns in use only ``labels`` has."""
    targets = labels.lookup.find_all(roles.targets, "--target")
    wanted = list(targets)
    for option, item in _beside(roles):
        for name in [item] if labels.lookup.get(item) else item.split(","):
            if not (name.lstrip("-").isdigit() or table.lookup.get(name)):
                wanted.append(labels.lookup.find(name, option))
    # Only a column whose values recur can be groups; the others may name the samples.
    recurring = [n for n, cells in labels.head.items() if len(set(cells)) < len(cells)]
    if not roles.groups and (groups := group_column(labels, recurring)) not in (None, *table.names):
        wanted.append(str(groups))
    joined = JoinedTable(table, labels, list(dict.fromkeys(wanted)), roles.id)
    return joined, replace(roles, targets=tuple(targets), id=joined.key)


@contextmanager
def open_labels(
    labels: StrPath, beside: StrPath, options: ReadOptions, expected: tuple[str, ...]
) -> Iterator[Table]:
    """Read the second file, which has a row for each sample of the table ``beside``."""
    if labels == beside == "-":
        raise ValueError("Only one of FILE and --labels can be standard input.")
    with open_file(labels) as file:
        yield file.read(
            ReadOptions(encoding=options.encoding, missing=options.missing, expected=expected)
        )


def _refuse_misplaced(table: Table, target: str, options: ReadOptions) -> None:
    """Say where to find a target that is no column's name, if the table shows it."""
    if isinstance(table, MatrixTable):
        known = listed((quoted(name) for name in table.names if name in table.annotations), 30)
        choices = f"Choose one of {known}, or give" if known else "Give"
        raise ValueError(
            f"{table.source} is a matrix of measurements, and has no {quoted(target)} for its "
            f"samples. {choices} a file that holds the target with --labels."
        )
    column = next((column for column, cells in table.head.items() if target in cells), None)
    if column is None or target.casefold() in ("first", "last") or is_number(target):
        return
    names_a_row = column == table.names[0] and table.head[column].count(target) == 1
    remedy = (
        "Add --transpose if the samples are in columns."
        if names_a_row and not options.transpose
        else "Give --target that column, or --header-row if the names were missed."
    )
    raise ValueError(
        f"{quoted(target)} is no column of {table.source}, but a value in the column "
        f"{quoted(column)}. {remedy}"
    )


@dataclass(frozen=True)
class NewRows:
    """A batch: the columns carried to the output, those for the model, and the share read."""

    carried: pl.DataFrame
    X: pd.DataFrame
    done: float


def read_for(file: TableFile, schema: Schema, options: ReadOptions) -> Table:
    """Find the table in a file, turning it if the model's columns are its rows."""
    names = tuple(column.name for column in schema.columns)
    options = replace(options, fitted=schema.notation, every_row=True)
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
    is_flag = column.is_numeric and name not in table.numeric and are_flags(table.head[name])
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
    return next((n for n in spare if names_rows(table, n)), None)
