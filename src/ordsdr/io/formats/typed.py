"""Files whose columns have types: Parquet, and the data files of Stata, SPSS, SAS and Weka."""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from ordsdr.io.held_tables import FrameTable, reading_frame
from ordsdr.io.names import distinct
from ordsdr.io.table import ReadOptions, Table
from ordsdr.io.text.cells import clean
from ordsdr.io.text.stored import StoredFile
from ordsdr.preparation.text import FEW_VALUES, label
from ordsdr.wording import quoted

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"{_QUOTED}|%.*|[^\s,](?:[^,\t%]|(?<=\S)%)*")
_SPARSE_VALUE = re.compile(rf"([0-9]+)\s+({_QUOTED}|[^,}}]+)")
# fmt: off
_JAVA_CODES = {
    "y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "E": "%a", "EEEE": "%A",
    "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z",
}
# fmt: on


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
        with suppress(ImportError, AttributeError):  # It takes pyarrow, which keeps only text.
            levels = pd.read_parquet(path, columns=[name]).reset_index()[name].cat.categories
            return cells.cast(pl.String).cast(pl.Enum(levels.astype(str).tolist()))
    return None


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(pd.NaT.value), freq=frequency)
    return pl.Series(periods.to_timestamp().to_numpy("datetime64[us]"))


def read_sas(file: StoredFile, options: ReadOptions) -> Table:
    """Read a data set, with the value labels of any catalog beside it."""
    catalogs = [file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat")]
    catalog = next((str(path) for path in catalogs if path.is_file()), None)
    return read_labelled("read_sas7bdat", file, options, catalog)


def read_labelled(
    function: str, file: StoredFile, options: ReadOptions, catalog: str | None = None
) -> Table:
    """Read a file of Stata, SPSS or SAS by the named function of pyreadstat."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    try:
        frame, meta = read(str(file.plain_path), encoding=options.encoding, output_format="polars")
        labels = (pyreadstat.read_sas7bcat(catalog)[1] if catalog else meta).value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it is damaged, or needs --encoding ({error}).") from None
    whole = [cells.cast(pl.Int64) if _is_whole(cells) else cells for cells in frame]
    table = FrameTable(file.source, pl.LazyFrame(whole), options)
    for name, cells in zip(table.names, whole, strict=True):
        own = labels.get(meta.variable_to_label.get(cells.name), {})
        _declare(table, name, cells, own, meta.variable_measure.get(cells.name))
    return table


def _is_whole(cells: pl.Series) -> bool:
    return cells.dtype.is_float() and ((cells % 1 == 0) & (cells.abs() < 2**53)).all()


def _declare(
    table: Table, name: str, cells: pl.Series, labels: dict[Any, str], measure: str
) -> None:
    """Hand on a column's value labels, and SPSS's word that it is nominal or ordinal."""
    if labels:
        table.value_labels[name] = {label(code): clean(said) for code, said in labels.items()}
    if measure not in ("nominal", "ordinal") or not (labels or cells.dtype.is_integer()):
        return  # SPSS calls all text nominal
    codes = cells.drop_nulls().unique().sort().to_list()
    n_labelled = sum(code in labels for code in codes)
    # A scale with labelled ends stays numbers, and so does a measurement that was left nominal.
    if 2 * n_labelled > len(codes) or (measure == "nominal" and len(codes) <= FEW_VALUES):
        table.text.add(name)
        if measure == "ordinal":
            table.ordered[name] = tuple(map(label, codes))


def read_arff(file: StoredFile, options: ReadOptions) -> Table:
    """Read Weka's format, dense or sparse."""
    names, types, rows = [], [], []
    with file.open_text(file.encoding(options)) as text:
        lines = ((n, s) for n, line in enumerate(text, 1) if (s := line.strip()) and s[0] != "%")
        for _, line in takewhile(lambda item: not item[1].lower().startswith("@data"), lines):
            if match := _ATTRIBUTE.fullmatch(line):
                names.append(_unquoted(match[1]) or "")
                types.append(match[2])
        levels = [_arff_values(own[1 : own.rfind("}")]) if own[:1] == "{" else [] for own in types]
        zeros = [own[0] if own else "0" for own in levels]
        for number, line in lines:
            rows.append(_arff_row(line, zeros))
            if len(rows[-1]) != len(names):
                raise ValueError(f"line {number} does not match its {len(names)} attributes.")
    schema = dict.fromkeys(distinct(names)[0], pl.String)
    cells = pl.DataFrame(rows, schema, orient="row")
    typed = [_arff_column(*own) for own in zip(cells, types, levels, strict=True)]
    return FrameTable(file.source, pl.LazyFrame(typed), options)


def _arff_row(line: str, zeros: list[str | None]) -> list[str | None]:
    line = re.sub(r",\s*\{[0-9.]+\}$", "", line)  # the row's weight
    if not line.startswith("{"):
        return _arff_values(line)
    row = dict(enumerate(zeros))
    row |= {int(place): _unquoted(cell) for place, cell in _SPARSE_VALUE.findall(line)}
    return list(row.values())


def _arff_values(text: str) -> list[str | None]:
    if re.search("['\"%\t]", text):
        return [_unquoted(cell) for cell in _VALUE.findall(text.strip()) if cell[0] != "%"]
    return [None if (cell := own.strip()) == "?" else cell for own in text.rstrip(",").split(",")]


def _unquoted(cell: str) -> str | None:
    if cell[:1] in ("'", '"'):
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return None if cell.strip() == "?" else cell.strip()


def _arff_column(cells: pl.Series, declared: str, levels: list[str | None]) -> pl.Series:
    """Give a column its declared type; a date's pattern is that of Java's SimpleDateFormat."""
    kind, *pattern = declared.split(maxsplit=1) or [""]
    if levels:
        typed = cells.set(~cells.is_in(levels).fill_null(True), None).cast(pl.Categorical)
    elif kind.lower() == "date":
        java = _unquoted(pattern[0]) if pattern else "yyyy-MM-dd'T'HH:mm:ss"
        parts = re.sub(r"'(.*?)'|([A-Za-z])\2*", _strptime_code, java or "")
        moments = pd.to_datetime(cells.to_list(), format=parts, errors="coerce", utc=True)
        typed = pl.Series(cells.name, moments.tz_localize(None).to_numpy("datetime64[us]"))
    elif re.match("(?i)numeric|real|integer", kind):
        typed = cells.cast(pl.Float64, strict=False)
    else:
        return cells
    if len(wrong := cells.filter(typed.is_null()).drop_nulls()):
        raise ValueError(
            f"{quoted(wrong[0])} does not fit the attribute {quoted(cells.name)}, which is "
            f"declared as {quoted(declared)}."
        )
    return typed


def _strptime_code(match: re.Match[str]) -> str:
    if match[2] is None:
        return match[1]
    return _JAVA_CODES.get(match[0][:4]) or _JAVA_CODES.get(match[2], match[0])
