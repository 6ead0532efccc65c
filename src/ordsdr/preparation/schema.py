"""What each column of a table is: decided once from the training table, and kept for new rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import require_memory
from ordsdr.errors import InputError, Phrase, ReadingWarning
from ordsdr.preparation import roles, times
from ordsdr.preparation.frames import Frame, as_frame, column_finder, elapsed_days
from ordsdr.preparation.roles import Role
from ordsdr.preparation.steps.limits import Extent, Survey, extent_of, outliers, survey
from ordsdr.preparation.text import DAYS, Text, as_numbers, factorize, label, parse_numbers
from ordsdr.spelling import is_number
from ordsdr.wording import quoted, quoted_list

_ABSENT = -1
_DAY_FIRST = Phrase("Preparer(day_first=True)", "--day-first")

Cells = Text | NDArray[Any]


class Kind(IntEnum):
    """What a column holds. Model files store the values."""

    NUMBER = 0
    LEVELS = 1
    DATE = 2
    TIME_OF_DAY = 3


@dataclass(frozen=True)
class Spelling:
    """How the text of one column is read as numbers or dates.

    Attributes
    ----------
    unit : str
        What may stand beside a number, such as ``kg``.
    gap_words : tuple of str
        The words or codes that stand for a gap among numbers.
    day_first : bool or None
        Whether 03/04/2024 is in April; None if no training date had that form.
    middle_year : int
        A year of two digits lies within fifty of this one.
    """

    unit: str = ""
    gap_words: tuple[str, ...] = ()
    day_first: bool | None = None
    middle_year: int = 2000


@dataclass(frozen=True)
class Schema:
    """The columns of the training table, by which every new table is read.

    Attributes
    ----------
    names : ndarray of str, or None
        None for an array, whose columns go by position.
    kinds : ndarray of Kind
    roles : ndarray of Role
    spellings : dict
        By position, for the columns that need more than plain numerals.
    is_sparse : bool
    """

    names: NDArray[np.object_] | None
    kinds: IntArray
    roles: IntArray
    spellings: dict[int, Spelling] = field(default_factory=dict)
    is_sparse: bool = False

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """The names, or x0, x1 and so on."""
        if self.names is not None:
            return self.names
        return np.array([f"x{j}" for j in range(len(self.kinds))], dtype=object)

    @cached_property
    def numeric(self) -> IntArray:
        """The position in the table of each column of numbers."""
        return np.flatnonzero(self.kinds == Kind.NUMBER)

    @property
    def dates(self) -> IntArray:
        """The position in the table of each column of dates."""
        return np.flatnonzero(self.kinds == Kind.DATE)

    def find(self, setting: str, columns: Iterable[Any]) -> list[int]:
        """Return the positions of columns; a number that labels one in the frame is its name."""
        find, names = column_finder(setting, self.labels), set(self.labels)
        return [find(label(own) if label(own) in names else own) for own in columns]

    def read(
        self, X: Any, needed: NDArray[np.bool_], wanted: NDArray[np.bool_] | None = None
    ) -> "Columns":
        """Read new rows as the training rows were.

        The ``needed`` columns must be there, and any others that are ``wanted`` are read if so.
        """
        if isinstance(X, Columns):
            if not np.array_equal(X.schema.kinds, self.kinds):
                raise InputError("These rows were read by the schema of another table.")
            return X
        frame = as_frame(X)
        wanted = needed if wanted is None else wanted
        places = self._match(frame, needed, wanted)
        if sparse.issparse(frame.data) and len(self.numeric) < len(places):
            frame = replace(frame, data=frame.data.toarray())
        elif self.names is not None and not sparse.issparse(frame.data):
            places = np.where(wanted, places, _ABSENT)
        columns, is_absent = self._convert(frame, places, {}), places == _ABSENT
        return replace(columns, is_absent=is_absent) if is_absent.any() else columns

    def _match(
        self, frame: Frame, needed: NDArray[np.bool_], wanted: NDArray[np.bool_]
    ) -> IntArray:
        """Find each column in a new table: by name, or by position if either has none."""
        found, width = frame.data.shape[1], len(self.kinds)
        if frame.names is None or self.names is None or np.array_equal(frame.names, self.names):
            if found != width:
                raise InputError(
                    f"X has {found} features, but Preparer is expecting {width} features as input."
                )
            return np.arange(width)
        place = {name: j for j, name in enumerate(frame.names)}
        places = np.array([place.get(name, _ABSENT) for name in self.names])
        if len(lacking := self.names[needed & (places == _ABSENT)]):
            shown = quoted_list(lacking)
            raise InputError(f"The table lacks columns that the model needs: {shown}.")
        for names in (frame.names, self.names):
            if len(set(names)) < len(names):
                distinct, counts = np.unique(names, return_counts=True)
                if repeated := sorted(set(distinct[counts > 1]) & set(self.names[wanted])):
                    raise InputError(
                        f"More than one column is named {quoted_list(repeated)}, so the columns "
                        "cannot be matched by name. Give those of the fit, in the same order."
                    )
        return places

    def _convert(self, frame: Frame, places: IntArray, known: dict[int, Cells]) -> "Columns":
        """Give each column its kind. ``known`` has those that were already taken from the frame."""

        def read(j: int) -> Any:
            if places[j] == _ABSENT:
                cells: Cells = Text(np.full(len(frame.index), -1), np.empty(0, dtype=object))
            else:
                cells = known[j] if j in known else frame.column(int(places[j]))
            return self._read_cells(j, cells, frame.index)

        is_typed = (places != _ABSENT) & frame.is_numeric()[places]
        has_gap_codes = [j for j, s in self.spellings.items() if any(map(is_number, s.gap_words))]
        is_typed[has_gap_codes] = False
        typed = is_typed[self.numeric]
        numbers = frame.numbers(places[self.numeric[typed]])
        is_text = ~typed & (places[self.numeric] != _ABSENT)
        if not (typed.all() or is_text.any()) and (self.is_sparse or sparse.issparse(numbers)):
            numbers = sparse.csr_array(numbers)  # what it lacks is left at zero
            parts = numbers.data, np.flatnonzero(typed)[numbers.indices], numbers.indptr
            numbers = sparse.csr_array(parts, (len(frame.index), len(typed)))
        elif not typed.all():
            job = f"Giving {len(frame.index):,} rows all the columns of the fit"
            require_memory(2.0 * len(frame.index) * len(typed), job, "Give fewer rows at a time.")
            block, numbers = numbers, np.full((len(frame.index), len(typed)), np.nan, order="F")
            numbers[:, typed] = block
            for k in np.flatnonzero(is_text):
                numbers[:, k] = read(int(self.numeric[k]))
        others = {j: read(j) for j in np.flatnonzero(self.kinds != Kind.NUMBER).tolist()}
        columns = Columns(self, numbers, others, frame.index, extent_of(numbers))
        _refuse_infinity(columns, typed)
        return columns

    def _read_cells(self, j: int, cells: Cells, index: pd.Index) -> Text | FloatArray:
        kind, spelling = self.kinds[j], self.spellings.get(j, Spelling())
        if kind == Kind.LEVELS:
            return cells.labelled() if isinstance(cells, Text) else factorize(cells)
        if not isinstance(cells, Text):
            return elapsed_days(cells)
        if kind == Kind.DATE:
            values, wrong, meant = _parse_dates(self.labels[j], cells, spelling)
        else:
            values, wrong = parse_numbers(cells, spelling.unit, spelling.gap_words)
            meant = f"number in {quoted(spelling.unit)}" if spelling.unit else "number"
        if len(rows := np.flatnonzero(cells.spread(wrong, False))):
            more = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
            raise InputError(
                f"In {cell(index, rows[0], self.labels[j])}, "
                f"{quoted(cells.levels[cells.codes[rows[0]]])} is not a {meant}{more}. Correct ",
                Phrase("or empty the cell", "the cell, or give its text to --missing"),
                ". If the column is meant as labels, ",
                Phrase("make it a categorical", "name it with --categorical"),
                " when fitting.",
            )
        return cells.spread(values)


def _parse_dates(
    name: str, text: Text, spelling: Spelling
) -> tuple[FloatArray, NDArray[np.bool_], str]:
    """Return the day of each level, which levels spell none, and the words for what they should."""
    dates, day_first = times.split_dates(text.levels), spelling.day_first
    if day_first is None:
        day_first = dates.proven_order()
    if day_first is None and dates.is_ambiguous.any():
        raise InputError(
            f"In column {quoted(name)}, {quoted(text.levels[dates.is_ambiguous][0])} may have the "
            "day or the month first, and no training date had this form. Write the dates as "
            "2024-03-31, or fit with ",
            _DAY_FIRST,
            ".",
        )
    days = dates.days(bool(day_first), spelling.middle_year)
    wrong = np.isnan(days)
    wrong[wrong] = ~times.are_undated(text.levels[wrong])
    if not dates.is_open[wrong].any():
        return days, wrong, "date"
    return days, wrong, f"date with the {'day' if day_first else 'month'} first"


@dataclass(frozen=True)
class Columns:
    """Some or all of the rows of a table, as its schema reads them.

    Attributes
    ----------
    schema : Schema
    numbers : ndarray or csr_array
        The numeric columns in float64, never written to. NaN is a gap, and minus infinity a
        value below a detection limit.
    others : dict
        By position, each other column: ``Text``, or dates as days since 1970.
    index : pandas.Index
        What the user calls each row.
    extent : Extent
        The range of each numeric column in the table that these rows were taken from.
    is_part : bool
        Whether that table has other rows too.
    notes : tuple of ReadingWarning
        What the user should know of the way in which the training table was read.
    is_absent : ndarray or None
        Which columns of the schema were not read from a new table, if any.
    """

    schema: Schema
    numbers: Matrix
    others: dict[int, Any]
    index: pd.Index
    extent: Extent
    is_part: bool = False
    notes: tuple[ReadingWarning, ...] = ()
    is_absent: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.index)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of the user's columns."""
        return len(self), len(self.schema.kinds)

    @property
    def names(self) -> NDArray[np.object_]:
        """The name of each of the user's columns; x0, x1 and so on for an array."""
        return self.schema.labels

    @property
    def columns(self) -> pd.Index:
        """The names, as a frame has them; the rows of an array lack this attribute."""
        if self.schema.names is None:
            raise AttributeError("columns")
        return pd.Index(self.schema.names)

    @cached_property
    def survey(self) -> Survey:
        """The moments and the outliers of each numeric column, in rows that stand `alone`."""
        return survey(self.numbers, self.extent)

    def take(self, rows: Any) -> "Columns":
        """Return some rows, given as positions, a mask or a slice."""
        others = {j: column[rows] for j, column in self.others.items()}
        numbers, index = self.numbers[rows], self.index[rows]
        return replace(self, numbers=numbers, others=others, index=index, is_part=True, notes=())

    def alone(self) -> "Columns":
        """Return these rows as a table of their own, to learn from."""
        if not self.is_part:
            return self
        return replace(self, extent=extent_of(self.numbers), is_part=False)

    def values(self, position: int) -> FloatArray:
        """Return a column of numbers, or of dates as days since 1970."""
        if position in self.others:
            return self.others[position]
        column = self.numbers[:, [np.searchsorted(self.schema.numeric, position)]]
        return (column.toarray() if sparse.issparse(column) else column)[:, 0]

    def text(self, position: int) -> Text:
        """Return a column as levels, also if it holds numbers."""
        if self.schema.kinds[position] == Kind.LEVELS:
            return self.others[position]
        return factorize(self.values(position))

    def stored(self, is_sparse: bool) -> "Columns":
        """Return the same rows in a sparse or a dense matrix."""
        if is_sparse == sparse.issparse(self.numbers):
            return self
        if is_sparse:
            numbers = sparse.csr_array(self.numbers)
        else:
            remedy = "Keep fewer columns, or do without log-ratios, normal scores and covariates."
            require_memory(3.0 * np.prod(self.shape), "Making the sparse table dense", remedy)
            numbers = self.numbers.toarray()
            if self.is_absent is not None:
                numbers[:, self.is_absent[self.schema.numeric]] = np.nan
        schema = replace(self.schema, is_sparse=is_sparse)
        return replace(self, schema=schema, numbers=numbers, extent=extent_of(numbers))


