"""Options that several commands share. Importing this loads nothing heavy."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, TypeVar, get_type_hints

import click

Record = TypeVar("Record")
Decorator = Callable[[Any], Any]

ORDERS = ("auto", "t", "f", "welch", "bayes_error", "eigenvalue")
INPUT = click.Path(exists=True, allow_dash=True)
FILE = click.Path(dir_okay=False)
OUTPUT = click.Path(dir_okay=False, allow_dash=True)

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "bar": "|"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


class AutoOr(click.ParamType):
    """The word ``auto`` or a number in a range."""

    def __init__(self, number: click.ParamType, name: str) -> None:
        self._number, self.name = number, f"{name}|auto"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return "auto" if str(value).lower() == "auto" else self._number.convert(value, param, ctx)


def _separator(value: str) -> str:
    separator = _SEPARATORS.get(value.lower(), value)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError("give one character, or comma, semicolon, tab, space or bar.")
    return separator


def _decimal(value: str) -> str:
    if value.lower() not in _DECIMALS:
        raise ValueError("give point or comma.")
    return _DECIMALS[value.lower()]


def _encoding(value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise ValueError(f"{value!r} is not a text encoding. Try utf-8 or cp1252.") from None
    return codecs.lookup(value).name


def _together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _column(name: str, text: str, **settings: Any) -> Decorator:
    return click.option(name, metavar="COLUMN", help=text, **settings)


def record(kind: type[Record], options: Mapping[str, Any]) -> Record:
    """Fill a dataclass, and the dataclasses in it, with the options of the same names."""
    if options.get("no_header"):
        options = {**options, "header_row": 0}
    values = {
        name: record(hint, options) if is_dataclass(hint) else options[name]  # type: ignore[arg-type]
        for name, hint in get_type_hints(kind).items()
        if is_dataclass(hint) or name in options
    }
    return kind(**values)


def several_option(names: Sequence[str], choices: Sequence[str], default_text: str) -> Decorator:
    """Make an option that takes a comma list of choices, or ``all``, and may be repeated."""
    one = click.Choice(choices, case_sensitive=False)

    def split(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[str]:
        parts = (part for v in values for part in (choices if v == "all" else v.split(",")))
        return list(dict.fromkeys(one.convert(part.strip(), param, ctx) for part in parts))

    text = f"Any of {', '.join(choices)}, or all.  [default: {default_text}]"
    return click.option(*names, metavar="NAME,...", multiple=True, callback=split, help=text)


def components_option(text: str) -> Decorator:
    kind = AutoOr(click.IntRange(1), "N")
    return click.option("--components", "-d", "n_components", type=kind, help=text)


id_option = _column("--id", "The column that names the rows.  [default: detected]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Fixes the folds and resamples.",
)

reading_options = _together(
    click.option("--transpose", is_flag=True, help="The samples are columns, and variables rows."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option(
        "--header-row", type=click.IntRange(1), metavar="N", help="The row of column names, from 1."
    ),
    click.option("--no-header", is_flag=True, help="The first row is data."),
    click.option("--separator", type=_separator, metavar="CHAR", help="Such as ';', tab or space."),
    click.option("--decimal", type=_decimal, metavar="point|comma", help="The decimal mark."),
    click.option(
        "--missing",
        metavar="MARKER",
        multiple=True,
        help="Text or a number that marks a gap, such as -999; with '', NA marks none.",
    ),
    click.option("--encoding", type=_encoding, metavar="NAME", help="Such as cp1251 or gb18030."),
    click.option(
        "--batch-rows",
        type=click.IntRange(1, 10**8),
        metavar="N",
        help="Read about N rows at a time.  [default: batches for large files]",
    ),
)

role_options = _together(
    click.argument("file", type=INPUT),
    click.option(
        "--target",
        "-t",
        "targets",
        metavar="COLUMN",
        required=True,
        multiple=True,
        help="The response: a name, a position from 1, first or last. Repeat for several.",
    ),
    click.option(
        "--response",
        type=click.Choice(["auto", "categorical", "continuous"], case_sensitive=False),
        default="auto",
        help="Whether the target is classes or a number.",
    ),
    click.option("--labels", type=INPUT, help="A second file with the target of each sample."),
    id_option,
    _column("--columns", "Use only these: a name, a,b,c or a range a:z.", multiple=True),
    _column("--drop", "Leave these out.", multiple=True),
    _column("--categorical", "Read these as labels, whatever they hold.", multiple=True),
    _column("--event", "For survival: 1 if the event was seen at the target's time, 0 if not."),
    _column("--weights", "The relative weight of each row, such as a survey's."),
    _column("--counts", "How many times each row was observed."),
    _column("--groups", "Rows that share a value are held out together.  [default: detected]"),
    _column("--time", "Predict each period from earlier ones.  [default: a date, if a series]"),
    click.option("--no-time", is_flag=True, help="The rows are no series, whatever their dates."),
    _column("--adjust", "Remove the effect of these, such as batch or age.", multiple=True),
    _column("--baseline", "Always use these, and say what the others add.", multiple=True),
    _column("--by", "Keep this categorical column unreduced (sir and save).", multiple=True),
    click.option(
        "--day-first/--month-first",
        default=None,
        help="How to read dates such as 03/04/2024.  [default: as the column shows]",
    ),
    click.option(
        "--gaps",
        type=click.Choice(["auto", "rows", "columns"]),
        default="auto",
        help="Leave out the rows or the columns with an empty cell.  [default: auto, fill it]",
    ),
)

tuning_options = _together(
    click.option(
        "--max-features",
        type=AutoOr(click.IntRange(1), "N"),
        help="Use at most N columns; auto lets held-out rows choose (about 30 on wide data).",
    ),
    click.option(
        "--splines/--no-splines",
        default=None,
        help="Give each column a curve of its own in the directions.  [default: if it helps]",
    ),
    click.option(
        "--slices",
        "n_slices",
        type=AutoOr(click.IntRange(2), "N"),
        help="Slices of a continuous target.",
    ),
    click.option(
        "--shrinkage",
        type=AutoOr(click.FloatRange(0, 1), "0..1"),
        help="0 is the classical estimate.  [default: auto]",
    ),
    click.option(
        "--standardize/--no-standardize",
        default=None,
        help="Scale the columns, for methods that depend on their units.",
    ),
)

applying_options = _together(
    click.argument("model", type=click.Path(exists=True, dir_okay=False)),
    click.argument("file", type=INPUT),
    click.option(
        "--output",
        "-o",
        type=OUTPUT,
        default="-",
        help="A .csv, .parquet or .xlsx file.  [default: CSV on standard output]",
    ),
    id_option,
    click.option("--labels", type=INPUT, help="A second file with more columns for each sample."),
    _column("--carry", "Copy these columns to the output.", multiple=True),
    reading_options,
)
