"""Test whether a further direction predicts the residuals of rows that it was not fitted to.

A moment method's directions are biased on skewed columns, so a further direction would really
improve on them. Only against the best k directions does an improvement show a further dimension.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations_with_replacement, islice

import numpy as np
from scipy.special import ndtr, ndtri

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import decompose
from ordsdr.inference.robust.observations import Observations
from ordsdr.inference.robust.regression import LeastSquares, curve_terms, standardized, term_degrees

_MOST_STEPS = 15
_NUDGE = 1e-5

# Whitened coordinates are clipped here before squaring, so that no outlier chooses a direction.
_CLIP = 2.5

MOST_NULLS = 10
"""Unless asked, no more are fitted: a surface in more scores is too coarse, and slow."""


def ridge_fit(terms: FloatArray, targets: FloatArray, train: IntArray) -> FloatArray:
    """Fit the training rows' targets, with a penalty of about one row, and predict all rows."""
    return terms @ LeastSquares(terms[train], ridge=0.3).coefficients(targets)


def agreement(rows: Observations, residuals: FloatArray, predictions: FloatArray) -> float:
    """Return the sum of the products over its standard error: at most standard normal by chance.

    The variance is the larger of two estimates. That from the products themselves allows for groups
    and unequal spread, but fails when a few rows carry the predictions. That from the pooled
    variance of the residuals then holds. It is doubled, since each pair of rows meets twice: either
    one helps to predict the other.
    """
    products = rows.by_unit(np.vecdot(residuals, predictions))
    pooled = rows.weights @ np.vecdot(predictions @ rows.covariance(residuals), predictions)
    variance = 2 * max(products @ products, pooled)
    return float(products.sum() / np.sqrt(variance)) if variance > 1e-12 else 0.0


class Linearization:
    """Least squares on all that a new surface and a small turn of the directions can change.

    ``slopes`` (n x q x k) holds the derivative of each fitted response in each score.
    """

    def __init__(
        self, surface: LeastSquares, z: FloatArray, slopes: FloatArray, roots: FloatArray
    ) -> None:
        # The part of a turn that is itself a function of the scores only changes the surface.
        z = surface.residuals(z * roots) / roots
        self.surface, self.z, self.slopes, self.roots = surface, z, slopes, roots
        k, m = slopes.shape[2], z.shape[1]
        products, blocks = slopes.mT @ slopes, np.empty((k, m, k, m))
        for a, b in combinations_with_replacement(range(k), 2):
            blocks[a, :, b] = blocks[b, :, a] = (z.T * products[:, a, b]) @ z
        self._curvature = blocks.reshape(k * m, k * m) + np.eye(k * m)  # with a ridge of one row

    def take(self, rows: IntArray) -> "Linearization":
        surface = LeastSquares(self.surface.terms[rows])
        return Linearization(surface, self.z[rows], self.slopes[rows], self.roots[rows])

    def turn(self, targets: FloatArray) -> FloatArray:
        """Return the change of the directions (m x k) that best reproduces ``targets`` (n x q)."""
        gradient = np.einsum("iq,iqk->ki", self.surface.residuals(targets), self.slopes) @ self.z
        return np.linalg.solve(self._curvature, gradient.ravel()).reshape(gradient.shape).T

    def residuals(self, targets: FloatArray) -> FloatArray:
        """Remove the two parts in turn; they are nearly uncorrelated, so a few rounds suffice."""
        for _ in range(3):
            targets = targets - np.vecdot(self.slopes, (self.z @ self.turn(targets))[:, None])
        return self.surface.residuals(targets)


