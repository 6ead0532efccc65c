"""Read and check the columns beside the predictors: the response, the weights and the groups."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from ordsdr.core.data.sample import FEWEST_ROWS
from ordsdr.io.datasets.kinds import numeric_column
from ordsdr.io.datasets.parsing import read_frame
from ordsdr.io.datasets.plan import ColumnPlan
from ordsdr.io.datasets.schema import Column
from ordsdr.io.tables.table import Batch
from ordsdr.io.tables.text.cells import fold
from ordsdr.spelling import is_number
from ordsdr.wording import counted, listed, quoted, quoted_list

_EVENTS = {
    **dict.fromkeys(("1", "true", "yes", "event", "dead", "deceased"), 1.0),
    **dict.fromkeys(("0", "false", "no", "censored", "alive", "living"), 0.0),
}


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
