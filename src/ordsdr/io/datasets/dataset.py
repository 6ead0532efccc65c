"""The rows of a table that have a response, ready for a fit: all at once, or in batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import FEWEST_ROWS
from ordsdr.errors import Explained
from ordsdr.io.datasets.parsing import labelled, read_batches, read_frame
from ordsdr.io.datasets.plan import ColumnPlan, event_of
from ordsdr.io.table import Batch, Table
from ordsdr.preparation import Columns, Options, groups_of, read_columns
from ordsdr.preparation.options import group_codes
from ordsdr.preparation.preparer import reading_notes
from ordsdr.preparation.schema import Spelling, marker_notes
from ordsdr.preparation.text import Text, factorize, parse_numbers
from ordsdr.spelling import is_bound, is_number, retyped
from ordsdr.wording import counted, listed, quoted, quoted_list

Progress = Callable[[float], None]


def _beside(plan: ColumnPlan) -> list[str]:
    """List the targets, and whichever of the event, the weights and the groups are in use."""
    roles = plan.roles
    named = filter(None, (roles.event, roles.weights, roles.counts, roles.groups))
    return [*roles.targets, *named, *plan.people]


def _read_roles(plan: ColumnPlan, batch: Batch) -> pd.DataFrame:
    """Read the columns `_beside` X, with the event as 1 or 0; a cell of no use is an error."""
    frame, roles = read_frame(plan.table, batch, _beside(plan), plan.text), plan.roles

    def refuse(name: str, is_wrong: Any, complaint: str) -> None:
        if is_wrong.any():
            row = frame.index[np.argmax(is_wrong)]
            raise ValueError(f"{plan.table.locate(row, name)}: {frame.at[row, name]} {complaint}")

    spellings = {target.name: target.spelling for target in plan.targets}
    if weights := roles.weights or roles.counts:
        spellings[weights] = Spelling()
    for name, spelling in spellings.items():
        if spelling is None:
            frame[name] = _classes(plan.table, name, frame[name])
        elif frame[name].dtype.kind != "f":
            text = factorize(frame[name])
            numbers, is_wrong = parse_numbers(text, spelling.unit, spelling.gap_words)
            remedy = "Correct it, give its text to --missing, or use --categorical for classes."
            if name == weights:
                remedy = f"Give --{'weights' if roles.weights else 'counts'} a column of numbers."
            elif roles.response == "continuous":
                remedy = "Leave out --response continuous, or correct the cell."
            refuse(name, text.spread(is_wrong, False), f"is not a number. {remedy}")
            are_bounds = text.spread([is_bound(level) for level in text.levels], False)
            refuse(name, are_bounds, "is only a bound. Give a number, or use --categorical.")
            frame[name] = text.spread(numbers)
        else:
            refuse(name, np.isinf(frame[name]), "is infinite. Give a number, or empty the cell.")
    if weights:
        refuse(weights, frame[weights] < 0, "is negative, and a weight must be 0 or more.")
    if event := roles.event:
        text = factorize(frame[event])
        events = event_codes(text)
        is_unknown = np.isnan(events) & (text.codes >= 0)
        refuse(event, is_unknown, "is no status. Use 1 for an event, and 0 for a censored time.")
        frame[event] = events
    return frame


def event_codes(text: Text) -> FloatArray:
    """Read each status as 1 for an event or 0, by its value label if it has one; else NaN."""
    said = (event_of(text.labels.get(own, own)) for own in text.levels)
    codes = [event_of(own) if by is None else by for own, by in zip(text.levels, said, strict=True)]
    return text.spread(np.array(codes, dtype=float))


def _classes(table: Table, name: str, cells: pd.Series) -> pd.Series:
    """Give classes their value labels, and any order that the file declares."""
    if labels := table.value_labels.get(name, {}):
        cells = cells.map(lambda cell: labels.get(str(cell), cell), na_action="ignore")
    if order := dict.fromkeys(labels.get(code, code) for code in table.ordered.get(name, ())):
        return cells.astype(pd.CategoricalDtype(list(order), ordered=True))
    return cells


def response_notes(
    plan: ColumnPlan, rows: pd.DataFrame, left_out: pd.Series, is_sample: bool
) -> list[str]:
    """Point out classes that may be mistakes, and refuse a response that cannot be learnt."""
    if len(rows) < FEWEST_ROWS:
        cause = f" The rest have no value in {quoted_list(left_out.index)}."
        raise ValueError(
            f"{plan.table.source} has {counted(len(rows), 'row')} to learn from, and a fit needs "
            f"at least {FEWEST_ROWS}.{cause if len(left_out) else ''}"
        )
    classes = [target.name for target in plan.targets if not target.is_numeric]
    return [note for name in classes for note in _class_notes(plan, name, rows[name], is_sample)]


def _class_notes(plan: ColumnPlan, name: str, labels: pd.Series, is_sample: bool) -> list[str]:
    counts = Counter(labels.value_counts().loc[lambda sizes: sizes > 0].to_dict())
    first, is_guess = labels.iloc[0], plan.roles.response == "auto"
    if len(counts) > max(0.9 * len(labels), min(10, len(labels) - 1)):
        raise ValueError(
            f"The target column {quoted(name)} holds different text in nearly every row, such as "
            f"{quoted(first)}. Choose a --target that holds classes or numbers, or add "
            "--transpose if the samples are in columns."
        )
    notes = []
    is_declared = name in plan.roles.categorical or name in plan.table.text
    if is_guess and not is_declared and 2 * sum(map(is_number, counts)) > len(counts):
        notes.append(
            f"Read {quoted(name)} as labels, each as it is written. --response continuous reads "
            "it as numbers."
        )
    spellings = defaultdict(list)
    for label in sorted(counts):
        spellings[retyped(label)].append(quoted(label))
    if alike := [" and ".join(group[:3]) for group in spellings.values() if len(group) > 1]:
        notes.append(
            f"Labels in {quoted(name)} that differ only by letter case or spelling were kept "
            f"apart: {listed(alike, 3)}."
        )
    if not is_sample and (lone := sorted(label for label, n in counts.items() if n == 1)):
        notes.append(
            f"Classes of {quoted(name)} with one row, which may be typing errors: "
            f"{quoted_list(lone)}."
        )
    return notes


@dataclass(frozen=True)
class Dataset:
    """Rows of a table. Both frames are indexed by the rows' numbers in the file.

    Attributes
    ----------
    X : DataFrame
        The cells of the predictors.
    others : DataFrame
        The targets, and any event, weights, groups and people.
    left_out : Series
        The number of rows that were left out, by the first column in which they have a gap.
    """

    plan: ColumnPlan
    X: pd.DataFrame
    others: pd.DataFrame
    left_out: pd.Series

    def __len__(self) -> int:
        return len(self.others)

    @property
    def y(self) -> Any:
        """The response: a column, a frame of several, or an array of (event, time)."""
        roles = self.plan.roles
        if roles.event:
            pairs = self.others[roles.event] == 1, self.others[roles.targets[0]]
            return np.rec.fromarrays(pairs, dtype=[("event", bool), ("time", float)])
        return self.others[list(roles.targets)].apply(_whole_as_integers).squeeze(axis="columns")

    @property
    def weights(self) -> Any:
        """Each row's weight, or None."""
        name = self.plan.roles.weights or self.plan.roles.counts
        return name and self.others[name].to_numpy()

    @cached_property
    def columns(self) -> Columns:
        """X, as its schema reads it."""
        return read_columns(self.X, self.plan.roles.day_first)

    @cached_property
    def options(self) -> Options:
        """What the roles say of the preparation; an identifier that an option names is kept."""
        roles, schema = self.plan.roles, self.columns.schema
        named = {*roles.columns, *roles.categorical, *roles.by} - {roles.groups}
        keep = [name for name in schema.labels[schema.roles > 0] if name in named] or None
        adjust, baseline = [*roles.adjust] or None, [*roles.baseline] or None
        return Options(
            adjust=adjust,
            baseline=baseline,
            keep=keep,
            day_first=roles.day_first,
            weighting=roles.weighting,
        )

    @cached_property
    def _people(self) -> Columns | None:
        """The people outside X, unless X has groups of its own."""
        if self.plan.people and groups_of(self.columns, None, self.options) is None:
            return read_columns(self.others[list(self.plan.people)])
        return None

    @cached_property
    def groups(self) -> IntArray | None:
        """A code for each row's group, or None if no two rows share one."""
        if name := self.plan.roles.groups:
            codes = group_codes(read_columns(self.others[[name]].astype("category")), 0)
            return codes if codes.max() + 1 < len(codes) else None
        if self._people is not None:
            return groups_of(self._people)
        return groups_of(self.columns, None, self.options)

    def take(self, rows: Any) -> "Dataset":
        """Keep the rows of a mask."""
        return replace(self, X=self.X[rows], others=self.others[rows])

    def notes(self, is_sample: bool = False) -> list[str | Explained]:
        """Say what was done with the file's columns and rows; refuse a response of no use."""
        plan = self.plan
        notes: list[str | Explained] = [*plan.table.notes, *plan.notes]
        if len(self.left_out):
            where = listed(f"{quoted(name)} ({n:,})" for name, n in self.left_out.items())
            notes.append(
                f"Left out {counted(self.left_out.sum(), 'row')} with no value in {where}."
            )
        notes += response_notes(plan, self.others, self.left_out, is_sample)
        if numeric := [target.name for target in plan.targets if target.is_numeric]:
            notes += marker_notes(read_columns(self.others[numeric]))
        return notes + self.column_notes() if len(self.X.columns) else notes

    def column_notes(self) -> list[Explained]:
        """Say how the schema read X, and where it found the groups."""
        notes = reading_notes(self.columns, self.options, bool(self.plan.roles.groups))
        if self._people is not None:
            notes += reading_notes(self._people, Options(), False)
        return [*notes]


