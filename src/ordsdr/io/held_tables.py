"""Tables that need no parsing: typed columns, or a matrix of measurements."""

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from ordsdr.io.table import Batch, FileError, ReadOptions, Table, head_of, head_rows, read_ahead
from ordsdr.spelling import is_gap
from ordsdr.wording import quoted_list

_READ_CELLS = 2**24
_BATCH_CELLS = 2**22


class FrameTable(Table):
    """The columns of a Polars frame that hold one number or label in each cell."""

    gaps = frozenset({""})  # These files mark their own gaps, so the text NA is a label.

    def __init__(self, source: str, scan: pl.LazyFrame, options: ReadOptions) -> None:
        self._batch_rows = options.batch_rows
        with reading_frame(source):
            days = pl.selectors.duration().dt.total_microseconds() / (86_400 * 10**6)
            self._scan = scan = scan.with_columns(days)
            schema = scan.collect_schema()
            usable = {name: dtype for name, dtype in schema.items() if _is_scalar(dtype)}
            super().__init__(source, list(usable))
            if len(usable) < len(schema):
                others = quoted_list(name for name in schema if name not in usable)
                self.notes.append(f"Set aside, as neither numbers nor labels: {others}.")
            self._stored = dict(zip(self.names, usable, strict=True))
            types = dict(zip(self.names, usable.values(), strict=True))
            self.numeric = {name for name, dtype in types.items() if dtype.is_numeric()}
            self.text = {n for n, t in types.items() if t in (pl.Categorical, pl.Enum)}
            enums = {n: t for n, t in types.items() if isinstance(t, pl.Enum)}
            self.ordered = {name: tuple(dtype.categories) for name, dtype in enums.items()}
            self.n_rows = scan.select(pl.len()).collect().item()
            self._group = self._first_row_group()
            whole = {name for name, dtype in types.items() if dtype.is_integer()}
            first = self._read(self.names, whole, 0, head_rows(len(self.names)))
        self.is_large |= options.batch_rows is not None
        self.head = head_of(self.names, first.rows())

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        return read_ahead(self._ranges(names, text))

    def _ranges(self, names: Sequence[str], text: Collection[str]) -> Generator[Batch, None, None]:
        most = max(256, _READ_CELLS // max(len(names), 8))
        # Whole row groups, where they are small enough, so that none is decoded twice.
        step = self._batch_rows or most - most % min(most, self._group)
        with reading_frame(self.source):
            for start in range(0, self.n_rows, step):
                cells = self._read(names, text, start, step)
                stop = start + cells.height
                yield Batch(cells, np.arange(start, stop) + 1, stop / self.n_rows)

    def _first_row_group(self) -> int:
        """Count the rows that are stored together, which come back as one chunk."""
        chunks = self._scan.select(pl.nth(0)).head(2**22).collect().to_series().chunk_lengths()
        return max(1, *chunks)

    def _read(
        self, names: Sequence[str], text: Collection[str], start: int, length: int
    ) -> pl.DataFrame:
        scan = self._scan.slice(start, length)
        # Polars holds a whole row group of each column that it reads, however few rows it keeps.
        at_once, columns = max(4, _READ_CELLS // self._group), []
        for first in range(0, len(names), at_once):
            part = list(names[first : first + at_once])
            cells = scan.select(pl.selectors.by_name([self._stored[n] for n in part])).collect()
            cells.columns = part
            columns += cells.get_columns()
        for index, name in enumerate(names):
            wanted = pl.Float64 if name in self.numeric and name not in text else pl.String
            if columns[index].dtype != wanted:
                columns[index] = columns[index].cast(wanted)
        return pl.DataFrame(columns)


@contextmanager
def reading_frame(source: str) -> Iterator[None]:
    """Turn the errors of Polars into one that names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise FileError(f"{source} is cut short or damaged: {cause}") from None


def _is_scalar(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


class MatrixTable(Table):
    """The columns of ``samples``, whose first names the rows, and then one for each feature."""

    def __init__(self, samples: Table, features: Sequence[str], matrix: Any) -> None:
        if matrix.shape != (samples.n_rows, len(features)):
            raise ValueError(
                f"it names {samples.n_rows:,} samples and {len(features):,} features, but has "
                f"values for {matrix.shape[0]:,} and {matrix.shape[1]:,}."
            )
        super().__init__(samples.source, [*samples.names, *features], samples.notes)
        self._samples, self._matrix, self.n_rows = samples, matrix, samples.n_rows
        self._features = {name: j for j, name in enumerate(self.names[len(samples.names) :])}
        self.gaps, self.text, self.ordered = samples.gaps, samples.text, samples.ordered
        self.has_index, self.annotations = True, set(samples.names[1:])
        self.numeric = {*samples.numeric, *self._features}
        self.is_sparse, self.is_large = not isinstance(matrix, np.ndarray), False
        first = self._dense(matrix[: head_rows(len(self.names))]).tolist()
        self.head = samples.head | head_of(list(self._features), first)

    def sparse(self, names: Sequence[str]) -> Any:
        columns = [self._features[name] for name in names]
        is_all = columns == list(range(len(self._features)))
        matrix = self._matrix if is_all else self._matrix[:, columns]
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        features = [name for name in dict.fromkeys(names) if name in self._features]
        columns = [self._features[name] for name in features]
        own = [name for name in self._samples.names if name in {self.names[0], *names}]
        step = max(256, _BATCH_CELLS // max(len(features), 1))
        for batch in self._samples.batches(own, text):
            for start in range(0, len(batch.rows), step):
                cells, rows = batch.cells[start : start + step], batch.rows[start : start + step]
                if features:
                    values = self._dense(self._matrix[rows[0] - 1 : rows[-1]][:, columns])
                    numbers = pl.from_numpy(values, features, orient="row")
                    as_text = [name for name in features if name in text]
                    cells = cells.hstack(numbers.cast(dict.fromkeys(as_text, pl.String)))
                yield Batch(cells, rows, rows[-1] / self.n_rows)

    def _dense(self, part: Any) -> Any:
        return np.asarray(part.toarray() if self.is_sparse else part, dtype=np.float64)


def gene_names(ids: Sequence[str], symbols: Sequence[str]) -> list[str]:
    """Name genes by symbol, adding the identifier where genes share one.

    Text that mostly has spaces in it describes the genes, and is not used.
    """
    if 2 * sum(" " in symbol for symbol in symbols) > len(symbols):
        return list(ids)
    uses = Counter(symbols)
    return [
        id if is_gap(symbol) else symbol if uses[symbol] == 1 else f"{symbol} ({id})"
        for id, symbol in zip(ids, symbols, strict=True)
    ]
