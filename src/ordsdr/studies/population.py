"""Normal classes with known parameters, and what can be said about them exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering import criteria
from ordsdr.estimators.validation.parameters import check_choice

Rule: TypeAlias = Literal["lda", "qda"]
Seed: TypeAlias = int | np.random.Generator | None


@dataclass(frozen=True, init=False, eq=False)
class Population:
    """A mixture of H normal classes in p features.

    Parameters
    ----------
    means : array-like of shape (H, p)
        One row a class.
    covariances : array-like of shape (H, p, p) or (p, p)
        Positive definite; one matrix serves every class.
    priors : array-like of shape (H,), optional
        Positive class shares, which are rescaled to sum to 1. Equal by default.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr.studies import Population
    >>> population = Population([[0, 0], [0, 3]], np.eye(2))
    >>> X, y = population.sample(100, seed=0)
    >>> X.shape, np.bincount(y).tolist()
    ((200, 2), [100, 100])
    """

    means: FloatArray
    covariances: FloatArray
    priors: FloatArray

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, priors: ArrayLike | None = None
    ) -> None:
        centres, spreads = np.array(means, dtype=float), np.array(covariances, dtype=float)
        if centres.ndim != 2 or len(centres) < 2 or not np.isfinite(centres).all():
            raise ValueError(
                f"means has shape {centres.shape}. Give a row of finite numbers for each of at "
                "least two classes."
            )
        H, p = centres.shape
        if spreads.shape not in ((p, p), (H, p, p)):
            raise ValueError(
                f"covariances has shape {spreads.shape}, but the means call for {(H, p, p)}, or "
                f"{(p, p)} if the classes share one."
            )
        spreads = np.broadcast_to(spreads, (H, p, p))
        for h, matrix in enumerate(spreads):
            if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
                raise ValueError(f"The covariance of class {h} is not symmetric positive definite.")
        shares = np.ones(H) if priors is None else np.array(priors, dtype=float)
        if shares.shape != (H,) or not ((shares > 0) & np.isfinite(shares)).all():
            raise ValueError(f"priors={priors!r} must be {H} positive numbers, one a class.")
        vars(self).update(means=centres, covariances=spreads, priors=shares / shares.sum())

    @cached_property
    def _roots(self) -> FloatArray:
        return np.asarray(np.linalg.cholesky(self.covariances).mT)

    def draw(self, labels: IntArray, rng: np.random.Generator) -> FloatArray:
        """Draw one row from each of the classes that ``labels`` lists."""
        X = np.empty((len(labels), self.means.shape[1]))
        for h, (mean, root) in enumerate(zip(self.means, self._roots, strict=True)):
            rows = np.flatnonzero(labels == h)
            X[rows] = rng.standard_normal((len(rows), len(mean))) @ root + mean
        return X

    def sample(self, n: int, seed: Seed = None) -> tuple[FloatArray, IntArray]:
        """Draw ``n`` rows of each class, taking the classes 0, 1, ... in turn."""
        H, p = self.means.shape
        noise = np.random.default_rng(seed).standard_normal((n, H, p))
        X = np.empty_like(noise)
        np.matmul(noise.swapaxes(0, 1), self._roots, out=X.swapaxes(0, 1))
        X += self.means
        return X.reshape(-1, p), np.tile(np.arange(H), n)


def _along(population: Population, directions: ArrayLike) -> ProjectedMoments:
    p = population.means.shape[1]
    rows = np.atleast_2d(np.asarray(directions, dtype=float))
    if rows.shape[1:] != (p,) or not np.isfinite(rows).all() or not rows.any(axis=1).all():
        raise ValueError(
            f"directions has shape {rows.shape}. Give finite, non-zero rows of {p} numbers each."
        )
    offsets = population.means - population.priors @ population.means
    variances = np.vecdot(rows @ population.covariances, rows)
    # A population is a sample too large for any small-sample rule to apply.
    counts = population.priors * 2.0**100
    return ProjectedMoments(counts, offsets @ rows.T, variances, np.zeros(len(rows)), p)


def delta(population: Population, directions: ArrayLike) -> FloatArray:
    """Return Delta, the gap between two class means in pooled standard deviations.

    It is the quantity that the criterion T estimates.

    Parameters
    ----------
    population : Population
        Of two classes.
    directions : array-like of shape (r, p) or (p,)
        One a row, of any length.

    Returns
    -------
    ndarray of shape (r,)

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr.studies import Population, delta
    >>> delta(Population([[0, 2, 5], [0, 0, 0]], np.diag([3, 2, 1])), np.eye(3)).round(2)
    array([0.  , 1.41, 5.  ])
    """
    if len(population.priors) != 2:
        raise ValueError(
            f"Delta compares two classes, but there are {len(population.priors)}. Use psi."
        )
    return criteria.t_statistic(_along(population, directions))


def psi(population: Population, directions: ArrayLike) -> FloatArray:
    """Return Psi, the variance of the class means over the variance within classes.

    It is the quantity that the criterion F estimates.

    Parameters
    ----------
    population : Population
        Of any number of classes.
    directions : array-like of shape (r, p) or (p,)
        One a row, of any length.

    Returns
    -------
    ndarray of shape (r,)

    Examples
    --------
    >>> from ordsdr.studies import Population, psi
    >>> psi(Population([[-1], [1]], [[4]]), [1])
    array([0.25])
    """
    return criteria.f_statistic(_along(population, directions))


def bayes_error(population: Population, directions: ArrayLike) -> FloatArray:
    """Return the exact error of the best rule that sees only one direction, for each of them.

    Parameters
    ----------
    population : Population
        Of any number of classes, with any priors and covariances.
    directions : array-like of shape (r, p) or (p,)
        One a row, of any length.

    Returns
    -------
    ndarray of shape (r,)

    Examples
    --------
    >>> from ordsdr.studies import Population, bayes_error
    >>> bayes_error(Population([[-1], [1]], [[1]]), [1]).round(4)
    array([0.1587])
    """
    return criteria.bayes_error(_along(population, directions))


def central_subspace(population: Population, rule: Rule = "qda") -> FloatArray:
    """Return the smallest span that keeps the rule of LDA or of QDA as it is.

    Parameters
    ----------
    population : Population
        For ``"lda"`` its covariances are pooled by the priors.
    rule : {"qda", "lda"}, default="qda"
        QDA is the Bayes rule, so its subspace holds all that the features say about the class.

    Returns
    -------
    ndarray of shape (d, p)
        An orthonormal basis, one direction a row; d is 0 if the classes are the same.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr.studies import Population, central_subspace
    >>> population = Population([[0, 0, 0], [1, 0, 0]], [np.eye(3), np.diag([1, 1, 4])])
    >>> len(central_subspace(population, "lda")), len(central_subspace(population, "qda"))
    (1, 2)
    """
    check_choice("rule", rule, ("lda", "qda"))
    # With the pooled covariance at I, rank does not depend on units, and the differences of the
    # covariances span what those of their inverses do.
    pooled = np.tensordot(population.priors, population.covariances, axes=1)
    root = np.linalg.inv(np.linalg.cholesky(pooled))
    gaps = (population.means[1:] - population.means[0]) @ root.T
    if rule == "qda":
        spreads = root @ (population.covariances[1:] - population.covariances[0]) @ root.T
        gaps = np.vstack([gaps, *spreads])
    _, sizes, basis = np.linalg.svd(gaps, full_matrices=False)
    return np.linalg.qr(root.T @ basis[sizes > 1e-10 * max(sizes[0], 1.0)].T).Q.T
