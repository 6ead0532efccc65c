"""The exact Bayes error of normal classes on a line."""

import numpy as np
from scipy.special import ndtr

from ordsdr.core.data.arrays import FloatArray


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
