"""Scores of how well each direction separates the slices (Boonstra, Kim and Young, 2025)."""

import numpy as np
from scipy.special import ndtr

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.errors import TARGET, InputError, Setting


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def normal_bayes_error(priors: FloatArray, means: FloatArray, variances: FloatArray) -> FloatArray:
    """Return ``1 - integral of max_h prior_h * density_h`` for each of r lines at once.

    Walks each line from left to right, from one change of the most probable class to the next,
    and adds up what the other classes put on each stretch. That takes at most 2H - 1 steps.

    Parameters
    ----------
    priors : ndarray of shape (H,)
        Positive, with sum 1.
    means, variances : ndarray of shape (H, r)
        Of each class on each line. Variances are positive.
    """
    H, r = means.shape
    lines, sds = np.arange(r), np.sqrt(variances)
    heights = np.log(priors)[:, None] - np.log(sds)
    # Far to the left the widest class wins; then the leftmost; then the most frequent.
    winner = np.lexsort((-heights, means, -variances), axis=0)[0]
    left, error = np.full(r, -np.inf), np.zeros(r)

    for _ in range(4 * H):
        # Each class's log density less the winner's is a u^2 + b u + c, in the winner's units u.
        centre, unit = means[winner, lines], sds[winner, lines]
        gaps, ratios = (means - centre) / unit, variances[winner, lines] / variances
        a, b = (1 - ratios) / 2, ratios * gaps
        lead = heights - heights[winner, lines]
        c = lead - b * gaps / 2
        root = np.sqrt(b * gaps - 4 * a * lead)
        rises = centre + unit * np.where(b > 0, -2 * c / (b + root), (root - b) / (2 * a))
        ahead = (root > 0) & (rises >= left - 1e-9 * np.minimum(unit, sds))
        rises = np.where(ahead, rises, np.inf)
        right = np.maximum(rises.min(axis=0), left)

        low, high = (left - means) / sds, (right - means) / sds
        mass = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
        mass[winner, lines] = 0
        error += priors @ mass
        if np.isposinf(right).all():
            break
        winner, left = rises.argmin(axis=0), right
    return error


def _ratio(signal: FloatArray, noise: FloatArray) -> FloatArray:
    """Divide, so that a gap with no spread is infinite and no gap is 0."""
    return np.divide(signal, noise, out=np.where(signal > 0, np.inf, 0.0), where=noise > 0)


def f_statistic(projected: ProjectedMoments) -> FloatArray:
    """Return the variance of the slice means over the variance within slices."""
    return _ratio(projected.between, projected.within)


def shrunk_f_statistic(projected: ProjectedMoments) -> FloatArray:
    """Return F, with the variance within slices shrunk as it was in the fit.

    With few rows for the columns, some directions have almost no variance within slices by
    chance, and plain F would rank them above real signal.
    """
    shrunk = projected.shrunk_within
    return _ratio(projected.between, projected.within if shrunk is None else shrunk)


def t_statistic(projected: ProjectedMoments) -> FloatArray:
    """Return the gap between two slice means, in pooled standard deviations."""
    if len(projected.counts) != 2:
        raise InputError(
            Setting("order", "t"),
            " compares two slices, but ",
            TARGET,
            f" has {len(projected.counts)} classes or slices. Use ",
            Setting("order", "f"),
            ", which is the same ranking for any number.",
        )
    return _ratio(np.abs(projected.means[1] - projected.means[0]), np.sqrt(projected.within))


def slice_variances(projected: ProjectedMoments) -> FloatArray:
    """Return variances that are safe to divide by; a slice of one row takes the pooled one."""
    total = projected.between + projected.within
    variances = np.where(projected.counts[:, None] < 2, projected.within, projected.variances)
    return np.maximum(variances, 1e-16 * np.where(total > 0, total, 1.0))


def welch_statistic(projected: ProjectedMoments) -> FloatArray:
    """Return the size of Welch's t for two slices, and Welch's one-way F for more."""
    H = len(projected.counts)
    precisions = projected.counts[:, None] / slice_variances(projected)
    shares = precisions / precisions.sum(axis=0)
    gaps = projected.means - (shares * projected.means).sum(axis=0)
    imbalance = (1 / np.maximum(projected.counts - 1, 1)) @ (1 - shares) ** 2
    f = (precisions * gaps**2).sum(axis=0) / (H - 1) / (1 + 2 * (H - 2) / (H * H - 1) * imbalance)
    f = np.where(projected.within > 0, f, f_statistic(projected))
    return np.sqrt(f) if H == 2 else f


def bayes_error(projected: ProjectedMoments) -> FloatArray:
    """Return the error of the best rule along each direction, were the slices normal."""
    return normal_bayes_error(projected.shares, projected.means, slice_variances(projected))