def cell(index: pd.Index, position: int, column: str) -> str:
    """Name a cell by its row's label and its column, for a message."""
    row = repr(index[[position]].tolist()[0])
    if index.name == "column":  # a file with a sample in each column
        return f"row {quoted(column)}, column {row}"
    return f"row {row}, column {quoted(column)}"


def _refuse_infinity(columns: Columns, typed: NDArray[np.bool_]) -> None:
    low, high, _ = columns.extent
    if len(suspects := np.flatnonzero(typed & (np.isinf(low) | np.isinf(high)))):
        rows, places = (abs(columns.numbers[:, suspects]) == np.inf).nonzero()
        name = columns.names[columns.schema.numeric[suspects[places[0]]]]
        raise InputError(
            f"There is infinity in {cell(columns.index, rows[0], name)}. Replace it with a number, "
            "or with a gap."
        )


def read_columns(X: Any, day_first: bool | None = None) -> Columns:
    """Learn the schema of a training table, and read it. An array of float64 is not copied.

    Rows that have been read already keep their schema.
    """
    if isinstance(X, Columns):
        return X.alone()
    frame = as_frame(X)
    n_rows, width = frame.data.shape
    if not (n_rows and width):
        raise InputError(f"The table has {n_rows} rows and {width} columns: it is empty.")
    kinds, found = np.zeros((2, width), dtype=np.int8)
    schema = Schema(frame.names, kinds, found, {}, sparse.issparse(frame.data))
    known = {j: frame.column(j) for j in np.flatnonzero(~frame.is_numeric()).tolist()}
    notes = []
    for j, cells in known.items():
        kinds[j], spelling, note = learn_kind(schema.labels[j], cells, day_first)
        if spelling != Spelling():
            schema.spellings[j] = spelling
        notes += [note] if note else []
    columns = schema._convert(frame, np.arange(width), known)

    for j, role in _roles(columns):
        found[j] = role
        is_coded = role == Role.PREDICTOR and roles.names_levels(schema.labels[j])
        if is_coded and kinds[j] == Kind.NUMBER and not (columns.values(j) % 1 > 0).any():
            kinds[j] = Kind.LEVELS
    if np.count_nonzero(kinds == Kind.NUMBER) < columns.numbers.shape[1]:
        columns = replace(schema)._convert(frame, np.arange(width), known)
    return replace(columns, notes=(*notes, *marker_notes(columns), *_far_dates(columns)))


