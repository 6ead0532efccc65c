"""Tell what the cells of each column hold, and give the column its part in a fit."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordsdr.io.datasets.parsing import WHOLE_DECIMAL, Column, Schema, count_values
from ordsdr.io.names import by_position
from ordsdr.io.table import Table
from ordsdr.io.text.cells import unit_of
from ordsdr.preparation.reading.tables import INDEX_NAME, SUBJECT_NAME
from ordsdr.preparation.reading.text import factorize, spells_dates
from ordsdr.spelling import FLAGS, is_bound, is_gap, is_number, to_number
from ordsdr.wording import counted, listed, quoted, quoted_list

MOST_LABELS = 1000
# A column whose first rows hold more values than this is not read further to count them.
_VARIED = 100
_NEARLY_ALL = 0.9
_FEWEST_GROUPS = 5
_MOST_TYPING_ERRORS = 10
_PEOPLE = re.compile("subject|patient|donor|participant", re.IGNORECASE)
_DURATION = re.compile(r"(?i).*(time|days|weeks|months|years|surv|follow).*")
_YEARS = range(1700, 2100)
# A leading zero, or more digits than a float holds.
_CODE = re.compile(r"0[0-9]+|-?[0-9]{16,}")

_PLAIN_INTEGER = re.compile("-?(0|[1-9][0-9]{0,14})")


def tally(
    table: Table, names: Iterable[str], in_full: Collection[str] = ()
) -> dict[str, Counter[str]]:
    """Count the values of some columns, until there are more than could be labels."""
    counts = {name: Counter(table.head[name]) for name in names}
    unread = [name for name in counts if name in in_full or len(counts[name]) <= _VARIED]
    counts |= {name: Counter() for name in unread}
    for batch in table.batches(unread, set(unread)) if unread else ():
        for name, seen in zip(unread, count_values(batch, unread), strict=True):
            counts[name].update(seen)
        if not (unread := [name for name in unread if len(counts[name]) <= MOST_LABELS]):
            break
    return counts


def opens_as_numbers(table: Table, name: str) -> bool:
    """Tell whether the first rows of a column hold numbers and nothing else but gaps."""
    if name in table.numeric or name in table.text:
        return name not in table.text
    cells = set(table.head[name])
    return any(map(is_number, cells)) and all(is_number(c) or is_gap(c) for c in cells)


def opens_as_text(table: Table, name: str) -> bool:
    """Tell whether the first rows of a column hold labels and no number."""
    cells = [cell for cell in set(table.head[name]) if not is_gap(cell)]
    return bool(cells) and not any(is_number(cell) or unit_of(cell) for cell in cells)


def numeric_column(name: str, counts: Counter[str]) -> Column | None:
    """Describe a column that is meant as numbers, typing errors and all; else give None."""
    present = {t: count for t, count in counts.items() if not (is_gap(t) or is_bound(t))}
    numbers = set(filter(is_number, present))
    words = [count for text, count in present.items() if not (text in numbers or unit_of(text))]
    if len(words) > _MOST_TYPING_ERRORS and sum(words) > (1 - _NEARLY_ALL) * sum(present.values()):
        return None  # codes of which some are numerals, such as tickets
    if numbers and 2 * sum(map(present.__getitem__, numbers)) >= sum(present.values()):
        return Column(name)
    if len(numbers) > max(5, len(present) / 2):
        return Column(name)
    if len(present) > 10:
        unit, count = Counter(map(unit_of, present)).most_common(1)[0]
        if unit and 2 * count > len(present):
            return Column(name, unit=unit)
    return None


def are_flags(cells: Iterable[str]) -> bool:
    """Tell whether some cells are true or false, and nothing else but gaps."""
    words = {cell.lower() for cell in set(cells) if not is_gap(cell)}
    return bool(words) and words <= FLAGS.keys()


def are_codes(table: Table, name: str, counts: Counter[str]) -> bool:
    """Tell whether numerals are labels: they recur, and reading them as numbers would change them.

    So it would for ``01``, for ``1.1`` beside ``1.10``, and where the file itself calls them text.
    """
    spellings = {re.sub(WHOLE_DECIMAL, r"\1", text) for text in counts if is_number(text)}
    if len(counts) > MOST_LABELS or counts.total() < 3 * len(spellings):
        return False
    numbers = {repr(to_number(text, table.decimal)) for text in spellings}  # -0 is not 0 again
    return (
        name in table.text or len(numbers) < len(spellings) or any(map(_CODE.fullmatch, spellings))
    )


def labels_of(table: Table, counts: Counter[str]) -> list[str]:
    """List the labels that a column uses."""
    return sorted({re.sub(WHOLE_DECIMAL, r"\1", text) for text in counts.keys() - table.gaps})


def names_rows(table: Table, name: str, counts: Counter[str] | None = None) -> bool:
    """Tell whether a column is an index, or text or identifiers that differ from row to row."""
    if _is_index(table, name):
        return True
    is_identifier = _is_identifier(table, name)
    if opens_as_numbers(table, name) and not is_identifier:
        return False
    counts = counts or Counter(table.head[name])
    values = list(counts.keys() - table.gaps)
    return (
        len(values) >= max(2, _NEARLY_ALL * counts.total())
        and (is_identifier or numeric_column(name, counts) is None)
        and not spells_dates(factorize(np.array(values[:_VARIED], dtype=object)))
    )


def _is_identifier(table: Table, name: str) -> bool:
    """Tell whether a column is named like a subject's identifier, and measures nothing."""
    if not SUBJECT_NAME.fullmatch(name):
        return False
    return not any((to_number(cell, table.decimal) or 0) % 1 > 0 for cell in table.head[name])


