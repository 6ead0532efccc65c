"""The mergeable sums that every later stage reads: each slice's count, mean and covariance.

A stream also keeps those from which the columns can be regressed on a polynomial in y.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import comb

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_moderate
from ordsdr.core.linalg.triangular import lean_product
from ordsdr.core.memory import CACHE_NUMBERS, runs


@dataclass(frozen=True)
class LazyCovariances:
    """Slice covariances made one at a time, so that H of them never sit in memory together."""

    make: Callable[[int], FloatArray]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, h: int) -> FloatArray:
        return self.make(h)

    def __iter__(self) -> Iterator[FloatArray]:
        return map(self.make, range(self.count))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.array(list(self), dtype=dtype)


@dataclass(frozen=True)
class SliceMoments:
    """First and second moments of H slices in p features.

    Attributes
    ----------
    counts : ndarray of shape (H,)
        Rows, or total weight, of each slice.
    means : ndarray of shape (H, p)
        Slice means.
    within : ndarray of shape (p, p)
        The slice covariances averaged by count.
    covariances : ndarray of shape (H, p, p)
        Slice covariances, with the count as divisor. Inside the pipeline they may be lazy.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SIR
    >>> X = np.array([[0.0], [2.0], [4.0], [6.0]])
    >>> SIR().fit(X, ["a", "a", "b", "b"]).moments_.between
    array([[4.]])
    """

    counts: FloatArray
    means: FloatArray
    within: FloatArray
    covariances: FloatArray | LazyCovariances

    @property
    def n_features(self) -> int:
        """The number of features, p."""
        return self.means.shape[1]

    @cached_property
    def size(self) -> float:
        """The total count, n."""
        return float(self.counts.sum())

    @cached_property
    def shares(self) -> FloatArray:
        """Each slice's share of the total count."""
        return self.counts / self.size

    @cached_property
    def mean(self) -> FloatArray:
        """The overall mean."""
        anchor, gaps = _anchored(self.counts, self.means)
        return anchor + self.shares @ gaps

    @cached_property
    def offsets(self) -> FloatArray:
        """The slice means less the overall mean."""
        _, gaps = _anchored(self.counts, self.means)
        return gaps - self.shares @ gaps

    @property
    def between_factor(self) -> FloatArray:
        """F such that ``F.T @ F`` is ``between``, SIR's kernel once whitened (Li, 1991)."""
        return self.offsets * np.sqrt(self.shares)[:, None]

    @property
    def between(self) -> FloatArray:
        """The covariance of the slice means."""
        factor = self.between_factor
        return factor.T @ factor

    @property
    def total(self) -> FloatArray:
        """The covariance of all rows."""
        return self.within + self.between

    def map_covariances(
        self, change: Callable[[FloatArray], FloatArray], means: FloatArray | None = None
    ) -> "SliceMoments":
        """Apply an affine ``change`` to every covariance, and take new ``means`` if given."""
        lazy = LazyCovariances(lambda h: change(self.covariances[h]), len(self.counts))
        means = self.means if means is None else means
        return SliceMoments(self.counts, means, change(self.within), lazy)

    def transformed(self, directions: FloatArray) -> "SliceMoments":
        """Return the moments of the centred rows projected on ``directions``, one a row."""
        means = self.offsets @ directions.T
        return self.map_covariances(
            lambda matrix: lean_product(directions, lean_product(directions, matrix).T), means
        )

    def dense(self) -> "SliceMoments":
        """Return the same moments with the covariances as one array."""
        return replace(self, covariances=np.asarray(self.covariances))


@dataclass(frozen=True)
class SlicedRows:
    """The slice and the weight of a few rows, so few that their moments need no blocked pass.

    ``averages`` has shape (H, n), and multiplies the rows to give the slice means.
    """

    codes: IntArray
    counts: FloatArray
    averages: FloatArray

    @classmethod
    def of(cls, codes: IntArray, n_slices: int, weights: FloatArray | None) -> "SlicedRows":
        """Count the slices, none of which is empty."""
        members = (codes == np.arange(n_slices)[:, None]) * (1.0 if weights is None else weights)
        counts = members.sum(axis=1)
        return cls(codes, counts, members / counts[:, None])

    @cached_property
    def shares(self) -> FloatArray:
        """Each slice's share of the weight."""
        return self.counts / self.counts.sum()

    @cached_property
    def row_shares(self) -> FloatArray:
        """Each row's share of the weight."""
        return self.shares @ self.averages

    def means_and_covariances(
        self, rows: FloatArray, scale: float = 1.0
    ) -> tuple[FloatArray, LazyCovariances]:
        """Return the slice means, and the slice covariances times ``scale``."""
        means = self.averages @ rows

        def covariance(h: int) -> FloatArray:
            own = self.codes == h
            gaps = (rows[own] - means[h]) * np.sqrt(scale * self.averages[h, own])[:, None]
            return gaps.T @ gaps

        return means, LazyCovariances(covariance, len(means))

    def moments(self, rows: FloatArray) -> SliceMoments:
        """Return the moments of the rows, of shape (n, k)."""
        means, covariances = self.means_and_covariances(rows)
        gaps = rows - means[self.codes]
        gaps *= np.sqrt(self.row_shares)[:, None]
        return SliceMoments(self.counts, means, gaps.T @ gaps, covariances)


