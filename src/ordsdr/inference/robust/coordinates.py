"""Test whether some columns add anything: do their residuals and those of y vary together?

Both are regressed on the other columns. The test is then biased only by the product of the two
regressions' errors (Shah and Peters, 2020), so it is enough that either one is about right.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.special import ndtri

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.memory import require_memory
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest, ChiSquareWeights, product_weights
from ordsdr.inference.robust.dimension import best_index
from ordsdr.inference.robust.observations import Observations, column_basis
from ordsdr.inference.robust.regression import (
    DeletableRegression,
    curve_terms,
    standardized,
    term_degrees,
)

# The regressions have powers and products of this many columns.
_CURVED_COLUMNS = 6
# A column's own curve has up to this degree, and each term must save this much deviance.
_FINEST, _PRICE = 32, 3


def has_rows_for(n_rows: int, n_columns: int) -> bool:
    """Say whether the regressions leave enough residual variation to test."""
    return n_rows >= 1.5 * n_columns + 2


class RobustColumnTests:
    """The sum of the tests in each stratum."""

    title = "of trends and bends in the residuals"

    def __init__(self, strata: list[Observations]) -> None:
        n_numbers = sum(len(rows.strata) * (8 * rows.sample.X.shape[1] + 300) for rows in strata)
        require_memory(n_numbers, "Testing the columns", "Use a sample of the rows.")
        self._strata = [_StratumTests(rows) for rows in strata]

    def test(self, columns: IntArray) -> ChiSquareTest:
        return sum((each.test(columns) for each in self._strata), ChiSquareTest(0.0, 0))

    def drop(self, columns: IntArray) -> None:
        for each in self._strata:
            each.drop(columns)


class _StratumTests:
    """Regresses on the other columns' normal scores, and on curves in a few summaries of them."""

    def __init__(self, rows: Observations) -> None:
        X, weights = np.asarray(rows.sample.X, dtype=np.float64), rows.weights
        self.rows, p = rows, X.shape[1]
        self._raw = np.asfortranarray(_z_scores(X, weights))
        ranks = np.array([_ranks(x, weights) for x in X.T]).T
        self._normal = _z_scores(ndtri(ranks), weights)
        self._is_binary = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
        self._degree = rows.degree // 2 + 1
        self._most_terms = int(rows.most_terms * (1 - p / len(X)))
        self._index = best_index(rows)
        self._squared_length = np.vecdot(self._raw, self._raw)

        # After the intercept, term j + 1 uses column j alone.
        ones, uses = np.ones((len(X), 1)), np.eye(p + 1, p, -1, dtype=bool)
        self._linear = DeletableRegression(rows.regressors(np.hstack([ones, self._raw])), uses)
        curves, curve_uses = self._curves(ranks)
        terms = rows.regressors(np.hstack([ones, self._normal, curves]))
        self._curved = DeletableRegression(terms, np.vstack([uses, curve_uses]))
        # The share of each unit's noise that an average term absorbs.
        sums = rows.by_unit(terms) / np.sqrt(rows.by_unit(ones))
        self._leverage = np.vecdot(sums @ self._curved.inverse, sums) / terms.shape[1]

    def _curves(self, ranks: FloatArray) -> tuple[FloatArray, NDArray[np.bool_]]:
        """Return curves in the columns that are most related to y on their own, and their uses.

        They share some powers and products. One that y follows in a wavy line also gets a finer
        curve: what both regressions missed of it would be credited to any column that echoes it.
        """
        rows, p = self.rows, ranks.shape[1]
        finest = min(_FINEST, self._most_terms)
        gains = np.array([_gains(rows, _in_ranks(own, finest)) for own in ranks.T]).round(6)
        count = min(_CURVED_COLUMNS, self._most_terms // 3)
        leading = np.argsort(-gains[:, 1:].max(axis=1, initial=-np.inf), kind="stable")[:count]
        scores = standardized(self._raw[:, leading])
        degrees = term_degrees(len(leading), self._degree, self._most_terms)[1:]
        uses = np.zeros((len(degrees), p), dtype=bool)
        uses[:, leading] = degrees > 0
        curves, all_uses = [curve_terms(scores, degrees)], [uses]
        room, powers = 2 * self._most_terms - len(degrees), np.arange(degrees.max(initial=0) + 1)
        for j, score in zip(leading, scores.T, strict=True):
            # Twice what y alone asks for: an echo may be sharper than y.
            degree = min(2 * int(gains[j].argmax()), finest, room)
            coarse = _gains(rows, curve_terms(score[:, None], powers[:, None]))
            if degree > 4 and gains[j].max() > coarse.max():
                curves.append(_in_ranks(ranks[:, j], degree)[:, 1:])
                all_uses.append(np.tile(np.arange(p) == j, (degree, 1)))
                room -= degree
        return np.hstack(curves), np.vstack(all_uses)

    def drop(self, columns: IntArray) -> None:
        self._index = self._index_without(self._linear.own_parts(columns))
        self._linear.drop(columns)
        self._curved.drop(columns)
        self._squared_length = self._squared_length_without(columns)

    def _index_without(self, own_parts: FloatArray) -> FloatArray:
        """Return the nearest index that the other columns can form."""
        roots, basis = self.rows.roots, column_basis(own_parts)
        return self._index - basis @ (basis.T @ (self._index * roots)) / roots

    def _squared_length_without(self, columns: IntArray) -> FloatArray:
        own = self._raw[:, columns]
        return np.maximum(self._squared_length - np.vecdot(own, own), 0.0)

    def _summaries(self, index: FloatArray, columns: IntArray) -> FloatArray:
        """Return curves in the best index of the other columns, and in their overall size.

        With heavy tails the columns tend to be large together, so that size predicts any square.
        """
        degree = max(1, min(self._most_terms // 2, self._degree))
        size = np.log1p(self._squared_length_without(columns))[:, None]
        curve = curve_terms(standardized(index), np.arange(1, degree + 1)[:, None])
        return np.hstack([curve, size, size**2])

    def test(self, columns: IntArray) -> ChiSquareTest:
        rows, roots, columns = self.rows, self.rows.roots, np.sort(columns)
        own_parts = self._linear.own_parts(columns)
        # Columns that the others determine are left out.
        is_free = np.vecdot(own_parts.T, own_parts.T) > 1e-10 * len(own_parts)
        if not is_free.any():
            return ChiSquareTest(0.0, 0)

        tested = columns[is_free]
        scores = self._normal[:, tested]
        own_terms = self._curved.own_parts(columns)
        trends = own_terms[:, : len(columns)][:, is_free]
        # A symmetric effect shows in the square, less that of what the other columns predict.
        bends = (scores**2 - (scores - trends / roots) ** 2)[:, ~self._is_binary[tested]]
        summaries = self._summaries(self._index_without(own_parts), columns)
        response = rows.response
        if rows.sample.survival is not None:
            # Where the other columns raise the risk, longer follow-up would show more of it.
            response = rows.given(np.hstack([np.ones_like(roots), summaries])).martingale_residuals
        targets = np.hstack([response, bends * roots, summaries * roots])
        cuts = np.cumsum([rows.response.shape[1], bends.shape[1]])
        response, bends, summaries = np.split(self._curved.residuals(targets, columns), cuts, 1)
        summaries = column_basis(summaries)
        response, effects = (
            column_basis(each - (each.T @ summaries @ summaries.T).T)
            for each in (response, np.hstack([trends, bends]))
        )
        # The tested columns' own terms are in neither regression.
        own = rows.by_unit(column_basis(own_terms)) / np.sqrt(rows.by_unit(np.ones_like(roots)))
        leverage = np.maximum(self._leverage * self._curved.n_terms - np.vecdot(own, own), 0)
        leverage += summaries.shape[1] / rows.n_units
        return _covariance_test(rows, response, effects, leverage)


def _ranks(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the share of the weight that lies below each value, with half of its ties."""
    codes = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    return ((totals.cumsum() - totals / 2) / totals.sum())[codes]


def _in_ranks(ranks: FloatArray, degree: int) -> FloatArray:
    return np.asarray(legvander(2 * ranks - 1, degree), dtype=np.float64)


def _gains(rows: Observations, terms: FloatArray) -> FloatArray:
    """Say what the first 1, 2, ... terms save of the deviance of y, less their price."""
    terms, (n, q), count = terms * rows.roots, rows.response.shape, terms.shape[1]
    root = np.linalg.cholesky(terms.T @ terms + 1e-6 * n * np.eye(count))
    explained = np.cumsum(np.linalg.solve(root, terms.T @ rows.response) ** 2, axis=0).sum(axis=1)
    left = 1 - explained / max(np.sum(rows.response**2), 1e-300)
    return -q * (n * np.log(np.maximum(left, 1e-12)) + _PRICE * np.arange(count))


def _z_scores(X: FloatArray, weights: FloatArray) -> FloatArray:
    centred = X - X[0]  # so that a constant column becomes exactly 0
    centred -= weights @ centred / len(X)
    sd = np.sqrt(weights @ centred**2 / len(X))
    return centred / np.where(sd > 0, sd, 1.0)


def _covariance_test(
    rows: Observations, response: FloatArray, effects: FloatArray, leverage: FloatArray
) -> ChiSquareTest:
    """Test that two sets of orthonormal residuals are uncorrelated.

    As in :func:`agreement`, the null distribution is the more cautious of two. Residuals are
    smaller than the noise, by the share ``leverage`` of each unit.
    """
    n, df = len(response), response.shape[1] * effects.shape[1]
    free_share = 1 - leverage.mean()
    if df == 0 or free_share <= 0:
        return ChiSquareTest(0.0, df)
    left, right = response * np.sqrt(n), effects
    statistic = free_share * np.sum((left.T @ right) ** 2)
    scale = rows.weights @ np.vecdot(effects, effects) / effects.shape[1]
    pooled = ChiSquareTest(statistic, df, ChiSquareWeights(df, df).scaled(scale))
    if rows.groups is not None:
        left = rows.by_unit((left[:, :, None] * right[:, None]).reshape(n, df))
        right = np.ones((len(left), 1))
    left *= np.sqrt(free_share / np.maximum(1 - leverage, free_share / 10))[:, None]
    weights = product_weights(left, right, np.full(len(left), 1 / len(left))).scaled(len(left))
    return max(pooled, replace(pooled, weights=weights), key=lambda each: each.p_value)