def _whole_as_integers(values: pd.Series) -> pd.Series:
    """Give whole numbers as integers, so that the class 1 is not later shown as 1.0."""
    if values.dtype.kind == "f" and ((values == values.round()) & (values.abs() < 2**53)).all():
        return values.astype(np.int64)
    return values


def batches(
    plan: ColumnPlan, progress: Progress = lambda done: None, with_X: bool = True
) -> Iterator[Dataset]:
    """Read the table in parts, leaving out the rows that lack a response or a weight."""
    table, roles = plan.table, plan.roles
    names = plan.predictors if with_X or roles.gaps == "rows" else ()
    for X, batch in read_batches(table, names, _beside(plan), plan.text, plan.keep_sparse):
        others = _read_roles(plan, batch)
        gaps = others.drop(columns=[*filter(None, [roles.groups]), *plan.people]).isna()
        if roles.gaps == "rows":
            gaps = pd.concat([gaps, X.isna()], axis="columns")
        is_lost = gaps.any(axis="columns")
        part = Dataset(plan, X, others, gaps[is_lost].idxmax(axis="columns").value_counts())
        yield part.take(~is_lost) if is_lost.any() else part
        progress(batch.done)


def concatenate(parts: Sequence[Dataset], numbers: FloatArray | None = None) -> Dataset:
    """Join the parts of one table; ``numbers`` are their predictors, if already in one piece."""
    plan, others = parts[0].plan, pd.concat([part.others for part in parts])
    if numbers is None:
        X = _declared(plan, pd.concat([part.X for part in parts]))
    else:
        X = pd.DataFrame(numbers, others.index, parts[0].X.columns, copy=False)
    left_out = pd.concat([part.left_out for part in parts]).groupby(level=0).sum()
    return Dataset(plan, X, others, left_out)


