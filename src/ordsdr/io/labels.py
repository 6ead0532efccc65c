"""Join a table to a second file that has the labels of its samples."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ordsdr.io.names import by_loose_name, loose
from ordsdr.io.reader import TableFile
from ordsdr.io.table import Batch, ReadOptions, Table, read_all
from ordsdr.io.text.cells import clean_all
from ordsdr.spelling import is_number
from ordsdr.wording import counted, listed, quoted


class JoinedTable(Table):
    """A table with some columns of a second one added, which replace annotations of that name.

    Samples are matched by name, or by position if either file cannot name them.
    """

    def __init__(self, table: Table, key: str, labels: Table, wanted: Sequence[str]) -> None:
        if clash := [name for name in wanted if name in table.head.keys() - table.annotations]:
            raise ValueError(
                f"Both {table.source} and {labels.source} have a column {quoted(clash[0])}. "
                "Rename it in one of them, or leave out --labels."
            )
        notes = [*table.notes, *(f"{labels.source}: {note}" for note in labels.notes)]
        super().__init__(table.source, list(dict.fromkeys([*table.names, *wanted])), notes)
        self._table, self._key, self._labels, self._wanted = table, key, labels, list(wanted)
        self.n_rows, self.notation, self.gaps = table.n_rows, table.notation, labels.gaps
        self.has_header, self.has_index = table.has_header, table.has_index
        self.is_sparse, self.is_large = table.is_sparse, table.is_large
        self.annotations = table.annotations.difference(wanted)
        self.numeric = table.numeric.difference(wanted)
        self.text = table.text.difference(wanted) | labels.text.intersection(wanted)
        self.ordered = table.ordered | {n: labels.ordered[n] for n in wanted if n in labels.ordered}
        self.head = {**table.head, **{name: labels.head[name] for name in wanted}}

        measurements = labels.numeric.difference(wanted) if labels.annotations else ()
        cells, self._label_rows = read_all(
            labels, [n for n in labels.names if n not in measurements]
        )
        columns = {column.name: clean_all(column) for column in cells}
        self._cells = pl.DataFrame([self._in_our_notation(name, columns[name]) for name in wanted])
        samples = clean_all(read_all(table, [key])[0][key])
        if table.names_samples and labels.names_samples:
            self._index = self._by_name(
                samples, {n: columns[n] for n in columns if n not in wanted}
            )
        else:
            self._index = self._by_position(samples)
        self._matched: dict[int, int | None] = {}

    def _by_position(self, samples: pl.Series) -> dict[str, int]:
        if len(samples) != len(self._cells) or samples.n_unique() < len(samples):
            raise ValueError(
                f"{self._labels.source} has {counted(len(self._cells), 'label')}, to be taken in "
                f"order, but {self.source} has {counted(samples.n_unique(), 'different sample')}."
            )
        self.notes.append(f"Matched {counted(len(samples), 'sample')} to their labels in order.")
        return {sample: at for at, sample in enumerate(samples)}

    def _by_name(self, samples: pl.Series, columns: dict[str, pl.Series]) -> dict[str, int]:
        known = samples.filter(samples != "").implode()
        found = {n: c.filter(c.is_in(known)).n_unique() for n, c in columns.items()}
        if not any(found.values()):
            spellings = set(map(loose, samples)) - {""}
            found = {n: len(spellings.intersection(map(loose, c))) for n, c in columns.items()}
        if not any(found.values()):
            raise ValueError(
                f"No column of {self._labels.source} holds the sample names of {self.source}, such "
                f"as {quoted(samples[0])}. Name their column with --id, or use --transpose if the "
                "samples are in columns."
            )
        match = max(found, key=found.__getitem__)
        index = self._first_rows(columns[match])
        respelled = _respelled(index, samples.to_list())
        index |= respelled
        absent = [quoted(sample) for sample in samples if sample not in index]
        self.notes.append(
            f"Matched {counted(len(samples) - len(absent), 'sample')} to the column "
            f"{quoted(match)} of {self._labels.source}"
            + (f", {len(respelled):,} of them but for case or punctuation" if respelled else "")
            + (f"; not there: {listed(absent)}." if absent else ".")
        )
        return index

    def _in_our_notation(self, name: str, cells: pl.Series) -> pl.Series:
        if self._labels.decimal == self.decimal:
            return cells.alias(name)
        swapped = {
            t: t.translate(str.maketrans(".,", ",.")) for t in cells.unique() if is_number(t)
        }
        self.head[name] = [swapped.get(text, text) for text in self.head[name]]
        return cells.replace(swapped).alias(name)

    def _first_rows(self, samples: pl.Series) -> dict[str, int]:
        index: dict[str, int] = {}
        for at, sample in enumerate(samples):
            first = index.setdefault(sample, at) if sample else at
            if first != at and self._cells.row(first) != self._cells.row(at):
                raise ValueError(
                    f"{self._labels.source}, rows {self._label_rows[first]} and "
                    f"{self._label_rows[at]}: the sample {quoted(sample)} has two different "
                    "entries. Keep one."
                )
        return index

    def sparse(self, names: Sequence[str]) -> Any:
        return self._table.sparse(names)

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        own = [name for name in dict.fromkeys([self._key, *names]) if name not in self._wanted]
        for batch in self._table.batches(own, {self._key, *text}):
            at = [self._index.get(sample) for sample in clean_all(batch.cells[self._key])]
            self._matched = dict(zip(batch.rows.tolist(), at, strict=True))
            added = self._cells.select(pl.all().gather(pl.Series(at, dtype=pl.Int64)))
            yield Batch(batch.cells.with_columns(added.get_columns()), batch.rows, batch.done)

    def locate(self, row: int, name: str) -> str:
        if name in self._wanted and (at := self._matched.get(row)) is not None:
            return self._labels.locate(self._label_rows[at], name)
        return self._table.locate(row, name)


def _respelled(index: dict[str, int], samples: list[str]) -> dict[str, int]:
    """Pair names left over on both sides, such as R's ``A.1`` for ``A-1``, if one way only."""
    unmatched = set(samples) - index.keys() - {""}
    if not unmatched:
        return {}
    ours, theirs = by_loose_name(unmatched), by_loose_name(index.keys() - set(samples))
    return {
        names[0]: index[theirs[key][0]]
        for key, names in ours.items()
        if key and len(names) == len(theirs.get(key, ())) == 1
    }


