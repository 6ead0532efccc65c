"""Parquet files, with what pandas records in them: the index, periods and ordered categories."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ordsdr.io.tables.kinds.frame import FrameTable, reading_frame
from ordsdr.io.tables.options import ReadOptions
from ordsdr.io.tables.table import Table
from ordsdr.io.tables.text.cells import clean
from ordsdr.io.tables.text.stored import StoredFile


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
