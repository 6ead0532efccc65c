"""Normal rules from LDA to QDA, for every leading number of scores at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.memory import runs
from ordsdr.core.moments.sliced import SliceMoments

BLENDS = (0.0, 0.6, 1.0)
"""The share of a class's own covariance, against the pooled one, from LDA to QDA."""

# The most that a rule trusts a class's own covariance, which may be singular.
_MOST_BLEND = 1 - 1e-6
_BLOCK_NUMBERS = 2**19
_FAR = 1e18


@dataclass(frozen=True)
class GaussianRule:
    """Each class as a normal distribution of the scores.

    Attributes
    ----------
    means : ndarray of shape (H, d)
        The class means.
    roots : ndarray of shape (H, d, d), or (1, d, d) if the classes share one
        Lower-triangular inverse roots of the covariances. Their leading blocks serve the leading
        scores, so one factorisation gives the rule for every smaller dimension.
    """

    means: FloatArray
    roots: FloatArray

    @classmethod
    def of(cls, moments: SliceMoments, blend: float) -> "GaussianRule":
        """Give each class ``blend`` of its own covariance and the rest of the pooled one."""
        covariances = moments.within[None]
        if blend > 0:
            # A class of very few rows says next to nothing about its spread.
            own = min(blend, _MOST_BLEND) * np.clip((moments.counts - 1) / 3, 0, 1)[:, None, None]
            covariances = own * np.asarray(moments.covariances) + (1 - own) * covariances
        roots = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
        return cls(moments.means, roots)

    def head(self, count: int) -> "GaussianRule":
        """Return the rule of the leading scores."""
        return GaussianRule(self.means[:, :count], self.roots[:, :count, :count])

    def nested(self, scores: FloatArray, dimensions: Sequence[int]) -> FloatArray:
        """Return log-likelihoods of shape (dimensions, H, rows), up to a constant a row."""
        leading = (np.arange(scores.shape[1]) < np.array(dimensions)[:, None]).astype(np.float64)
        centres = self.roots @ self.means[:, :, None]
        whitened = self.roots @ np.clip(scores.T, -_FAR, _FAR)
        if len(self.roots) == 1:
            slopes = leading[:, None, :] * centres[:, :, 0]
            levels = leading @ (-0.5 * centres[:, :, 0] ** 2).T
            return slopes @ whitened[0] + levels[:, :, None]
        whitened -= centres
        distances = (-0.5 * leading) @ np.square(whitened, out=whitened)
        levels = np.log(self.roots.diagonal(axis1=1, axis2=2))
        distances += leading @ levels[:, :, None]
        return distances.transpose(1, 0, 2)

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return log-likelihoods under all the scores: one row a row, one column a class."""
        outputs = np.empty((len(self.means), len(scores)))
        for rows in runs(0, len(scores), _BLOCK_NUMBERS // self.means.size):
            outputs[:, rows] = self.nested(scores[rows], [scores.shape[1]])[0]
        return outputs.T


def dimension_grid(largest: int, n_classes: int) -> list[int]:
    """List every small dimension, LDA's own, and a geometric run up to ``largest``."""
    run = [*range(1, 9), 12, 16, 24, 32, 64, 128, n_classes - 1, largest]
    return sorted({dimension for dimension in run if 0 < dimension <= largest})


def among_all_classes(
    log_likelihoods: NDArray[np.floating], present: IntArray, n_classes: int
) -> NDArray[np.float32]:
    """Rule out the classes that a fold's training rows lack, and centre each row."""
    centred = np.maximum(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), -_FAR)
    if len(present) == n_classes:
        return centred.astype(np.float32)
    widened = np.full((len(centred), n_classes, centred.shape[2]), -_FAR, dtype=np.float32)
    widened[:, present] = centred
    return widened
