"""Tables made from other tables: samples in columns, and labels in a second file."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from ordsdr.io.tables.cells import clean_all, counted, is_number, listed, quoted
from ordsdr.io.tables.names import by_loose_name, loose
from ordsdr.io.tables.table import Batch, LoadedTable, Table


class TransposedTable(LoadedTable):
    """A table that has a variable in each row, named in the first column, turned on its side."""

    def __init__(self, table: Table) -> None:
        cells = _as_text(table)[0]
        first, *others = table.names
        kinds = {name: [is_number(cell) for cell in table.head[name] if cell] for name in others}
        # Text beside the names, such as a gene's description, is no sample.
        numeric = [name for name, numbers in kinds.items() if any(numbers)]
        samples = numeric if 2 * len(numeric) > len(others) else others
        if not samples:
            raise ValueError("it has one column, so there are no samples to read from it.")
        notes = [*table.notes, "Read each column as a sample, and each row as a variable."]
        if ignored := [quoted(name) for name in others if kinds[name] and name not in {*samples}]:
            notes.append(f"Left out, as text and not samples: {listed(ignored)}.")
        turned = cells[samples].transpose(include_header=True, header_name="sample")
        position = {name: number for number, name in enumerate(table.names, 1)}
        batch = Batch(turned, np.array([position[name] for name in samples]))
        header = ["sample", *clean_all(cells[first])]
        super().__init__(table.source, header, batch, notes)
        self.decimal, self.has_index = table.decimal, True

    def locate(self, row: int, name: str) -> str:
        return f"{self.source}, row {quoted(name)}, column {row}"


class JoinedTable(Table):
    """A table with some columns of a second one added, matched by sample name."""

    def __init__(self, table: Table, key: str, labels: Table, wanted: Sequence[str]) -> None:
        if clash := [name for name in wanted if name in table.head]:
            raise ValueError(
                f"Both {table.source} and {labels.source} have a column {quoted(clash[0])}. "
                "Rename it in one of them, or leave out --labels."
            )
        notes = [*table.notes, *(f"{labels.source}: {note}" for note in labels.notes)]
        super().__init__(table.source, [*table.names, *wanted], notes)
        self._table, self._key, self._labels, self._wanted = table, key, labels, list(wanted)
        self.n_rows, self.decimal, self.has_header = table.n_rows, table.decimal, table.has_header
        self.has_index = table.has_index
        self.head = {**table.head, **{name: labels.head[name] for name in wanted}}

        cells, self._label_rows = _as_text(labels)
        samples = pl.concat([clean_all(b.cells[key]) for b in table.batches([key], [key])])
        columns = {name: clean_all(cells[name]) for name in labels.names}
        known = samples.filter(samples != "").implode()
        found = {n: c.filter(c.is_in(known)).n_unique() for n, c in columns.items()}
        if not any(found[name] for name in found if name not in wanted):
            spellings = set(map(loose, samples)) - {""}
            found = {n: len(spellings.intersection(map(loose, c))) for n, c in columns.items()}
        match = max((n for n in found if n not in wanted), key=found.__getitem__, default=None)
        if match is None or not found[match]:
            raise ValueError(
                f"No column of {labels.source} holds the sample names of {table.source}, such as "
                f"{quoted(samples[0])}. Name their column with --id, or use --transpose if the "
                "samples are in columns."
            )
        self._cells = pl.DataFrame([self._in_our_notation(name, columns[name]) for name in wanted])
        self._index = self._first_rows(columns[match])
        respelled = _respelled(self._index, samples.to_list())
        self._index |= respelled
        absent = [quoted(sample) for sample in samples if sample not in self._index]
        self.notes.append(
            f"Matched {counted(len(samples) - len(absent), 'sample')} to the column "
            f"{quoted(match)} of {labels.source}"
            + (f", {len(respelled):,} of them but for case or punctuation" if respelled else "")
            + (f"; not there: {listed(absent)}." if absent else ".")
        )
        self._matched: dict[int, int | None] = {}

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

    def batches(self, names: Sequence[str], text: Collection[str] = ()) -> Iterator[Batch]:
        own = [name for name in dict.fromkeys([self._key, *names]) if name not in self._wanted]
        for batch in self._table.batches(own, {self._key, *text}):
            at = [self._index.get(sample) for sample in clean_all(batch.cells[self._key])]
            self._matched = dict(zip(batch.rows.tolist(), at, strict=True))
            added = self._cells.select(pl.all().gather(pl.Series(at, dtype=pl.Int64)))
            yield Batch(batch.cells.hstack(added), batch.rows, batch.done)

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


def _as_text(table: Table) -> tuple[pl.DataFrame, list[int]]:
    batches = list(table.batches(table.names, set(table.names)))
    rows = [row for batch in batches for row in batch.rows.tolist()]
    return pl.concat([batch.cells for batch in batches]), rows