def learn_kind(
    name: str, cells: Cells, day_first: bool | None = None
) -> tuple[Kind, Spelling, ReadingWarning | None]:
    """Decide what a column holds and how it is read; also return what the user should be told."""
    if not isinstance(cells, Text):
        if cells.dtype.kind == "m":
            return Kind.NUMBER, Spelling(DAYS), None
        years = pd.DatetimeIndex(cells).year.dropna()
        middle = int(np.median(years)) if len(years) else 2000
        return Kind.DATE, Spelling(day_first=day_first, middle_year=middle), None
    if cells.declared:
        return Kind.LEVELS, Spelling(), None
    if (numbers := as_numbers(cells)) is not None:
        spelling = Spelling(*numbers)
        if roles.names_identifier(name) and (any(numbers) or parse_numbers(cells)[1].any()):
            return Kind.LEVELS, Spelling(), None
        if spelling.unit == DAYS:
            days = parse_numbers(cells, *numbers)[0]
            is_span = ((days < 0) | (days >= 1)).any() or "day" in cells.levels[0]
            return Kind.NUMBER if is_span else Kind.TIME_OF_DAY, spelling, None
        words = quoted_list(cells.labels.get(word, word) for word in spelling.gap_words)
        note = ReadingWarning(f"Read {quoted(name)} as numbers, with a gap for {words}.")
        return Kind.NUMBER, spelling, note if words else None
    if dates := times.as_dates(cells.levels, cells.counts()[:-1]):
        return Kind.DATE, *_spelling_of_dates(name, cells, dates, day_first)
    return Kind.LEVELS, Spelling(), _note_on_levels(name, cells)


