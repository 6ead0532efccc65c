"""Settle what an eigenproblem leaves open, so that the answer ignores row order and LAPACK."""

from collections.abc import Callable

import numpy as np

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum, decompose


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
