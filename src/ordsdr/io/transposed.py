"""A table with a sample in each column, as genomics tools write it, turned on its side."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ordsdr.io.names import loose
from ordsdr.io.table import Batch, LoadedTable, Table, read_all
from ordsdr.io.text.cells import clean_all
from ordsdr.spelling import is_number
from ordsdr.wording import quoted, quoted_list

_FEATURECOUNTS = {"Chr", "Start", "End", "Strand", "Length"}
# MaxQuant measures each sample in several ways. The first of these that a table has is read.
_MAXQUANT = ["LFQ.intensity.", "Reporter.intensity.corrected.", "Intensity."]
_ROW_NUMBERS = re.compile(r"column_1|Unnamed: 0|X|\.\.\.1|index")


class TransposedTable(LoadedTable):
    """A table that has a variable in each row, named in the first column.

    ``labelled`` holds the `loose` cells of a file of labels, which says what is a sample.
    """

    def __init__(self, table: Table, labelled: Collection[str] = ()) -> None:
        first, *others = table.names
        if others and numbers_rows(table, first) and not is_number(table.head[others[0]][0]):
            first, *others = others
        samples = samples_among(others, labelled) or _holding_numbers(table, _measurements(others))
        if not samples:
            raise ValueError("it has one column, so there are no samples to read from it.")
        notes = [*table.notes, "Read each column as a sample, and each row as a variable."]
        ignored = [name for name in _without(others, samples) if any(table.head[name])]
        unlabelled = [n for n in _without(_measurements(others), samples) if _has_numbers(table, n)]
        if unlabelled:
            notes.append(f"Read the samples in the labels; not there: {quoted_list(unlabelled)}.")
        if described := _without(ignored, unlabelled):
            notes.append(f"Left out, as they are not samples: {quoted_list(described)}.")
        cells = read_all(table, [first, *samples])[0]
        turned = cells[samples].transpose(include_header=True, header_name="sample")
        position = {name: number for number, name in enumerate(table.names, 1)}
        batch = Batch(turned, np.array([position[name] for name in samples]))
        super().__init__(table.source, ["sample", *clean_all(cells[first])], batch, notes)
        self.notation, self.gaps, self.has_index = table.notation, table.gaps, True

    def locate(self, row: int, name: str) -> str:
        return f"{self.source}, row {quoted(name)}, column {row}"


def numbers_rows(table: Table, name: str) -> bool:
    """Tell whether a column holds the row numbers that R and pandas add to a table."""
    return bool(_ROW_NUMBERS.fullmatch(name)) and all(map(str.isdigit, table.head[name]))


def samples_among(names: Sequence[str], labelled: Collection[str]) -> list[str]:
    """List the columns that the labels name, in full or else by one of their `short_names`."""
    in_full = [name for name in names if loose(name) in labelled]
    in_short = [n for n in _measurements(names) if any(s in labelled for s in short_names(n))]
    return max(in_full, in_short, key=len)


def short_names(name: str) -> Iterator[str]:
    """Give the `loose` names that a sample may have in a file of labels, the fullest first.

    ``S1`` is among them for ``bam/S1.sorted.bam``, ``S1/hits.bam`` and ``LFQ intensity S1``.
    """
    yield loose(name)
    if re.search(r"\.(bam|sam|cram)$", name):
        for part in reversed(re.split(r"[/\\]", name)[-2:]):
            ends = [match.start() for match in re.finditer(r"[._]|Aligned|$", part)]
            yield from (loose(part[:end]) for end in reversed(ends) if end)
    elif match := re.match("|".join(_MAXQUANT), name):
        yield loose(name[match.end() :])
    else:
        endings = (name[match.end() :] for match in re.finditer(" ", name))
        yield from (loose(ending) for ending in endings if not ending.isdigit())


def _measurements(names: Sequence[str]) -> list[str]:
    """Drop the columns with which featureCounts and MaxQuant describe a gene or a protein."""
    if _FEATURECOUNTS.issubset(names):
        return _without(names, _FEATURECOUNTS)
    is_maxquant = any(re.match("Majority.protein.IDs|LFQ.intensity", name) for name in names)
    families = ([name for name in names if re.match(start, name)] for start in _MAXQUANT)
    return next(filter(None, families if is_maxquant else ()), list(names))


def _holding_numbers(table: Table, names: list[str]) -> list[str]:
    """Drop text beside the samples, such as a gene's description, unless most columns are text."""
    numeric = [name for name in names if _has_numbers(table, name)]
    return numeric if 2 * len(numeric) > len(names) else names


def _has_numbers(table: Table, name: str) -> bool:
    return any(map(is_number, table.head[name]))


def _without(names: Sequence[str], unwanted: Collection[str]) -> list[str]:
    unwanted = set(unwanted)
    return [name for name in names if name not in unwanted]
