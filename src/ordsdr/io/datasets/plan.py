"""Give each column of a table its part in a fit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ordsdr.io.datasets.encoding import Column, ColumnEncoding
from ordsdr.io.datasets.kinds import (
    levels_of,
    lookalike_note,
    names_rows,
    numbers_groups,
    numeric_column,
    opens_as_text,
    survey,
    text_column,
)
from ordsdr.io.tables.cells import counted, is_gap, listed, quoted
from ordsdr.io.tables.names import by_position
from ordsdr.io.tables.table import Table


@dataclass(frozen=True)
class Roles:
    """The parts that a user gives to columns, by name or position.

    ``by`` are predictors that a partial method keeps as groups.
    ``gaps`` says whether an empty cell costs its row (``"rows"``) or its column (``"columns"``);
    ``"auto"`` is its row, or in a wide table whichever loses less.
    """

    targets: tuple[str, ...]
    id: str | None = None
    weights: str | None = None
    groups: str | None = None
    by: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    response: str = "auto"
    gaps: str = "auto"


@dataclass(frozen=True)
class Plan:
    """What to read from a table and how. A target of the kind ``"levels"`` holds class labels."""

    table: Table
    predictors: tuple[Column, ...]
    targets: tuple[Column, ...]
    label: str | None
    weights: str | None
    groups: str | None
    by: tuple[str, ...]
    gaps: str
    set_aside: dict[str, list[str]] = field(default_factory=dict)

    @property
    def encoding(self) -> ColumnEncoding:
        """The part of the plan that is stored with a model."""
        width = None if self.table.has_header else len(self.table.names)
        return ColumnEncoding(
            self.predictors, tuple(t.name for t in self.targets), self.label, width
        )

    def without(self, names: Sequence[str], reason: str) -> "Plan":
        """Set some predictors aside."""
        if not names:
            return self
        unwanted = set(names)
        predictors = tuple(column for column in self.predictors if column.name not in unwanted)
        set_aside = {**self.set_aside, reason: list(names)}
        return _checked(replace(self, predictors=predictors, set_aside=set_aside))

    @property
    def notes(self) -> list[str]:
        """Say what was done with the file and its columns, and why."""
        notes = list(self.table.notes)
        if self.table.decimal == ",":
            notes.append("Read commas as decimal marks.")
        if self.label is not None:
            name = "The first column" if self.label == by_position(0) else quoted(self.label)
            notes.append(f"{name} names the rows, and is not a predictor.")
        encoded = [column for column in self.predictors if column.levels]
        if encoded:
            sizes = (f"{quoted(c.name)} ({len(c.levels)} levels)" for c in encoded)
            notes.append(f"One-hot encoded {listed(sizes)}.")
        if units := [c for c in (*self.predictors, *self.targets) if c.unit]:
            shown = listed(f"{quoted(c.name)} in {quoted(c.unit)}" for c in units)
            notes.append(f"Read as numbers with a unit: {shown}.")
        notes += [note for c in encoded for note in lookalike_note(c.name, c.levels)][:5]
        return notes + _set_aside_notes(self)


def make_plan(table: Table, roles: Roles) -> Plan:
    """Decide what each column means, reading the columns of text once to learn their levels."""
    find, find_all = table.lookup.find, table.lookup.find_all
    targets = find_all(roles.targets, "--target")
    given = {"--id": roles.id, "--weights": roles.weights, "--groups": roles.groups}
    label, weights, groups = (
        None if wanted is None else find(wanted, option) for option, wanted in given.items()
    )
    by = find_all(roles.by, "--by")
    _check_targets(table, targets, [weights, groups, *by])
    if weights is not None:
        _require_numbers(table, weights, "Give --weights a column of numbers.")
    for name in targets if roles.response == "continuous" else ():
        _require_numbers(table, name, "Leave out --response continuous, or choose another target.")
    picked = find_all([*roles.columns, *by], "--columns") if roles.columns else []
    forced = {*by, *find_all(roles.categorical, "--categorical")}
    taken = {*targets, label, weights, groups, *find_all(roles.drop, "--drop")} - {*by}
    free = [name for name in table.names if name not in taken]
    # The first column may name the rows even when the predictors are picked.
    chosen = set(picked)
    wanted = [name for name in free if name in chosen] if picked else free
    # Class labels need no pass of their own: they are counted as the rows are read.
    is_guessed = roles.response == "auto"
    classes = [n for n in targets if is_guessed and n not in forced and opens_as_text(table, n)]
    looked_at = dict.fromkeys([*free[:1], *wanted, *(n for n in targets if n not in classes)])
    counts = survey(table, list(looked_at), forced) | {n: Counter(table.head[n]) for n in classes}

    set_aside, predictors = defaultdict(list), []
    certain = {*picked, *forced}
    for name in dict.fromkeys([*free[:1], *wanted]):
        if name not in certain and names_rows(table, name, counts.get(name)):
            set_aside["another name or number for each row"].append(name)
        elif name not in certain and not picked and numbers_groups(table, name):
            set_aside["identifiers, which --groups, --categorical or --columns can use"].append(
                name
            )
        elif name in certain or not picked:
            column = None if name in forced else numeric_column(name, counts.get(name))
            outcome = column or text_column(name, counts[name], name in forced)
            if isinstance(outcome, Column):
                predictors.append(outcome)
            elif outcome != "empty" or not name.startswith("column_"):
                set_aside[outcome].append(name)
    if label is None and (ids := set_aside["another name or number for each row"]):
        label = next((name for name in ids if name in counts), ids[0])
        ids.remove(label)

    responses = [_target(name, counts.get(name), roles, name in forced) for name in targets]
    parts = (label, weights, groups, tuple(by), roles.gaps, dict(set_aside))
    return _checked(Plan(table, tuple(predictors), tuple(responses), *parts))


def _target(name: str, counts: Counter[str] | None, roles: Roles, forced: bool) -> Column:
    number = numeric_column(name, counts)
    if counts is None or roles.response == "continuous":
        return number or Column(name)
    if number and not forced and roles.response == "auto":
        return number
    if not (levels := levels_of(counts)):
        raise ValueError(f"The target column {quoted(name)} is empty. Choose another --target.")
    if len(levels) > 10 and len(levels) > 0.9 * counts.total():
        raise ValueError(
            f"The target column {quoted(name)} holds different text in nearly every row, such as "
            f"{quoted(levels[0])}. Choose a --target that holds classes or numbers, or add "
            "--transpose if the samples are in columns."
        )
    return Column(name, "levels", levels=tuple(levels))


def _check_targets(table: Table, targets: list[str], others: list[str | None]) -> None:
    for name in targets:
        if name in table.repeated:
            raise ValueError(
                f"{table.source} has more than one column named {quoted(name)}, so the target is "
                "unclear. Rename or remove one of them."
            )
        if name in others:
            raise ValueError(f"{quoted(name)} is the target, so it cannot have a second role.")


def _require_numbers(table: Table, name: str, remedy: str) -> None:
    if opens_as_text(table, name) and len(table.head[name]) >= min(table.n_rows, 100):
        example = next(cell for cell in table.head[name] if not is_gap(cell))
        raise ValueError(f"{quoted(name)} holds text, such as {quoted(example)}. {remedy}")


def _checked(plan: Plan) -> Plan:
    if not plan.predictors:
        raise ValueError(
            f"{plan.table.source} has no column left to use as a predictor. "
            + " ".join(_set_aside_notes(plan) or ["Check --separator, --columns and --drop."])
        )
    if lost := set(plan.by) - {column.name for column in plan.predictors}:
        raise ValueError(
            f"The column {quoted(min(lost))} cannot be used for --by. "
            + " ".join(_set_aside_notes(plan))
        )
    features = Counter(plan.encoding.features)
    if len(features) < features.total():
        raise ValueError(
            f"Encoding the text columns gives two columns named "
            f"{quoted(features.most_common(1)[0][0])}. Rename one, or use --drop."
        )
    return plan


def _set_aside_notes(plan: Plan) -> list[str]:
    return [
        f"Set aside {counted(len(names), 'column')} ({reason}): {listed(map(quoted, names))}."
        for reason, names in plan.set_aside.items()
        if names
    ]
