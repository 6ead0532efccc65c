"""The result of a fit: ranked directions, and all that is needed to rank them again.

What an eigenproblem leaves open is settled here, so that the answer ignores row order and LAPACK.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ordsdr.core.coordinates.basis import ToColumns, WorkingBasis
from ordsdr.core.data.arrays import FloatArray, IntArray, Unstored
from ordsdr.core.data.sample import Weighting
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import Spectrum, decompose
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.orders import Order, rank


def settle_ties(spectrum: Spectrum, working: WorkingBasis) -> Spectrum:
    """Choose one basis for each repeated eigenvalue.

    The differences between slice means are gathered into the first vectors; what is still free
    is turned towards the earliest columns.
    """
    if spectrum.tied is None or not spectrum.tied.any():
        return spectrum

    def by_means(vectors: FloatArray) -> Spectrum:
        gaps = vectors @ working.moments.between_factor.T
        variances = np.vecdot(vectors @ working.moments.within, vectors)
        return decompose(gaps @ gaps.T, unit=float(variances.max()))

    def by_columns(vectors: FloatArray) -> Spectrum:
        loadings = working.to_columns(vectors)
        loadings *= working.sd / np.sqrt(np.arange(1, len(working.sd) + 1))
        return decompose(loadings @ loadings.T)

    values, vectors = spectrum.values.copy(), spectrum.vectors.copy()
    for run in _tied_runs(spectrum.tied):
        values[run] = values[run].mean()
        _rotate(vectors[run], by_means, by_columns)
    return Spectrum(values, vectors)


def _rotate(vectors: FloatArray, *rules: Callable[[FloatArray], Spectrum]) -> None:
    rotation = rules[0](vectors)
    vectors[:] = rotation.vectors @ vectors
    if rules[1:] and rotation.tied is not None:
        for run in _tied_runs(rotation.tied):
            _rotate(vectors[run], *rules[1:])


def _tied_runs(tied: np.ndarray) -> list[slice]:
    bounds = np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop + 1) for start, stop in bounds]


def orientation(directions: FloatArray, sd: FloatArray) -> FloatArray:
    """Return the signs that make each direction's heaviest column count positively.

    Weight is the coefficient times the column's standard deviation; the first of equals decides.
    """
    signs = np.empty(len(directions))
    for run in runs(0, len(directions), CACHE_NUMBERS // len(sd)):
        part = directions[run]
        sizes = np.abs(part * sd)
        heaviest = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        signs[run] = np.copysign(1.0, part[np.arange(len(part)), heaviest])
    return signs


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first, as the slices see them.

    Attributes
    ----------
    scores : ndarray of shape (r,)
        The criterion.
    eigen_rank : ndarray of shape (r,)
        Each candidate's place in the method's own order, from 1.
    projected : ProjectedMoments
        Slice means and variances along each candidate, and its eigenvalue.
    slicing : Slicing
        The slices.
    weighting : {"none", "counts", "relative"}
        How the weights were read.
    """

    scores: FloatArray
    eigen_rank: IntArray
    projected: ProjectedMoments
    slicing: Slicing
    weighting: Weighting

    def head(self, count: int) -> "Ranking":
        """Keep the first ``count`` candidates."""
        first = np.arange(count)
        parts = self.scores[first], self.eigen_rank[first], self.projected.take(first)
        return Ranking(*parts, self.slicing, self.weighting)

    def reordered(self, order: Order) -> tuple["Ranking", IntArray]:
        """Return the ranking under another order, and the permutation that leads to it."""
        best_first, scores = rank(self.projected, order, self.eigen_rank)
        parts = scores, self.eigen_rank[best_first], self.projected.take(best_first)
        return Ranking(*parts, self.slicing, self.weighting), best_first


@dataclass(frozen=True)
class Deferred:
    """The ``first`` directions of wide data, and a way to work out all, which are as large as X."""

    first: FloatArray
    complete: Callable[[], FloatArray]

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.complete(),)