class NullModel:
    """The response as a smooth function of the scores on some ``directions`` (m x k)."""

    def __init__(self, rows: Observations, directions: FloatArray, degree: int = 2) -> None:
        self.degree = degree
        self.rows, raw = rows, rows.coordinates @ directions
        self.scores = standardized(raw)
        self.directions = directions * (self.scores.std(axis=0) / raw.std(axis=0))
        self._degrees = term_degrees(directions.shape[1], degree, rows.most_terms)
        self.terms = curve_terms(self.scores, self._degrees)
        self.surface = LeastSquares(rows.regressors(self.terms))
        self.residuals = self.surface.residuals(rows.response)
        self.loss = float(np.vdot(self.residuals, self.residuals))

    @cached_property
    def linearization(self) -> Linearization:
        """The fits that lie near this one."""
        coefficients, k = self.surface.coefficients(self.rows.response), self.scores.shape[1]
        slopes = np.empty((*self.residuals.shape, k))
        for j, nudge in enumerate(_NUDGE * np.eye(k)):
            moving = self._degrees[:, j] > 0
            own = np.tile(moving, len(coefficients) // len(moving))  # in every stratum
            nudged = self.rows.regressors(curve_terms(self.scores + nudge, self._degrees[moving]))
            slopes[..., j] = (nudged - self.surface.terms[:, own]) @ coefficients[own] / _NUDGE
        return Linearization(self.surface, self.rows.coordinates, slopes, self.rows.roots)

    def refined(self) -> "NullModel":
        """Take Gauss-Newton steps until they gain little beside what noise alone would give."""
        model = self
        for _ in range(_MOST_STEPS):
            turn = model.linearization.turn(model.residuals)
            moved = [model.directions + turn / 3**i for i in range(4)]
            tries = (NullModel(self.rows, directions, self.degree) for directions in moved)
            better = next((each for each in tries if each.loss < model.loss), model)
            noise = np.sqrt(turn.size) * self.rows.covariance(model.residuals).diagonal().mean()
            if model.loss - better.loss < noise / 2:
                return better
            model = better
        return model


def fit_null_model(rows: Observations, start: FloatArray) -> NullModel:
    """Fit a cubic surface first: from a poor start, a wavy one would stop in a local minimum."""
    rough = NullModel(rows, start, 3)
    for _ in range(1 if rows.sample.survival is None else 2):  # Cox's weights follow the fit
        rough = NullModel(rows.given(rough.terms), rough.directions, 3).refined()
    return NullModel(rows.given(rough.terms), rough.directions, rows.degree).refined()


def null_tests(rows: Observations) -> Iterator[tuple[float, float]]:
    """Yield the statistic and the p-value of dimension 0, 1, ..., for as long as one is asked for.

    Each null is tested against a trend and against a bend, and the better of the two directions
    joins the next null.
    """
    m, bend = rows.coordinates.shape[1], False
    model = NullModel(rows, np.zeros((m, 0)))
    for k in range(m):
        if k:
            further = _further_direction(model, bend, slice(None), model.residuals)
            model = fit_null_model(model.rows, np.column_stack([model.directions, further]))
        # Refitted to the training rows alone, the null leaves them no trace of the held-out rows.
        unseen = [
            model.linearization.take(train).residuals(model.residuals[train])
            for train, _ in rows.splits
        ]
        statistic, bend = max((_statistic(model, bend, unseen), bend) for bend in (False, True))
        yield statistic, min(2 * float(ndtr(-statistic)), 1.0)


def _coordinates(model: NullModel, bend: bool) -> FloatArray:
    z = model.rows.coordinates
    return z.clip(-_CLIP, _CLIP) if bend else z


def _further_direction(
    model: NullModel, bend: bool, train: IntArray | slice, residuals: FloatArray
) -> FloatArray:
    """Find the direction, outside the model's, along which the residuals trend or bend most."""
    z, residuals = _coordinates(model, bend)[train], model.rows.regressors(residuals, train)
    factor = np.hstack([(z.T * each) @ z for each in residuals.T]) if bend else z.T @ residuals
    others = np.linalg.qr(model.directions, "complete")[0][:, model.directions.shape[1] :]
    return others @ decompose(others.T @ (factor @ factor.T) @ others).vectors[0]


def _statistic(model: NullModel, bend: bool, unseen: list[FloatArray]) -> float:
    """Learn a further direction and its effect on training rows, and judge them on the rest."""
    rows, k = model.rows, model.directions.shape[1]
    # The terms of a bend are the new score, its square, and its product with each old score.
    degrees = np.array([[1] + [0] * k])
    if bend:
        degrees = np.column_stack([[1, 2] + [1] * k, np.eye(k + 2, k, -2, dtype=np.intp)])
    predictions = np.zeros_like(model.residuals)
    for (train, held_out), residuals in zip(rows.splits, unseen, strict=True):
        score = _coordinates(model, bend) @ _further_direction(model, bend, train, residuals)
        scores = np.column_stack([standardized(score), model.scores])
        terms = model.surface.residuals(rows.regressors(curve_terms(scores, degrees)))
        predictions[held_out] = ridge_fit(terms, residuals, train)[held_out]
    return agreement(rows, model.residuals, model.linearization.residuals(predictions))


def best_index(rows: Observations) -> FloatArray:
    """Return the scores (n x 1) along the one direction that fits the response best."""
    empty = NullModel(rows, np.zeros((rows.coordinates.shape[1], 0)))
    start = _further_direction(empty, False, slice(None), empty.residuals)
    if not rows_are_plentiful(rows.n_informative, len(start)):
        # Turned to suit a curve, it would fit the noise, and credit that to each of its columns.
        return standardized(rows.coordinates @ start[:, None])
    return fit_null_model(rows, start[:, None]).scores


def rank_tests(
    rows: Observations, fold_scores: Callable[[IntArray], FloatArray], n_ranks: int, level: float
) -> Iterator[tuple[float, float, float]]:
    """Yield each rank's statistic, the value that it must pass, and its p-value.

    ``fold_scores(train)`` refits to the training rows, and returns the ranked scores of all rows.
    A second direction can also help by mending a biased first one. So beside k ranks that passed,
    a further one passes only if the test of dimension rejects "k suffice".
    """
    folds = [standardized(fold_scores(train)) for train, _ in rows.splits]
    passed: list[int] = []
    nulls, tries = islice(null_tests(rows), MOST_NULLS), 0
    next(nulls)  # the first rank to pass needs no test of dimension
    p_dimension, known = 0.0, _predictions(rows, folds, [])
    means = rows.regressors(np.ones((len(known), 1)))
    explained = LeastSquares(means)
    for rank in range(n_ranks):
        predictions = _predictions(rows, folds, [*passed, rank])
        residuals, news = map(explained.residuals, (rows.response, predictions - known))
        statistic = agreement(rows, residuals, news)
        # Tries for one place share the level: 4/5 to the first, and 1/5 among all the others.
        tries += 1
        share = 0.8 if tries == 1 else 0.2 / (tries * (tries - 1))
        p_value = max(min(float(ndtr(-statistic)) / share, 1.0), p_dimension)
        yield statistic, -float(ndtri(level * share)), p_value
        if p_value <= level and rank + 1 < n_ranks:
            explained = LeastSquares(np.hstack([means, predictions]))
            passed, tries, known = [*passed, rank], 0, predictions
            p_dimension = next(nulls, (0.0, 0.0))[1]


def _predictions(rows: Observations, folds: list[FloatArray], ranks: list[int]) -> FloatArray:
    """Predict each fold's held-out responses from its scores of these ranks, where it has them."""
    predictions = np.empty_like(rows.response)
    for (train, held_out), scores in zip(rows.splits, folds, strict=True):
        own = scores[:, [rank for rank in ranks if rank < scores.shape[1]]]
        terms = rows.regressors(curve_terms(own, term_degrees(own.shape[1], 3, rows.most_terms)))
        predictions[held_out] = ridge_fit(terms, rows.response[train], train)[held_out]
    return predictions
