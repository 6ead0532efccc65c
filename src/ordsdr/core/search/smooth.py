"""Smooth fits of many columns, and the metric that they teach.

A smooth fit is made, and distances are then stretched along the directions in which it is steep;
this is repeated a few times. It is the recursive feature machine of Radhakrishnan, Beaglehole,
Pandit and Belkin (2024), a close relative of OPG, with a bounded number of centres.
"""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.rules.centres import evenly_spaced, synthetic_centres
from ordsdr.core.rules.matern import Matern, fit_matern
from ordsdr.core.search import constants
from ordsdr.core.search.response import Response


def _in_bandwidths(scores: FloatArray) -> tuple[float, FloatArray]:
    """Return the factor that measures scores in bandwidths, and them, in single precision."""
    scale = 1 / (constants.BANDWIDTH * np.sqrt(2 * scores.var(axis=0).sum()) + 1e-100)
    return scale, (scores * scale).astype(np.float32)


def smooth_rule(scores: FloatArray, response: Response, final: bool) -> tuple[float, Matern]:
    """Fit the Matern rule; it takes the scores times the factor that is returned with it."""
    scale, points = _in_bandwidths(scores)
    count = constants.FINAL_CENTRES if final else constants.SEARCH_CENTRES
    middle = points.mean(axis=0)
    centres = synthetic_centres(points - middle, count)
    rule = fit_matern(points, response.targets, response.weights, centres + middle)
    if response.is_classes:
        rule = replace(rule, shares=np.average(response.targets, axis=0, weights=response.counts))
    return scale, rule


def learn_metric(features: FloatArray, response: Response, diagonal: bool) -> FloatArray:
    """Return the matrix by which to multiply the features, or a factor for each if ``diagonal``."""
    rows, response = response.thinned(2 * constants.CURVE_ROWS)
    features, targets = features[rows], response.targets
    if response.is_classes and response.n_outputs == 2:
        targets = targets[:, 1:]
    stretch = np.ones(features.shape[1]) if diagonal else np.eye(features.shape[1])
    apply = np.multiply if diagonal else np.matmul
    for _ in range(constants.METRIC_ROUNDS - diagonal):
        points = _in_bandwidths(apply(features, stretch))[1]
        centres = evenly_spaced(points, constants.METRIC_CENTRES).astype(np.float64)
        rule = fit_matern(points, targets, response.weights, centres)
        slopes = apply(rule.gradients(evenly_spaced(points, 5 * len(centres))), stretch)
        # The root of the typical slope, and not the slope, keeps weak directions in play.
        if diagonal:
            stretch = (np.vecdot(slopes.T, slopes.T) + 1e-100) ** 0.3
        else:
            squares, axes = np.linalg.eigh(slopes.T @ slopes)
            stretch = (axes * (np.abs(squares) + 1e-12 * squares[-1] + 1e-100) ** 0.25) @ axes.T
        stretch /= stretch.max()
    return stretch
