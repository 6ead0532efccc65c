"""Text and categories to numbers: ranks, indicators, or the mean response of each level."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.preparation.schema import Columns
from ordsdr.preparation.text import Text
from ordsdr.spelling import retyped

MANY_LEVELS = 64
_MOST_LEVELS, _MOST_CELLS = 1000, 2**25
_MOST_CLASSES, _N_PARTS = 10, 5
OTHER, GAP = -2, -1


@dataclass(frozen=True)
class LevelCoding:
    """The numbers that each level of one column becomes.

    Attributes
    ----------
    source : int
        The column's position in the user's table.
    levels : ndarray of str
    table : ndarray of shape (len(levels) + 2, len(suffixes))
        A row for each level, then one for any other level and one for a gap.
    suffixes : ndarray of str
        What each new column adds to the column's name.
    codes : ndarray of str, or None
        Where the levels are a file's value labels, the code behind each.
    """

    source: int
    levels: NDArray[np.object_]
    table: FloatArray
    suffixes: NDArray[np.object_]
    codes: NDArray[np.object_] | None = None

    @cached_property
    def _places(self) -> dict[str, int]:
        spellings = [*enumerate(() if self.codes is None else self.codes), *enumerate(self.levels)]
        return {retyped(own): k for k, own in spellings} | {own: k for k, own in spellings}

    def places(self, text: Text) -> IntArray:
        """Find each row's line in the table, in another spelling if need be."""
        get = self._places.get
        found, used = np.full(len(text.levels), OTHER), np.flatnonzero(text.counts()[:-1])
        found[used] = [
            place if (place := get(level)) is not None else get(retyped(level), OTHER)
            for level in text.levels[used]
        ]
        return text.spread(found, GAP)

    def blank(self) -> "LevelCoding":
        """Return a coding of the same width that knows no level."""
        width = len(self.suffixes)
        suffixes = _texts([f" (unused {k + 1})" for k in range(width)])
        return LevelCoding(self.source, _texts([]), np.zeros((2, width)), suffixes)

    def write(self, columns: Columns, out: FloatArray) -> None:
        """Fill ``out``, which has a row for each new column."""
        np.take(self.table.T, self.places(columns.text(self.source)), 1, out, mode="wrap")


def _coding(source: int, text: Text, kept: Any, table: FloatArray, suffixes: Any) -> LevelCoding:
    code_of = {said: code for code, said in text.labels.items()}
    codes = _texts([code_of.get(own, own) for own in text.levels[kept]]) if code_of else None
    return LevelCoding(source, text.levels[kept], table, _texts(suffixes), codes)


def learn_ranks(source: int, text: Text, counts: FloatArray, fewest_rows: int) -> LevelCoding:
    """Give ordered categories their ranks, and a gap the mean rank."""
    ranks = np.arange(len(text.levels), dtype=float)
    mean = ranks @ counts[:-1] / (counts[:-1].sum() or 1.0)
    table = np.c_[np.r_[ranks, mean, mean], np.r_[0 * ranks, 0, 1]]
    width = 2 if min(counts[-1], counts[:-1].sum()) >= fewest_rows else 1
    return _coding(source, text, slice(None), table[:, :width], ["", " (missing)"][:width])


def frequent_levels(text: Text, is_frequent: NDArray[np.bool_]) -> IntArray:
    """Return the places of some levels, in alphabetical order."""
    frequent = np.flatnonzero(is_frequent)
    return frequent[np.argsort(text.levels[frequent])]


def learn_indicators(
    source: int, text: Text, kept: IntArray, counts: FloatArray, fewest_rows: int, pool: bool = True
) -> LevelCoding:
    """Give an indicator to each ``kept`` level, to the rest together (if ``pool``) and to gaps.

    Rows too few for an indicator get the average of the others: all zeros would single them out.
    """
    most = np.clip(_MOST_CELLS // len(text.codes), MANY_LEVELS, _MOST_LEVELS)
    kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:most])]
    n_others = counts[:-1].sum() - counts[kept].sum()
    sizes = np.r_[counts[kept], n_others * pool, counts[-1]]
    shown = np.flatnonzero(sizes >= fewest_rows)
    table = np.tile(sizes[shown] / (sizes[shown].sum() or 1.0), (len(sizes), 1))
    table[shown] = np.eye(len(shown))
    names = [*(f"={level}" for level in text.levels[kept]), " (other)", " (missing)"]
    first = 1 if len(shown) <= 2 else 0  # of two indicators, one says it all
    return _coding(source, text, kept, table[:, first:], _texts(names)[shown[first:]])


def awaiting_means(source: int, text: Text, kept: IntArray) -> LevelCoding:
    """Settle which levels are to get a mean response. Until then the coding makes no column."""
    return _coding(source, text, kept, np.empty((len(kept) + 2, 0)), [])


def learn_means(
    coding: LevelCoding, text: Text, y: Any, weights: FloatArray
) -> tuple[LevelCoding, FloatArray]:
    """Give each level its mean response, shrunk as in a model with random effects.

    Also returns the training rows' values, each from the other parts of its level's rows. With only
    the row itself left out, a flexible rule could read its response from the value.
    """
    targets, suffixes = _targets(y)
    targets = targets - weights @ targets / weights.sum()
    groups = coding.places(text) % len(coding.table)
    sizes = np.bincount(groups, weights, len(coding.table))[:, None]
    sums = np.column_stack([np.bincount(groups, weights * t, len(sizes)) for t in targets.T])

    n_groups, total = np.count_nonzero(sizes), weights @ targets**2
    explained = (sums**2 / np.where(sizes > 0, sizes, 1.0)).sum(axis=0)
    within = (total - explained) / max(len(groups) - n_groups, 1)
    between = (explained - (n_groups - 1) * within) / weights.sum()
    prior_size = np.maximum(within / np.maximum(between, 1e-3 * within + 1e-300), weights.mean())

    is_shared = np.bincount(groups, minlength=len(sizes))[:, None] > 1
    sums *= is_shared  # the mean of one row is that row's response
    order = np.argsort(groups, kind="stable")
    parts = groups * _N_PARTS + order.argsort() % _N_PARTS
    own = np.column_stack([np.bincount(parts, weights * t)[parts] for t in (1, *targets.T)])
    own *= is_shared[groups]
    left_out = (sums[groups] - own[:, 1:]) / (sizes[groups] - own[:, :1] + prior_size)
    return replace(coding, table=sums / (sizes + prior_size), suffixes=suffixes), left_out


def _targets(y: Any) -> tuple[FloatArray, NDArray[np.object_]]:
    """Return what is averaged: the largest classes' indicators, or numbers less their extremes."""
    parts: list[pd.Series] = []
    for _, column in pd.DataFrame(np.asarray(y)).infer_objects().items():
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if column.dtype.kind in "iuf" and len(counts) > _MOST_CLASSES:
            parts.append(column.clip(*column.quantile([0.01, 0.99])))
        else:
            first = 1 if len(counts) == 2 else 0  # of two indicators, one says it all
            parts += [column == level for level in counts.index[first:_MOST_CLASSES]]
    suffixes = _texts([f" (mean response {k + 1})" for k in range(len(parts))])
    return np.array(parts, dtype=float).T, suffixes


def _texts(texts: Any) -> NDArray[np.object_]:
    return np.array(texts, dtype=object)