class _Directions:
    """A field that may be given a :class:`Deferred`, and completes it when it is first read."""

    def __get__(self, reduction: object, _: type) -> FloatArray:
        if reduction is None:
            raise AttributeError("directions")  # tells the dataclass that there is no default
        fields = vars(reduction)
        if isinstance(held := fields["directions"], Deferred):
            held = fields["directions"] = held.complete()
        return held

    def __set__(self, reduction: object, directions: FloatArray | Deferred) -> None:
        vars(reduction)["directions"] = directions


@dataclass(frozen=True)
class Reduction:
    """Ranked directions in the columns' own units.

    Attributes
    ----------
    directions : ndarray of shape (r, p)
        Every candidate, best first.
    ranking : Ranking
        Aligned with ``directions``.
    mean, sd : ndarray of shape (p,)
        Of the columns; ``sd`` is 0 for a constant one.
    shrinkage : float
        The intensity that was used.
    pre_reduced : bool
        Whether the method saw only a leading subspace of large sparse data.
    extras : dict
        What else the solver found, such as a BIC table or penalties.
    """

    directions: FloatArray
    if not TYPE_CHECKING:
        directions = _Directions()
    ranking: Ranking
    mean: FloatArray
    sd: FloatArray
    shrinkage: float
    pre_reduced: bool = False
    extras: Unstored[dict[str, Any]] = field(default_factory=dict)

    @property
    def shrunk_projection(self) -> ProjectedMoments:
        """The moments along the directions, with every slice's variance shrunk as in the fit."""
        projected = self.ranking.projected
        if projected.shrunk_within is None:
            return projected
        gaps = (1 - self.shrinkage) * (projected.variances - projected.within)
        variances = projected.shrunk_within + gaps
        return replace(projected, variances=variances, shrunk_within=None, spread_ratio=None)

    def leading(self, count: int) -> FloatArray:
        """Return ``directions[:count]``, without working out any others that were deferred."""
        held = vars(self)["directions"]
        is_known = isinstance(held, Deferred) and count <= len(held.first)
        return (held.first if is_known else self.directions)[:count]

    def reordered(self, order: Order) -> "Reduction":
        """Return the same directions in another order."""
        directions, (ranking, best_first) = self.directions, self.ranking.reordered(order)
        in_place = (best_first[:-1] < best_first[1:]).all()
        directions = directions if in_place else directions[best_first]
        return replace(self, directions=directions, ranking=ranking)


def unranked(projected: ProjectedMoments, slicing: Slicing, weighting: Weighting) -> Ranking:
    """List candidates in their own order."""
    places = np.arange(1, len(projected.eigenvalues) + 1)
    return Ranking(projected.eigenvalues, places, projected, slicing, weighting)


def arranged(directions: FloatArray, sd: FloatArray, ranking: Ranking, order: Order) -> Ranking:
    """Apply the sign rule and the order to ``directions`` in place, and return their ranking."""
    signs, seen = orientation(directions, sd), ranking.projected
    signed = replace(seen, means=seen.means * signs)
    ranking, best_first = unranked(signed, ranking.slicing, ranking.weighting).reordered(order)
    for columns in runs(0, len(sd), 2 * CACHE_NUMBERS // (len(directions) + 1)):
        part = directions[:, columns]  # wide directions are as large as X: no second copy
        np.multiply(part[best_first], signs[best_first, None], out=part)
    return ranking


def deferred(
    vectors: FloatArray, to_columns: ToColumns, sd: FloatArray, ranking: Ranking, count: int
) -> Deferred:
    """Map the first ``count`` of some ranked vectors to the columns now, and the rest on demand.

    A direction's sign is known only once it is mapped; its slice means in ``ranking`` then follow.
    """
    means = ranking.projected.means
    unsigned = means.copy()

    def mapped(places: slice) -> FloatArray:
        directions = to_columns(vectors[places])
        signs = orientation(directions, sd)
        directions *= signs[:, None]
        means[:, places] = unsigned[:, places] * signs
        return directions

    first = mapped(slice(count))
    return Deferred(first, lambda: np.vstack([first, mapped(slice(count, None))]))
