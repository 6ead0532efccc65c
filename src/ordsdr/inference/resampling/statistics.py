"""What resamples are compared on, and the classical kernels of many resamples at once.

A resample is a matrix of whitened rows, sorted so that each slice is a run of fixed length. All
arrays have a leading axis of resamples, which removes the cost of Python from small fits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.orders import score, signal_kinds
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings
from ordsdr.inference.inputs import InferenceInput, Whitened
from ordsdr.inference.resampling.draws import ResamplingOptions

_STACKED = ("sir", "save", "sir2", "dr")

_NUMBERS_A_BATCH = 2**19
# Lets a resample miss a rare 0/1 column altogether.
_RIDGE = 1e-12


def ranks_by_spread(settings: Settings) -> bool:
    """Say whether directions can earn their rank by a difference in spread that F does not show."""
    return settings.order == "auto" and settings.method.sees != "means"


def spread(projected: ProjectedMoments) -> FloatArray:
    """Return the variance of the slice variances, in units of their mean."""
    within = np.where(projected.within > 0, projected.within, np.inf)
    return projected.shares @ ((projected.variances - projected.within) / within) ** 2


def test_statistics(projected: ProjectedMoments, settings: Settings) -> FloatArray:
    """Return (r, 2) numbers that are larger for better directions: the score, and the spread.

    The spread counts only where the order would rank by it, and is 0 elsewhere.
    """
    scores, spreads = score(projected, settings.order), np.zeros(len(projected.eigenvalues))
    if settings.order == "eigenvalue":
        scores = np.abs(scores)
    elif settings.order == "bayes_error":
        scores = -scores
    elif ranks_by_spread(settings):
        differs = signal_kinds(replace(projected, means=0 * projected.means)) == 1
        spreads = differs * spread(projected)
    return np.column_stack([scores, spreads])


def fit_statistics(reduction: Reduction, settings: Settings) -> tuple[FloatArray, IntArray]:
    """Return the statistics of a fit's directions, best first, and each one's place in the fit.

    Variances are shrunk as the fit's were. Wide data leave almost none inside the slices whatever
    y is, so a test on the plain score would hold its level but miss even a strong signal.
    """
    # Stacked permutations have no fourth moments, so no fit may use its own.
    projected = replace(reduction.shrunk_projection, spread_ratio=None)
    ranking, places = replace(reduction.ranking, projected=projected).reordered(settings.order)
    return test_statistics(ranking.projected, settings), places


def best(statistics: FloatArray) -> FloatArray:
    """Return the greatest of each statistic over the directions."""
    return statistics.max(axis=-2, initial=-np.inf)


@dataclass(frozen=True)
class Stack:
    """Slice ``counts`` (H), centred ``means`` (B, H, k), ``total`` and slice ``covariances``."""

    counts: FloatArray
    means: FloatArray
    total: FloatArray
    covariances: FloatArray

    @cached_property
    def roots(self) -> FloatArray:
        """The square roots of the slices' shares, as a column."""
        return np.sqrt(self.counts / self.counts.sum())[:, None]

    @cached_property
    def gaps(self) -> FloatArray:
        """The total covariance less each slice's, times the root of its share."""
        gaps = self.total[:, None] - self.covariances
        return np.multiply(gaps, self.roots[..., None], out=gaps)


def can_stack(inputs: InferenceInput) -> bool:
    """Say whether this kernel has a stacked form, and its slice covariances are small."""
    numbers = len(inputs.data.slicing) * inputs.sample.X.shape[1] ** 2
    return inputs.family in _STACKED and numbers <= 2**22


def stack_of(rows: FloatArray, counts: FloatArray) -> Stack:
    """Take the moments of resamples of shape (B, n, k)."""
    B, n, k = rows.shape
    means, covariances = np.empty((B, len(counts), k)), np.empty((B, len(counts), k, k))
    for h, (start, stop) in enumerate(pairwise([0, *counts.cumsum().astype(int)])):
        block = rows[:, start:stop]
        np.matmul(np.full(stop - start, 1 / (stop - start)), block, out=means[:, h])
        np.matmul(block.mT, block, out=covariances[:, h])
    centre = counts / n @ means
    total = covariances.sum(axis=1) / n - centre[:, :, None] * centre[:, None]
    covariances /= counts[:, None, None]
    covariances -= np.einsum("bhi,bhj->bhij", means, means)
    return Stack(counts, means - centre[:, None], total, covariances)


def _whitened_kernels(kernel: str, stack: Stack, kept: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each resample's kernel of the ``kept`` coordinates, and its whitener."""
    (B, H, m), k = stack.means.shape, len(kept)
    total = stack.total[:, kept[:, None], kept] + _RIDGE * np.eye(k)
    whitener = np.zeros((B, k, m))
    whitener[..., kept] = np.linalg.inv(np.linalg.cholesky(total))
    transposed = np.ascontiguousarray(whitener.mT)
    means = stack.means @ transposed
    scaled = stack.roots * means
    between = scaled.mT @ scaled
    if kernel == "sir":
        return between, whitener
    gaps = whitener[:, None] @ (stack.gaps.reshape(B, -1, m) @ transposed).reshape(B, H, m, k)
    if kernel == "sir2":
        gaps -= stack.roots[..., None] * between[:, None]
    elif kernel == "dr":
        gaps -= np.einsum("bhi,bhj->bhij", scaled, means)
    factor = gaps.reshape(B, -1, k)
    matrix = factor.mT @ factor
    if kernel == "dr":
        matrix += between @ between + np.linalg.trace(between)[:, None, None] * between
        matrix *= 2
    return matrix, whitener


def tail_sums(kernel: str, stack: Stack, kept: IntArray, skipped: int) -> FloatArray:
    """Sum all but the first eigenvalues of the kernel in the ``kept`` coordinates."""
    matrix = _whitened_kernels(kernel, stack, kept)[0]
    if skipped == 0:
        return np.linalg.trace(matrix)
    return np.linalg.eigvalsh(matrix)[:, :-skipped].sum(axis=1)


def spectra(kernel: str, stack: Stack) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues (B, r), largest first, and directions (B, r, k) of any length."""
    _, H, k = stack.means.shape
    if kernel == "sir":
        factor = stack.means * stack.roots
        basis = np.linalg.solve(stack.total + _RIDGE * np.eye(k), factor.mT).mT
        matrix, rank = basis @ factor.mT, min(H - 1, k)
    else:
        (matrix, basis), rank = _whitened_kernels(kernel, stack, np.arange(k)), k
    values, vectors = np.linalg.eigh(matrix)
    return values[:, ::-1][:, :rank], (vectors.mT @ basis)[:, ::-1][:, :rank]


def in_batches(
    work: Callable[[IntArray], FloatArray],
    draw: Callable[[np.random.Generator], IntArray],
    rows: Whitened,
    options: ResamplingOptions,
    title: str,
) -> FloatArray:
    """Hand ``work`` the row indices (B, n) of cache-sized batches of draws; join its results."""
    n, k = rows.z.shape
    size = max(1, _NUMBERS_A_BATCH // (k * max(n, k * len(rows.moments.counts))))

    def batch(index: int, rng: np.random.Generator) -> FloatArray:
        return work(np.array([draw(rng) for _ in range(min(size, options.count - index * size))]))

    batches = replace(options, count=-(-options.count // size))
    return np.concatenate(batches.map(batch, title, on="threads"))
