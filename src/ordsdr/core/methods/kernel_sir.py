"""Kernel SIR (Wu and others, 2013): ridge SIR on the features of a Nystroem map.

The landmarks that span those features are not training rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist, pdist

from ordsdr.core.coordinates.basis import column_factors, column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_finite
from ordsdr.core.data.ramps import GROUP_SIZE
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import Slicing, members
from ordsdr.core.linalg.eigen import decompose, decompose_factor
from ordsdr.core.memory import require_memory, spans
from ordsdr.core.methods.inverse.solvers import without_noise
from ordsdr.core.methods.method import representatives
from ordsdr.core.moments.projection import column_moments, score_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking, orientation, unranked
from ordsdr.errors import Setting

# Below this many landmarks, narrow data get two more along each column.
_FEW = 24

KERNELS = ("rbf", "laplacian", "poly", "linear")

# Plain generalised cross-validation smooths too little when rows are few.
_FREEDOM_PRICE = 1.2


def landmarks(points: FloatArray, weights: FloatArray, codes: IntArray, most: int) -> FloatArray:
    """Return at most ``most`` means, each of five distinct neighbours among centred points.

    Neighbours come from one slice, so that the landmarks span the differences between slices.
    """
    means = []
    for own in members(codes):
        count = max(int(most * weights[own].sum() / weights.sum() + 1e-9), 1)
        rows = representatives(points[own], weights[own], GROUP_SIZE * count)[0]
        means += _neighbour_means(points[own[rows]])
    if not means:  # no slice has five distinct rows
        rows = representatives(points, weights, GROUP_SIZE * most)[0]
        means = _neighbour_means(points[rows]) or [np.zeros(points.shape[1])]
    if len(means) + 2 * points.shape[1] <= _FEW:
        steps = np.diag(np.sqrt(np.average(points**2, weights=weights, axis=0)) / 2)
        means += [*steps, *-steps]
    return np.array(means[:most])


def _neighbour_means(points: FloatArray) -> list[FloatArray]:
    """Group each point with its nearest free neighbours, from the last point to the first."""
    products = points @ points.T
    lengths = products.diagonal()
    # Rounded, so that equal distances are settled by the order of the points.
    distances = np.round((lengths[:, None] + lengths - 2 * products) / (lengths.mean() or 1), 9)
    free, means = np.ones(len(points), bool), []
    for _ in range(len(points) // GROUP_SIZE):
        others = np.flatnonzero(free)
        group = others[distances[others[-1], others].argsort(kind="stable")[:GROUP_SIZE]]
        free[group] = False
        means.append(points[group].mean(axis=0))
    return means


@dataclass(frozen=True)
class KernelMap:
    """From rows to their kernel values at m landmarks.

    Attributes
    ----------
    kernel : str
        One of ``KERNELS``.
    gamma : float
        Its scale.
    mean, factors : ndarray of shape (p,)
        Rows are read as ``(X - mean) * factors``.
    landmarks : ndarray of shape (m, p)
        Points among the training rows, on that scale.
    """

    kernel: str
    gamma: float
    mean: FloatArray
    factors: FloatArray
    landmarks: FloatArray

    def of_scaled(self, rows: FloatArray) -> FloatArray:
        """Return the kernel between scaled rows and the landmarks."""
        if self.kernel == "laplacian":
            return np.exp(-self.gamma * cdist(rows, self.landmarks, "cityblock"))
        values = rows @ self.landmarks.T
        if self.kernel == "rbf":
            values -= np.vecdot(rows, rows)[:, None] / 2
            values -= np.vecdot(self.landmarks, self.landmarks) / 2
            values *= 2 * self.gamma
            return np.exp(values, out=values)
        return (self.gamma * values + 1) ** 3 if self.kernel == "poly" else values

    def blocks(self, X: Matrix) -> Iterator[tuple[slice, FloatArray]]:
        """Yield runs of rows with their kernel values."""
        for rows in spans(0, len(X), max(self.landmarks.shape), 2**19):
            with np.errstate(invalid="ignore", over="ignore"):
                block = X[rows] - self.mean
                require_finite(np.einsum("ij,ij->j", block, block))
            yield rows, self.of_scaled(block * self.factors)


@dataclass(frozen=True)
class KernelScores:
    """Ranked nonlinear scores: ``(kernel values - centre) @ coefficients.T``.

    Attributes
    ----------
    map : KernelMap
        The way to the kernel values.
    centre : ndarray of shape (m,)
        Their mean over the training rows.
    coefficients : ndarray of shape (r, m)
        Best first.
    ranking : Ranking
        Aligned with ``coefficients``.
    ridge : float
        The ridge that was used.
    """

    map: KernelMap
    centre: FloatArray
    coefficients: FloatArray
    ranking: Ranking
    ridge: float

    def reordered(self, order: Order) -> "KernelScores":
        """Return the same scores in another order."""
        ranking, best_first = self.ranking.reordered(order)
        return replace(self, coefficients=self.coefficients[best_first], ranking=ranking)

    def __call__(self, X: Matrix, count: int | None = None) -> FloatArray:
        """Return the first ``count`` scores of some rows."""
        return _scores(self.map, self.centre, self.coefficients[:count], X)


def _scores(map: KernelMap, centre: FloatArray, coefficients: FloatArray, X: Matrix) -> FloatArray:
    return np.vstack([(values - centre) @ coefficients.T for _, values in map.blocks(X)])


def kernel_map(
    sample: Sample,
    codes: IntArray,
    kernel: str,
    gamma: float | None,
    n_landmarks: int,
    standardize: bool,
) -> KernelMap:
    """Choose the landmarks; without ``gamma``, scale the kernel by the rows' median distance."""
    X, weights = sample.X, weights_of(sample)
    m = min(n_landmarks, len(X))
    require_memory(
        24 * m * m + 2 * X.size,
        f"KernelSIR with {m:,} landmarks",
        "Lower ",
        Setting("n_landmarks"),
        ".",
    )
    variances = column_moments(X, np.zeros(len(X), np.uint8), 1, sample.weights)[2][0]
    scaled = X - X[0].astype(np.float64)
    shift = weights @ scaled / sample.size
    sd = column_sds(X[0] + shift, variances)
    varying = varying_columns(sd)
    factors = column_factors(sd, sd, "total" if standardize else "none")
    scaled -= shift
    scaled *= factors
    scaled = scaled if sd.all() else scaled[:, varying]
    means = landmarks(scaled, weights, codes, n_landmarks)
    points = np.zeros((len(means), len(sd)))
    points[:, varying] = means
    if gamma is None:
        rows, counts = representatives(scaled, weights, m)
        gamma = 1 / float(variances @ factors**2)
        if kernel in ("rbf", "laplacian") and len(rows) > 1:
            distances = pdist(scaled[rows], "sqeuclidean" if kernel == "rbf" else "cityblock")
            pairs = (counts * counts[:, None])[np.triu_indices(len(rows), 1)]
            median = np.quantile(distances, 0.5 + 1e-9, weights=pairs, method="inverted_cdf")
            gamma = (0.5 if kernel == "rbf" else 1.0) / float(median)
    return KernelMap(kernel, gamma, X[0] + shift, factors, points)