def samples_in_rows(
    file: TableFile, options: ReadOptions, labels: Table, given: str | None
) -> tuple[Table, str]:
    """Read a table whichever way up its samples match ``labels``; also name their column."""
    table = file.read(options)
    key = sample_column(table, labels, given)
    if options.transpose or (given is not None and table.lookup.get(given)):
        return table, key
    if table.names_samples and labels.names_samples:
        known, first_row = _cells_of(labels), [cells[0] for cells in table.head.values()]
        header = table.names if table.has_header else first_row
        samples = min(len(header) - 1, labels.n_rows, 1000)
        is_in_header = len(known.intersection(map(loose, header))) > max(1, samples / 2)
        is_turned = is_in_header and _share_known(table, key, known) < 0.5
    else:
        is_turned = table.n_rows != len(read_all(labels, labels.names[:1])[1])
    if is_turned:
        table = file.read(replace(options, transpose=True))
    return table, table.names[0] if is_turned else key


def sample_column(table: Table, labels: Table, given: str | None) -> str:
    """Find the column of ``table`` whose cells the second file knows best."""
    if given is not None and (name := table.lookup.get(given)):
        return name
    if not (table.names_samples and labels.names_samples):
        return table.names[0]
    known = _cells_of(labels)
    worded = [n for n in table.names if n not in table.numeric and not is_number(table.head[n][0])]
    return max([table.names[0], *worded], key=lambda name: _share_known(table, name, known))


def _cells_of(table: Table) -> set[str]:
    return {loose(cell) for cells in table.head.values() for cell in cells}


def _share_known(table: Table, name: str, known: set[str]) -> float:
    """Give the share of a column's rows that are distinct cells of the second file."""
    return len(known.intersection(map(loose, table.head[name]))) / len(table.head[name])
