"""Refine directions by fitting an index model: features of y as a smooth function of B'x.

Each Gauss-Newton step is a Bayesian linear regression for B. Its prior is picked by marginal
likelihood and then thinned of the columns that the step finds no use for, so nothing is tuned.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.rules.centres import spread_rows
from ordsdr.core.rules.spline import SplineBasis

_N_COSINES = 8
_INCLUSION_ODDS = 0.25


def response_features(y: FloatArray, weights: FloatArray) -> FloatArray:
    """Describe y by cosines of its rank and by itself with outliers drawn in, standardised.

    The cosines show any change in the distribution of y and ignore its tails; y itself is the
    efficient choice where the noise is additive.
    """
    values, codes = np.unique(y, return_inverse=True)
    shares = np.bincount(codes, weights) / weights.sum()
    ranks = np.cumsum(shares) - 0.5 * shares
    count = int(min(_N_COSINES, len(values) - 1, 1 + weights.sum() // 15))
    low, high = np.interp([0.25, 0.75], ranks, values)
    drawn_in = np.clip(values, 3 * low - 2 * high, 3 * high - 2 * low)
    table = np.column_stack([np.cos(np.pi * np.outer(ranks, np.arange(1, count + 1))), drawn_in])
    table -= shares @ table
    return (table / np.sqrt(shares @ table**2 + 1e-300))[codes]


class _Linearised(NamedTuple):
    """Ranked directions, the link's gradients and its whitened residuals, and how well it fits.

    ``misfit`` is the log determinant of the residuals' covariance, and ``unexplained`` their least
    variance.
    """

    directions: FloatArray
    gradients: FloatArray
    residuals: FloatArray
    misfit: float
    unexplained: float


class IndexModel:
    """The fit of ``features`` on standardised ``rows``, from many directions down to few."""

    def __init__(self, rows: FloatArray, features: FloatArray, weights: FloatArray) -> None:
        self.rows, self.weights = rows, weights
        self.features = features - weights @ features / weights.sum()
        self.covariance = (rows.T * weights) @ rows / weights.sum()
        identity = np.eye(rows.shape[1])
        # Prior precisions: every direction alike, or those with more variance likelier.
        self.precisions = (identity, np.linalg.inv(0.1 * identity + 0.9 * self.covariance))
        self.unexplained = 0.5

    def refine(self, starts: list[FloatArray], n_steps: int) -> FloatArray:
        """Improve the directions of the start that fits best; all are given as rows.

        Their scores come out uncorrelated, with unit variance, and ranked by how fast the fit
        changes along them.
        """
        fit = min((self._linearise(own.T) for own in starts), key=lambda own: round(own.misfit, 6))
        for _ in range(n_steps):
            self.unexplained = fit.unexplained
            fit = self._linearise(self._step(fit.directions, fit.gradients, fit.residuals))
        return fit.directions.T

    def _linearise(self, directions: FloatArray) -> _Linearised:
        """Fit the link for directions that are given as columns."""
        directions = directions / np.linalg.norm(directions, axis=0)
        variances, axes = np.linalg.eigh(directions.T @ self.covariance @ directions)
        directions = directions @ (axes / np.sqrt(np.maximum(variances, 1e-12))) @ axes.T
        scores, weights, n = self.rows @ directions, self.weights, self.weights.sum()
        d = directions.shape[1]

        # This link is never saved, so its centres may be rows.
        count = int(max(2, min(n / 3, 15 * d + 5)))
        basis = SplineBasis(spread_rows(scores / np.sqrt(d), count), np.sqrt(d), 3)
        features = basis.features(scores)
        features -= weights @ features / n
        weighted = features.T * weights
        sums = weighted @ features, weighted @ self.features
        (coefficients,) = basis.solve(*sums, [0.3 * self.unexplained])
        residuals = self.features - features @ coefficients
        noise = (residuals.T * weights) @ residuals / n
        spent = len(basis.centres) / 2 + directions.size / len(noise)
        levels, mixes = np.linalg.eigh(noise * n / max(n - spent, n / 4))
        whitener = mixes / np.sqrt(np.abs(levels) + 0.02 * levels.mean() + 1e-10)

        roots = np.sqrt(weights)
        gradients = whitener.T @ basis.cubic_gradients(scores, coefficients) * roots[:, None, None]
        stacked = gradients.reshape(-1, d)
        ranking = np.linalg.eigh(stacked.T @ stacked)[1][:, ::-1]
        ranking = signed(ranking.T).T
        gradients = (stacked @ ranking).reshape(gradients.shape)
        misfit, unexplained = np.log(np.abs(levels) + 1e-6).sum(), max(noise.diagonal().min(), 1e-4)
        return _Linearised(
            directions @ ranking, gradients, residuals @ whitener, misfit, unexplained
        )

    def _step(
        self, directions: FloatArray, gradients: FloatArray, residuals: FloatArray
    ) -> FloatArray:
        """Return the posterior mean of the directions in the linearised model."""
        p, d = directions.shape
        products = gradients.transpose(0, 2, 1) @ gradients
        pulls = (residuals[:, None, :] @ gradients)[:, 0]
        # The noise is largest where the link is steep, and this scale allows for it.
        noise = max((pulls**2).sum() / (np.einsum("naa->", products) + 1e-300), 1e-6)
        information = np.empty((d, p, d, p))
        for a, b in zip(*np.triu_indices(d), strict=True):
            block = (self.rows.T * (products[:, a, b] / noise)) @ self.rows
            information[a, :, b] = information[b, :, a] = block
        curvature = information.reshape(d * p, d * p)
        curvature.flat[:: d * p + 1] += 1e-10 * curvature.diagonal().max()
        right = curvature @ directions.T.ravel()
        right += ((pulls.T * np.sqrt(self.weights)) @ self.rows).ravel() / noise

        posteriors = (_Posterior(curvature, right, directions, prior) for prior in self.precisions)
        moved = max(posteriors, key=lambda posterior: posterior.evidence).thinned_mean()
        # A trace of the old directions keeps one that the response ignores from vanishing.
        return moved.reshape(d, p).T + 1e-4 * directions


class _Posterior:
    """Directions under a matrix-normal prior that is as wide as the present ones suggest."""

    def __init__(
        self,
        curvature: FloatArray,
        right: FloatArray,
        directions: FloatArray,
        precision: FloatArray,
    ) -> None:
        p, d = directions.shape
        self.curvature, self.right, self.precision = curvature, right, precision
        spread = directions.T @ precision @ directions
        self.strength = p * np.linalg.inv(spread + 1e-6 * np.diag(spread.diagonal()))
        self.joint = curvature + np.kron(self.strength, precision)
        # Factorising the bordered matrix gives the determinant and the fit's height at once.
        bordered = np.block([[self.joint, right[:, None]], [right, np.array(1e300)]])
        root = np.linalg.cholesky(bordered)
        volume = d * np.linalg.slogdet(precision)[1] + p * np.linalg.slogdet(self.strength)[1]
        height = root[-1, :-1] @ root[-1, :-1]
        self.evidence = 0.5 * (height + volume) - np.log(root.diagonal()[:-1]).sum()

    def thinned_mean(self) -> FloatArray:
        """Narrow each column's prior by the chance that it matters, and solve again.

        That chance comes from the Savage-Dickey ratio of its prior and posterior densities at 0.
        """
        p, d = len(self.precision), len(self.strength)
        covariance = np.linalg.inv(self.joint)
        means = (covariance @ self.right).reshape(d, p).T
        blocks = np.einsum("ajbj->jab", covariance.reshape(d, p, d, p))
        distances = (means * np.linalg.solve(blocks, means[:, :, None])[:, :, 0]).sum(axis=1)
        volumes = np.linalg.slogdet(blocks)[1] + np.linalg.slogdet(self.strength)[1]
        chances = np.maximum(expit(0.5 * (distances + volumes) + np.log(_INCLUSION_ODDS)), 0.02)
        precision = self.precision * chances.mean() / np.sqrt(np.outer(chances, chances))
        joint = self.curvature + np.kron(self.strength, precision)
        return np.asarray(np.linalg.solve(joint, self.right))
