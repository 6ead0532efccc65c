"""Assign rows to folds by their content, so that row order and units change nothing.

Equal rows are merged first. That makes whole-number weights the same as repeated rows, and keeps
a row from being judged by a fit that has seen its copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, compact, is_table, strata_of, weights_of
from ordsdr.core.heldout.copies import distinct_rows, rows_differ
from ordsdr.core.heldout.scorers import LogLossScorer
from ordsdr.core.parallel import map_ranges

N_FOLDS, LEAST_SCORED = 5, 2000
Split: TypeAlias = tuple[IntArray, IntArray]

# A cell of a table of counts that holds this share of the weight is shared among the folds.
_HEAVY_SHARE = 0.02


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
    rows : ndarray or None
        Where each row of ``sample`` stood before it was dealt.
    design_effect : float
        How many rows of one group make one independent observation of y.
    source : ndarray or None
        For each row before it was dealt, the place in ``sample`` of the row that stands for it.
    """

    sample: Sample
    splits: Sequence[Split]
    effective_size_ratio: float = 1.0
    rows: IntArray | None = None
    design_effect: float = 1.0
    source: IntArray | None = None

    @property
    def weights(self) -> FloatArray:
        """Each row's weight."""
        return weights_of(self.sample)

    def scored(self, strata: IntArray, limit: int) -> tuple[list[IntArray], list[FloatArray]]:
        """Thin the held-out rows to about ``limit``; weigh them as independent observations."""
        total = sum(len(held_out) for _, held_out in self.splits)
        share = min(1.0, limit / total)
        repeats = max(1.0, share * total / len(strata)) * self.design_effect
        weights, rows, shares = self.weights, [], []
        for k, (_, held_out) in enumerate(self.splits):
            count = int(np.ceil(share * len(held_out)))
            # With more strata than a fold has room for, the folds take turns to score them.
            crowded = share < 1 and strata.max() >= max(count, 2 * len(self.splits))
            turns = len(self.splits) if crowded else 1
            held_out = held_out[strata[held_out] % turns == k % turns]
            kept, factors = thin(strata[held_out], count)
            rows.append(held_out[kept])
            shares.append(
                weights[rows[-1]] * factors * (self.effective_size_ratio * turns * share / repeats)
            )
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


def given_folds(sample: Sample, splits: Sequence[Split], groups: IntArray | None = None) -> Folds:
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
    rows, weights, _, source = distinct_rows(sample, roles)
    merged = _merged(sample, rows, weights)
    moved = [(_among(rows, train, n), _among(rows, held_out, n)) for train, held_out in usable]
    ratio = weights.sum() / (weights @ weights)
    return Folds(merged, moved, float(ratio), rows, _design_effect(merged, groups, rows), source)


def _among(rows: IntArray, wanted: IntArray, n_rows: int) -> IntArray:
    return np.flatnonzero(np.bincount(wanted, minlength=n_rows)[rows])


def _merged(sample: Sample, rows: IntArray, weights: FloatArray) -> Sample:
    """Copy the given rows, among which every class occurs, with their merged weights."""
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


def _design_effect(sample: Sample, groups: IntArray | None, rows: IntArray) -> float:
    """Return how many rows make one independent observation, given how alike y is in a group."""
    if groups is None:
        return 1.0
    codes, y = np.unique(groups[rows], return_inverse=True)[1], sample.y
    sizes, n = np.bincount(codes), len(codes)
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
    sample: Sample, n_folds: int = N_FOLDS, groups: NDArray[Any] | None = None, repeats: int = 1
) -> Folds:
    """Deal rows, or whole groups, into folds with about equal shares of each class.

    Each of the ``repeats`` shuffles them anew, and adds its splits.
    """
    group_codes = None if groups is None else np.unique(groups, return_inverse=True)[1]
    rows, weights, copies, source = distinct_rows(sample, group_codes)
    strata, seeds = strata_of(sample)[rows], range(repeats)
    heavy = np.zeros(len(rows), bool)
    if group_codes is None:
        heavy = _heavy_cells(sample.X, rows, copies, n_folds)
        deals = [_round_robin(strata[~heavy], n_folds, seed) for seed in seeds]
    else:
        deals = [_deal_groups(group_codes[rows], strata, weights, n_folds, seed) for seed in seeds]
    ratio = weights.sum() / (weights @ np.where(heavy, 1.0, weights))
    if heavy.any():
        deals = [np.r_[deal, np.tile(np.arange(n_folds), heavy.sum())] for deal in deals]
        cells = np.r_[np.flatnonzero(~heavy), np.repeat(np.flatnonzero(heavy), n_folds)]
        rows, weights = rows[cells], np.where(heavy, weights / n_folds, weights)[cells]
        source = np.unique(cells, return_index=True)[1][source]
    merged = _merged(sample, rows, weights)
    masks = [deal == fold for deal in deals for fold in range(deal.max() + 1)]
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    effect = _design_effect(merged, group_codes, rows)
    return Folds(merged, splits, float(ratio), rows, effect, source)


