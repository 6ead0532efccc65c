"""Lasso-SIR (Lin, Zhao and Liu, 2019): sparse regressions of pseudo-responses on the columns."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TypeAlias

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.basis import column_factors, column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import Slicing, slice_codes
from ordsdr.core.linalg.eigen import Spectrum, decompose_factor, factor_of
from ordsdr.core.moments.projection import column_moments, project_rows, score_moments
from ordsdr.core.ordering.reduction import Reduction, arranged, unranked
from ordsdr.core.selection.folds import make_folds
from ordsdr.errors import Estimator

LassoPath: TypeAlias = Callable[[FloatArray, FloatArray, FloatArray, FloatArray, bool], FloatArray]
"""``path(X, y, penalties, start, exact)``: the lasso's coefficients, a column for each penalty."""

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
    require_memory(
        4 * X.size,
        "LassoSIR, which copies the data,",
        "Use fewer rows or columns, or ",
        Estimator("SIR"),
        ".",
    )
    counts, offsets, spreads = column_moments(X, codes, H, sample.weights)
    shares, origin = counts / counts.sum(), X[0].astype(np.float64)
    mean = origin + weights @ (X - origin) / sample.size
    sd = column_sds(mean, shares @ (spreads + offsets**2))
    varying = varying_columns(sd)
    factors = column_factors(sd, sd, "total" if standardize else "none")[varying]

    scaled = offsets[:, varying] * factors
    between = _axes(scaled * np.sqrt(shares)[:, None], H - 1)
    along = between.vectors**2 @ (sd[varying] * factors) ** 2
    between = between.head(int(np.cumprod(between.values > 1e-14 * along).sum()))
    targets = scaled @ between.vectors.T / between.values

    def table(part: Sample) -> FloatArray:
        """Lay the scaled columns and the pseudo-responses side by side."""
        slices = part.y if slicing.edges is None else slice_codes(part.y, slicing.edges)
        return np.hstack([(part.X[:, varying] - mean[varying]) * factors, targets[slices]])

    p, r = len(varying), len(between.values)
    path = partial(_on_working_set, path)
    whole = _compressed(table(sample), weights)
    largest = np.abs(between.vectors).max(axis=1)
    penalties = np.full(r, penalty)
    if penalty is None:
        # The lowest error comes with many needless columns, so allow one standard error more.
        folds, slack = _folds(sample, table), np.sqrt(2 / sample.size)
        penalties = np.array([_tune(folds, p, j, largest[j], slack, path) for j in range(r)])
    supported = penalties < largest
    if penalty is None:
        penalties = np.minimum(penalties, _RATIO * largest)

    directions = np.zeros((r, X.shape[1]))
    for j in np.flatnonzero(penalties < largest).tolist():
        directions[j, varying] = factors * _solve(whole, p, j, largest[j], penalties[j], path)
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


def _on_working_set(
    path: LassoPath,
    X: FloatArray,
    y: FloatArray,
    penalties: FloatArray,
    start: FloatArray,
    exact: bool,
) -> FloatArray:
    """Solve on the most promising columns, adding more until no other would enter."""
    n, p = X.shape
    if p <= 4 * _NEW_COLUMNS:
        return path(X, y, penalties, start, exact)
    fits, chosen = np.tile(start[:, None], len(penalties)), start != 0
    for attempt in count():
        residuals = y[:, None] - X[:, chosen] @ fits[chosen]
        pull = np.where(chosen, 0, (np.abs(residuals.T @ X) / (n * penalties[:, None])).max(axis=0))
        if attempt and pull.max() <= 1 + (1e-9 if exact else 1e-3):
            break
        added = min(max(_NEW_COLUMNS, int(chosen.sum()) // 2), p - 1)
        chosen[np.argpartition(-pull, added)[:added]] = True
        fits[chosen] = path(np.asfortranarray(X[:, chosen]), y, penalties, fits[chosen, 0], exact)
    return fits


def _compressed(table: FloatArray, weights: FloatArray) -> FloatArray:
    """Return rows, no more than there are columns, with the same mean squares and products."""
    rows = table * np.sqrt(weights / weights.sum())[:, None]
    if len(rows) > rows.shape[1]:
        rows = factor_of(rows.T @ rows)
    return np.asfortranarray(rows * np.sqrt(len(rows)))


def _folds(
    sample: Sample, table: Callable[[Sample], FloatArray]
) -> list[tuple[FloatArray, FloatArray]]:
    """Return each fold's training and held-out rows, centred at the training mean."""
    folds = make_folds(sample)
    rows, weights, pairs = table(folds.sample), folds.weights, []
    for train, held_out in folds.splits:
        centre = weights[train] @ rows[train] / weights[train].sum()
        fitted = _compressed(rows[train] - centre, weights[train])
        judged = _compressed(rows[held_out] - centre, weights[held_out])
        if len(fitted) and len(judged):
            pairs.append((fitted, judged * np.sqrt(weights[held_out].sum() / len(judged))))
    return pairs


def _tune(
    folds: list[tuple[FloatArray, FloatArray]],
    p: int,
    j: int,
    largest: float,
    slack: float,
    path: LassoPath,
) -> float:
    """Lower the penalty until the held-out error has stopped falling.

    The largest penalty whose error is within a share ``slack`` of the lowest is taken.
    """
    grid = largest * _RATIO ** np.arange(_MOST_STEPS)
    errors, starts = np.zeros(_MOST_STEPS), np.zeros((len(folds), p))
    for top in range(0, _MOST_STEPS, _STEPS):
        steps = slice(top, top + _STEPS)
        for start, (train, held_out) in zip(starts, folds, strict=True):
            fits = path(train[:, :p], train[:, p + j], grid[steps], start, False)
            errors[steps] += np.sum(
                (held_out[:, p + j, None] - held_out[:, :p] @ fits) ** 2, axis=0
            )
            start[:] = fits[:, -1]
        seen = errors[: steps.stop]
        if seen.argmin() + _STEPS < steps.stop:
            break
    return float(grid[(seen <= seen.min() * (1 + slack)).argmax()])


def _solve(
    rows: FloatArray, p: int, j: int, largest: float, penalty: float, path: LassoPath
) -> FloatArray:
    X, y = rows[:, :p], rows[:, p + j]
    if penalty == 0:
        return np.asarray(np.linalg.lstsq(X, y)[0], np.float64)
    start = path(X, y, np.geomspace(largest, penalty, 6)[1:], np.zeros(p), False)[:, -1]
    return path(X, y, np.array([penalty]), start, True)[:, 0]
