"""Give each column of a table its part in a fit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ordsdr.io.datasets import kinds
from ordsdr.io.datasets.schema import Column, Schema
from ordsdr.io.tables.names import by_position
from ordsdr.io.tables.table import Table
from ordsdr.spelling import is_gap
from ordsdr.wording import counted, listed, quoted, quoted_list

_PLAIN_INTEGER = re.compile("-?(0|[1-9][0-9]{0,14})")


@dataclass(frozen=True)
class Roles:
    """The parts that the options of the same names give to columns, by name or position."""

    targets: tuple[str, ...]
    id: str | None = None
    event: str | None = None
    weights: str | None = None
    counts: str | None = None
    groups: str | None = None
    by: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    response: str = "auto"
    gaps: str = "auto"

    @property
    def weighting(self) -> str:
        """How the rows' weights are to be read."""
        return "counts" if self.counts else "relative"

    def found_in(self, table: Table) -> "Roles":
        """Give each column by its exact name, with lists and ranges written out."""
        one = {
            role: table.lookup.find(wanted, f"--{role}")
            for role in ("id", "event", "weights", "counts", "groups")
            if (wanted := getattr(self, role)) is not None
        }
        several = {
            role: tuple(table.lookup.find_all(getattr(self, role), f"--{role}"))
            for role in ("by", "adjust", "columns", "drop", "categorical")
        }
        targets = tuple(table.lookup.find_all(self.targets, "--target"))
        return replace(self, targets=targets, **one, **several)  # type: ignore[arg-type]


@dataclass(frozen=True)
class ColumnPlan:
    """What to read from a table and how.

    Attributes
    ----------
    roles : Roles
        With exact names, and with the row labels (``id``) and groups that were recognised.
    predictors, targets : tuple of Column
        A target that is a category holds classes.
    set_aside : dict
        For each reason, the columns that are not read.
    guessed_groups, guessed_event : bool
        Whether the groups, or the event of a censored time, were recognised, and not given.
    keep_sparse : bool
        Whether the predictors of a sparse matrix are to stay sparse.
    """

    table: Table
    roles: Roles
    predictors: tuple[Column, ...]
    targets: tuple[Column, ...]
    set_aside: dict[str, list[str]]
    guessed_groups: bool
    guessed_event: bool
    keep_sparse: bool = False

    def __post_init__(self) -> None:
        if not self.predictors:
            raise ValueError(
                f"{self.table.source} has no column left to use as a predictor. "
                + " ".join(self._set_aside_notes() or ["Check --separator, --columns and --drop."])
            )

    @property
    def schema(self) -> Schema:
        """The part of the plan that is stored with a model."""
        table = self.table
        width = None if table.has_header else len(table.names)
        return Schema(self.predictors, self.roles.targets, self.roles.id, width, table.notation)

    def without(self, names: Sequence[str], reason: str) -> "ColumnPlan":
        """Set some predictors aside."""
        unwanted = set(names)
        predictors = tuple(column for column in self.predictors if column.name not in unwanted)
        return replace(self, predictors=predictors, set_aside={**self.set_aside, reason: [*names]})

    @property
    def notes(self) -> list[str]:
        """Say what was done with the file and its columns, and why."""
        notes, label = list(self.table.notes), self.roles.id
        if self.table.decimal == ",":
            notes.append("Read commas as decimal marks.")
        if label is not None:
            name = "The first column" if label == by_position(0) else quoted(label)
            notes.append(f"{name} names the rows, and is not a predictor.")
        if self.guessed_event:
            notes.append(
                f"Read the target as censored times, as with --event {self.roles.event}. "
                "--response continuous reads it as plain numbers."
            )
        if units := [c for c in (*self.predictors, *self.targets) if c.unit]:
            shown = listed(f"{quoted(c.name)} in {quoted(c.unit)}" for c in units)
            notes.append(f"Read as numbers with a unit: {shown}.")
        return notes + self._set_aside_notes()

    def _set_aside_notes(self) -> list[str]:
        return [
            f"Set aside {counted(len(names), 'column')} ({reason}): {quoted_list(names)}."
            for reason, names in self.set_aside.items()
            if names
        ]