def _heavy_cells(X: Matrix, rows: IntArray, copies: FloatArray, n_folds: int) -> NDArray[np.bool_]:
    """Mark big cells of a table of counts: repeats there are observations, not copies."""
    fewest = n_folds if len(rows) >= 2 * n_folds else 2
    heavy = (copies >= fewest) & (copies > _HEAVY_SHARE * copies.sum())
    return heavy & (heavy.any() and is_table(X, rows))


def _round_robin(strata: IntArray, n_folds: int, seed: int) -> IntArray:
    """Shuffle, then deal one stratum after another; the strata's names play no part."""
    folds = np.empty(len(strata), np.intp)
    if len(strata):
        shuffled = np.random.default_rng(seed).permutation(len(strata))
        first = np.full(strata.max() + 1, len(strata))
        np.minimum.at(first, strata, np.arange(len(strata)))
        order = _by_stratum(first.argsort().argsort()[strata[shuffled]])
        folds[shuffled[order]] = np.arange(len(strata)) % n_folds
    return folds


def _deal_groups(
    groups: IntArray, strata: IntArray, weights: FloatArray, n_folds: int, seed: int
) -> IntArray:
    """Deal groups by class and then by falling size, which keeps the folds even in both.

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


@dataclass(frozen=True)
class Trial(HeldOutSplit):
    """A split for rules of classes or slices; ``present`` are those that its training rows have."""

    present: IntArray


def set_trials(
    folds: Folds, codes: IntArray, limit: int, priors: FloatArray | None = None
) -> tuple[list[Trial], LogLossScorer]:
    """Return the usable splits, and the scorer of their held-out rows laid end to end.

    Rows of a class that their training rows lack cannot tell rules apart and are left out. With
    ``priors``, the classes are weighed as if they occurred that often.
    """
    counts = np.bincount(codes, folds.sample.weights)
    shares = counts / counts.sum()
    priors = shares if priors is None else priors
    trials, unseen = [], 0.0
    for split in usable_splits(folds, limit, codes):
        seen = np.bincount(codes[split.train], minlength=len(counts)) > 0
        weights = split.weights * (priors / shares)[codes[split.held_out]]
        known = seen[codes[split.held_out]] & (weights > 0)
        unseen += weights[~known].sum()
        if known.any():
            parts = split.held_out[known], weights[known], np.flatnonzero(seen)
            trials.append(Trial(split.train, *parts))
    if not trials:
        raise ValueError(
            f"No fold of these {len(codes)} distinct samples holds out a row whose class its "
            "training rows have. Give more rows, or groups that spread each class over folds."
        )
    labels = codes[np.concatenate([trial.held_out for trial in trials])].astype(np.intp)
    weights = np.concatenate([trial.weights for trial in trials])
    return trials, LogLossScorer(labels, weights, priors, unseen / (unseen + weights.sum()))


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
        raise ValueError(
            f"None of the {len(folds.splits)} folds of these {len(y)} distinct samples leaves "
            "training rows in which both the columns and the response vary. Give more rows, or "
            "groups that spread each class over several folds."
        )
    return usable


def varies(X: Matrix, rows: IntArray) -> bool:
    """Say whether any two of the rows differ."""
    return any(rows_differ(X, part[1:], part[:-1]).any() for part in (rows[[0, -1]], rows))
