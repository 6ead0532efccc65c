"""Open the file that a fit learns from, and any second file with labels for its samples."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from ordsdr.io.atomic import StrPath
from ordsdr.io.datasets.plan import Plan, Roles, make_plan
from ordsdr.io.tables.cells import is_number, quoted
from ordsdr.io.tables.joined import JoinedTable, samples_in_rows
from ordsdr.io.tables.reader import open_file
from ordsdr.io.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class Source:
    """A file to learn from and how to read it; ``labels`` is a second file with the response."""

    file: StrPath
    roles: Roles
    reading: ReadOptions = field(default_factory=ReadOptions)
    labels: StrPath | None = None


@contextmanager
def open_training(source: Source) -> Iterator[Plan]:
    """Open the files, and plan the reading of their columns."""
    path, roles, options, labels = source.file, source.roles, source.reading, source.labels
    named = (*roles.targets, roles.id, roles.weights, roles.groups, *roles.by, *roles.columns)
    expected = tuple(name for name in named if name and name not in ("first", "last"))
    with open_file(path) as file, ExitStack() as stack:
        if labels is None:
            table = file.read(replace(options, expected=expected))
            _refuse_values(table, roles.targets, options)
            yield make_plan(table, roles)
            return
        second = stack.enter_context(open_labels(labels, path, options, expected))
        table, key = samples_in_rows(file, options, second, roles.id)
        targets = second.lookup.find_all(roles.targets, "--target")
        given = [("--weights", roles.weights), ("--groups", roles.groups)]
        others = [
            second.lookup.find(name, option)
            for option, name in [*given, *(("--by", name) for name in roles.by)]
            if name and not name.lstrip("-").isdigit() and not table.lookup.get(name)
        ]
        joined = JoinedTable(table, key, second, list(dict.fromkeys([*targets, *others])))
        yield make_plan(joined, replace(roles, targets=tuple(targets), id=key))


@contextmanager
def open_labels(
    labels: StrPath, beside: StrPath, options: ReadOptions, expected: tuple[str, ...]
) -> Iterator[Table]:
    """Read the second file, which has a row for each sample of the table ``beside``."""
    if labels == beside == "-":
        raise ValueError("Only one of FILE and --labels can be standard input.")
    with open_file(labels) as file:
        yield file.read(ReadOptions(encoding=options.encoding, expected=expected))


def _refuse_values(table: Table, targets: tuple[str, ...], options: ReadOptions) -> None:
    """Say where a target is that names no column but is among the cells."""
    for name in targets:
        if name.casefold() in ("first", "last") or is_number(name) or table.lookup.get(name):
            continue
        column = next((column for column, cells in table.head.items() if name in cells), None)
        if column is None:
            continue
        names_a_row = column == table.names[0] and table.head[column].count(name) == 1
        remedy = (
            "Add --transpose if the samples are in columns."
            if names_a_row and not options.transpose
            else "Give --target that column, or --header-row if the names were missed."
        )
        raise ValueError(
            f"{quoted(name)} is no column of {table.source}, but a value in the column "
            f"{quoted(column)}. {remedy}"
        )
