"""Rules of the screened columns as they are: logistic, additive, and smooth in their ramps."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import affine_rules, learn_scales, smooth_rule
from ordsdr.core.search.training import Training, remembered


@remembered
def _ramps(training: Training, screen: Screen) -> tuple[Ramps, FloatArray]:
    rows = training.block(screen).rows
    count = np.clip(constants.ALL_RAMPS // rows.shape[1], 2, constants.RAMPS)
    ramps = Ramps.spanning(rows, count)
    return ramps, ramps.features(rows)


@remembered
def _path(training: Training, screen: Screen, additive: bool) -> dict[float, Affine]:
    block, penalties = training.block(screen), constants.LOGISTIC_PENALTIES
    features = _ramps(training, screen)[1] if additive else block.rows
    return dict(zip(penalties, affine_rules(features, block.response, penalties), strict=True))


def fit_columns(training: Training, own: Candidate) -> Model:
    """Fit a rule to every column that passes the screen."""
    block = training.block(own.screen)
    if own.rule == "logistic":
        line = _path(training, own.screen, False)[own.penalty]
        assert line.coefficients is not None
        return Model(block.columns, line.coefficients.T * block.factors, Affine(line.intercept))
    ramps, features = _ramps(training, own.screen)
    if own.rule == "additive":
        ramps = replace(ramps, rule=_path(training, own.screen, True)[own.penalty])
    else:
        stretch = learn_scales(features, block.response, ramps.sources)
        scale, rule = smooth_rule(features * stretch, block.response, training.final)
        ramps = replace(ramps, heights=ramps.heights * stretch * scale, rule=rule)
    return Model(block.columns, np.diag(block.factors), ramps)
