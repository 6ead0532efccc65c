"""Smooth fits of many scores, which the families and the screens share."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.rules.centres import evenly_spaced, synthetic_centres
from ordsdr.core.rules.matern import Matern, Prior, warped
from ordsdr.core.search.response import Response


def n_centres(n_scores: int, final: bool) -> int:
    """Return how many centres a radial rule gets; one final fit can afford more than the folds."""
    return min(40 * n_scores, 200) * (4 if final else 1)


def _in_bandwidths(scores: FloatArray) -> tuple[float, FloatArray]:
    """Return the factor that measures scores in bandwidths, and them, in single precision.

    The bandwidth is the scores' root mean squared distance from their mean.
    """
    scale = 1 / (np.sqrt(scores.var(axis=0).sum()) + 1e-100)
    return scale, (scores * scale).astype(np.float32)


def fit_process(prior: Prior, scores: FloatArray, response: Response, count: int) -> Matern:
    """Fit numbers, or the classes' indicators, on ``count`` synthetic centres."""
    points = warped(scores, prior.warp)
    middle = points.mean(axis=0)
    centres = synthetic_centres(points - middle, count) + middle
    rule = prior.fit(scores, response.targets, response.weights, centres)
    return replace(rule, shares=response.shares @ response.targets) if response.is_classes else rule


def smooth_rule(scores: FloatArray, response: Response, final: bool) -> tuple[float, Matern]:
    """Fit the usual process; it takes the scores times the factor that is returned with it."""
    scale, points = _in_bandwidths(scores)
    count = min(n_centres(scores.shape[1], final), len(scores))
    return scale, fit_process(Prior(), points, response, count)


def smooth_slopes(points: FloatArray, response: Response) -> FloatArray:
    """Return the gradients of a quick smooth fit: one row for each output and some rows."""
    points = _in_bandwidths(points)[1]
    centres = evenly_spaced(points, 100 * response.effort).astype(np.float64)
    rule = Prior().fit(points, response.contrasts, response.weights, centres)
    return rule.gradients(evenly_spaced(points, 5 * len(centres)))


def learn_scales(features: FloatArray, response: Response, sources: IntArray) -> FloatArray:
    """Stretch each feature by a smooth fit's slope along it; those of one source rise together."""
    rows, response = response.thinned(10_000)
    features, stretch = features[rows], np.ones(features.shape[1])
    for _ in range(3):
        slopes = smooth_slopes(features * stretch, response) * stretch
        squares = np.square(slopes).sum(axis=0) + 1e-100
        typical = np.bincount(sources, squares)[sources] / np.bincount(sources)[sources]
        stretch = squares**0.15 * typical**0.25
        stretch /= stretch.max()
    return stretch
