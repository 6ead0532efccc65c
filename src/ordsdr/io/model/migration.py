"""Format 1 had no preparation: the command stored its own encoding of the columns instead."""

from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.preparation import Options, Preparation, Preparer
from ordsdr.preparation.reading.columns import Kind, Layout
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import unlimited


def preparer_from_encoding(encoding: dict[str, Any], mean: FloatArray) -> Preparer:
    """Return the preparer that gives a model the columns that format 1's command gave it.

    Each level has an indicator. A gap or a new level, which had no result, gets the ``mean``.
    """
    columns = [{"name": c, "levels": []} if isinstance(c, str) else c for c in encoding["columns"]]
    widths = np.array([len(column["levels"]) for column in columns])
    starts = np.cumsum(np.r_[0, widths.clip(1)])
    codings = []
    for j in np.flatnonzero(widths).tolist():
        levels, shares = np.array(columns[j]["levels"], object), mean[starts[j] : starts[j + 1]]
        table = np.vstack([np.eye(len(shares)), shares, shares])
        codings.append(LevelCoding(j, levels, table, "=" + levels))
    names = np.array([column["name"] for column in columns], dtype=object)
    kinds = np.where(widths, Kind.LEVELS, Kind.NUMBER)
    layout = Layout(names, kinds, np.zeros(len(kinds), dtype=bool))
    limits, kept = unlimited(mean[starts[layout.numeric]]), np.arange(len(layout.numeric))
    preparation = Preparation(layout, Options(), limits, kept, kept[:0], kept[:0], tuple(codings))
    return Preparer.fitted(preparation).set_output(transform="pandas")
