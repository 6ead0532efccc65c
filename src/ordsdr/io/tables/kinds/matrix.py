"""A matrix of measurements, dense or sparse, with what is known about its samples."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ordsdr.io.tables.table import Batch, Table, head_of, head_rows
from ordsdr.spelling import is_gap

_BATCH_CELLS = 2**22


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
                    cells = cells.hstack(
                        numbers.cast({n: pl.String for n in features if n in text})
                    )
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
