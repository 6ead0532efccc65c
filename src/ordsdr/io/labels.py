"""Join a table to a second file that has the labels of its samples."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ordsdr.io.names import loose
from ordsdr.io.reader import TableFile
from ordsdr.io.table import Batch, ReadOptions, Table, read_all
from ordsdr.io.text.cells import clean_all
from ordsdr.io.transposed import numbers_rows, samples_among, short_names
from ordsdr.spelling import is_number
from ordsdr.wording import counted, quoted, quoted_list


class JoinedTable(Table):
    """A table with some columns of a second one added, which replace annotations of that name.

    Samples are matched by name, or by position if either file has no names. ``id`` may give the
    column of names in either file. ``key`` is that column of the table, if it has one.
    """

    def __init__(
        self, table: Table, labels: Table, wanted: Sequence[str], id: str | None = None
    ) -> None:
        if clash := [name for name in wanted if name in table.head.keys() - table.annotations]:
            raise ValueError(
                f"Both {table.source} and {labels.source} have a column {quoted(clash[0])}. "
                "Rename it in one of them, or leave out --labels."
            )
        notes = [*table.notes, *(f"{labels.source}: {note}" for note in labels.notes)]
        super().__init__(table.source, list(dict.fromkeys([*table.names, *wanted])), notes)
        self._table, self._labels, self._wanted = table, labels, list(wanted)
        self.n_rows, self.notation, self.gaps = table.n_rows, table.notation, labels.gaps
        self.has_header, self.has_index = table.has_header, table.has_index
        self.is_sparse, self.is_large = table.is_sparse, table.is_large
        self.annotations = table.annotations.difference(wanted)
        self.numeric = table.numeric.difference(wanted)
        self.text = table.text.difference(wanted) | labels.text.intersection(wanted)
        self.ordered = table.ordered | {n: labels.ordered[n] for n in wanted if n in labels.ordered}
        self.value_labels = table.value_labels | {
            name: labels.value_labels[name] for name in wanted if name in labels.value_labels
        }
        self.head = {**table.head, **{name: labels.head[name] for name in wanted}}

        columns, self._label_rows = _columns_of(labels, wanted)
        self._cells = pl.DataFrame([self._in_our_notation(name, columns[name]) for name in wanted])
        key = _key_of(table, labels, id)
        samples = clean_all(read_all(table, [key])[0][key])
        others = {name: cells for name, cells in columns.items() if name not in wanted}
        match = self._matching_column(samples, others, key, id)
        if match is not None:
            rows = self._by_name(samples.to_list(), others[match].to_list(), match)
        elif _has_names(labels, others) and _has_names(table, [key, *_worded(table)]):
            raise ValueError(
                f"No column of {labels.source} holds the sample names of {self.source}, such as "
                f"{quoted(samples[0])}. Name their column with --id, or use --transpose if the "
                "samples are in columns."
            )
        else:
            rows = self._by_position(len(samples))
        is_named = match or id or table.has_index or not is_number(samples[0])
        self.key = key if is_named else None
        self._rows, self._matched = pl.Series(rows, dtype=pl.Int64), dict[int, int | None]()

    def _matching_column(
        self, samples: pl.Series, columns: dict[str, pl.Series], key: str, id: str | None
    ) -> str | None:
        """Find the column of the labels that names the samples; row numbers come last."""
        if not (self._table.names_samples and self._labels.names_samples):
            return None
        names = samples.filter(samples != "").unique()
        found = {n: c.filter(c.is_in(names.implode())).n_unique() for n, c in columns.items()}
        most = min(len(names), len(self._cells)) / 2
        if max(found.values(), default=0) <= most:
            spellings = {spelling for name in names for spelling in short_names(name)} - {""}
            found = {n: len(spellings.intersection(map(loose, c))) for n, c in columns.items()}
        # Measurements agree by chance: here and there with any numbers, and often with row numbers.
        least = most if is_number(samples[0]) and not (id or self._table.has_index) else 0
        if len(names) < len(samples):
            found = {n: count for n, count in found.items() if not numbers_rows(self._labels, n)}

        def rank(name: str) -> tuple[bool, bool, int]:
            is_real = not numbers_rows(self._labels, name)
            is_preferred = name == self._labels.lookup.get(id or key)
            return is_real and is_preferred, is_real and found[name] > most, found[name]

        return max((name for name in found if found[name] > least), key=rank, default=None)

    def _by_position(self, n_samples: int) -> Sequence[int | None]:
        if n_samples != len(self._cells):
            raise ValueError(
                f"{self._labels.source} has {counted(len(self._cells), 'label')}, to be taken in "
                f"order for want of sample names, but {self.source} has "
                f"{counted(n_samples, 'sample')}. Check --header-row and --transpose."
            )
        self.notes.append(
            f"Matched {counted(n_samples, 'sample')} to their labels by position, as the files do "
            "not both have sample names."
        )
        return range(n_samples)

    def _by_name(self, samples: list[str], names: list[str], column: str) -> Sequence[int | None]:
        index: dict[str, int] = {}
        for at, name in enumerate(names):
            first = index.setdefault(name, at) if name else at
            if first != at and self._cells.row(first) != self._cells.row(at):
                raise ValueError(
                    f"{self._labels.source}, rows {self._label_rows[first]} and "
                    f"{self._label_rows[at]}: the sample {quoted(name)} has two different "
                    "entries. Keep one."
                )
        respelled = _respelled(set(samples) - index.keys(), index.keys() - set(samples))
        index |= {sample: index[name] for sample, name in respelled.items()}
        absent = [sample for sample in samples if sample not in index]
        examples = [f", such as {quoted(a)} to {quoted(b)}" for a, b in respelled.items()]
        self.notes.append(
            f"Matched {counted(len(samples) - len(absent), 'sample')} to the column "
            f"{quoted(column)} of {self._labels.source}{min(examples, default='')}"
            + (f"; not there: {quoted_list(absent)}." if absent else ".")
        )
        return [index.get(sample) for sample in samples]

    def _in_our_notation(self, name: str, cells: pl.Series) -> pl.Series:
        if self._labels.decimal == self.decimal:
            return cells.alias(name)
        swapped = {
            t: t.translate(str.maketrans(".,", ",.")) for t in cells.unique() if is_number(t)
        }
        self.head[name] = [swapped.get(text, text) for text in self.head[name]]
        return cells.replace(swapped).alias(name)

    def sparse(self, names: Sequence[str]) -> Any:
        return self._table.sparse(names)

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        own = [name for name in names if name not in self._wanted] or self._table.names[:1]
        start = 0
        for batch in self._table.batches(own, text):
            at, start = self._rows.slice(start, len(batch.rows)), start + len(batch.rows)
            self._matched = dict(zip(batch.rows.tolist(), at, strict=True))
            added = self._cells.select(pl.all().gather(at))
            yield Batch(batch.cells.with_columns(added.get_columns()), batch.rows, batch.done)

    def locate(self, row: int, name: str) -> str:
        if name in self._wanted and (at := self._matched.get(row)) is not None:
            return self._labels.locate(self._label_rows[at], name)
        return self._table.locate(row, name)


def _respelled(samples: set[str], names: set[str]) -> dict[str, str]:
    """Pair names left over on both sides, such as R's ``A.1`` for ``A-1``, if one way only."""
    uses = Counter(map(loose, names))
    spelled = {loose(name): name for name in names if uses[loose(name)] == 1 and loose(name)}
    pairs = {s: next((spelled[n] for n in short_names(s) if n in spelled), None) for s in samples}
    claims = Counter(pairs.values())
    return {sample: name for sample, name in pairs.items() if name and claims[name] == 1}


