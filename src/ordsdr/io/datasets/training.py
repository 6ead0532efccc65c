"""Open the file that a fit learns from, and any second file with labels for its samples."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from ordsdr.io.atomic import StrPath
from ordsdr.io.datasets.dataset import without_gappy_columns
from ordsdr.io.datasets.kinds import group_column
from ordsdr.io.datasets.plan import ColumnPlan, Roles, make_plan
from ordsdr.io.tables.kinds.joined import JoinedTable, samples_in_rows
from ordsdr.io.tables.kinds.matrix import MatrixTable
from ordsdr.io.tables.options import ReadOptions
from ordsdr.io.tables.reader import open_file
from ordsdr.io.tables.table import Table
from ordsdr.spelling import is_number
from ordsdr.wording import listed, quoted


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
            table, roles = _join(*samples_in_rows(file, options, second, roles.id), second, roles)
        plan = make_plan(table, roles)
        yield without_gappy_columns(plan) if roles.gaps == "columns" else plan


def _beside(roles: Roles) -> list[tuple[str, str]]:
    """List each option and name that a second file may answer, the targets aside."""
    one = {"event": roles.event, "weights": roles.weights, "counts": roles.counts}
    named = [*one.items(), ("groups", roles.groups)]
    named += [(role, name) for role in ("by", "adjust") for name in getattr(roles, role)]
    return [(f"--{role}", name) for role, name in named if name]


def _join(table: Table, key: str, labels: Table, roles: Roles) -> tuple[Table, Roles]:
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
    joined = JoinedTable(table, key, labels, list(dict.fromkeys(wanted)))
    return joined, replace(roles, targets=tuple(targets), id=key)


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
