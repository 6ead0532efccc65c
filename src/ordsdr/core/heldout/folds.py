"""Assign rows to folds by their content, so that row order and units change nothing.

The rows of a group are held out together, and those of a series only after their training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, compact, strata_of, weights_of
from ordsdr.core.heldout.copies import observations, rows_differ
from ordsdr.core.heldout.series import time_blocks
from ordsdr.core.parallel import map_ranges
from ordsdr.errors import InputError, Part, Setting

N_FOLDS, LEAST_SCORED = 5, 2000
Split: TypeAlias = tuple[IntArray, IntArray]

# The earliest rows of a series, up to this share, are never held out.
_FIRST_TRAINING_SHARE = 1 / 3
_WITHOUT_TIME: tuple[Part, ...] = (" To ignore the order in time, use ", Setting("time", None), ".")


class Time(NamedTuple):
    """The column along which the rows form a series, and its value in each row."""

    name: str
    values: FloatArray


@dataclass(frozen=True)
class Folds:
    """A sample with weights, and the ways to split it into training and held-out rows.

    Attributes
    ----------
    sample : Sample
        The rows that ``splits`` index.
    splits : sequence of (train, held_out)
        Row indices.
    effective_size_ratio : float
        Independent observations for each unit of weight; below 1 where rows are copies.
    rows : ndarray
        Where each row of ``sample`` stood in the sample that was given.
    source : ndarray
        For each row that was given, the place in ``sample`` of the row that stands for it.
    groups : ndarray or None
        Each row's group, numbered by content.
    time : Time or None
        Where the rows are a series.
    is_gross : ndarray of bool
        The rows whose response is gross, which no split trains on.
    is_outlying : ndarray of bool
        The rows whose response is far out, gross or not, which thinning spares.
    """

    sample: Sample
    splits: Sequence[Split]
    effective_size_ratio: float
    rows: IntArray
    source: IntArray
    groups: IntArray | None
    time: Time | None
    is_gross: NDArray[np.bool_]
    is_outlying: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        sample: Sample,
        groups: IntArray | None,
        time: Time | None,
        roles: IntArray | None = None,
    ) -> "Folds":
        """Order the rows and merge any copies, with no splits yet."""
        tags = groups, None if time is None else time.values, roles
        found = observations(sample, [own for own in tags if own is not None])
        rows, none = found.rows, np.zeros(len(found.rows), bool)
        if groups is not None:
            _, first, codes = np.unique(groups[rows], return_index=True, return_inverse=True)
            groups = first.argsort().argsort()[codes]
        ordered = _taken(sample, rows, found.weights)
        time = None if time is None else Time(time.name, time.values[rows])
        ratio = found.effective_size_ratio
        return cls(ordered, [], ratio, rows, found.source, groups, time, none, none)

    @property
    def times(self) -> FloatArray | None:
        """Each row's time, if the rows are a series."""
        return None if self.time is None else self.time.values

    @cached_property
    def blocks(self) -> IntArray | None:
        """Each row's block of time, if the rows are a series."""
        return None if self.times is None else time_blocks(self.times, self.sample.y)

    def split(self, rows: IntArray, n_folds: int, seed: int = 0) -> list[Split]:
        """Split some of the rows into folds; another ``seed`` gives other folds."""
        strata = strata_of(self.sample)[rows]
        groups = None if self.groups is None else compact(self.groups[rows], len(self.rows))[1]
        if self.times is not None:
            start = _FIRST_TRAINING_SHARE * (2 - 1 / (1 + seed))
            masks = _forward_splits(self.times[rows], groups, n_folds, start)
        else:
            if groups is None:
                codes = _round_robin(strata, n_folds, seed)
            else:
                codes = _assign_groups(groups, strata, self.weights[rows], n_folds, seed)
            masks = [(codes != k, codes == k) for k in range(codes.max() + 1)]
        return [(rows[train], rows[held_out]) for train, held_out in masks]

    def without(self, is_gross: NDArray[np.bool_]) -> "Folds":
        """Take rows with a gross response out of every split's training rows."""
        splits = [(train[~is_gross[train]], held_out) for train, held_out in self.splits]
        return replace(self, splits=splits, is_gross=is_gross)

    @property
    def weights(self) -> FloatArray:
        """Each row's weight."""
        return weights_of(self.sample)

    def scored(self, strata: IntArray, limit: int) -> tuple[list[IntArray], list[FloatArray]]:
        """Thin the held-out rows to about ``limit``; weigh them as independent observations."""
        total = sum(len(held_out) for _, held_out in self.splits)
        share = min(1.0, limit / total)
        repeats = max(1.0, share * total / len(strata)) * _design_effect(self.sample, self.groups)
        strata = np.where(self.is_outlying, strata.max() + 1, strata)
        weights, rows, shares = self.weights, [], []
        for _, held_out in self.splits:
            count = int(np.ceil(share * len(held_out)))
            has_room = strata.max() < count  # for a row of every stratum
            kept, factors = thin(strata[held_out] * has_room, count)
            rows.append(held_out[kept])
            shares.append(weights[rows[-1]] * factors * self.effective_size_ratio * share / repeats)
        return rows, shares