def _spelling_of_dates(
    name: str, text: Text, dates: times.Dates, day_first: bool | None
) -> tuple[Spelling, ReadingWarning | None]:
    note = None
    if day_first is None and dates.is_open.any() and (day_first := dates.proven_order()) is None:
        day_first = bool(dates.likely_order())
        if dates.is_ambiguous.any():
            order, other = ("day", "--month-first") if day_first else ("month", "--day-first")
            note = ReadingWarning(
                f"Read dates such as {quoted(min(text.levels[dates.is_ambiguous]))} in "
                f"{quoted(name)} with the {order} first, though none of them settles it. ",
                Phrase(f"Preparer(day_first={not day_first})", other),
                " reads them the other way.",
            )
    return Spelling(day_first=day_first, middle_year=dates.middle_year()), note


def _note_on_levels(name: str, text: Text) -> ReadingWarning | None:
    """Point out levels that the user may have meant as dates or as numbers."""
    if times.resemble_dates(text.levels):
        return ReadingWarning(
            f"{quoted(name)} looks like dates that cannot be read, such as "
            f"{quoted(min(text.levels))}. Write them as 2024-03-31 to use them as dates."
        )
    numerals = [level for level in text.levels[:100] if level.replace(".", "", 1).isdigit()]
    odd = sorted(set(text.levels[:100]).difference(numerals))
    if text.labels or not 0 < len(odd) < len(numerals):
        return None
    return ReadingWarning(f"Read {quoted(name)} as levels, for cells such as {quoted(odd[0])}.")


