"""Read new rows as a fitted model expects them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.datasets.encoding import CellParser, ColumnEncoding, Matrix
from ordsdr.io.datasets.kinds import names_rows, survey
from ordsdr.io.tables.cells import clean_all, counted, listed, quoted
from ordsdr.io.tables.names import by_position
from ordsdr.io.tables.reader import TableFile
from ordsdr.io.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class NewRows:
    """A batch: the columns carried to the output, and the matrix of the rows that are complete."""

    carried: pl.DataFrame
    X: Matrix
    complete: NDArray[np.bool_]
    done: float


def read_for(file: TableFile, encoding: ColumnEncoding, options: ReadOptions) -> Table:
    """Find the table in a file, turning it if the model's columns are its rows."""
    names = tuple(column.name for column in encoding.columns)
    table = file.read(replace(options, expected=names))
    wanted = set(names)
    is_listed_downwards = not wanted.isdisjoint(table.head[table.names[0]])
    if is_listed_downwards and not wanted.issubset(table.names) and not options.transpose:
        return file.read(replace(options, transpose=True))
    return table


class RowReader:
    """Matches a table's columns to a model's by name, and gives every row in the file's order."""

    def __init__(
        self,
        table: Table,
        encoding: ColumnEncoding,
        id: str | None = None,
        carry: tuple[str, ...] = (),
    ) -> None:
        matched = _match(table, encoding)
        columns = [replace(c, name=name) for c, name in zip(encoding.columns, matched, strict=True)]
        self._encode = CellParser(table, columns)
        self._label = table.lookup.find(id, "--id") if id else _label(table, encoding, matched)
        carried = [self._label, *table.lookup.find_all(carry, "--carry")]
        self._carried = [name for name in dict.fromkeys(carried) if name is not None]
        self._rows = self._incomplete = 0
        self._gappy = np.zeros(len(columns), dtype=bool)

    def __iter__(self) -> Iterator[NewRows]:
        encode = self._encode
        for batch in encode.batches((), self._carried):
            X = encode(batch)
            gaps = np.isnan(X)
            complete = np.logical_not(gaps.any(axis=1))
            carried = [clean_all(batch.cells[name]).alias(name) for name in self._carried]
            name = "row" if "row" not in self._carried else "row number"
            if self._label is None:
                carried.insert(0, pl.Series(name, np.arange(len(X)) + self._rows + 1))
            elif self._label == by_position(0):
                carried[0] = carried[0].alias(name)
            self._rows += len(X)
            if not complete.all():
                self._incomplete += int((~complete).sum())
                self._gappy |= gaps[:, encode.starts].any(axis=0)
                X = X[complete]
            yield NewRows(pl.DataFrame(carried), X, complete, batch.done)

    @property
    def notes(self) -> list[str]:
        """Say which rows got no result, once all have been read."""
        if not self._incomplete:
            return []
        names = (quoted(self._encode.names[j]) for j in np.flatnonzero(self._gappy))
        unseen = list(self._encode.unseen.items())[:5]
        return [
            f"{self._incomplete:,} of {counted(self._rows, 'row')} got an empty result, for "
            f"missing or unknown values in {listed(names)}.",
            *(f"{place}: the model has not seen {quoted(text)}." for (_, text), place in unseen),
        ]


def _match(table: Table, encoding: ColumnEncoding) -> list[str]:
    wanted = [column.name for column in encoding.columns]
    if encoding.width is not None:
        return _match_by_position(table, encoding, wanted, encoding.width)
    exact = set(wanted).intersection(table.names)
    found = [name if name in exact else table.lookup.get(name) for name in wanted]
    seen = set(exact)
    missing = []
    for name, match in zip(wanted, found, strict=True):
        if match is None or (name not in exact and match in seen):
            missing.append(quoted(name))
        seen.add(match or "")
    if missing:
        cause = " No header was found in it; --header-row names one."
        if table.has_header:
            cause = " Add or rename them, or give a second file that has them with --labels."
        raise ValueError(
            f"{table.source} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing)}.{cause}"
        )
    matched = [name for name in found if name is not None]
    _check_repeats(table, matched)
    return matched


def _check_repeats(table: Table, matched: list[str]) -> None:
    """Refuse columns that share a name, unless the order that tells them apart has been kept."""
    used = set(matched)
    shared = [name for name in table.repeated if name in used or f"{name} (2)" in used]
    if shared and [name for name in table.names if name in used] != matched:
        raise ValueError(
            f"{table.source} has more than one column named {quoted(shared[0])}, and its columns "
            "are not in the order of the fit, so they cannot be told apart. Restore that order, "
            "or give them different names in both files and fit again."
        )


def _match_by_position(
    table: Table, encoding: ColumnEncoding, wanted: list[str], width: int
) -> list[str]:
    """Match a file without names, which has the training file's columns, with or without y."""
    if width == len(table.names) or width - len(encoding.targets) == len(table.names):
        positions = [by_position(index) for index in range(width)]
        if width != len(table.names):
            positions = [name for name in positions if name not in encoding.targets]
        names = dict(zip(positions, table.names, strict=False))
        if names.keys() >= set(wanted):
            return [names[name] for name in wanted]
    raise ValueError(
        f"{table.source} has {counted(len(table.names), 'column')}. The model was fitted on a file "
        f"without a header, so it needs the same {width:,} in order, with or without the target."
    )


def _label(table: Table, encoding: ColumnEncoding, used: list[str]) -> str | None:
    taken = {*used, *map(table.lookup.get, encoding.targets)}
    if encoding.label and (name := table.lookup.get(encoding.label)) and name not in taken:
        return name
    spare = [name for name in table.names if name not in taken][:20]
    counts = survey(table, spare, ())
    return next((name for name in spare if names_rows(table, name, counts.get(name))), None)
