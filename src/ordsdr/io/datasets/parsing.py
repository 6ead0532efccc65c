"""How a table's columns were read, and the parsing of any batch of cells in the same way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.io.table import Batch, Notation, Table
from ordsdr.io.text.cells import clean, clean_all
from ordsdr.preparation import Preparer
from ordsdr.preparation.reading.frames import sparse_frame
from ordsdr.preparation.reading.text import factorize, spells_dates
from ordsdr.spelling import FLAGS, is_bound, to_number
from ordsdr.wording import quoted

_KINDS = ("number", "flag", "text", "category", "levels")

# The text of cells such as <LOD, by name of the column and then by place in the batch.
Bounds = dict[str, dict[int, str]]

_BATCH_CELLS = 2**22
_DATE_WIDTH = 8  # at most a trend, three cycles and a mark for gaps
WHOLE_DECIMAL = r"^(-?[0-9]+)\.0+$"


@dataclass(frozen=True)
class Column:
    """One column of a file.

    Attributes
    ----------
    kind : str
        ``"number"``, with an optional ``unit``; ``"flag"``, for true and false; ``"text"``, whose
        meaning the preparation decides; or ``"category"``, for labels whatever they look like.
        Model files of format 1 call that ``"levels"``.
    levels : tuple of str
        A category's labels, if they have a declared order.
    """

    name: str
    kind: str = "number"
    unit: str = ""
    levels: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        """Whether its cells are read as numbers."""
        return self.kind in ("number", "flag")


@dataclass(frozen=True)
class Schema:
    """All that is needed to read a new file as the training file was read.

    Attributes
    ----------
    columns : tuple of Column
        The predictors, in the order that the model takes them.
    targets : tuple of str
        The response columns.
    label : str or None
        The column that named the rows.
    width : int or None
        The number of columns, if the file had no header and they go by position.
    notation : Notation
        The file's decimal mark, encoding and markers of gaps.
    """

    columns: tuple[Column, ...]
    targets: tuple[str, ...] = ()
    label: str | None = None
    width: int | None = None
    notation: Notation = field(default_factory=Notation)

    def needed_by(self, preparer: Preparer) -> Self:
        """Keep the columns that a fitted preparer uses; an identifier may then name the rows."""
        layout, needed = preparer.preparation_.layout, preparer.preparation_.needed
        identifiers = (c.name for c in compress(self.columns, layout.is_identifier & ~needed))
        columns = tuple(compress(self.columns, needed))
        return replace(self, columns=columns, label=self.label or next(identifiers, None))

    def to_dict(self) -> dict[str, Any]:
        """Give the record as plain JSON types, with a plain number column as just its name."""
        return {
            "columns": [c.name if c == Column(c.name) else vars(c) for c in self.columns],
            "targets": self.targets,
            "label": self.label,
            "width": self.width,
            "notation": self.notation.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a record from `to_dict`, refusing anything else."""
        try:
            columns = tuple(
                Column(c) if isinstance(c, str) else Column(**{**c, "levels": tuple(c["levels"])})
                for c in stored["columns"]
            )
            notation = (
                Notation.from_dict(stored["notation"]) if "notation" in stored else Notation()
            )
            record = cls(
                columns, tuple(stored["targets"]), stored["label"], stored["width"], notation
            )
        except (TypeError, KeyError):
            record = cls(())
        texts = [text for c in record.columns for text in (c.name, c.unit, *c.levels)]
        if not (
            record.columns
            and all(isinstance(text, str) for text in (*texts, *record.targets, record.label or ""))
            and all(c.kind in _KINDS for c in record.columns)
            and isinstance(record.width, int | None)
        ):
            raise ValueError("The model file's record of columns is damaged. Fit the model again.")
        return record


def encoded_width(table: Table, columns: Sequence[Column]) -> int:
    """Estimate how many columns of numbers these become, with one for each level of text."""
    return sum(1 if c.is_numeric else _width_of_text(table.head[c.name]) for c in columns)


def _width_of_text(cells: Sequence[str]) -> int:
    n_levels = len(set(cells))
    is_date = n_levels > _DATE_WIDTH and spells_dates(factorize(np.array(cells, dtype=object)))
    return _DATE_WIDTH if is_date else n_levels


def is_sparse(table: Table, columns: Sequence[Column]) -> bool:
    """Tell whether these columns are all part of a sparse matrix."""
    return table.is_sparse and all(
        c.kind == "number" and c.name not in table.annotations for c in columns
    )


def read_batches(
    table: Table, columns: Sequence[Column], beside: Sequence[Column], keep_sparse: bool = True
) -> Iterator[tuple[pd.DataFrame, Batch]]:
    """Give frames of ``columns`` that stay small once encoded, and the cells ``beside`` each."""
    if keep_sparse and is_sparse(table, columns):
        names = [column.name for column in columns]
        matrix = table.sparse(names)
        for batch in _cells(table, [Column(table.names[0], "text"), *beside]):
            part = matrix[batch.rows - 1] if len(batch.rows) < table.n_rows else matrix
            yield sparse_frame(part, batch.rows, names), batch
    else:
        for batch in _cells(table, [*columns, *beside]):
            yield read_frame(table, batch, columns), batch


