"""Files whose columns have types: Parquet, and the data files of Stata, SPSS, SAS and Weka."""

import json
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ordsdr.io.held_tables import FrameTable, reading_frame
from ordsdr.io.names import distinct
from ordsdr.io.table import ReadOptions, Table
from ordsdr.io.text.cells import clean
from ordsdr.io.text.stored import StoredFile


def read_parquet(file: StoredFile, options: ReadOptions) -> Table:
    """Open a Parquet file, whose rows are then read a range at a time."""
    path = file.plain_path.resolve()
    with reading_frame(file.source):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        with path.open("rb") as stream:
            saved = json.loads(pl.read_parquet_metadata(stream).get("pandas", "{}"))
    extensions = [name for name, dtype in schema.items() if isinstance(dtype, pl.Extension)]
    if extensions:
        scan = scan.with_columns(pl.selectors.by_name(extensions).ext.storage())
    described = {column["field_name"]: column for column in saved.get("columns", ())}
    for name in described.keys() & schema.keys():
        if (cells := _restored(path, name, described[name])) is not None:
            scan = scan.with_columns(cells)

    table = FrameTable(file.source, scan, options)
    index = [name for name in saved.get("index_columns", ()) if isinstance(name, str)]
    table.annotations = set(map(clean, index)).intersection(table.names)
    return table


def _restored(path: Path, name: str, described: dict[str, Any]) -> pl.Expr | None:
    """Give a column the meaning that it had in pandas, if Polars alone would lose it."""
    cells, dtype = pl.selectors.by_name(name).as_expr(), str(described["numpy_type"])
    if dtype.startswith("period["):
        start = partial(_period_starts, frequency=dtype.removeprefix("period[")[:-1])
        return cells.map_batches(start, pl.Datetime("us"), is_elementwise=True)
    if (described.get("metadata") or {}).get("ordered"):
        import pandas as pd

        with suppress(ImportError, AttributeError):  # It takes pyarrow, which keeps only text.
            levels = pd.read_parquet(path, columns=[name]).reset_index()[name].cat.categories
            return cells.cast(pl.String).cast(pl.Enum(levels.astype(str).tolist()))
    return None


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(pd.NaT.value), freq=frequency)
    return pl.Series(periods.to_timestamp().to_numpy("datetime64[us]"))


def read_stata(file: StoredFile, options: ReadOptions) -> Table:
    return _read_labelled("read_dta", file, options)


def read_spss(file: StoredFile, options: ReadOptions) -> Table:
    return _read_labelled("read_sav", file, options)


def read_sas_transport(file: StoredFile, options: ReadOptions) -> Table:
    return _read_labelled("read_xport", file, options)


def read_sas(file: StoredFile, options: ReadOptions) -> Table:
    """Read a data set, with the value labels of any catalog beside it."""
    catalogs = [file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat")]
    catalog = next((str(path) for path in catalogs if path.is_file()), None)
    return _read_labelled("read_sas7bdat", file, options, catalog)


def _read_labelled(
    function: str, file: StoredFile, options: ReadOptions, catalog: str | None = None
) -> Table:
    import pyreadstat

    read = getattr(pyreadstat, function)
    try:
        frame, meta = read(str(file.plain_path), encoding=options.encoding, output_format="polars")
        labels = (pyreadstat.read_sas7bcat(catalog)[1] if catalog else meta).value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it is damaged, or needs --encoding ({error}).") from None
    columns = [
        _labelled(
            cells,
            labels.get(meta.variable_to_label.get(cells.name), {}),
            meta.variable_measure.get(cells.name) == "ordinal",
        )
        for cells in frame
    ]
    return FrameTable(file.source, pl.LazyFrame(columns), options)


def _labelled(cells: pl.Series, labels: dict[Any, str], is_ordinal: bool) -> pl.Series:
    """Put labels for codes if every value has one; a scale with labelled ends stays numbers."""
    codes = cells.drop_nulls().unique().sort().to_list() if labels else []
    if codes and all(code in labels for code in codes):
        levels = [labels[code] for code in codes]
        dtype = pl.Enum(list(dict.fromkeys(levels))) if is_ordinal else pl.String
        return cells.replace_strict(codes, levels, return_dtype=pl.String).cast(dtype)
    is_whole = cells.dtype.is_float() and ((cells % 1 == 0) & (cells.abs() < 2**53)).all()
    return cells.cast(pl.Int64) if is_whole else cells


def read_arff(file: StoredFile, options: ReadOptions) -> Table:
    """Read Weka's format, dense or sparse."""
    import arff

    # The library refuses dates, and would cut the decimals off a column declared as integers.
    declared = r"""(?i)^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    with file.open_text(file.encoding(options)) as lines:
        text = [
            re.sub(
                declared + "integer.*", r"\1real", re.sub(declared + "date.*", r"\1string", line)
            )
            for line in lines
        ]
    try:
        content = arff.load(text)
    except arff.ArffException as error:
        raise ValueError(f"it is not valid ARFF. {error}") from None
    names = distinct(name for name, _ in content["attributes"])[0]
    types = [
        pl.Float64 if k in ("NUMERIC", "REAL") else pl.String for _, k in content["attributes"]
    ]
    frame = pl.LazyFrame(content["data"], list(zip(names, types, strict=True)), orient="row")
    return FrameTable(file.source, frame, options)
