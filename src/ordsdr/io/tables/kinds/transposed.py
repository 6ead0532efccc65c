"""A table that has its samples in columns."""

import numpy as np

from ordsdr.io.tables.table import Batch, LoadedTable, Table, read_all
from ordsdr.io.tables.text.cells import clean_all
from ordsdr.spelling import is_number
from ordsdr.wording import listed, quoted


class TransposedTable(LoadedTable):
    """A table that has a variable in each row, named in the first column, turned on its side."""

    def __init__(self, table: Table) -> None:
        cells = read_all(table, table.names)[0]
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
        self.notation, self.gaps, self.has_index = table.notation, table.gaps, True

    def locate(self, row: int, name: str) -> str:
        return f"{self.source}, row {quoted(name)}, column {row}"
