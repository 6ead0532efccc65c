"""Open the file that a fit learns from, with any labels for it, or new rows for a fitted model."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator

from ordsdr.evaluation.models import preparer_of
from ordsdr.io.atomic import StrPath
from ordsdr.io.datasets.dataset import without_gappy_columns
from ordsdr.io.datasets.parsing import read_batches, read_frame
from ordsdr.io.datasets.plan import ColumnPlan, Roles, make_plan
from ordsdr.io.held_tables import MatrixTable
from ordsdr.io.labels import JoinedTable, samples_in_rows
from ordsdr.io.names import by_position
from ordsdr.io.reader import TableFile, open_file
from ordsdr.io.table import Notation, ReadOptions, Table, read_all
from ordsdr.io.text.cells import clean_all
from ordsdr.preparation import read_columns
from ordsdr.preparation.roles import names_identifier, names_people
from ordsdr.preparation.schema import Kind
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
    named = [*one.items(), ("groups", roles.groups), ("time", roles.time)]
    several = ("by", "adjust", "baseline")
    named += [(role, name) for role in several for name in getattr(roles, role)]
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
    people = [n for n in recurring if names_people(n) and n not in table.names and not roles.groups]
    joined = JoinedTable(table, labels, list(dict.fromkeys([*wanted, *people])), roles.id)
    joined.annotations.update(set(people).difference(wanted))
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
class Encoding:
    """What a model file keeps about its training file, beside the model's own schema.

    Attributes
    ----------
    targets : tuple of str
        The response columns.
    label : str or None
        The column that named the rows.
    width : int or None
        The number of columns, if the file had no header and they go by position.
    notation : Notation
        The file's decimal mark, encoding and markers of gaps.
    event : str or None
        The column that said whether a time was censored.
    columns, text : tuple of str
        The columns that the model needs, and those of them that are not numbers. Not stored.
    optional : frozenset of str
        Those that a table may lack, if the model finds that it has enough of them. Not stored.
    """

    targets: tuple[str, ...] = ()
    label: str | None = None
    width: int | None = None
    notation: Notation = field(default_factory=Notation)
    event: str | None = None
    columns: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()

    @classmethod
    def of(cls, plan: ColumnPlan) -> Self:
        """Describe a training file."""
        table = plan.table
        width = None if table.has_header else len(table.names)
        return cls(plan.roles.targets, plan.roles.id, width, table.notation, plan.roles.event)

    @property
    def response(self) -> tuple[str, ...]:
        """The targets, and then any event."""
        return (*self.targets, self.event) if self.event else self.targets

    def for_model(self, model: BaseEstimator) -> Self:
        """Add the columns that a fitted model needs. If it has no names, it needs them all."""
        preparer, width = preparer_of(model), model.n_features_in_
        has_names = hasattr(model, "feature_names_in_")
        names = model.feature_names_in_ if has_names else [*map(by_position, range(width))]
        needed = required = np.ones(width, dtype=bool)
        is_text = ~needed
        if preparer is not None:
            preparation = preparer.preparation_
            is_text = preparation.schema.kinds != Kind.NUMBER
            if has_names:
                needed, required = preparation.needed, preparation.required
        return replace(
            self,
            width=self.width if has_names else width,
            columns=tuple(compress(names, needed)),
            text=tuple(compress(names, needed & is_text)),
            optional=frozenset(compress(names, needed & ~required)),
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the stored fields as plain JSON types."""
        stored = {name: getattr(self, name) for name in ("targets", "label", "width", "event")}
        return stored | {"notation": asdict(self.notation)}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a record from `to_dict`, refusing anything else."""
        match stored:
            case {
                "targets": list(targets),
                "label": str() | None as label,
                "width": int() | None as width,
                "notation": {
                    "decimal": "." | "," | None as decimal,
                    "missing": list(missing),
                    "encoding": str() | None as encoding,
                    "is_turned": bool(is_turned),
                },
            } if all(isinstance(t, str) for t in (*targets, *missing, stored.get("event") or "")):
                notation = Notation(decimal, tuple(missing), encoding, is_turned)
                return cls(tuple(targets), label, width, notation, stored.get("event"))
        raise ValueError("The model file's record of its table is damaged. Fit the model again.")


@dataclass(frozen=True)
class NewRows:
    """A batch: the columns to carry to the output, X, any response, and the share read."""

    carried: pl.DataFrame
    X: pd.DataFrame
    response: pd.DataFrame
    done: float


def read_for(file: TableFile, encoding: Encoding, options: ReadOptions) -> Table:
    """Find the table in a file, turning it if the model's columns are its rows."""
    names = encoding.columns
    options = replace(options, fitted=encoding.notation, every_row=True)
    table = file.read(replace(options, expected=names))
    wanted = set(names)
    if options.transpose or wanted.issubset(table.names) or encoding.width is not None:
        return table
    first = table.names[0]
    if not wanted.isdisjoint(clean_all(read_all(table, [first])[0][first])):
        return file.read(replace(options, transpose=True))
    return table


