"""Find the column that orders the rows in time, as the ``time`` parameter asks."""

from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.copies import observations
from ordsdr.core.heldout.folds import Time
from ordsdr.core.heldout.series import SERIES_EVIDENCE, serial_evidence
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.validation.parameters import invalid, is_count
from ordsdr.preparation import Columns
from ordsdr.preparation.schema import Kind
from ordsdr.wording import quoted, quoted_list


def find_time(
    time: Any, columns: Columns, sample: Sample, weights: FloatArray | None, groups: IntArray | None
) -> Time | None:
    """Return the column that ``time`` names, or for "auto" any date along which y is a series.

    ``sample`` and ``groups`` lack the rows whose ``weights`` are 0. A gap counts as
    earlier than any time.
    """

    def read(position: int) -> Time:
        values = columns.values(position)[slice(None) if weights is None else weights > 0]
        first = np.min(values, where=np.isfinite(values), initial=0.0)
        return Time(columns.names[position], np.where(np.isfinite(values), values, first - 1))

    if time is None:
        return None
    if not (isinstance(time, str) and time == "auto"):
        return read(_position(time, columns))
    if not (dates := [read(j) for j in columns.schema.dates.tolist()]):
        return None
    rows = observations(sample).rows  # the copies of a row share its date, and make no series
    codes = None if groups is None else groups[rows]
    evidence = [serial_evidence(own.values[rows], sample.y[rows], codes) for own in dates]
    return dates[np.argmax(evidence)] if max(evidence) > SERIES_EVIDENCE else None


def _position(time: Any, columns: Columns) -> int:
    names = columns.names.tolist()
    if str(time) in names:
        position = names.index(str(time))
    elif is_count(time, 0) and time < len(names):
        position = int(time)
    else:
        raise invalid("time", time, f"'auto', None, or one of the columns {quoted_list(names)}")
    if columns.schema.kinds[position] == Kind.LEVELS:
        raise InputError(
            Setting("time"),
            f" names {quoted(names[position])}, which holds text. Give dates or numbers.",
        )
    return position
