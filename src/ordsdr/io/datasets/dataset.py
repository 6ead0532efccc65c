"""The rows of a table that have a response, ready for a fit: all at once, or in batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import FEWEST_ROWS
from ordsdr.io.datasets.parsing import Column, read_batches, read_frame
from ordsdr.io.datasets.plan import ColumnPlan, numeric_column
from ordsdr.io.table import Batch
from ordsdr.io.text.cells import fold
from ordsdr.spelling import is_number
from ordsdr.wording import counted, listed, quoted, quoted_list

_EVENTS = {
    **dict.fromkeys(("1", "true", "yes", "event", "dead", "deceased"), 1.0),
    **dict.fromkeys(("0", "false", "no", "censored", "alive", "living"), 0.0),
}

Progress = Callable[[float], None]


def role_columns(plan: ColumnPlan) -> list[Column]:
    """List the targets, and whichever of the event, the weights and the groups are in use."""
    roles = plan.roles
    labels = [Column(name, "category") for name in (roles.event, roles.groups) if name]
    return [*plan.targets, *labels, *(Column(n) for n in (roles.weights, roles.counts) if n)]


def read_roles(plan: ColumnPlan, batch: Batch, columns: Sequence[Column]) -> pd.DataFrame:
    """Read the `role_columns`, with the event as 1 or 0; a cell of no use is an error."""
    frame, roles = read_frame(plan.table, batch, columns), plan.roles

    def refuse(name: str, is_wrong: pd.Series, complaint: str) -> None:
        if is_wrong.any():
            row = is_wrong.idxmax()
            raise ValueError(f"{plan.table.locate(row, name)}: {frame.at[row, name]} {complaint}")

    for name in (c.name for c in columns if c.is_numeric and frame[c.name].dtype.kind == "O"):
        is_text = frame[name].map(lambda cell: isinstance(cell, str))
        refuse(name, is_text, "is only a bound. Give a number, or use --response categorical.")
    if weights := roles.weights or roles.counts:
        refuse(weights, frame[weights] < 0, "is negative, and a weight must be 0 or more.")
    if event := roles.event:
        events = frame[event].str.lower().map(_EVENTS)
        is_unknown = events.isna() & frame[event].notna()
        refuse(event, is_unknown, "is no status. Use 1 for an event, and 0 for a censored time.")
        frame[event] = events
    return frame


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
    if is_guess and name not in plan.roles.categorical and numeric_column(name, counts):
        if not any(map(is_number, plan.table.head[name])):
            raise ValueError(
                f"The target {quoted(name)} opens with text, like {quoted(first)}, and goes on "
                "with numbers. Correct the text, or use --response categorical if all of them "
                "are classes."
            )
        notes.append(
            f"Read {quoted(name)} as labels, each as it is written. --response continuous reads "
            "it as numbers."
        )
    spellings = defaultdict(list)
    for label in sorted(counts):
        spellings[fold(label)].append(quoted(label))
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
        The predictors, with their gaps and text.
    others : DataFrame
        The columns that `read_roles` gives.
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

    @property
    def groups(self) -> Any:
        """A code for each row's group, or None if no two rows share one."""
        if not self.plan.roles.groups:
            return None
        codes, names = pd.factorize(self.others[self.plan.roles.groups], sort=True)
        alone = codes < 0
        codes[alone] = len(names) + np.arange(alone.sum())
        return codes if codes.max() + 1 < len(codes) else None

    def take(self, rows: Any) -> "Dataset":
        """Keep the rows of a mask."""
        return replace(self, X=self.X[rows], others=self.others[rows])

    def notes(self, is_sample: bool = False) -> list[str]:
        """Say what was done with the file's columns and rows; refuse a response of no use."""
        notes, roles = self.plan.notes, self.plan.roles
        if len(self.left_out):
            where = listed(f"{quoted(name)} ({n:,})" for name, n in self.left_out.items())
            notes.append(
                f"Left out {counted(self.left_out.sum(), 'row')} with no value in {where}."
            )
        if self.plan.guessed_groups and len(self):
            name = quoted(str(roles.groups))
            if self.groups is not None:
                notes.append(
                    f"Rows with the same {name} are held out together, as with --groups. --drop "
                    "ignores the column, and --categorical makes it a predictor."
                )
            elif roles.groups != roles.id:
                notes.append(f"{name} is an identifier, and is not a predictor.")
        return notes + response_notes(self.plan, self.others, self.left_out, is_sample)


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
    columns = role_columns(plan)
    predictors = plan.predictors if with_X or roles.gaps == "rows" else ()
    for X, batch in read_batches(table, predictors, columns, plan.keep_sparse):
        others = read_roles(plan, batch, columns)
        gaps = others.drop(columns=roles.groups or []).isna()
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
        X = pd.concat([part.X for part in parts])
        categories = {
            c.name: "category" for c in plan.predictors if c.kind == "category" and c.name in X
        }
        X = X.astype(categories) if categories else X
    else:
        X = pd.DataFrame(numbers, others.index, parts[0].X.columns, copy=False)
    left_out = pd.concat([part.left_out for part in parts]).groupby(level=0).sum()
    return Dataset(plan, X, others, left_out)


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
    names = [column.name for column, flag in zip(plan.predictors, has_gaps, strict=True) if flag]
    return plan.without(names, "missing in some rows")
