"""Principal fitted components (Cook, 2007; Cook and Forzani, 2008)."""

from dataclasses import replace

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor
from ordsdr.core.methods.likelihood.bic import (
    Table,
    bic_table,
    free_covariance_table,
    has_likelihood,
)
from ordsdr.core.methods.row_access import row_source
from ordsdr.core.methods.spectra import without_noise
from ordsdr.core.moments.trend import trend_of


def solve_pfc(shrunk: ShrunkMoments, degree: int, isotropic: bool) -> Spectrum:
    """Decompose the covariance of the columns as fitted from y.

    The fit is a polynomial of this ``degree``; for classes or ``degree=0`` it is the slice means.
    The extras tabulate the likelihood of each dimension.
    """
    spectrum = _decomposed(shrunk, degree, isotropic)
    if not has_likelihood(shrunk):
        return spectrum
    table = _table(shrunk, spectrum.values, n_terms(shrunk.slicing, degree), isotropic)
    return replace(spectrum, extras=table)


def n_terms(slicing: Slicing, degree: int) -> int:
    """Count the functions of y that the columns are fitted from."""
    return degree if degree and slicing.labels is None else len(slicing) - 1


def _decomposed(shrunk: ShrunkMoments, degree: int, isotropic: bool) -> Spectrum:
    factor, rank = _fitted_factor(shrunk, degree)
    if not isotropic:
        spectrum = decompose_factor(factor @ shrunk.whitener.T)
        return without_noise(spectrum, rank).mapped(shrunk.whitener)
    spectrum = decompose_factor(factor)
    variances = np.vecdot(spectrum.vectors @ shrunk.moments.total, spectrum.vectors)
    fitted = np.cumprod(spectrum.values > np.maximum(1e-14 * variances, 1e-28 * spectrum.values[0]))
    return spectrum.head(min(rank, int(fitted.sum())))


def _fitted_factor(shrunk: ShrunkMoments, degree: int) -> tuple[FloatArray, int]:
    """Return F, where ``F.T @ F`` is the covariance of the fitted rows, and the basis' size."""
    if not degree or shrunk.slicing.labels is not None:
        return shrunk.moments.between_factor, len(shrunk.slicing) - 1
    trend = shrunk.trend
    if trend is not None and len(trend.products) == degree + 1:
        basis = shrunk.working.to_columns(np.eye(shrunk.moments.n_features))
    else:
        source = row_source(shrunk, f"PFC with a polynomial of degree {degree}")
        y = source.sample.y / np.abs(source.sample.y).max()  # so that no power overflows
        trend = trend_of(source.X, y, source.sample.weights, degree)
        basis = source.basis

    means, j = trend.powers / trend.powers[0], np.arange(1, degree + 1)
    scale = np.sqrt(means[2 * j])
    gram = (means[j[:, None] + j] - means[j, None] * means[j]) / scale / scale[:, None]
    cross = (trend.products[1:] - means[j, None] * trend.products[0]) / trend.powers[0]
    terms = decompose(gram)
    terms = terms.head(int(np.sum(terms.values > 1e-11)))
    factor = terms.vectors / np.sqrt(terms.values)[:, None] @ (cross / scale[:, None]) @ basis.T
    return factor, len(factor)


def _table(shrunk: ShrunkMoments, values: FloatArray, terms: int, isotropic: bool) -> Table:
    """Tabulate the likelihood of each dimension, from the eigenvalues and the basis' size."""
    dimensions = np.arange(len(values) + 1)
    if not isotropic:
        changes = np.cumsum(np.log(np.maximum(1 - np.r_[0, values], 1e-16)))
        return free_covariance_table(shrunk, dimensions, changes, dimensions * terms)
    size, p = shrunk.moments.size, shrunk.working.n_varying
    total = shrunk.moments.total.trace()
    noise = np.maximum(total - np.cumsum(np.r_[0, values]), 1e-16 * total) / p
    log_likelihoods = -size * p / 2 * (1 + np.log(2 * np.pi * noise))
    parameters = p + 1 + dimensions * (p - dimensions + terms)
    return bic_table(size, dimensions, log_likelihoods, parameters)
