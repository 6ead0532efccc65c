"""Lasso-SIR (Lin, Zhao and Liu, 2019): sparse regressions of pseudo-responses on the columns.

A combination of the columns, such as a residual, is given by a column of ``coefficients``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from ordsdr.core.coordinates.basis import column_factors, column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import Slicing, slice_codes
from ordsdr.core.heldout.folds import make_folds
from ordsdr.core.linalg.eigen import Spectrum, decompose_factor, factor_of
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.projection import column_moments, project_rows, score_moments
from ordsdr.core.ordering.reduction import Reduction, arranged, unranked
from ordsdr.errors import Estimator

LassoPath: TypeAlias = Callable[[FloatArray, FloatArray, FloatArray, FloatArray, bool], FloatArray]
"""``path(X, y, penalties, start, exact)``: the lasso's coefficients, a column for each penalty."""


class DenseTable:
    """Rows, no more than there are columns, with the mean squares and products of those given."""

    def __init__(self, rows: FloatArray, weights: FloatArray, centre: FloatArray) -> None:
        used = weights > 0
        rows = (rows[used] - centre) * np.sqrt(weights[used] / weights.sum())[:, None]
        if len(rows) > rows.shape[1]:
            rows = factor_of(rows.T @ rows)
        self._rows = np.asfortranarray(rows)

    def products(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean product of each column with each combination."""
        used = coefficients.any(axis=1)
        return ((self._rows[:, used] @ coefficients[used]).T @ self._rows).T

    def mean_squares(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean square of each combination."""
        return np.sum((self._rows @ coefficients) ** 2, axis=0)

    def rows(self, columns: IntArray) -> FloatArray:
        """Return rows with the mean squares and products of some columns."""
        return self._rows[:, columns] * np.sqrt(len(self._rows))


class SparseTable:
    """The same for a sparse matrix, which is shared between folds and never centred."""

    def __init__(self, matrix: sparse.csc_array, weights: FloatArray, centre: FloatArray) -> None:
        self._matrix, self._centre = matrix, centre
        self._shares = (weights / weights.sum())[:, None]

    def _combine(self, coefficients: FloatArray) -> FloatArray:
        used = coefficients.any(axis=1)
        return self._matrix[:, used] @ coefficients[used] - self._centre @ coefficients

    def products(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean product of each column with each combination."""
        values = self._shares * self._combine(coefficients)
        return self._matrix.T @ values - np.outer(self._centre, values.sum(axis=0))

    def mean_squares(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean square of each combination."""
        return np.sum(self._shares * self._combine(coefficients) ** 2, axis=0)

    def rows(self, columns: IntArray) -> FloatArray:
        """Return dense rows, no more than there are columns, with their mean products."""
        part, centre, shares = self._matrix[:, columns], self._centre[columns], self._shares[:, 0]
        size = min(part.shape) * len(columns)
        require_memory(4 * size, f"A lasso on {len(columns):,} columns", "Use a larger penalty.")
        if len(shares) <= len(columns):
            return DenseTable(part.toarray(), shares, centre).rows(np.arange(len(columns)))
        mean, squares = shares @ part, (part.T @ part.multiply(self._shares)).toarray()
        squares += np.outer(mean - centre, mean - centre) - np.outer(mean, mean)
        factor, pivots, rank, _ = dpstrf(squares)  # Cholesky, which pivots past repeated columns
        return np.triu(factor)[:rank, pivots.argsort()] * np.sqrt(rank)


Table: TypeAlias = DenseTable | SparseTable


# The training rows, the held-out rows, and the weight of the latter.
_Fold: TypeAlias = tuple[Table, Table, float]

# Penalties fall by this ratio from the one that removes every column, a few at a time.
_RATIO, _STEPS, _MOST_STEPS = 0.8, 4, 32
_NEW_COLUMNS = 40


def lasso_sir(
    sample: Sample,
    slicing: Slicing,
    codes: IntArray,
    path: LassoPath,
    penalty: float | None,
    standardize: bool,
) -> Reduction:
    """Find the directions; the extras are their penalties, and how many those support.

    Those come first, in the order of their eigenvalues. With ``penalty=None`` each direction's is
    chosen on held-out folds; one that they would empty is given its strongest columns.
    """
    X, weights, H = sample.X, weights_of(sample), len(slicing)
    is_sparse = isinstance(X, SparseRows)
    require_memory(
        4 * (X.matrix.nnz if is_sparse else X.size),
        "LassoSIR, which copies the data,",
        "Use fewer rows or columns, or ",
        Estimator("SIR"),
        ".",
    )
    counts, offsets, spreads = column_moments(X, codes, H, sample.weights)
    shares, origin = counts / counts.sum(), X[0].astype(np.float64)
    if is_sparse:
        mean = weights @ X.matrix / sample.size
    else:
        mean = origin + weights @ (X - origin) / sample.size
    sd = column_sds(mean, shares @ (spreads + offsets**2))
    varying = varying_columns(sd)
    factors = column_factors(sd, sd, "total" if standardize else "none")[varying]

    scaled = offsets[:, varying] * factors
    between = _axes(scaled * np.sqrt(shares)[:, None], H - 1)
    along = between.vectors**2 @ (sd[varying] * factors) ** 2
    between = between.head(int(np.cumprod(between.values > 1e-14 * along).sum()))
    targets = scaled @ between.vectors.T / between.values

    def lay_out(part: Sample) -> Matrix:
        """Put the scaled columns and the pseudo-responses side by side."""
        own = targets[part.y if slicing.edges is None else slice_codes(part.y, slicing.edges)]
        if not is_sparse:
            return np.hstack([(part.X[:, varying] - mean[varying]) * factors, own])
        columns = part.X.matrix.tocsc()[:, varying] @ sparse.diags_array(factors)
        return sparse.hstack([columns, sparse.csc_array(own)], "csc")

    p, r, table = len(varying), len(between.values), SparseTable if is_sparse else DenseTable
    lassos = [_Lasso(path, p, r, j) for j in range(r)]
    largest = np.abs(between.vectors).max(axis=1)
    penalties = np.full(r, penalty)
    if penalty is None:
        # The lowest error comes with many needless columns, so allow one standard error more.
        folds, slack = _folds(sample, lay_out, table), np.sqrt(2 / sample.size)
        penalties = np.array([own.tune(folds, largest[own.j], slack) for own in lassos])
    supported = penalties < largest
    if penalty is None:
        penalties = np.minimum(penalties, _RATIO * largest)

    directions, rows = np.zeros((r, X.shape[1])), lay_out(sample)
    whole = table(rows, weights, weights @ rows / sample.size)
    for j in np.flatnonzero(penalties < largest).tolist():
        directions[j, varying] = factors * lassos[j].solve(whole, largest[j], penalties[j])
    order = np.argsort(~supported, kind="stable")
    directions = directions[order]

    scores = project_rows(X, mean, directions)
    scale = np.sqrt(weights @ scores**2 / sample.size)
    scale[scale == 0] = 1
    projected = score_moments(scores / scale, codes, H, sample.weights, between.values[order], p)
    directions /= scale[:, None]
    ranking = arranged(directions, sd, unranked(projected, slicing, sample.weighting), "eigenvalue")
    extras = {"alphas": penalties[order], "n_supported": int(supported.sum())}
    return Reduction(directions, ranking, mean, sd, 0.0, extras=extras)


def _axes(factor: FloatArray, most: int) -> Spectrum:
    """Decompose the covariance of the slice means; equal eigenvalues lean to early columns."""
    axes = decompose_factor(factor).head(most)
    if axes.tied is not None and axes.tied.any():
        lean = 1 + 1e-6 / np.sqrt(np.arange(1, factor.shape[1] + 1))
        return Spectrum(axes.values, decompose_factor(factor * lean).vectors[:most])
    return axes


@dataclass(frozen=True)
class _Lasso:
    """The regression of response ``j`` in a table of ``p`` columns and then ``r`` responses."""

    path: LassoPath
    p: int
    r: int
    j: int

    def residuals(self, fits: FloatArray) -> FloatArray:
        """Write the residuals of some fits as combinations of the table's columns."""
        coefficients = np.vstack([-fits, np.zeros((self.r, fits.shape[1]))])
        coefficients[self.p + self.j] = 1
        return coefficients

    def _problem(self, table: Table, chosen: NDArray[np.bool_]) -> tuple[FloatArray, FloatArray]:
        rows = np.asfortranarray(table.rows(np.r_[np.flatnonzero(chosen), self.p + self.j]))
        return rows[:, :-1], rows[:, -1]

    def fits(
        self, table: Table, penalties: FloatArray, start: FloatArray, exact: bool
    ) -> FloatArray:
        """Solve on the most promising columns, adding more until no other would enter."""
        if self.p <= 4 * _NEW_COLUMNS:
            return self.path(*self._problem(table, np.ones(self.p, bool)), penalties, start, exact)
        fits, chosen = np.tile(start[:, None], len(penalties)), start != 0
        for attempt in count():
            pull = np.abs(table.products(self.residuals(fits))[: self.p].T) / penalties[:, None]
            pull = np.where(chosen, 0, pull.max(axis=0))
            if attempt and pull.max() <= 1 + (1e-9 if exact else 1e-3):
                break
            added = min(max(_NEW_COLUMNS, int(chosen.sum()) // 2), self.p - 1)
            chosen[np.argpartition(-pull, added)[:added]] = True
            problem = self._problem(table, chosen)
            fits[chosen] = self.path(*problem, penalties, fits[chosen, 0], exact)
        return fits

    def solve(self, table: Table, largest: float, penalty: float) -> FloatArray:
        """Return the coefficients at one penalty, reached by steps down from ``largest``."""
        if penalty == 0:
            problem = self._problem(table, np.ones(self.p, bool))
            return np.asarray(np.linalg.lstsq(*problem)[0], np.float64)
        start = self.fits(table, np.geomspace(largest, penalty, 6)[1:], np.zeros(self.p), False)
        return self.fits(table, np.array([penalty]), start[:, -1], True)[:, 0]

    def tune(self, folds: list[_Fold], largest: float, slack: float) -> float:
        """Lower the penalty until the held-out error has stopped falling.

        The largest penalty whose error is within a share ``slack`` of the lowest is taken.
        """
        grid = largest * _RATIO ** np.arange(_MOST_STEPS)
        errors, starts = np.zeros(_MOST_STEPS), np.zeros((len(folds), self.p))
        for top in range(0, _MOST_STEPS, _STEPS):
            steps = slice(top, top + _STEPS)
            for start, (train, held_out, weight) in zip(starts, folds, strict=True):
                fits = self.fits(train, grid[steps], start, False)
                errors[steps] += weight * held_out.mean_squares(self.residuals(fits))
                start[:] = fits[:, -1]
            seen = errors[: steps.stop]
            if seen.argmin() + _STEPS < steps.stop:
                break
        return float(grid[(seen <= seen.min() * (1 + slack)).argmax()])


def _folds(sample: Sample, lay_out: Callable[[Sample], Matrix], table: type[Table]) -> list[_Fold]:
    """Return the folds, centred at the training mean."""
    folds = make_folds(sample)
    rows, found = lay_out(folds.sample), []
    for train, _ in folds.splits:
        weights = folds.weights * np.bincount(train, minlength=rows.shape[0])
        if len(train) > 1:
            centre, others = weights @ rows / weights.sum(), folds.weights - weights
            found.append((table(rows, weights, centre), table(rows, others, centre), others.sum()))
    return found
