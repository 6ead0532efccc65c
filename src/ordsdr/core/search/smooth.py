"""Smooth fits of many columns, and the metric that they teach.

A smooth fit is made, and distances are then stretched along the directions in which it is steep;
this is repeated a few times. It is the recursive feature machine of Radhakrishnan, Beaglehole,
Pandit and Belkin (2024), a close relative of OPG, with a bounded number of centres.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.rules.affine import Affine, least_squares_path, logistic_path
from ordsdr.core.rules.centres import evenly_spaced, synthetic_centres
from ordsdr.core.rules.matern import Matern, fit_matern
from ordsdr.core.search import constants
from ordsdr.core.search.response import Response


def affine_rules(
    features: FloatArray, response: Response, penalties: Sequence[float]
) -> Iterator[Affine]:
    """Yield logistic or ridge regression at each penalty."""
    if response.numbers is None:
        return logistic_path(features, response.codes, response.weights, penalties)
    return least_squares_path(features, response.numbers, response.weights, penalties)


def n_centres(n_scores: int, final: bool) -> int:
    """Return how many centres a radial rule gets, in a fold or in the final fit."""
    count = min(constants.CENTRES_A_SCORE * n_scores, constants.SEARCH_CENTRES)
    return count * (constants.FINAL_FACTOR if final else 1)


def _in_bandwidths(scores: FloatArray) -> tuple[float, FloatArray]:
    """Return the factor that measures scores in bandwidths, and them, in single precision."""
    scale = 1 / (constants.BANDWIDTH * np.sqrt(2 * scores.var(axis=0).sum()) + 1e-100)
    return scale, (scores * scale).astype(np.float32)


def smooth_rule(scores: FloatArray, response: Response, final: bool) -> tuple[float, Matern]:
    """Fit the Matern rule; it takes the scores times the factor that is returned with it."""
    scale, points = _in_bandwidths(scores)
    count = min(n_centres(scores.shape[1], final), len(scores))
    middle = points.mean(axis=0)
    centres = synthetic_centres(points - middle, count)
    rule = fit_matern(points, response.targets, response.weights, centres + middle)
    if response.is_classes:
        rule = replace(rule, shares=np.average(response.targets, axis=0, weights=response.counts))
    return scale, rule


def _slopes(points: FloatArray, response: Response) -> FloatArray:
    """Return the gradients of a quick smooth fit: one row for each output and some rows."""
    points, targets = _in_bandwidths(points)[1], response.targets
    if response.is_classes and response.n_outputs == 2:
        targets = targets[:, 1:]
    centres = evenly_spaced(points, constants.METRIC_CENTRES * response.effort).astype(np.float64)
    rule = fit_matern(points, targets, response.weights, centres)
    return rule.gradients(evenly_spaced(points, 5 * len(centres)))


def learn_metric(features: FloatArray, response: Response) -> FloatArray:
    """Return the matrix by which to multiply the features."""
    rows, response = response.thinned(2 * constants.CURVE_ROWS)
    features, stretch = features[rows], np.eye(features.shape[1])
    for _ in range(constants.METRIC_ROUNDS + response.effort - 1):
        slopes = _slopes(features @ stretch, response) @ stretch
        squares, axes = np.linalg.eigh(slopes.T @ slopes)
        # A root of the typical slope, and not the slope, keeps weak directions in play.
        stretch = (axes * (np.abs(squares) + 1e-12 * squares[-1] + 1e-100) ** (1 / 3)) @ axes.T
        stretch /= stretch.max()
    return stretch


def learn_scales(features: FloatArray, response: Response, sources: IntArray) -> FloatArray:
    """Return a factor for each feature; those made from one of the ``sources`` rise together.

    These are far fewer numbers than a whole metric, so they can take one more round.
    """
    rows, response = response.thinned(2 * constants.CURVE_ROWS)
    features, stretch = features[rows], np.ones(features.shape[1])
    for _ in range(constants.METRIC_ROUNDS + 1):
        squares = np.square(_slopes(features * stretch, response) * stretch).sum(axis=0) + 1e-100
        typical = np.bincount(sources, squares)[sources] / np.bincount(sources)[sources]
        stretch = squares**0.15 * typical**0.25
        stretch /= stretch.max()
    return stretch
