"""Refine directions by fitting an index model: features of y as a smooth function of B'x.

Each Gauss-Newton step is a Bayesian linear regression for B. Its prior is picked by marginal
likelihood and then thinned of the columns that the step finds no use for, so nothing is tuned.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.parallel import map_runs, side_by_side
from ordsdr.core.rules.centres import spread_rows
from ordsdr.core.rules.spline import SplineBasis

_N_COSINES = 8
_RUN_ROWS = 1024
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


class _Link(NamedTuple):
    """A spline of the directions' scores, whose outputs are whitened, and how well it fits.

    ``misfit`` is the log determinant of the residuals' covariance, and ``unexplained`` their least
    variance.
    """

    directions: FloatArray
    scores: FloatArray
    basis: SplineBasis
    coefficients: FloatArray
    residuals: FloatArray
    misfit: float
    unexplained: float


class IndexModel:
    """The fit of ``features`` on standardised ``rows``, from many directions down to few."""

    def __init__(self, rows: FloatArray, features: FloatArray, weights: FloatArray) -> None:
        self.rows, self.weights, self.roots = rows, weights, np.sqrt(weights)[:, None]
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
        link = min((self._link(own.T) for own in starts), key=lambda own: round(own.misfit, 6))
        for _ in range(n_steps):
            self.unexplained = link.unexplained
            link = self._link(self._step(*self._linearised(link)))
        return self._linearised(link)[0].T

    def _link(self, directions: FloatArray) -> _Link:
        """Fit the link for directions that are given as columns."""
        directions = directions / np.linalg.norm(directions, axis=0)
        variances, axes = np.linalg.eigh(directions.T @ self.covariance @ directions)
        directions = directions @ (axes / np.sqrt(np.maximum(variances, 1e-12))) @ axes.T
        scores, weights, n = self.rows @ directions, self.weights, self.weights.sum()
        d = directions.shape[1]

        # This link is never saved, so its centres may be rows.
        count = int(max(2, min(n / 3, 15 * d + 5)))
        basis = SplineBasis(spread_rows(scores / np.sqrt(d), count), np.sqrt(d), 3)
        parts = map_runs(lambda rows: (rows, basis.features(scores[rows])), len(scores), _RUN_ROWS)
        mean = sum(weights[rows] @ features for rows, features in parts) / n

        def products(part: tuple[slice, FloatArray]) -> FloatArray:
            rows, features = part
            features -= mean
            weighted = features * self.roots[rows]
            cross = weighted.T @ (self.features[rows] * self.roots[rows])
            return np.hstack([weighted.T @ weighted, cross])

        sums = np.sum(side_by_side(products, parts), axis=0)
        scatter, cross = sums[:, : len(mean)], sums[:, len(mean) :]
        (coefficients,) = basis.solve(scatter, cross, [0.3 * self.unexplained])
        residuals = self.features - np.vstack(
            side_by_side(lambda own: own[1] @ coefficients, parts)
        )
        noise = (residuals.T * weights) @ residuals / n
        spent = len(basis.centres) / 2 + directions.size / len(noise)
        levels, mixes = np.linalg.eigh(noise * n / max(n - spent, n / 4))
        whitener = mixes / np.sqrt(np.abs(levels) + 0.02 * levels.mean() + 1e-10)
        misfit, unexplained = np.log(np.abs(levels) + 1e-6).sum(), max(noise.diagonal().min(), 1e-4)
        whitened = coefficients @ whitener, residuals @ whitener
        return _Link(directions, scores, basis, *whitened, misfit, unexplained)

    def _linearised(self, link: _Link) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Rank the directions, and return them with what each row says about them.

        With G the link's gradients and r the residuals of a row, that is ``G'G`` and ``G'r``.
        """

        def of_rows(rows: slice) -> FloatArray:
            gradients = link.basis.cubic_gradients(link.scores[rows], link.coefficients)
            gradients *= self.roots[rows, None]
            both = np.concatenate([gradients, link.residuals[rows, :, None]], axis=2)
            return gradients.transpose(0, 2, 1) @ both

        said = np.concatenate(map_runs(of_rows, len(self.rows), _RUN_ROWS))
        products, pulls = said[:, :, :-1], said[:, :, -1]
        ranking = signed(np.linalg.eigh(products.sum(axis=0))[1].T[::-1]).T
        products = products.reshape(len(said), -1) @ _kron(ranking, ranking)
        return link.directions @ ranking, products.reshape(-1, *ranking.shape), pulls @ ranking

    def _step(self, directions: FloatArray, products: FloatArray, pulls: FloatArray) -> FloatArray:
        """Return the posterior mean of the directions in the linearised model."""
        p, d = directions.shape
        # The noise is largest where the link is steep, and this scale allows for it.
        noise = max((pulls**2).sum() / (np.einsum("naa->", products) + 1e-300), 1e-6)

        def information(rows: slice) -> FloatArray:
            own, blocks = self.rows[rows], np.empty((d, p, d, p))
            for a, b in combinations_with_replacement(range(d), 2):
                blocks[a, :, b] = blocks[b, :, a] = (own.T * products[rows, a, b]) @ own
            return blocks.reshape(d * p, d * p)

        curvature = np.sum(map_runs(information, len(pulls), _RUN_ROWS), axis=0) / noise
        curvature.flat[:: d * p + 1] += 1e-10 * curvature.diagonal().max()
        right = curvature @ directions.T.ravel()
        right += ((pulls * self.roots).T @ self.rows).ravel() / noise

        posteriors = (_Posterior(curvature, right, directions, prior) for prior in self.precisions)
        moved = max(posteriors, key=lambda posterior: posterior.evidence).thinned_mean()
        # A trace of the old directions keeps one that the response ignores from vanishing.
        return moved.reshape(d, p).T + 1e-4 * directions


def _kron(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the Kronecker product of square matrices, without the overhead of NumPy's."""
    return (a[:, None, :, None] * b[None, :, None, :]).reshape(len(a) * len(b), -1)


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
        self.joint = curvature + _kron(self.strength, precision)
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
        joint = self.curvature + _kron(self.strength, precision)
        return np.asarray(np.linalg.solve(joint, self.right))
