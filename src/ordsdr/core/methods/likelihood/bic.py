"""Normal log-likelihoods and the BIC of the likelihood methods."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray

Table: TypeAlias = dict[str, NDArray[Any]]


def has_likelihood(shrunk: ShrunkMoments) -> bool:
    """Say whether BIC applies: once shrunk, it is a poorer guide than any held-out rows."""
    return shrunk.shrinkage == 0 or shrunk.sample is None


def bic_table(
    size: float, dimensions: NDArray[Any], log_likelihoods: FloatArray, parameters: NDArray[Any]
) -> Table:
    """Tabulate the models of each dimension; the smallest ``bic`` is best."""
    return {
        "n_components": dimensions,
        "log_likelihood": log_likelihoods,
        "n_parameters": parameters,
        "bic": np.log(size) * parameters - 2 * log_likelihoods,
    }


def free_covariance_table(
    shrunk: ShrunkMoments, dimensions: NDArray[Any], changes: FloatArray, extra: NDArray[Any]
) -> Table:
    """Tabulate models that add a subspace to one normal law with a free mean and covariance.

    Each changes the mean log-determinant by ``changes``, with ``extra`` parameters inside it.
    """
    size, k = shrunk.moments.size, shrunk.moments.n_features
    lengths = np.diag(np.linalg.qr(shrunk.working.to_columns(shrunk.whitener).T, mode="r"))
    log_det = -2 * np.log(np.abs(lengths)).sum()  # of the covariance, in the columns' own units
    log_likelihoods = -size / 2 * (k * (1 + np.log(2 * np.pi)) + log_det + changes)
    parameters = k + k * (k + 1) // 2 + dimensions * (k - dimensions) + extra
    return bic_table(size, dimensions, log_likelihoods, parameters)


def best_dimension(table: Table) -> int:
    """Return the dimension with the smallest BIC, which may be 0."""
    return int(table["n_components"][table["bic"].argmin()])
