"""The rows of a table as arrays for a fit: all at once, or in batches under the same rules."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.datasets.encoding import CellParser, Column, Matrix, read_labels, read_numbers
from ordsdr.io.datasets.kinds import lookalike_note, numeric_column
from ordsdr.io.datasets.plan import Plan
from ordsdr.io.tables.cells import counted, fold, is_number, listed, quoted
from ordsdr.io.tables.table import Batch

Progress = Callable[[float], None]


def _silent(done: float) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class TrainingRows:
    """Encoded predictors, and beside them one column for each other role that is in use.

    The columns of ``others`` are named ``y0``, ``y1``, ..., ``weights``, ``groups`` and
    ``label``.
    """

    X: Matrix
    others: pl.DataFrame

    @property
    def y(self) -> NDArray[Any]:
        """The response: one column as a vector, and several as a matrix."""
        parts = [_plain(cells) for cells in self.others if cells.name.startswith("y")]
        return parts[0] if len(parts) == 1 else np.column_stack(parts)

    def get(self, role: str) -> NDArray[Any] | None:
        """Give the weights, groups or labels, or None if there are none."""
        return self.others[role].to_numpy() if role in self.others.columns else None


@dataclass(frozen=True)
class Dataset:
    """The complete rows of a table, with the plan that was finally followed."""

    rows: TrainingRows
    plan: Plan
    notes: list[str]


class GapsFound(Exception):
    """A predictor has an empty cell, in a table that was being read as if none had."""


def load(plan: Plan, progress: Progress = _silent) -> Dataset:
    """Read every row into memory, leaving out what has gaps."""
    # Pages that are never written cost nothing, so the estimate of the rows is rounded well up.
    X = np.empty((int(1.25 * plan.table.n_rows) + 1, len(plan.encoding.features)))
    others, stop, tally = [], 0, _Tally()
    for part in _read(plan, plan.predictors, progress, labels=True):
        start, stop = stop, stop + len(part.X)
        if stop > len(X):
            X.resize((int(1.25 * stop), X.shape[1]), refcheck=False)
        X[start:stop] = part.X
        others.append(part.others)
        tally.add(plan, plan.predictors, part)
    rows, final = TrainingRows(X[:stop], pl.concat(others)), _without_gappy_columns(plan, tally)
    if final is not plan:
        kept = set(final.encoding.features)
        rows = TrainingRows(
            rows.X[:, [name in kept for name in plan.encoding.features]], rows.others
        )
        tally = _Tally()
        tally.add(final, final.predictors, rows)
    notes = final.notes + tally.notes(final)
    return Dataset(_complete(rows) if tally.gaps else rows, final, notes)


class BatchedDataset:
    """The complete rows of a table too large to load.

    Most large tables have no gaps, and looking for them costs a pass over the file. So the
    predictors are first taken to be complete, and `batches` raises `GapsFound` if they are not.
    After `find_gaps` it gives exactly the rows and columns that `load` would.
    """

    def __init__(self, plan: Plan, progress: Progress = _silent) -> None:
        self.plan, self._progress = plan, progress
        self._gappy: tuple[Column, ...] | None = None
        self._tally = _Tally()

    @property
    def notes(self) -> list[str]:
        return self.plan.notes + self._tally.notes(self.plan)

    @property
    def n_rows(self) -> int:
        """The number of complete rows, once they have been read."""
        return self._tally.complete

    def find_gaps(self) -> None:
        """Read the table once to learn which predictors have gaps, and set aside the worst."""
        tally = _Tally()
        for part in _read(self.plan, self.plan.predictors, self._progress):
            tally.add(self.plan, self.plan.predictors, part)
        self.plan = _without_gappy_columns(self.plan, tally)
        self._gappy = tuple(c for c in self.plan.predictors if tally.gaps[c.name])

    def responses(self) -> Iterator[TrainingRows]:
        """Give the complete rows' response and weights, reading as few columns as possible."""
        return self._complete_rows(self._gappy or ())

    def batches(self) -> Iterator[TrainingRows]:
        return self._complete_rows(self.plan.predictors)

    def _complete_rows(self, columns: Sequence[Column]) -> Iterator[TrainingRows]:
        self._tally = _Tally()
        for part in _read(self.plan, columns, self._progress):
            if not self._tally.add(self.plan, columns, part):
                if self._gappy is None and np.isnan(part.X).any():
                    raise GapsFound
                part = _complete(part)
            if len(part.X):
                yield part
        self._tally.notes(self.plan)  # Refuses a table with too few rows.


def _plain(cells: pl.Series) -> NDArray[Any]:
    """Give whole numbers as integers, so that the class 1 is not later shown as 1.0."""
    values = cells.to_numpy()
    if values.dtype.kind == "f" and np.all((values == np.rint(values)) & (abs(values) < 2**53)):
        return values.astype(np.int64)
    return values


def _role_columns(plan: Plan) -> dict[str, str]:
    roles = {f"y{index}": target.name for index, target in enumerate(plan.targets)}
    optional = {"weights": plan.weights, "groups": plan.groups}
    return roles | {role: name for role, name in optional.items() if name is not None}


