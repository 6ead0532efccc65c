"""Text, tables and JSON on standard output."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import click
import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ordsdr.io.text.cells import clean

# Rich breaks lines at a no-break space too, so a blank Braille cell stands in for it.
_UNBROKEN_SPACE = "\u2800"


def say(text: str = "") -> None:
    """Print a line of the result, as text that no terminal acts on."""
    console = _console()
    _write(console, Text(clean(text)), soft_wrap=not sys.stdout.isatty())


def print_table(frame: pd.DataFrame, digits: str = "#.4g") -> None:
    """Print a frame without its index, with its fractions in the format ``digits``.

    A cell that is a list is wrapped between its items, and not inside them.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, cells in frame.items():
        is_number = cells.dtype.kind in "iuf"
        table.add_column(
            Text(clean(str(name))),
            justify="right" if is_number else "left",
            overflow="fold",
            no_wrap=is_number,
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(_shown(cell, digits)) for cell in row))
    _write(_console(), table)


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON, in which NaN is null and infinity is the largest finite number."""
    click.echo(json.dumps(_plain(result), allow_nan=False))


def _console() -> Console:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(width=None if sys.stdout.isatty() else 1000, highlight=False)


def _write(console: Console, content: Text | Table, soft_wrap: bool = False) -> None:
    with console.capture() as captured:
        console.print(content, soft_wrap=soft_wrap)
    lines = captured.get().replace(_UNBROKEN_SPACE, " ").splitlines()
    console.file.write("".join(line.rstrip() + "\n" for line in lines))


def _shown(cell: object, digits: str) -> str:
    if isinstance(cell, list):
        return ", ".join(clean(item).replace(" ", _UNBROKEN_SPACE) for item in cell)
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return "" if math.isnan(cell) else format(cell, digits).removesuffix(".")
    return "" if cell is None or cell is pd.NA else clean(str(cell))


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else math.copysign(sys.float_info.max, value)
    return None if value is pd.NA else value