def make_plan(table: Table, given: Roles) -> ColumnPlan:
    """Decide what each column means, reading those that are not plain numbers once to see."""
    roles = given.found_in(table)
    _check_roles(table, roles)
    named = {*roles.columns, *roles.categorical, *roles.by, *roles.adjust}
    taken = {*roles.targets, roles.event, roles.weights, roles.counts, *roles.drop}
    unnamed = [name for name in table.names if name not in named and name not in taken]
    groups = roles.groups or kinds.group_column(table, unnamed)
    guessed_event = None
    if not roles.event and len(roles.targets) == 1 and roles.response == "auto":
        guessed_event = kinds.event_column(table, roles.targets[0], unnamed)
        roles = replace(roles, event=guessed_event)
    taken = {*taken, roles.id, roles.event, groups} - {*roles.by, *roles.adjust}
    annotations = [name for name in unnamed if name in table.annotations and name not in taken]
    taken.update(annotations)
    wanted = [n for n in table.names if n not in taken and (n in named or not roles.columns)]

    unsure = [name for name in wanted if not kinds.opens_as_numbers(table, name)]
    counts = kinds.tally(table, [*unsure, *roles.by], roles.by)
    row_names = [name for name in unnamed if kinds.names_rows(table, name, counts.get(name))]
    label = roles.id or next(iter(row_names), None)
    predictors = [_predictor(table, n, counts.get(n), roles) for n in wanted if n not in row_names]
    set_aside = {
        "different in nearly every row": [n for n in row_names if n != label and n in wanted],
        "descriptions of the samples": [n for n in annotations if n != label],
    }
    targets = tuple(_target(table, name, roles) for name in roles.targets)
    found = replace(roles, id=label, groups=groups)
    guesses = groups != roles.groups, guessed_event is not None
    return ColumnPlan(table, found, tuple(predictors), targets, set_aside, *guesses)


def _predictor(table: Table, name: str, counts: Counter[str] | None, roles: Roles) -> Column:
    if name in roles.by:  # In order, so that the preparation keeps it as one column.
        levels = kinds.labels_of(table, counts or Counter())
        if len(levels) > kinds.MOST_LABELS:
            raise ValueError(f"{quoted(name)} has too many values to be the groups of --by.")
        return Column(name, "category", levels=tuple(levels))
    if name in table.ordered:
        return Column(name, "category", levels=tuple(table.ordered[name]))
    if name in roles.categorical:
        return Column(name, "category")
    if counts is None:
        return Column(name)
    if number := kinds.numeric_column(name, counts):
        is_coded = name in table.text and kinds.are_codes(table, name, counts)
        return Column(name, "category") if is_coded else number
    return Column(name, "flag" if kinds.are_flags(counts) else "text")


def _target(table: Table, name: str, roles: Roles) -> Column:
    classes = Column(name, "category", levels=tuple(table.ordered.get(name, ())))
    if roles.response == "continuous" or roles.event:
        return kinds.numeric_column(name, Counter(table.head[name])) or Column(name)
    if name in roles.categorical or classes.levels or kinds.opens_as_text(table, name):
        return classes
    counts = kinds.tally(table, [name])[name]
    number = kinds.numeric_column(name, counts)
    is_whole = all(map(_PLAIN_INTEGER.fullmatch, kinds.labels_of(table, counts)))
    if roles.response == "categorical" and not is_whole:
        return classes
    return classes if number is None or kinds.are_codes(table, name, counts) else number


def _check_roles(table: Table, roles: Roles) -> None:
    if roles.weights and roles.counts:
        raise ValueError("Give --weights or --counts, and not both.")
    if roles.event and (len(roles.targets) > 1 or roles.response != "auto"):
        raise ValueError("--event goes with one --target, the time, and with no --response.")
    beside = filter(None, [roles.event, roles.weights, roles.counts, roles.groups])
    for name, uses in Counter([*roles.targets, *beside]).items():
        if uses > 1 or (name in roles.targets and name in (*roles.by, *roles.adjust)):
            raise ValueError(f"The column {quoted(name)} cannot have a second role.")
    for name in roles.targets:
        if name in table.repeated:
            raise ValueError(
                f"{table.source} has more than one column named {quoted(name)}, so the target is "
                "unclear. Rename or remove one of them."
            )
        _check_na(table, name)
        if roles.response == "continuous":
            _require_numbers(
                table, name, "Leave out --response continuous, or choose another target."
            )
    for option, column in (("--weights", roles.weights), ("--counts", roles.counts)):
        if column is not None:
            _require_numbers(table, column, f"Give {option} a column of numbers.")


def _check_na(table: Table, name: str) -> None:
    """Refuse to guess whether NA is a gap where the other classes are codes like it."""
    labels = set(table.head[name]) - {""}
    is_open = "NA" in table.gaps and "NA" not in table.notation.missing
    if is_open and labels > {"NA"} and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
        raise ValueError(
            f"In the target {quoted(name)}, NA may be a class like {quoted(min(labels - {'NA'}))}. "
            "Add --missing '' to keep it as one, or --missing NA to leave its rows out."
        )


def _require_numbers(table: Table, name: str, remedy: str) -> None:
    if kinds.opens_as_text(table, name) and len(table.head[name]) >= min(table.n_rows, 100):
        example = next(cell for cell in table.head[name] if not is_gap(cell))
        raise ValueError(f"{quoted(name)} holds text, such as {quoted(example)}. {remedy}")
