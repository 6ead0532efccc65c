"""Text and categories to numbers: ranks, indicators, or the mean response of each level."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.preparation.reading.columns import Columns
from ordsdr.preparation.reading.text import Text

MANY_LEVELS = 64
_MOST_LEVELS, _MOST_CELLS = 1000, 2**25
_MOST_CLASSES = 10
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
    """

    source: int
    levels: NDArray[np.object_]
    table: FloatArray
    suffixes: NDArray[np.object_]

    @cached_property
    def _places(self) -> dict[str, int]:
        folded = {_retyped(level): k for k, level in enumerate(self.levels)}
        return folded | {level: k for k, level in enumerate(self.levels)}

    def places(self, text: Text) -> IntArray:
        """Find each row's line in the table, in another spelling if need be."""
        get = self._places.get
        found = [get(level, get(_retyped(level), OTHER)) for level in text.levels]
        return text.spread(np.array(found, dtype=np.intp), GAP)

    def write(self, columns: Columns, out: FloatArray) -> None:
        """Fill ``out``, which has a row for each new column."""
        np.take(self.table.T, self.places(columns.text(self.source)), 1, out, mode="wrap")


def learn_ranks(source: int, text: Text, counts: FloatArray, fewest_rows: int) -> LevelCoding:
    """Give ordered categories their ranks, and a gap the mean rank."""
    ranks = np.arange(len(text.levels), dtype=float)
    mean = ranks @ counts[:-1] / (counts[:-1].sum() or 1.0)
    table = np.c_[np.r_[ranks, mean, mean], np.r_[0 * ranks, 0, 1]]
    width = 2 if min(counts[-1], counts[:-1].sum()) >= fewest_rows else 1
    return LevelCoding(source, text.levels, table[:, :width], _texts(["", " (missing)"][:width]))


def frequent_levels(text: Text, counts: FloatArray, fewest_rows: int) -> IntArray:
    """Return the levels that enough rows share, in alphabetical order."""
    frequent = np.flatnonzero(counts[:-1] >= fewest_rows)
    return frequent[np.argsort(text.levels[frequent])]


def learn_indicators(
    source: int, text: Text, counts: FloatArray, fewest_rows: int, pool: bool = True
) -> LevelCoding:
    """Give an indicator to each frequent level, to the rest together (if ``pool``) and to gaps.

    Rows too few for an indicator get the average of the others: all zeros would single them out.
    """
    kept = frequent_levels(text, counts, fewest_rows)
    most = np.clip(_MOST_CELLS // len(text.codes), MANY_LEVELS, _MOST_LEVELS)
    kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:most])]
    n_others = counts[:-1].sum() - counts[kept].sum()
    sizes = np.r_[counts[kept], n_others * pool, counts[-1]]
    shown = np.flatnonzero(sizes >= fewest_rows)
    table = np.tile(sizes[shown] / (sizes[shown].sum() or 1.0), (len(sizes), 1))
    table[shown] = np.eye(len(shown))
    names = [*(f"={level}" for level in text.levels[kept]), " (other)", " (missing)"]
    first = 1 if len(shown) <= 2 else 0  # of two indicators, one says it all
    return LevelCoding(source, text.levels[kept], table[:, first:], _texts(names)[shown[first:]])


def learn_means(
    source: int, text: Text, kept: IntArray, y: Any, weights: FloatArray
) -> tuple[LevelCoding, FloatArray]:
    """Give each level its mean response, shrunk as in a model with random effects.

    Also returns the training rows' values, each of which leaves out that row's own response.
    """
    targets, suffixes = _targets(y)
    targets = targets - weights @ targets / weights.sum()
    place = np.full(len(text.levels), len(kept))
    place[kept] = np.arange(len(kept))
    groups = text.spread(place, len(kept) + 1)
    sizes = np.bincount(groups, weights, len(kept) + 2)[:, None]
    sums = np.column_stack([np.bincount(groups, weights * t, len(sizes)) for t in targets.T])

    n_groups, total = np.count_nonzero(sizes), weights @ targets**2
    explained = (sums**2 / np.where(sizes > 0, sizes, 1.0)).sum(axis=0)
    within = (total - explained) / max(len(groups) - n_groups, 1)
    between = (explained - (n_groups - 1) * within) / weights.sum()
    prior_size = np.maximum(within / np.maximum(between, 1e-3 * within + 1e-300), weights.mean())

    is_shared = np.bincount(groups, minlength=len(sizes))[:, None] > 1
    sums *= is_shared  # the mean of one row is that row's response
    own = weights[:, None] * is_shared[groups]
    left_out = (sums[groups] - own * targets) / (sizes[groups] - own + prior_size)
    coding = LevelCoding(source, text.levels[kept], sums / (sizes + prior_size), suffixes)
    return coding, left_out


def _targets(y: Any) -> tuple[FloatArray, NDArray[np.object_]]:
    """Return what is averaged: the largest classes' indicators, or numbers less their extremes."""
    parts: dict[str, pd.Series] = {}
    for _, column in pd.DataFrame(np.asarray(y)).infer_objects().items():
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if column.dtype.kind in "iuf" and len(counts) > _MOST_CLASSES:
            parts[f" (mean response {len(parts) + 1})"] = column.clip(
                *column.quantile([0.01, 0.99])
            )
        else:
            for level in counts.index[int(len(counts) == 2) : _MOST_CLASSES]:
                parts[f" (mean response {len(parts) + 1})"] = column == level
    return pd.DataFrame(parts).to_numpy(dtype=float), _texts(list(parts))


def _retyped(level: str) -> str:
    """Reduce a level to what stays the same when it is typed or exported again."""
    return level.casefold().removesuffix(".0").rstrip(".").lstrip("0")


def _texts(texts: list[str]) -> NDArray[np.object_]:
    return np.array(texts, dtype=object)
