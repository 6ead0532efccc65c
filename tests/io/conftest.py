import numpy as np
import polars as pl
import pytest

from ordsdr.io.labels import JoinedTable, samples_in_rows
from ordsdr.io.reader import open_file
from ordsdr.io.table import ReadOptions
from ordsdr.io.text.cells import clean_all
from ordsdr.spelling import to_number


class Cells:
    """Every cell of a table, to be looked at as labels or as numbers."""

    def __init__(self, table):
        self.table, self.names = table, table.names
        self._batches = list(table.batches(table.names))
        self.rows = [row for batch in self._batches for row in batch.rows.tolist()]

    def labels(self, name):
        columns = (clean_all(batch.cells[name].cast(pl.String)) for batch in self._batches)
        return [None if text in self.table.gaps else text for c in columns for text in c]

    def numbers(self, *names, unit=""):
        def parse(cells):
            if cells.dtype == pl.Float64:
                return cells.to_numpy()
            return [to_number(text, self.table.decimal, unit) for text in clean_all(cells)]

        columns = [np.concatenate([parse(b.cells[n]) for b in self._batches]) for n in names]
        return np.column_stack(columns) if len(names) > 1 else columns[0]


@pytest.fixture
def cells_of(tmp_path):
    """Read a path, or text or bytes that are first saved; ``labels`` is a file and its column."""

    def cells_of(content, labels=None, id=None, **settings):
        if isinstance(content, str | bytes):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        options = ReadOptions(**settings)
        with open_file(content) as file:
            if labels is None:
                return Cells(file.read(options))
            with open_file(labels[0]) as second:
                table = second.read(ReadOptions())
                return Cells(
                    JoinedTable(samples_in_rows(file, options, table, id), table, labels[1:], id)
                )

    return cells_of


@pytest.fixture
def assert_is_plants(plants):
    def check(cells, copies=1, rtol=0):
        numbers = ["height", "mass", "tiny"]
        expected = np.tile(plants[numbers].to_numpy(), (copies, 1))
        np.testing.assert_allclose(cells.numbers(*numbers, unit="cm"), expected, rtol=rtol)
        for name in "site", "kind":
            assert cells.labels(cells.table.lookup.get(name)) == plants[name].to_list() * copies

    return check


@pytest.fixture
def plants():
    """Sixty rows with a name, a text column, three numbers and a class."""
    rng = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "plant": [f"P{index:03}" for index in range(60)],
            "site": ["Zürich", "North", "South"] * 20,
            "height": rng.normal(30, 5, 60).round(2),
            "mass": rng.normal(3000, 500, 60).round(1),
            "tiny": rng.normal(0, 1e-12, 60),
            "kind": ["fern", "moss"] * 30,
        }
    )