def new_rows(
    table: Table,
    encoding: Encoding,
    id: str | None = None,
    carry: tuple[str, ...] = (),
    response: Mapping[str, bool] | None = None,
) -> Iterator[NewRows]:
    """Match a table's columns to a model's by name, and give every row in the file's order.

    ``response`` names further columns to read, and says whether each holds labels.
    """
    response = response or {}
    if encoding.width is None and (lacking := encoding.optional.difference(table.names)):
        lacking = frozenset(name for name in lacking if not table.lookup.get(name))
        if shared := tuple(name for name in encoding.columns if name not in lacking):
            encoding = replace(encoding, columns=shared)
    matched = _match(table, encoding)
    found = dict(zip(encoding.columns, matched, strict=True))
    text = {*(found[name] for name in encoding.text), *table.value_labels}
    label = table.lookup.find(id, "--id") if id else _label(table, encoding, matched)
    names = list(filter(None, dict.fromkeys([label, *table.lookup.find_all(carry, "--carry")])))
    counter, n_read = "row number" if "row" in names else "row", 0
    text |= {*names, *(name for name, has_labels in response.items() if has_labels)}
    for X, batch in read_batches(table, matched, [*names, *response], text):
        X.columns = list(encoding.columns)
        carried = [clean_all(batch.cells[name]).alias(name) for name in names]
        if label is None:
            carried.insert(0, pl.Series(counter, np.arange(len(X)) + n_read + 1))
        elif label == by_position(0):
            carried[0] = carried[0].alias(counter)
        n_read += len(X)
        given = read_frame(table, batch, list(response), text)
        yield NewRows(pl.DataFrame(carried), X, given, batch.done)


def _match(table: Table, encoding: Encoding) -> list[str]:
    wanted = list(encoding.columns)
    if encoding.width is not None:
        return _match_by_position(table, encoding, wanted, encoding.width)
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


def _match_by_position(
    table: Table, encoding: Encoding, wanted: list[str], width: int
) -> list[str]:
    """Match a file without names, which has the training file's columns, with or without y."""
    if width == len(table.names) or width - len(encoding.targets) == len(table.names):
        positions = [by_position(index) for index in range(width)]
        if width != len(table.names):
            positions = [name for name in positions if name not in encoding.targets]
        names = dict(zip(positions, table.names, strict=False))
        if names.keys() >= set(wanted):
            return [names[name] for name in wanted]
    raise ValueError(
        f"{table.source} has {counted(len(table.names), 'column')}. The model was fitted on a file "
        f"without a header, so it needs the same {width:,} in order, with or without the target."
    )


def _label(table: Table, encoding: Encoding, used: list[str]) -> str | None:
    taken = {*used, *map(table.lookup.get, encoding.targets)}
    if encoding.label and (name := table.lookup.get(encoding.label)) and name not in taken:
        return name
    spare = [name for name in table.names if name not in taken]
    if table.has_index and spare[:1] == table.names[:1]:
        return spare[0]
    return next((name for name in spare[:100] if _names_rows(table, name)), None)


def _names_rows(table: Table, name: str) -> bool:
    """Tell whether a column opens with text or identifiers that differ from row to row."""
    cells = pd.Series([cell for cell in table.head[name] if cell not in table.gaps], dtype=object)
    if cells.nunique() < max(1, 0.9 * len(table.head[name])):
        return False
    try:
        schema = read_columns(pd.DataFrame({name: cells, "other": 0.5})).schema
    except ValueError:  # numbers or dates, with a typing error
        return False
    return bool(schema.kinds[0] == Kind.LEVELS or schema.roles[0] or names_identifier(name))