def _cells(table: Table, columns: Sequence[Column]) -> Iterator[Batch]:
    names = list(dict.fromkeys(column.name for column in columns))
    step = max(256, _BATCH_CELLS // encoded_width(table, columns))
    for batch in table.batches(names, {c.name for c in columns if c.kind != "number"}):
        for start in range(0, len(batch.rows), step):
            rows = slice(start, start + step)
            yield Batch(batch.cells[rows], batch.rows[rows], batch.done)


def read_frame(table: Table, batch: Batch, columns: Sequence[Column]) -> pd.DataFrame:
    """Give the columns their types, with NaN or None for a gap and the file's rows as the index.

    A cell such as ``<LOD`` stays text among the numbers. Any other text there is an error.
    """
    numeric = [column for column in columns if column.is_numeric]
    X, bounds = _read_numbers(table, batch, numeric)
    frame = pd.DataFrame(X, batch.rows, [column.name for column in numeric], copy=False)
    others = _read_texts(table, batch, [column for column in columns if not column.is_numeric])
    for name, texts in bounds.items():
        cells = frame[name].to_numpy(object)
        cells[list(texts)] = list(texts.values())
        others[name] = pd.Series(cells, batch.rows, dtype=object)
    if not others:
        return frame
    frame = pd.concat([frame.drop(columns=others, errors="ignore"), pd.DataFrame(others)], axis=1)
    return frame[[column.name for column in columns]]


def count_values(batch: Batch, names: Sequence[str]) -> list[Counter[str]]:
    """Count each cleaned text in each of some columns."""
    values, codes = _factorize(_stack(batch.cells, names))
    tallies = (np.unique(cells, return_counts=True) for cells in codes.reshape(len(names), -1))
    return [Counter(dict(zip(values.gather(a), b.tolist(), strict=True))) for a, b in tallies]


def _factorize(cells: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    cells = clean_all(cells)
    values = cells.unique()
    return values, cells.cast(pl.Enum(values)).to_physical().to_numpy()


def _read_texts(table: Table, batch: Batch, columns: Sequence[Column]) -> dict[str, pd.Series]:
    if not columns:
        return {}
    values, codes = _factorize(_stack(batch.cells, [column.name for column in columns]))
    values = values.set(values.is_in(list(table.gaps)), None)
    # As a label, 2.0 is the same as 2.
    texts, labels = values.to_numpy(), values.str.replace(WHOLE_DECIMAL, "$1").to_numpy()
    index, read = pd.Index(batch.rows), {}
    for column, own in zip(columns, codes.reshape(len(columns), -1), strict=True):
        cells = pd.Series((texts if column.kind == "text" else labels)[own], index, dtype=object)
        if column.kind == "category" and column.levels:
            cells = cells.astype(pd.CategoricalDtype(column.levels, ordered=True))
        read[column.name] = cells
    return read


def _read_numbers(
    table: Table, batch: Batch, columns: Sequence[Column]
) -> tuple[FloatArray, Bounds]:
    """Return a matrix, and the text of its cells that are only bounds."""
    names = [column.name for column in columns]
    if not names:
        return np.empty((len(batch.rows), 0)), {}
    cells = batch.cells[names]
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    if not is_text.any():
        X, bounds = cells.to_numpy(writable=True), Bounds()
    else:
        X = np.empty(cells.shape, order="F")
        if not is_text.all():
            X[:, ~is_text] = cells[list(compress(names, ~is_text))].to_numpy()
        X[:, is_text], bounds = _parse(table, batch, list(compress(columns, is_text)))
    if (infinite := np.isinf(X)).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"{table.locate(batch.rows[row], names[column])}: the value is infinite. Replace it "
            "with a number, empty the cell, or use --drop for the column."
        )
    return X, bounds


def _parse(table: Table, batch: Batch, columns: Sequence[Column]) -> tuple[FloatArray, Bounds]:
    """Let Polars read the plain numbers, and take what is left one distinct text at a time."""
    cells = _stack(batch.cells, [column.name for column in columns]).fill_null("")
    plain = cells.str.strip_chars(" ")
    if table.decimal == ",":
        plain = plain.str.replace_many([".", ","], ["_", "."])
    numbers = plain.cast(pl.Float64, strict=False)
    left = (numbers.is_null() & (plain != "")).arg_true()
    X = numbers.to_numpy(writable=True)
    height, bounds, faults = len(batch.rows), Bounds(), []

    @cache
    def read(text: str, kind: str, unit: str) -> float | str | None:
        """Return a number, the text of a bound, or None for a fault."""
        text = clean(text)
        flag = FLAGS.get(text.lower()) if kind == "flag" else None
        value = to_number(text, table.decimal, unit) if flag is None else flag
        return text.replace(table.decimal, ".") if value is None and is_bound(text) else value

    for at, text in zip(left.to_list(), cells.gather(left).to_list(), strict=True):
        column = columns[at // height]
        value = read(text, column.kind, column.unit)
        if value is None:
            faults.append((at % height, at // height, text))
        elif isinstance(value, str):
            bounds.setdefault(column.name, {})[at % height] = value
        else:
            X[at] = value
    if faults:
        row, index, text = min(faults)
        raise ValueError(_not_a_number(table, batch.rows[row], columns[index], text, len(faults)))
    return X.reshape(len(columns), height).T, bounds


def _not_a_number(table: Table, row: int, column: Column, text: str, count: int) -> str:
    text, other_mark = clean(text), {".": "comma", ",": "point"}[table.decimal]
    expected = "true or false" if column.kind == "flag" else "a number"
    if to_number(text, "," if table.decimal == "." else ".") is not None:
        remedy = f"Correct it, or use --decimal {other_mark} if that is the file's decimal mark."
    else:
        remedy = (
            "Correct the cell, or give its text to --missing if it marks a gap. If the column is "
            "not meant as numbers, name it with --categorical, --id or --drop when fitting."
        )
    more = f" (the first of {count:,} such cells)" if count > 1 else ""
    return f"{table.locate(row, column.name)}: {quoted(text)} is not {expected}{more}. {remedy}"


def _stack(cells: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Put columns end to end, so that a wide table costs one call and not one a column."""
    return pl.concat(cells[list(names)].get_columns()).alias("cells").rechunk()
