"""Expression studies as they are downloaded: a GEO series matrix, or GCT with CLS."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.formats.delimited import DelimitedTable
from ordsdr.io.held_tables import MatrixTable, gene_names
from ordsdr.io.table import FileError, ReadOptions, Table, text_table
from ordsdr.io.text.cells import clean_all
from ordsdr.io.text.stored import StoredFile
from ordsdr.spelling import is_gap
from ordsdr.wording import listed, quoted

_GCT_GAP = "-666"


def read_series_matrix(file: StoredFile, options: ReadOptions) -> Table:
    """Read a GEO series, with each characteristic of its samples as a column."""
    fields, skipped = [], 0
    with file.open_text(file.encoding(options)) as lines:
        for line in lines:
            skipped += 1
            if line.startswith("!series_matrix_table_begin"):
                break
            if line.startswith("!Sample_"):
                key, *cells = (cell.strip('"\n') for cell in line.split("\t"))
                fields.append((key.removeprefix("!Sample_"), cells))
        has_values = not "".join(list(islice(lines, 2))[1:] or "!").startswith("!")
    if not (ids := dict(fields).get("geo_accession")):
        raise ValueError("it has no line !Sample_geo_accession, which a series matrix needs.")
    samples = text_table(file.source, {"sample": ids} | _characteristics(fields, len(ids)))
    if not has_values:
        samples.annotations = set(samples.names)
        samples.notes.append(
            "The series matrix holds no measurements. Fit the series' supplementary table, and "
            "give this file as --labels."
        )
        return samples
    table = _genes_in_rows(file, options, skipped)
    if table.names[1:] != ids:
        raise ValueError("the columns of its table are not the samples that it describes.")
    probes, values = _split(table, 1)
    return MatrixTable(samples, probes[0], values.T)


def _characteristics(fields: list[tuple[str, list[str]]], count: int) -> dict[str, list[str]]:
    """Gather ``key: value`` cells by key, because samples may list theirs in different lines."""
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * count)
    for field, cells in fields:
        channel = "" if field.endswith("_ch1") else field[-4:]
        for at, cell in enumerate(cells[:count]):
            key, colon, value = cell.partition(":")
            if not field.startswith("characteristics") or not colon:
                key, value = field.removesuffix("_ch1"), cell
            else:
                key = key.strip() + channel
            if value and field.startswith(("characteristics", "title", "source_name")):
                name = "sample name" if key == "sample" else key
                columns[name][at] = "; ".join(filter(None, [columns[name][at], value.strip()]))
    return columns


def read_gct(file: StoredFile, options: ReadOptions) -> Table:
    """Read GCT 1.2, or 1.3 with its own annotations of genes and samples."""
    with file.open_text(file.encoding(options)) as lines:
        sizes = [int(size) for size in list(islice(lines, 2))[1].split()]
    n_genes, n_samples, n_gene_fields, n_sample_fields = [*sizes, 1, 0][:4]
    table = _genes_in_rows(file, options, 2)
    (ids, *fields), values = _split(table, 1 + n_gene_fields, n_sample_fields)
    if values.shape != (n_genes, n_samples):
        raise ValueError(
            f"it announces {n_genes:,} genes and {n_samples:,} samples, but holds "
            f"{values.shape[0]:,} and {values.shape[1]:,}."
        )
    names = table.names[1 + n_gene_fields :]
    columns: dict[str, Sequence[str]] = {"sample": names}
    if n_sample_fields:
        rows = next(iter(table.batches(table.names, set(table.names)))).cells[:n_sample_fields]
        described = rows.fill_null("").rows()
        columns |= {row[0]: _without_gct_gaps(row[1 + n_gene_fields :]) for row in described}
    titles = [name.casefold() for name in table.names[1 : 1 + n_gene_fields]]
    at = next((j for w in ("symbol", "description") for j, t in enumerate(titles) if w in t), None)
    genes = ids if at is None else gene_names(ids, _without_gct_gaps(fields[at]))
    samples = text_table(file.source, columns)
    # Version 1.2 has no such marker, and holds old arrays in which -666 is a real difference.
    if len(sizes) == 4 and (is_marker := values == float(_GCT_GAP)).any():
        values[is_marker] = np.nan
        samples.notes.append(f"Read {_GCT_GAP} as a gap, as GCT 1.3 writes it.")
    return MatrixTable(samples, genes, values.T)


def _without_gct_gaps(cells: Sequence[str]) -> list[str]:
    return ["" if cell.removesuffix(".0") in (_GCT_GAP, "na") else cell for cell in cells]


def read_cls(file: StoredFile, options: ReadOptions) -> Table:
    """Read the classes or numbers that go with the samples of a GCT file, in its order."""
    with file.open_text(file.encoding(options)) as lines:
        first, *rest = [words for line in lines if (words := line.replace("#", " ").split())]
    if first == ["numeric"]:
        titles = map(" ".join, rest[::2])
        table = text_table(file.source, dict(zip(titles, rest[1::2], strict=False)))
    else:
        names, codes = rest[0], [code for words in rest[1:] for code in words]
        if (len(codes), len(set(codes))) != (int(first[0]), len(names)):
            raise ValueError(
                f"it announces {first[0]} samples in {len(names)} classes, but holds "
                f"{len(codes):,} in {len(set(codes))}."
            )
        classes, note = _cls_classes(names, list(dict.fromkeys(codes)))
        table = text_table(file.source, {"class": [classes[code] for code in codes]})
        table.text, table.notes = {"class"}, note
    table.names_samples = False
    return table


def _cls_classes(names: list[str], codes: list[str]) -> tuple[dict[str, str], list[str]]:
    """Give each code, in order of first use, its class; and a note unless the codes are names.

    GenePattern's description numbers the names from 0. GSEA's pairs them with the codes in order
    of first use, which is followed here for any other codes.
    """
    spelled = {name.casefold(): name for name in names}
    if {code.casefold() for code in codes} == spelled.keys():
        return {code: spelled[code.casefold()] for code in codes}, []
    numbers = [str(number) for number in range(len(names))]
    order = numbers if set(codes) == set(numbers) else codes
    classes = dict(zip(order, names, strict=True))
    note = f"Read {listed(f'{code} as {quoted(name)}' for code, name in classes.items())}."
    if order != codes:
        note += (
            f" GSEA would read {codes[0]} as {quoted(names[0])}, because it comes first. To settle "
            "this, write the classes' names in place of their numbers."
        )
    return classes, [note]


def _genes_in_rows(file: StoredFile, options: ReadOptions, skipped: int) -> Table:
    known = ReadOptions("\t", ".", file.encoding(options), header_row=1, transpose=True)
    return DelimitedTable(file, known, skipped)


def _split(
    table: Table, n_text: int, n_above: int = 0
) -> tuple[list[list[str]], NDArray[np.float64]]:
    """Give the first ``n_text`` columns and the numbers beside them, less ``n_above`` rows."""
    texts, parts, samples = [], [], table.names[n_text:]
    for batch in table.batches(table.names, table.names[:n_text]):
        cells, rows, n_above = batch.cells[n_above:], batch.rows[n_above:], 0
        texts.append(cells[:, :n_text])
        written = cells[:, n_text:].with_columns(pl.col(pl.String).str.strip_chars())
        numbers = written.cast(pl.Float64, strict=False)
        for name, before, after in zip(samples, written, numbers, strict=True):
            for at in (after.is_null() & before.is_not_null()).arg_true():
                if not is_gap(before[at]):
                    place = table.locate(rows[at], name)
                    raise FileError(f"{place}: {quoted(before[at])} is not a number.")
        parts.append(numbers.to_numpy())
    return [clean_all(cells).to_list() for cells in pl.concat(texts)], np.concatenate(parts)
