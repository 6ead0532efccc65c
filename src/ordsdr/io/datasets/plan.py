"""Give a table's columns the parts that the options name. The schema decides about the rest."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ordsdr.io.datasets.parsing import holds_text, read_batches
from ordsdr.io.names import by_position
from ordsdr.io.table import Table
from ordsdr.preparation.roles import FEWEST_GROUPS, names_people, words_of
from ordsdr.preparation.schema import Kind, Spelling, learn_kind
from ordsdr.preparation.text import FEW_VALUES, factorize
from ordsdr.spelling import FLAGS, is_number
from ordsdr.wording import counted, quoted, quoted_list

_DURATION = re.compile(r"(?i).*(time|days|weeks|months|years|surv|follow).*")
_STATUS = re.compile(r"(.* )?(event|status|dead|death|died|delta)( .*)?")
_EVENTS = {
    **dict.fromkeys(("1", "true", "yes", "event", "dead", "deceased"), 1.0),
    **dict.fromkeys(("0", "false", "no", "censored", "alive", "living"), 0.0),
}


def event_of(cell: str) -> float | None:
    """Read a status as 1 or 0. cBioPortal writes it before a colon, as in ``1:DECEASED``."""
    return _EVENTS.get(cell.partition(":")[0].lower())


@dataclass(frozen=True)
class Roles:
    """The parts that the options of the same names give to columns, by name or position."""

    targets: tuple[str, ...]
    id: str | None = None
    event: str | None = None
    weights: str | None = None
    counts: str | None = None
    groups: str | None = None
    time: str | None = None
    no_time: bool = False
    by: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    response: str = "auto"
    gaps: str = "auto"
    day_first: bool | None = None

    @property
    def weighting(self) -> str:
        """How the rows' weights are to be read."""
        return "counts" if self.counts else "relative"

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns of X that have a part of their own."""
        return (*self.by, *self.adjust, *self.baseline)

    @property
    def time_setting(self) -> str | None:
        """The ``time`` of a fit or a comparison."""
        return None if self.no_time else self.time or "auto"

    def found_in(self, table: Table) -> "Roles":
        """Give each column by its exact name, with lists and ranges written out."""
        one = {
            role: table.lookup.find(wanted, f"--{role}")
            for role in ("id", "event", "weights", "counts", "groups", "time")
            if (wanted := getattr(self, role)) is not None
        }
        several = {
            role: tuple(table.lookup.find_all(getattr(self, role), f"--{role}"))
            for role in ("by", "adjust", "baseline", "columns", "drop", "categorical")
        }
        targets = tuple(table.lookup.find_all(self.targets, "--target"))
        return replace(self, targets=targets, **one, **several)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Target:
    """A response column. One of numbers has a ``spelling``, and one of classes has none."""

    name: str
    spelling: Spelling | None

    @property
    def is_numeric(self) -> bool:
        """Whether its cells are read as numbers."""
        return self.spelling is not None


@dataclass(frozen=True)
class ColumnPlan:
    """What to read from a table.

    Attributes
    ----------
    roles : Roles
        With exact names, and with any index (``id``) and event that were recognised.
    predictors : tuple of str
        The columns of X, some of which the schema may set aside.
    targets : tuple of Target
    people : tuple of str
        Columns outside X whose names say that they may give the groups.
    text : frozenset of str
        The columns that are read as they are written.
    notes : tuple of str
        What was decided here, for the user.
    keep_sparse : bool
        Whether the predictors of a sparse matrix are to stay sparse.
    """

    table: Table
    roles: Roles
    predictors: tuple[str, ...]
    targets: tuple[Target, ...]
    people: tuple[str, ...]
    text: frozenset[str]
    notes: tuple[str, ...]
    keep_sparse: bool = False

    def __post_init__(self) -> None:
        if not self.predictors:
            raise ValueError(
                f"{self.table.source} has no column left to use as a predictor. "
                + " ".join([*self.notes, "Check --separator, --columns and --drop."])
            )

    def without(self, names: Sequence[str], reason: str) -> "ColumnPlan":
        """Set some predictors aside."""
        unwanted = set(names)
        predictors = tuple(name for name in self.predictors if name not in unwanted)
        return replace(self, predictors=predictors, notes=(*self.notes, *_set_aside(names, reason)))


def _set_aside(names: Sequence[str], reason: str) -> list[str]:
    note = f"Set aside {counted(len(names), 'column')} ({reason}): {quoted_list(names)}."
    return [note] if names else []


def make_plan(table: Table, given: Roles) -> ColumnPlan:
    """Find the columns that the options name, and settle how each target is read."""
    roles = given.found_in(table)
    _check_roles(table, roles)
    named = {*roles.columns, *roles.categorical, *roles.covariates, roles.time}
    taken = {*roles.targets, roles.event, roles.weights, roles.counts, *roles.drop}
    unnamed = [name for name in table.names if name not in named and name not in taken]
    notes = ["Read commas as decimal marks."] if table.decimal == "," else []
    first = table.names[0]
    if not roles.id and table.has_index and first in unnamed[:1] and any(table.head[first]):
        roles = replace(roles, id=first)
    if roles.id:
        name = "The first column" if roles.id == by_position(0) else quoted(roles.id)
        notes.append(f"{name} names the rows, and is not a predictor.")
    if status := _status_column(table, roles, unnamed):
        option = f"--event {status}"
        if status.casefold() == "event":  # under other names, 1 may as well mean alive
            roles = replace(roles, event=status)
            notes.append(
                f"Read the target as censored times, as with {option}. --response continuous "
                "reads it as plain numbers."
            )
        else:
            notes.append(
                f"{quoted(status)} is a predictor. If the target is a survival time, add {option}."
            )
    if roles.groups and not _holds_people(table, roles.groups):
        taken.add(roles.groups)
    taken = {*taken, roles.id, roles.event} - {*roles.covariates, *filter(None, [roles.time])}
    annotations = [name for name in unnamed if name in table.annotations and name not in taken]
    notes += _set_aside(annotations, "not measurements")
    taken.update(annotations)
    predictors = [n for n in table.names if n not in taken and (n in named or not roles.columns)]

    outside = set(unnamed).difference(predictors) if not roles.groups else set()
    people = [name for name in unnamed if name in outside and names_people(name)]
    targets = tuple(_target(table, name, roles) for name in roles.targets)
    text = {name for name in [*predictors, *roles.targets] if holds_text(table, name)}
    text |= {*roles.categorical, *roles.by, *people, *filter(None, [roles.event, roles.groups])}
    text |= {target.name for target in targets if not target.is_numeric}
    return ColumnPlan(table, roles, (*predictors,), targets, (*people,), frozenset(text), (*notes,))


def _holds_people(table: Table, name: str) -> bool:
    """People stay in X, where the schema sets them aside and stores no level of just a few."""
    return names_people(name) and len(set(table.head[name]) - table.gaps) >= FEWEST_GROUPS


def _status_column(table: Table, roles: Roles, names: Sequence[str]) -> str | None:
    """Find a column such as ``event`` or ``status`` beside a target named as a duration."""
    target, *others = roles.targets
    is_time = _DURATION.fullmatch(target) and any(map(is_number, table.head[target]))
    if not is_time or others or roles.event or roles.response != "auto":
        return None
    found = [
        name
        for name in names
        if _STATUS.fullmatch(words_of(name))
        and None not in map(event_of, set(table.head[name]) - table.gaps)
    ]
    return min(found, key=lambda name: name.casefold() != "event", default=None)


def _target(table: Table, name: str, roles: Roles) -> Target:
    is_measured = roles.response == "continuous" or roles.event
    if not is_measured and (name in roles.categorical or name in table.text):
        return Target(name, None)
    head = set(table.head[name]) - table.gaps
    if len(head) > FEW_VALUES and roles.response != "categorical" and not holds_text(table, name):
        return Target(name, Spelling())
    if len(head) > 1 and not (is_measured or re.search("[0-9]", "".join(head))):
        return Target(name, None)
    # The first rows leave it open, so the whole column is read.
    cells = factorize(pd.concat(part[name] for part, _ in read_batches(table, [name], [], {name})))
    kind, spelling, _ = learn_kind(name, cells)
    if is_measured:
        return Target(name, spelling)
    are_flags = all(level.lower() in FLAGS for level in cells.levels)
    are_integers = all(re.fullmatch("-?[0-9]+", level) for level in cells.levels)
    are_classes = are_flags or (roles.response == "categorical" and not are_integers)
    return Target(name, None if are_classes or kind in (Kind.LEVELS, Kind.DATE) else spelling)


def _check_roles(table: Table, roles: Roles) -> None:
    if roles.weights and roles.counts:
        raise ValueError("Give --weights or --counts, and not both.")
    if roles.event and (len(roles.targets) > 1 or roles.response != "auto"):
        raise ValueError("--event goes with one --target, the time, and with no --response.")
    beside = filter(None, [roles.event, roles.weights, roles.counts, roles.groups])
    for name, uses in Counter([*roles.targets, *beside]).items():
        if uses > 1 or (name in roles.targets and name in roles.covariates):
            raise ValueError(f"The column {quoted(name)} cannot have a second role.")
    if roles.event in roles.baseline:
        raise ValueError(f"The column {quoted(str(roles.event))} cannot have a second role.")
    for name in roles.targets:
        if name in table.repeated:
            raise ValueError(
                f"{table.source} has more than one column named {quoted(name)}, so the target is "
                "unclear. Rename or remove one of them."
            )
        _check_na(table, name)


def _check_na(table: Table, name: str) -> None:
    """Refuse to guess whether NA is a gap where the other classes are codes like it."""
    labels = set(table.head[name]) - {""}
    is_open = "NA" in table.gaps and "NA" not in table.notation.missing
    if is_open and labels > {"NA"} and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
        raise ValueError(
            f"In the target {quoted(name)}, NA may be a class like {quoted(min(labels - {'NA'}))}. "
            "Add --missing '' to keep it as one, or --missing NA to leave its rows out."
        )