def samples_in_rows(file: TableFile, options: ReadOptions, labels: Table, id: str | None) -> Table:
    """Read a table whichever way up its samples match ``labels``."""
    table = file.read(replace(options, transpose=False))
    if id is not None and table.lookup.get(id) and not options.transpose:
        return table
    if table.names_samples and labels.names_samples:
        known = {loose(cell) for cells in labels.head.values() for cell in cells} - {""}
        header = table.names if table.has_header else [cells[0] for cells in table.head.values()]
        most = min(len(header) - 1, len(labels.head[labels.names[0]])) / 2
        # A header of numbers alone, as pandas gives an array, has no column of variable names.
        is_in_header = not is_number(header[0]) and len(samples_among(header, known)) > max(1, most)
        is_in_rows = _share_known(table, _key_of(table, labels, id), known) >= 0.5
        if is_in_header and (options.transpose or not is_in_rows):
            columns = _columns_of(labels, ())[0].values()
            known = {loose(cell) for cells in columns for cell in cells.unique()} - {""}
            return file.read(replace(options, transpose=True), known)
    elif table.n_rows != len(read_all(labels, labels.names[:1])[1]):
        options = replace(options, transpose=True)
    return file.read(options) if options.transpose else table


def _columns_of(labels: Table, wanted: Sequence[str]) -> tuple[dict[str, pl.Series], list[int]]:
    """Read the second file as text, less its measurements if it is a matrix; number its rows."""
    measurements = labels.numeric.difference(wanted) if labels.annotations else ()
    cells, rows = read_all(labels, [name for name in labels.names if name not in measurements])
    return {column.name: clean_all(column) for column in cells}, rows


def _key_of(table: Table, labels: Table, id: str | None) -> str:
    """Find the column of ``table`` that names its samples; row numbers come last."""
    if id is not None and (name := table.lookup.get(id)):
        return name
    real = [name for name in table.names if not numbers_rows(table, name)]
    theirs = [name for name in labels.names if not numbers_rows(labels, name)]
    known = {loose(cell) for name in theirs for cell in labels.head[name]}
    shared = {table.lookup.get(name) for name in theirs if _is_distinct(labels.head[name])}
    worded = _worded(table)
    first = {name for name in real[:1] if _is_distinct(table.head[name])}
    candidates = shared | worded | first
    shares = {name: _share_known(table, name, known) for name in real if name in candidates}
    shares.setdefault(table.names[0], 0.0)
    best = max(shares, key=lambda name: (name in shared and shares[name] > 0.5, shares[name]))
    return best if shares[best] > (0 if best in worded else 0.5) else table.names[0]


def _share_known(table: Table, name: str, known: set[str]) -> float:
    """Give the share of a column's rows that are distinct cells of the second file."""
    return len(known.intersection(map(loose, table.head[name]))) / len(table.head[name])


def _worded(table: Table) -> set[str]:
    return {n for n in table.names if n not in table.numeric and not is_number(table.head[n][0])}


def _has_names(table: Table, columns: Collection[str]) -> bool:
    """Tell whether any of these columns could name samples, as text and whole numbers can."""
    heads = (table.head[name] for name in columns if not numbers_rows(table, name))
    return table.names_samples and any(
        all(cell.isdigit() or not is_number(cell) for cell in cells) for cells in heads
    )


def _is_distinct(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells)
