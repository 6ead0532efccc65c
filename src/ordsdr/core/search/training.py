"""One set of training rows, and the work on it that candidates share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.coordinates.basis import column_factors, column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import ChosenRows, SparseRows
from ordsdr.core.data.ramps import RampedRows, Ramps
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.moments.projection import column_moments, project_rows
from ordsdr.core.search import constants, screening
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import learn_scales

P = ParamSpec("P")
T = TypeVar("T")

_LARGE = 2**17


def remembered(
    step: Callable[Concatenate["Training", P], T],
) -> Callable[Concatenate["Training", P], T]:
    """Do a step once for each set of training rows and arguments, which are given by position."""

    @wraps(step)
    def recall(training: "Training", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with training.locks.setdefault(key := (step, *args), Lock()):
            if key not in training.memory:
                training.memory[key] = step(training, *args, **kwargs)
        return training.memory[key]

    return recall


def select(X: Matrix, columns: IntArray | slice) -> Matrix:
    """Return some columns; sparse rows stay sparse."""
    if isinstance(columns, slice):
        return X[:] if isinstance(X, ChosenRows) else X
    if isinstance(X, RampedRows):
        return X[:].take(columns, 1)
    if isinstance(X, ChosenRows):
        return X.array.take(columns, 1)[X.rows]
    return SparseRows(X.matrix[:, columns]) if isinstance(X, SparseRows) else X.take(columns, 1)


def rounded(values: FloatArray) -> FloatArray:
    """Make standardised values, and so every later step, the same to the last bit in any units."""
    return np.rint(values * 2**17) / 2**17


def is_indicator(X: FloatArray) -> NDArray[np.bool_]:
    """Flag the columns that take at most two values."""
    return ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)


@dataclass(frozen=True)
class Block:
    """A bounded number of rows and screened columns, best first, standardised and dense."""

    rows: FloatArray
    places: IntArray
    response: Response
    columns: IntArray
    factors: FloatArray


class Training:
    """Prepared rows and their response; a ``final`` fit may spend more on them than a fold's.

    ``sources`` has the user's column behind each of X's.
    """

    def __init__(
        self, X: Matrix, response: Response, final: bool = False, sources: IntArray | None = None
    ) -> None:
        self.X, self.response, self.final = X, response, final
        self.sources = np.arange(X.shape[1]) if sources is None else sources
        self.memory: dict[Any, Any] = {}
        self.locks: dict[Any, Lock] = {}
        codes, counts = response.codes, response.counts
        weights = None if (counts == 1).all() else counts
        self.counts, self.offsets, self.variances = column_moments(
            X, codes, response.n_slices, weights
        )
        shares = self.counts / self.counts.sum()
        self.mean = self._weighted_sums(response.shares)
        self.within = shares @ self.variances
        self.sd = column_sds(self.mean, self.within + shares @ self.offsets**2)
        self.varying = varying_columns(self.sd)
        self.factors = column_factors(self.sd, self.within, "total")

    @property
    def is_large(self) -> bool:
        """Whether steps on these rows free the interpreter for long enough to gain by threads."""
        return len(self.X) * max(self.X.shape[1], 100) >= _LARGE

    def _weighted_sums(self, weights: FloatArray) -> FloatArray:
        """Return ``weights @ X``; sparse rows stay sparse."""
        return weights @ (self.X.matrix if isinstance(self.X, SparseRows) else self.X)

    def covariances(self, values: FloatArray) -> FloatArray:
        """Return the covariance of each column of ``values`` with each column of X."""
        shares = self.response.shares
        return self._weighted_sums((values - shares @ values).T * shares)

    @property
    @remembered
    def correlations(self) -> FloatArray:
        """Of each class's indicator, or each response, with each column."""
        if self.response.numbers is not None:
            return self.covariances(self.response.numbers) * self.factors
        odds = self.counts / (self.counts.sum() - self.counts)
        return np.sqrt(odds)[:, None] * self.offsets * self.factors

    @remembered
    def ranked(self, by: str) -> IntArray:
        """Return the columns that vary, best first."""
        varying = self.varying
        if by == "joint":
            block = self.block(Screen(4 * constants.MOST_CURVED_COLUMNS))
            targets, roots = block.response.targets, np.sqrt(block.response.shares)[:, None]
            picked = screening.forward_selection(
                block.rows * roots, targets * roots, constants.MOST_INDEX_COLUMNS
            )
            return block.columns[picked]
        if by == "slope":
            block = self.block(Screen(constants.MOST_CURVED_COLUMNS))
            stretch = learn_scales(block.rows, block.response, np.arange(len(block.columns)))
            return block.columns[np.argsort(-stretch, kind="stable")]
        if by == "spread":
            ratios = (self.variances * self.factors**2)[:, varying]
            order = screening.by_spread(self.counts, ratios, self._kurtoses(), self._tiebreak)
            return varying[order]
        effects = self.correlations[:, varying]
        if by == "moderated":  # genes share a scale, on which the smallest spreads are mostly luck
            within = np.sqrt(self.within[varying])
            effects = (
                effects * self.sd[varying] / (within + np.median(within) + 1e-6 * self.sd[varying])
            )
        return varying[screening.by_mean(effects, self._tiebreak)]

    def _kurtoses(self) -> FloatArray:
        """Return that of each column that varies; for sparse ones, measured from 0."""
        shares, X = self.response.shares, self.X
        if isinstance(X, SparseRows):
            return (shares @ X.matrix.power(4) * self.factors**4)[self.varying]
        total = np.zeros(X.shape[1])
        for rows in runs(0, len(X), max(CACHE_NUMBERS // X.shape[1], 4)):
            powers = X[rows] - self.mean
            powers *= self.factors
            total += shares[rows] @ np.square(np.square(powers, out=powers), out=powers)
        return total[self.varying]

    @property
    @remembered
    def _tiebreak(self) -> FloatArray:
        """A number that depends on all of a column's values, and not on its units."""
        noise = np.random.default_rng(0).normal(size=(len(self.X), 1))
        return np.abs(self.covariances(noise)[0] * self.factors)[self.varying]

    @remembered
    def columns(self, screen: Screen) -> IntArray | slice:
        """Return the columns that pass a screen, best first; very many stay where they are."""
        if screen.count is None and len(self.varying) > 2 * constants.MOST_CURVED_COLUMNS:
            return slice(len(self.sd))
        return self.ranked(screen.by)[: screen.count]

    def thinned(self, limit: int) -> tuple[Matrix, IntArray, Response]:
        """Return about ``limit`` rows, their places and their response; all rows need no copy."""
        rows, response = self.response.thinned(limit)
        return self.X if len(rows) == len(self.X) else self.X[rows], rows, response

    @remembered
    def block(self, screen: Screen, limit: int | None = None) -> Block:
        """Return the rows and columns to which the curved rules are fitted."""
        columns = self.ranked(screen.by)[: screen.count]
        usual = constants.FINAL_ROWS if self.final else max(constants.CURVE_ROWS, len(self.X) // 5)
        X, rows, response = self.thinned(limit or usual)
        X = np.asarray(select(X, columns))
        scaled = rounded((X - self.mean[columns]) * self.factors[columns])
        return Block(scaled, rows, response, columns, self.factors[columns])

    @property
    @remembered
    def ramps(self) -> Ramps:
        """The ramps by which columns can bend: more for many rows, and none for an indicator."""
        columns = np.sort(self.ranked("mean")[: constants.MOST_CURVED_COLUMNS])
        rows = self.response.thinned(constants.SEARCH_ROWS)[0]
        X, n = np.asarray(select(self.X[rows], columns)), len(rows)
        is_number = ~is_indicator(X)
        count = min(n**0.5 / 3, min(n / 4, 1200) / max(is_number.sum(), 1), 48)
        ramps = Ramps.spanning(X[:, is_number], int(count))
        ramps = ramps.take(np.bincount(ramps.sources)[ramps.sources] > 1)
        return replace(ramps, sources=columns[is_number][ramps.sources])

    @property
    @remembered
    def bent(self) -> "Training":
        """The rows that a deep network sees, with the ramps after the last column."""
        X, _, response = self.thinned(constants.MOST_DEEP_ROWS)
        bent = Training(RampedRows(X, self.ramps), response, self.final)
        bent.mean[: len(self.mean)] = self.mean
        return bent

    def bends(self, columns: IntArray | slice) -> bool:
        """Say whether any of these columns is a ramp."""
        return not isinstance(columns, slice) and columns.max() >= len(self.sd)

    def scores(self, X: Matrix, columns: IntArray | slice, directions: FloatArray) -> FloatArray:
        """Project any rows on directions over some columns."""
        if self.bends(columns):
            return self.bent.scores(RampedRows(X, self.ramps), columns, directions)
        if isinstance(X, RampedRows):
            wide = np.zeros((len(directions), len(self.sd)))
            wide[:, columns] = directions
            return project_rows(X, self.mean, wide)
        return project_rows(select(X, columns), self.mean[columns], directions)