def _read(
    plan: Plan, predictors: Sequence[Column], progress: Progress, labels: bool = False
) -> Iterator[TrainingRows]:
    """Read each batch with its gaps in place: NaN in the matrix and null beside it."""
    table, encode, roles = plan.table, CellParser(plan.table, predictors), _role_columns(plan)
    numeric = {f"y{i}": target for i, target in enumerate(plan.targets) if not target.levels}
    if plan.weights is not None:
        numeric["weights"] = Column(plan.weights)
    if labels and plan.label is not None:
        roles["label"] = plan.label
    text = [name for role, name in roles.items() if role not in numeric]
    for batch in encode.batches([column.name for column in numeric.values()], text):
        others = {
            role: pl.Series(read_numbers(table, batch, [numeric[role]])[:, 0], nan_to_null=True)
            if role in numeric
            else read_labels(batch, name)
            for role, name in roles.items()
        }
        if labels:
            others["label"] = others.get("label", pl.Series(batch.rows).cast(str)).fill_null("")
        if plan.weights is not None:
            _check_weights(plan, batch, others["weights"])
        yield TrainingRows(encode(batch), pl.DataFrame(others))
        progress(batch.done)


def _check_weights(plan: Plan, batch: Batch, weights: pl.Series) -> None:
    if len(negative := (weights < 0).arg_true()):
        place = plan.table.locate(batch.rows[negative[0]], str(plan.weights))
        raise ValueError(
            f"{place}: the weight {weights[negative[0]]:g} is negative. Use 0 or more."
        )


def _is_complete(part: TrainingRows) -> NDArray[np.bool_]:
    complete = np.logical_not(np.isnan(part.X).any(axis=1))
    for cells in part.others:
        if cells.null_count():
            complete &= cells.is_not_null().to_numpy()
    return complete


def _complete(part: TrainingRows) -> TrainingRows:
    complete = _is_complete(part)
    return part if complete.all() else TrainingRows(part.X[complete], part.others.filter(complete))


class _Tally:
    """Counts of rows, of complete rows, and of the gaps in each column."""

    def __init__(self) -> None:
        self.rows = self.complete = 0
        self.gaps: Counter[str] = Counter()
        self.classes: dict[Column, Counter[str]] = defaultdict(Counter)

    def add(self, plan: Plan, predictors: Sequence[Column], part: TrainingRows) -> bool:
        """Count a batch, and tell whether all its rows are complete."""
        complete = int(_is_complete(part).sum())
        self.rows, self.complete = self.rows + len(part.X), self.complete + complete
        for index, target in enumerate(plan.targets):
            if target.levels:
                labels = part.others[f"y{index}"].drop_nulls()
                self.classes[target].update(dict(labels.value_counts().iter_rows()))
        if complete < len(part.X):
            counts = np.isnan(part.X).sum(axis=0)[CellParser(plan.table, predictors).starts]
            self.gaps += dict(zip((c.name for c in predictors), counts.tolist(), strict=True))
            roles = _role_columns(plan)
            self.gaps += {name: part.others[role].null_count() for role, name in roles.items()}
        return complete == len(part.X)

    def notes(self, plan: Plan) -> list[str]:
        """State the rows that were dropped, or refuse a table that has too few left."""
        ranked = sorted(self.gaps.items(), key=lambda item: (-item[1], item[0]))
        where = listed(f"{quoted(name)} ({count:,})" for name, count in ranked)
        dropped = f"{self.rows - self.complete:,} of {counted(self.rows, 'row')}"
        remedy = " Use --gaps columns to drop those columns instead, or --drop for some of them."
        if self.complete < 2:
            cause = f" {dropped} have empty cells, in {where}.{remedy}" if self.gaps else ""
            raise ValueError(
                f"{plan.table.source} has {counted(self.complete, 'complete row')}, which is too "
                f"few to fit.{cause}"
            )
        notes = [note for item in self.classes.items() for note in _class_notes(*item)]
        if not self.gaps:
            return notes
        advice = remedy if 2 * self.complete < self.rows and plan.gaps != "columns" else ""
        return [*notes, f"Dropped {dropped} for missing values in {where}.{advice}"]


def _class_notes(target: Column, counts: Counter[str]) -> list[str]:
    known = {fold(level) for level in target.levels}
    later = [label for label in counts if is_number(label) and fold(label) not in known]
    if later and numeric_column(target.name, counts):
        raise ValueError(
            f"The target {quoted(target.name)} opens with text, like {quoted(target.levels[0])}, "
            f"and goes on with numbers, such as {quoted(later[0])}. Correct the text, or use "
            "--response categorical if all of them are classes."
        )
    notes = lookalike_note(target.name, sorted(counts))
    lone = sorted(label for label, count in counts.items() if count == 1)
    if lone and counts.total() >= 10 * len(counts):
        notes.append(
            f"Classes of {quoted(target.name)} with one row, which may be typing errors: "
            f"{listed(map(quoted, lone))}."
        )
    return notes


def _columns_cost_less(plan: Plan, tally: _Tally) -> bool:
    """Tell whether a table is wide, and its gaps touch a smaller share of columns than of rows."""
    width = len(plan.predictors)
    if width <= tally.rows:
        return False
    lost_anyway = max(tally.gaps[name] for name in _role_columns(plan).values())
    columns = sum(tally.gaps[column.name] > 0 for column in plan.predictors)
    return columns / width < (tally.rows - tally.complete - lost_anyway) / tally.rows


def _without_gappy_columns(plan: Plan, tally: _Tally) -> Plan:
    limit, reason = tally.rows / 2, "missing in over half of the rows"
    if plan.gaps == "columns" or (plan.gaps == "auto" and _columns_cost_less(plan, tally)):
        limit, reason = 0, "missing in some rows"
    return plan.without([c.name for c in plan.predictors if tally.gaps[c.name] > limit], reason)