def kernel_sir(
    sample: Sample, slicing: Slicing, codes: IntArray, map: KernelMap, ridge: float | None
) -> KernelScores:
    """Fit in two passes over the rows, which are never all held as features."""
    weights = weights_of(sample)
    H, gram = len(slicing), map.of_scaled(map.landmarks)
    inner = decompose(gram)
    inner = inner.head(int(np.sum(inner.values > 1e-10 * inner.values[0])))
    features = inner.vectors / np.sqrt(inner.values)[:, None]  # their inner products: the kernel

    counts, origin, centre = np.bincount(codes, weights, H), gram.mean(axis=0), np.zeros(len(gram))
    sums, scatter = np.zeros((H, len(features))), np.zeros((len(features),) * 2)
    for rows, values in map.blocks(sample.X):
        roots = np.sqrt(weights[rows])
        centre += weights[rows] @ values / sample.size
        block = (values - origin) @ features.T * roots[:, None]
        sums += ((codes[rows] == np.arange(H)[:, None]) * roots) @ block
        scatter += block.T @ block
    shift, shares = sums.sum(axis=0) / sample.size, counts / sample.size

    axes = decompose(scatter / sample.size - shift * shift[:, None])
    variances = np.maximum(axes.values, 0)
    gaps = (sums / counts[:, None] - shift) * np.sqrt(shares)[:, None] @ axes.vectors.T
    if ridge is None:
        ridge = _choose_ridge(variances, gaps, sample.size)
    whitening = 1 / np.sqrt(variances + ridge)
    spectrum = without_noise(decompose_factor(gaps * whitening), H - 1)
    vectors = spectrum.vectors * whitening
    vectors *= orientation(vectors @ gaps[::-1].T, np.ones(H))[:, None]
    coefficients = vectors @ axes.vectors @ features

    scores = _scores(map, centre, coefficients, sample.X)
    freedom = int(np.ceil(np.sum(variances * whitening**2)))
    projected = score_moments(scores, codes, H, sample.weights, spectrum.values, freedom)
    ranking = unranked(projected, slicing, sample.weighting)
    return KernelScores(map, centre, coefficients, ranking, ridge)


def _choose_ridge(variances: FloatArray, gaps: FloatArray, size: float) -> float:
    """Minimise generalised cross-validation for a ridge fit to the slices' indicators.

    The errors of the canonical contrasts are multiplied: in a sum, the many that are noise would
    smooth the few good ones away.
    """

    def error(ridge: float) -> float:
        fitted = variances / (variances + ridge)
        explained = np.linalg.svdvals(gaps * np.sqrt((2 - fitted) / (variances + ridge))) ** 2
        left = max(1 - _FREEDOM_PRICE * (1 + fitted.sum()) / size, 1e-12)
        return np.log(np.maximum(1 - explained, 1e-6)).sum() - 2 * (len(gaps) - 1) * np.log(left)

    return float(min(variances.sum() * np.logspace(0, -6, 25) + 1e-300, key=error))
