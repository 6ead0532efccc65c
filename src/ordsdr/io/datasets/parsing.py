"""A table's cells as a frame, which the schema then reads as it would any other."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd
import polars as pl

from ordsdr.core.data.arrays import FloatArray
from ordsdr.io.table import Batch, Table
from ordsdr.io.text.cells import clean, clean_all
from ordsdr.io.transposed import TransposedTable
from ordsdr.preparation.frames import sparse_frame
from ordsdr.preparation.schema import Kind, learn_kind
from ordsdr.preparation.text import LabelledCode, factorize, looks_coded
from ordsdr.spelling import NUMBER, is_gap, to_number, unit_of

_BATCH_CELLS = 2**22
_DATE_WIDTH = 8  # at most a trend, three cycles and a mark for gaps
_WHOLE_DECIMAL = r"^(-?[0-9]+)\.0+$"
_OTHER_MARK = str.maketrans(".,", ",.")


def holds_text(table: Table, name: str) -> bool:
    """Tell whether a column must be handed on as it is written, and not as plain numbers."""
    if name in table.text or name in table.value_labels:
        return True
    cells = set(table.head[name])
    if name not in table.numeric:
        filled = [cell for cell in cells if not is_gap(cell)]
        if not (filled and all(map(NUMBER[table.decimal].fullmatch, filled))):
            return True
    return looks_coded(cells)


def encoded_width(table: Table, names: Sequence[str], text: Collection[str]) -> int:
    """Estimate how many columns of numbers these become, with one for each level that recurs."""
    width = len(names)
    for name in set(names).intersection(text):
        cells = table.head[name]
        n_levels = sum(count > 1 for count in Counter(cells).values())
        if n_levels > _DATE_WIDTH:
            kind = learn_kind(name, factorize(np.array(cells, dtype=object)))[0]
            n_levels = n_levels if kind == Kind.LEVELS else _DATE_WIDTH
        width += max(n_levels - 1, 0)
    return width


def is_sparse(table: Table, names: Sequence[str]) -> bool:
    """Tell whether these columns are all part of a sparse matrix."""
    is_numeric = table.is_sparse and table.numeric.issuperset(names)
    return is_numeric and table.annotations.isdisjoint(names)


def read_batches(
    table: Table,
    names: Sequence[str],
    beside: Sequence[str],
    text: Collection[str],
    keep_sparse: bool = True,
) -> Iterator[tuple[pd.DataFrame, Batch]]:
    """Give frames of ``names`` that stay small once encoded, and the cells ``beside`` each."""
    stays_sparse = keep_sparse and len(names) > 0 and is_sparse(table, names)
    matrix = table.sparse(names) if stays_sparse else None
    wanted = list(dict.fromkeys([*(table.names[:1] if stays_sparse else names), *beside]))
    step = max(256, _BATCH_CELLS // encoded_width(table, wanted, text))
    for whole in table.batches(wanted, text):
        for start in range(0, len(whole.rows), step):
            rows = slice(start, start + step)
            batch = Batch(whole.cells[rows], whole.rows[rows], whole.done)
            if matrix is None:
                yield read_frame(table, batch, names, text), batch
            else:
                part = matrix[batch.rows - 1] if len(batch.rows) < table.n_rows else matrix
                yield sparse_frame(part, batch.rows, list(names)), batch


def read_frame(
    table: Table, batch: Batch, names: Sequence[str], text: Collection[str]
) -> pd.DataFrame:
    """Give plain numbers as floats, and any other column as text with decimal points.

    A gap is NaN or None, and the index has each row's number in the file.
    """
    index = pd.Index(batch.rows, name="column" if isinstance(table, TransposedTable) else None)
    numeric = [name for name in names if name not in text]
    X, is_plain = _read_numbers(table, batch, numeric)
    if is_plain.all() and len(numeric) == len(names):
        return pd.DataFrame(X, index, numeric, copy=False)
    numbers = pd.DataFrame(X[:, is_plain], index, list(compress(numeric, is_plain)), copy=False)
    others = [name for name in names if name not in numbers]
    texts = pd.DataFrame(_read_texts(table, batch, others), index, others, dtype=object)
    return pd.concat([numbers, texts], axis="columns")[list(names)]


def _read_numbers(table: Table, batch: Batch, names: list[str]) -> tuple[FloatArray, np.ndarray]:
    """Return a matrix, and which of its columns hold nothing but plain numbers and gaps."""
    is_plain, height = np.ones(len(names), dtype=bool), len(batch.rows)
    if not names:
        return np.empty((height, 0)), is_plain
    cells = batch.cells[names]
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    if not is_text.any():
        return cells.to_numpy(writable=True), is_plain
    X = np.empty(cells.shape, order="F")
    if not is_text.all():
        X[:, ~is_text] = cells[list(compress(names, ~is_text))].to_numpy()
    written = _stack(cells, list(compress(names, is_text))).fill_null("").str.strip_chars(" ")
    plain = written.str.replace_many([".", ","], ["_", "."]) if table.decimal == "," else written
    numbers = plain.cast(pl.Float64, strict=False)
    X[:, is_text] = numbers.to_numpy().reshape(-1, height).T
    is_left = numbers.is_null() & (written != "")
    words = [cell for cell in written.filter(is_left).unique() if not is_gap(clean(cell))]
    if words:
        is_plain[is_text] = ~written.is_in(words).to_numpy().reshape(-1, height).any(axis=1)
    return X, is_plain


def _read_texts(table: Table, batch: Batch, names: list[str]) -> np.ndarray:
    cells = clean_all(_stack(batch.cells, names))
    values = cells.unique()
    codes = cells.cast(pl.Enum(values)).to_physical().to_numpy().reshape(len(names), -1)
    values = values.set(values.is_in(list(table.gaps)), None)
    if table.decimal == ",":
        marked = values.filter(values.str.contains("[0-9][.,][0-9]")).to_list()
        values = values.replace(marked, list(map(_with_points, marked))) if marked else values
    distinct = values.str.replace(_WHOLE_DECIMAL, "$1").to_numpy()  # as a label, 2.0 is 2
    texts = distinct[codes]
    for j, name in enumerate(names):
        if name in table.value_labels:
            used, places = np.unique(codes[j], return_inverse=True)
            texts[j] = np.array(labelled(table, name, distinct[used]), dtype=object)[places]
    return texts.T


def labelled(table: Table, name: str, codes: Sequence[str]) -> list[str | LabelledCode]:
    """Attach to each code any label that the file has for it."""
    labels = table.value_labels.get(name, {})
    return [LabelledCode(code, labels[code]) if code in labels else code for code in codes]


def _with_points(text: str) -> str:
    """Respell a number that has a decimal comma, such as ``<0,5`` or ``1.200,5 kg``."""
    bare = text.lstrip("<≤>≥= ")
    is_number = to_number(bare, ",", unit_of(bare) or "") is not None
    return text.translate(_OTHER_MARK) if is_number else text


def _stack(cells: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Put columns end to end, so that a wide table costs one call and not one a column."""
    return pl.concat(cells[list(names)].get_columns()).alias("cells").rechunk()