def _roles(columns: Columns) -> Iterator[tuple[int, Role]]:
    """Give the role of each column that may be an identifier, whatever the order of the rows."""
    schema = columns.schema
    for j in np.flatnonzero(schema.kinds == Kind.LEVELS).tolist():
        yield j, roles.role_of_text(schema.labels[j], columns.text(j))
    if schema.names is None or schema.is_sparse or len(schema.kinds) == 1:
        return
    (low, high, _), names = columns.extent, schema.names[schema.numeric]
    is_whole = (low == np.floor(low)) & (high == np.floor(high))
    is_serial = roles.are_serial(low, high)
    numbers_rows = roles.row_numbers(names, columns.numbers, low, high, columns.index)
    for k in np.flatnonzero([bool(roles.NOT_GENES.fullmatch(own)) for own in names]).tolist():
        yield int(schema.numeric[k]), Role.NO_GENE
        is_whole[k] = False
    for k in np.flatnonzero(is_whole).tolist():
        if is_serial[k] or numbers_rows[k] or roles.names_identifier(names[k]):
            j = int(schema.numeric[k])
            values = columns.values(j)
            yield j, roles.role_of_numbers(names[k], values, numbers_rows[k], is_serial[k])


def _far_dates(columns: Columns) -> Iterator[ReadingWarning]:
    for j in columns.schema.dates.tolist():
        if len(rows := np.flatnonzero(outliers(days := columns.values(j)))):
            where = cell(columns.index, rows[0], columns.names[j])
            day = np.datetime64(int(days[rows[0]] // 1), "D")
            yield ReadingWarning(f"The date {day} in {where} is far from the rest of its column.")


def marker_notes(columns: Columns) -> list[ReadingWarning]:
    """Point out a recurring value like -200 or 9999 that lies far from the rest of its column."""
    low, high, _ = columns.extent
    found: dict[int, list[int]] = {}
    if columns.schema.is_sparse:
        return []
    are_nines = np.isin(high, 10.0 ** np.arange(2, 10) - 1)
    for end, suspects in (low, (low < 0) & (low == np.round(low))), (high, are_nines):
        for k in np.flatnonzero(suspects & np.isfinite(end)):
            values = columns.numbers[:, k]
            if np.count_nonzero(values == end[k]) >= 3:
                rest = values[np.isfinite(values) & (values != end[k])]
                is_far = len(rest) and np.abs(rest - end[k]).min() > np.ptp(rest)
                if is_far and len(np.unique(rest)) >= 5:
                    found.setdefault(int(end[k]), []).append(columns.schema.numeric[k])
    return [
        ReadingWarning(
            f"{marker} recurs in {quoted_list(columns.names[places])}, far from the other values, "
            "and is used as a value. If it is a marker of a gap, ",
            Phrase("replace it with NaN", f"add --missing {marker}"),
            ".",
        )
        for marker, places in sorted(found.items())[:3]
    ]
