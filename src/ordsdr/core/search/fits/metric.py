"""Directions from a learned metric, and a smooth rule in it."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import learn_metric, smooth_rule
from ordsdr.core.search.training import Training, remembered


@remembered
def metric_axes(training: Training, screen: Screen) -> FloatArray:
    """Return the learned metric as directions in the block, by how much the fit varies on each."""
    block = training.block(screen)
    stretch = learn_metric(block.rows, block.response)
    scores = evenly_spaced(block.rows, 2 * constants.CURVE_ROWS) @ stretch
    return signed(np.linalg.eigh(scores.T @ scores)[1].T[::-1] @ stretch)


def fit_metric(training: Training, own: Candidate) -> Model:
    """Fit the smooth rule to the leading axes of the metric."""
    block, axes = training.block(own.screen), metric_axes(training, own.screen)[: own.n_components]
    scale, rule = smooth_rule(block.rows @ axes.T, block.response, training.final)
    return Model(block.columns, axes * (scale * block.factors), rule)