def _declared(plan: ColumnPlan, X: pd.DataFrame) -> pd.DataFrame:
    """Make a categorical of each column that the file or an option says is one."""
    table, roles = plan.table, plan.roles
    types: dict[str, Any] = dict.fromkeys({*table.text, *roles.categorical}, "category")
    for name, order in table.ordered.items():
        types[name] = pd.CategoricalDtype(labelled(table, name, order), ordered=True)
    for name in set(roles.by).intersection(X):  # in order, so that each stays one column
        types[name] = pd.CategoricalDtype(sorted(X[name].dropna().unique(), key=str), ordered=True)
    types = {name: dtype for name, dtype in types.items() if name in X}
    return X.astype(types) if types else X


def load(plan: ColumnPlan, progress: Progress = lambda done: None) -> Dataset:
    """Read every row into memory. A table of plain numbers is held only once."""
    # Pages that are never written cost nothing, so the estimate of the rows is rounded well up.
    n_rows = 0 if plan.keep_sparse else int(1.25 * plan.table.n_rows)
    block, parts, stop = np.empty((n_rows, len(plan.predictors))), [], 0
    for part in batches(plan, progress):
        rows = block[stop : stop + len(part)]
        if len(rows) == len(part) and set(part.X.dtypes) == {block.dtype}:
            rows[:], stop = part.X.to_numpy(), stop + len(part)
            part = replace(part, X=pd.DataFrame(rows, part.X.index, part.X.columns, copy=False))
        parts.append(part)
    return concatenate(parts, block[:stop] if stop == sum(map(len, parts)) else None)


def without_gappy_columns(plan: ColumnPlan) -> ColumnPlan:
    """Read the table once, and set aside each predictor that has a gap."""
    has_gaps = np.any([part.X.isna().any() for part in batches(plan)], axis=0)
    names = [name for name, flag in zip(plan.predictors, has_gaps, strict=True) if flag]
    return plan.without(names, "missing in some rows")
