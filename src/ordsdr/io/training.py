"""Open the file or files that a fit learns from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ordsdr.io.atomic import StrPath
from ordsdr.io.cells import is_number
from ordsdr.io.plan import Plan, Roles, make_plan
from ordsdr.io.reader import TableFile, open_file
from ordsdr.io.reshape import JoinedTable
from ordsdr.io.table import ReadOptions, Table


@contextmanager
def open_training(
    path: StrPath, roles: Roles, options: ReadOptions, labels: StrPath | None = None
) -> Iterator[Plan]:
    """Plan the reading of a table, with its response in the file ``labels`` if that is given."""
    named = (*roles.targets, roles.id, roles.weights, roles.groups, *roles.by, *roles.columns)
    expected = tuple(name for name in named if name and name not in ("first", "last"))
    with open_file(path) as file:
        if labels is None:
            yield make_plan(file.read(replace(options, expected=expected)), roles)
            return
        with open_file(labels) as labels_file:
            second = labels_file.read(ReadOptions(encoding=options.encoding, expected=expected))
            table, key = _with_samples_in_rows(file, options, second, roles.id)
            targets = second.lookup.find_all(roles.targets, "--target")
            others = {
                role: name
                for role in ("weights", "groups")
                if (given := getattr(roles, role)) and (name := second.lookup.get(given))
            }
            wanted = list(dict.fromkeys([*targets, *others.values()]))
            joined = JoinedTable(table, key, second, wanted)
        yield make_plan(joined, replace(roles, targets=tuple(targets), id=key))


def _with_samples_in_rows(
    file: TableFile, options: ReadOptions, labels: Table, given: str | None
) -> tuple[Table, str]:
    """Turn the table if its header holds the sample names; also find the column that has them."""
    table = file.read(options)
    known = {cell for cells in labels.head.values() for cell in cells}
    if given is not None and table.lookup.get(given):
        return table, table.lookup.find(given, "--id")

    def share_known(name: str) -> float:
        cells = table.head[name]
        return len(known.intersection(cells)) / len(cells)

    worded = [name for name in table.names if not is_number(table.head[name][0])]
    key = max([table.names[0], *worded], key=share_known)
    if not options.transpose and share_known(key) < 0.5:
        first_row = [cells[0] for cells in table.head.values()]
        header = table.names if table.has_header else first_row
        samples = min(len(header) - 1, labels.n_rows, 1000)
        if len(known.intersection(header)) > max(1, samples / 2):
            table = file.read(replace(options, transpose=True))
            key = table.names[0]
    return table, key