def _is_index(table: Table, name: str) -> bool:
    """Tell whether a column is a frame's index, or is the first and counts the rows."""
    cells, is_first = table.head[name], name == table.names[0]
    if (is_first and table.has_index and any(cells)) or INDEX_NAME.fullmatch(name):
        return True
    if not is_first or len(cells) <= 5 or not re.fullmatch("[0-9]{1,18}", cells[0]):
        return False
    start = int(cells[0])
    return start not in _YEARS and list(cells) == [str(start + k) for k in range(len(cells))]


def group_column(table: Table, names: Iterable[str]) -> str | None:
    """Choose among the identifiers with enough values for folds: of people, or recurring most."""
    counts = tally(table, (name for name in names if _is_identifier(table, name)))
    priorities = {
        name: (bool(_PEOPLE.search(name)), seen.total() / n_values)
        for name, seen in counts.items()
        if (n_values := len(labels_of(table, seen))) >= _FEWEST_GROUPS
    }
    return max(priorities, key=priorities.__getitem__, default=None)


def event_column(table: Table, target: str, names: Iterable[str]) -> str | None:
    """Find a 0/1 column named ``event`` beside a target that is named as a duration."""
    if not (_DURATION.fullmatch(target) and opens_as_numbers(table, target)):
        return None
    counts = tally(table, (name for name in names if name.casefold() == "event"))
    return next((n for n, seen in counts.items() if labels_of(table, seen) == ["0", "1"]), None)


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
    groups = roles.groups or group_column(table, unnamed)
    guessed_event = None
    if not roles.event and len(roles.targets) == 1 and roles.response == "auto":
        guessed_event = event_column(table, roles.targets[0], unnamed)
        roles = replace(roles, event=guessed_event)
    taken = {*taken, roles.id, roles.event, groups} - {*roles.by, *roles.adjust}
    annotations = [name for name in unnamed if name in table.annotations and name not in taken]
    taken.update(annotations)
    wanted = [n for n in table.names if n not in taken and (n in named or not roles.columns)]

    unsure = [name for name in wanted if not opens_as_numbers(table, name)]
    counts = tally(table, [*unsure, *roles.by], roles.by)
    row_names = [name for name in unnamed if names_rows(table, name, counts.get(name))]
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
        levels = labels_of(table, counts or Counter())
        if len(levels) > MOST_LABELS:
            raise ValueError(f"{quoted(name)} has too many values to be the groups of --by.")
        return Column(name, "category", levels=tuple(levels))
    if name in table.ordered:
        return Column(name, "category", levels=tuple(table.ordered[name]))
    if name in roles.categorical:
        return Column(name, "category")
    if counts is None:
        return Column(name)
    if number := numeric_column(name, counts):
        is_coded = name in table.text and are_codes(table, name, counts)
        return Column(name, "category") if is_coded else number
    return Column(name, "flag" if are_flags(counts) else "text")


def _target(table: Table, name: str, roles: Roles) -> Column:
    classes = Column(name, "category", levels=tuple(table.ordered.get(name, ())))
    if roles.response == "continuous" or roles.event:
        return numeric_column(name, Counter(table.head[name])) or Column(name)
    if name in roles.categorical or classes.levels or opens_as_text(table, name):
        return classes
    counts = tally(table, [name])[name]
    number = numeric_column(name, counts)
    is_whole = all(map(_PLAIN_INTEGER.fullmatch, labels_of(table, counts)))
    if roles.response == "categorical" and not is_whole:
        return classes
    return classes if number is None or are_codes(table, name, counts) else number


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
    if opens_as_text(table, name) and len(table.head[name]) >= min(table.n_rows, 100):
        example = next(cell for cell in table.head[name] if not is_gap(cell))
        raise ValueError(f"{quoted(name)} holds text, such as {quoted(example)}. {remedy}")