def scoring_limit(n_rows: int, least: int = LEAST_SCORED) -> int:
    """Return how many rows are enough to tell candidates apart."""
    return int(np.clip(n_rows // 10, least, 8000))


def thin(strata: IntArray, limit: int) -> tuple[IntArray, FloatArray]:
    """Pick about ``limit`` evenly spaced rows, sparing rare strata; say what each stands for."""
    n = len(strata)
    if n <= limit:
        return np.arange(n), np.ones(n)
    counts = np.bincount(strata)
    wanted = np.minimum(counts, np.ceil(limit * np.maximum(counts / n, 0.25 / len(counts))))
    steps = counts / np.maximum(wanted, 1)
    places = [
        start + (step * (np.arange(number) + 0.5)).astype(np.intp)
        for start, step, number in zip(np.cumsum(counts) - counts, steps, wanted, strict=True)
    ]
    kept = np.sort(_by_stratum(strata)[np.concatenate(places)])
    return kept, steps[strata[kept]]


def _by_stratum(strata: IntArray) -> IntArray:
    """Sort stably; narrow integers get NumPy's radix sort."""
    return np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")


def given_folds(
    sample: Sample,
    splits: Sequence[Split],
    groups: IntArray | None = None,
    time: Time | None = None,
) -> Folds:
    """Adopt the user's own splits; equal rows merge where every split treats them alike."""
    usable = [(train, held_out) for train, held_out in splits if len(train) and len(held_out)]
    if not usable:
        raise ValueError("cv gave no split with both training and held-out rows. Use cv=5.")
    n = len(sample.y)
    roles: IntArray = np.zeros(n, np.intp)
    for side in chain.from_iterable(usable):
        roles *= 2
        roles[side] += 1
        roles = compact(roles, 2 * n)[1]
    folds = Folds.of(sample, groups, time, roles)
    moved = [(_among(folds.rows, train, n), _among(folds.rows, held, n)) for train, held in usable]
    return replace(folds, splits=moved)


def _among(rows: IntArray, wanted: IntArray, n_rows: int) -> IntArray:
    return np.flatnonzero(np.bincount(wanted, minlength=n_rows)[rows])


def _taken(sample: Sample, rows: IntArray, weights: FloatArray) -> Sample:
    """Copy the given rows, among which every class occurs, with these weights."""
    X = sample.X
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:
        copy = np.empty((len(rows), X.shape[1]), X.dtype)
        map_ranges(lambda a, b: X.take(rows[a:b], 0, copy[a:b], "clip"), *copy.shape)
    else:
        copy = X[rows]
    return replace(
        sample,
        X=copy,
        y=sample.y[rows],
        weights=None if (weights == 1).all() else weights,
        survival=sample.survival and sample.survival.take(rows),
    )


def _design_effect(sample: Sample, codes: IntArray | None) -> float:
    """Return how many rows make one independent observation, given how alike y is in a group."""
    if codes is None:
        return 1.0
    sizes, n, y = np.bincount(codes), len(codes), sample.y
    if len(sizes) == n:
        return 1.0
    if sample.labels is None:
        centred = y - y.mean()
        total, between = centred @ centred, np.bincount(codes, centred) ** 2 @ (1 / sizes)
    else:
        cells, counts = np.unique(codes * len(sample.labels) + y, return_counts=True)
        level = (np.bincount(y) ** 2).sum() / n
        total, between = n - level, counts**2 @ (1 / sizes[cells // len(sample.labels)]) - level
    within = (total - between) / (n - len(sizes))
    likeness = np.clip(1 - within * (n - 1) / max(total, 1e-300), 0, 1)
    return float(1 + (sizes @ sizes / n - 1) * likeness)


def make_folds(
    sample: Sample,
    n_folds: int = N_FOLDS,
    groups: IntArray | None = None,
    repeats: int = 1,
    time: Time | None = None,
) -> Folds:
    """Assign rows, or whole groups, to folds with about equal shares of each class.

    With a ``time``, the folds are successive periods instead. Each of the ``repeats`` assigns the
    rows anew, and adds its splits.
    """
    folds = Folds.of(sample, groups, time)
    rows = np.arange(len(folds.rows))
    splits = [own for seed in range(repeats) for own in folds.split(rows, n_folds, seed)]
    return replace(folds, splits=splits)


def _forward_splits(
    times: FloatArray, groups: IntArray | None, n_folds: int, start: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Mark each period after the first ``start`` of the rows, and all that lies before it.

    Each group belongs to one period, in the order of their mean times. It is held out in that
    period only, by a fit that has seen none of its rows.
    """
    edges = np.linspace(start, 1, n_folds + 1)[:-1]

    def periods_of(keys: np.ndarray) -> IntArray:
        _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return edges.searchsorted((np.cumsum(sizes) - sizes / 2) / len(keys))[codes]

    periods = homes = periods_of(times)
    if groups is not None:
        middles = np.bincount(groups, periods) / np.bincount(groups)
        homes = periods_of(middles.argsort(kind="stable").argsort()[groups])
    splits = [
        ((periods < k) & (homes != k), (periods == k) & (homes == k)) for k in range(1, n_folds + 1)
    ]
    if not (splits := [split for split in splits if all(map(np.any, split))]):
        raise InputError(
            "The rows have too few different times to be judged on later ones.", *_WITHOUT_TIME
        )
    return splits


def _round_robin(strata: IntArray, n_folds: int, seed: int) -> IntArray:
    """Shuffle, then share out one stratum after another; the strata's names play no part."""
    folds = np.empty(len(strata), np.intp)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    first = np.full(strata.max() + 1, len(strata))
    np.minimum.at(first, strata, np.arange(len(strata)))
    order = _by_stratum(first.argsort().argsort()[strata[shuffled]])
    folds[shuffled[order]] = np.arange(len(strata)) % n_folds
    return folds


def _assign_groups(
    groups: IntArray, strata: IntArray, weights: FloatArray, n_folds: int, seed: int
) -> IntArray:
    """Assign groups by class and then by falling size, which keeps the folds even in both.

    For any seed but 0 they are shuffled within each class, as sizes would give the same folds.
    """
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError(
            "All rows are in one group, so none can be held out. Give at least two groups, "
            "or leave groups out."
        )
    folds = np.empty(len(first), np.intp)
    sizes = np.bincount(codes, weights).round(6)
    keys = np.random.default_rng(seed).random(len(first)) if seed else -sizes
    order = np.lexsort([first, keys, strata[first]])
    folds[order] = np.arange(len(first)) % n_folds
    return folds[codes]


@dataclass(frozen=True)
class HeldOutSplit:
    """Training rows, held-out rows, and the latter's weights as independent observations."""

    train: IntArray
    held_out: IntArray
    weights: FloatArray


def usable_splits(folds: Folds, limit: int, y: NDArray[Any] | None = None) -> list[HeldOutSplit]:
    """Return the splits whose training rows vary in X and in y, with about ``limit`` rows held out.

    ``y`` stands in for the sample's response, for example by its slices.
    """
    sample = folds.sample
    y = sample.y if y is None else y
    strata = y if y.dtype.kind in "iu" else strata_of(sample)
    usable = [
        HeldOutSplit(train, held_out, weights)
        for (train, _), held_out, weights in zip(
            folds.splits, *folds.scored(strata, limit), strict=True
        )
        if len(held_out) and len(train) > 1 and np.ptp(y[train]) > 0 and varies(sample.X, train)
    ]
    if not usable:
        raise InputError(
            f"None of the {len(folds.splits)} folds of these {len(y)} distinct samples leaves "
            "training rows in which both the columns and the response vary. Give more rows, or "
            "groups that spread each class over several folds.",
            *(() if folds.times is None else _WITHOUT_TIME),
        )
    return usable


def varies(X: Matrix, rows: IntArray) -> bool:
    """Say whether any two of the rows differ."""
    return any(rows_differ(X, part[1:], part[:-1]).any() for part in (rows[[0, -1]], rows))
