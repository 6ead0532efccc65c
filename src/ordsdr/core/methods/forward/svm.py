"""The principal support vector machine (Li, Artemiou and Li, 2011)."""

import numpy as np

from ordsdr.core.compute.spans import spans
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import shares_of
from ordsdr.core.linalg.descent import settle
from ordsdr.core.linalg.eigen import Spectrum, decompose_factor
from ordsdr.core.methods.row_access import whitened_rows
from ordsdr.core.methods.spectra import without_noise

# The hinge's corner is rounded this far to each side. That makes the loss smooth, so that its
# cost is linear in the rows and its answer does not depend on their order.
_ROUNDING = 0.01


def solve_principal_svm(shrunk: ShrunkMoments, cost: float) -> Spectrum:
    """Decompose the sum of ``w w'`` over linear machines: one for each cut of y, or each class."""
    z, sample, codes = whitened_rows(shrunk, "PrincipalSVM")
    H = len(shrunk.slicing)
    ordered = shrunk.slicing.labels is None or H == 2
    sides = 2.0 * (np.tri(H, H - 1, -1) if ordered else np.eye(H)) - 1
    weights, k = cost * shares_of(sample), z.shape[1]
    start = np.vstack([np.zeros((k, sides.shape[1])), -np.sign(shrunk.moments.shares @ sides)])

    def objective(flat: FloatArray) -> tuple[float, FloatArray]:
        machines = flat.reshape(start.shape)
        slopes = machines[:k]
        value, gradient = np.vdot(slopes, slopes), np.vstack([2 * slopes, 0 * machines[k]])
        for rows in spans(0, len(z), k + H):
            signs = sides[codes[rows]]
            short = 1 + _ROUNDING - signs * (z[rows] @ slopes - machines[k])
            steep = np.clip(short * (0.5 / _ROUNDING), 0, 1)
            pull = steep * weights[rows, None]
            value += np.vdot(pull, short - _ROUNDING * steep)
            pull *= signs
            gradient[:k] -= z[rows].T @ pull
            gradient[k] += pull.sum(axis=0)
        return float(value), gradient.ravel()

    spectrum = decompose_factor(settle(objective, start.ravel()).reshape(start.shape)[:k].T)
    return without_noise(spectrum).mapped(shrunk.whitener)