def _anchored(counts: FloatArray, means: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Measure means from one of them, which keeps a constant column exactly constant."""
    anchor = means[counts.argmax()]
    return anchor, means - anchor


def merge(parts: Sequence[SliceMoments], out: FloatArray | None = None) -> SliceMoments:
    """Combine moments of the same slices on separate rows, exactly. Slices may be empty."""
    same = np.arange(len(parts[0].counts))
    return regroup(parts, [same] * len(parts), len(same), out)


def regroup(
    parts: Sequence[SliceMoments],
    groups: Sequence[IntArray],
    n_groups: int,
    out: FloatArray | None = None,
) -> SliceMoments:
    """Pool slice ``h`` of ``parts[k]`` into slice ``groups[k][h]`` of the result, exactly.

    The covariances are written to ``out`` if it is given; it may be those of a part whose slices
    keep their places. They stay lazy if those of the first part are.
    """
    counts = np.concatenate([part.counts for part in parts])
    means = np.concatenate([part.means for part in parts])
    sources = [(part, h) for part in parts for h in range(len(part.counts))]
    group = np.concatenate(groups)
    totals = np.bincount(group, counts, n_groups).astype(np.float64)
    p = means.shape[1]

    filled = np.flatnonzero(counts)
    anchors = np.zeros((n_groups, p))
    anchors[group[filled]] = means[filled]
    gaps = means - anchors[group]
    shares = counts / np.where(totals > 0, totals, 1.0)[group]
    shifts = np.zeros((n_groups, p))
    np.add.at(shifts, group, gaps * shares[:, None])
    gaps -= shifts[group]

    def covariance(g: int) -> FloatArray:
        members = filled[group[filled] == g]
        matrix = (gaps[members].T * shares[members]) @ gaps[members]
        for member in members:
            part, h = sources[member]
            matrix += shares[member] * part.covariances[h]
        return matrix

    within = (gaps.T * counts) @ gaps
    for part in parts:
        within += part.size * part.within
    within /= totals.sum()
    if isinstance(parts[0].covariances, LazyCovariances):
        return SliceMoments(totals, anchors + shifts, within, LazyCovariances(covariance, n_groups))
    out = np.empty((n_groups, p, p)) if out is None else out
    for g in range(n_groups):
        out[g] = covariance(g)
    return SliceMoments(totals, anchors + shifts, within, out)


@dataclass(frozen=True)
class Trend:
    """Weighted sums over rows, with ``t = y - centre``, for a polynomial of degree r.

    Attributes
    ----------
    centre : float
        The mean of y.
    origin : ndarray of shape (p,)
        A point among the rows.
    powers : ndarray of shape (2 r + 1,)
        The sums of ``t ** j``.
    products : ndarray of shape (r + 1, p)
        The sums of ``t ** j * (x - origin)``.
    """

    centre: float
    origin: FloatArray
    powers: FloatArray
    products: FloatArray

    def moved(self, centre: float, origin: FloatArray) -> "Trend":
        """Measure the same sums from other points, by the binomial theorem."""
        j, size = np.arange(len(self.powers)), len(self.products)
        expand = comb(j[:, None], j) * (self.centre - centre) ** np.maximum(j[:, None] - j, 0)
        products = self.products + self.powers[:size, None] * (self.origin - origin)
        return Trend(centre, origin, expand @ self.powers, expand[:size, :size] @ products)


def trend_of(X: Matrix, y: FloatArray, weights: FloatArray | None, degree: int) -> Trend:
    """Take the sums in one pass over the rows."""
    n, p = X.shape
    require_moderate(y, 2 * degree)
    centre, origin = float(np.average(y, weights=weights)), np.asarray(X[0], dtype=np.float64)
    powers, products = np.zeros(2 * degree + 1), np.zeros((degree + 1, p))
    for rows in runs(0, n, max(CACHE_NUMBERS // p, 16)):
        terms = np.empty((len(powers), rows.stop - rows.start))
        terms[0], terms[1:] = 1.0 if weights is None else weights[rows], y[rows] - centre
        for j in range(1, len(powers)):
            terms[j] *= terms[j - 1]
        powers += terms.sum(axis=1)
        products += terms[: degree + 1] @ (X[rows] - origin)
    return Trend(centre, origin.copy(), powers, products)


def merge_trends(a: Trend | None, b: Trend | None) -> Trend | None:
    """Return the sums over the rows of both, if both have them to the same degree."""
    if a is None or b is None or len(a.powers) != len(b.powers):
        return None
    centre = a.centre + (b.centre - a.centre) * b.powers[0] / (a.powers[0] + b.powers[0])
    a, b = a.moved(centre, a.origin), b.moved(centre, a.origin)
    return Trend(centre, a.origin, a.powers + b.powers, a.products + b.products)
