"""The records of the tuned fits in a model file; ``schema`` explains the notation."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.calibration import Calibration
from ordsdr.core.rules.ensemble import Ensemble, Term
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.network import Network, Prototypes
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.rules.spline import Spline, SplineBasis
from ordsdr.core.search.tuned import Tuned
from ordsdr.io.model.schema import Record


def _with_lifts(means: FloatArray, roots: FloatArray, lifts: FloatArray) -> Ensemble:
    """Format 1 added ``lifts`` to a normal rule's log-likelihoods, once for each score."""
    term, ones = Term(np.eye(means.shape[1]), GaussianRule(means, roots), 1.0), np.ones(len(means))
    return Ensemble((term,), lifts * means.shape[1], ones, -np.inf * ones)


TUNED_RECORDS = {
    "tuned": Record(
        Tuned,
        {
            "components": "float[r,p]",
            "mean": "float[p]",
            "sd": "float[p]",
            "ranking": "ranking",
            "rule": "ensemble|gaussian_rule|spline",
            "calibration": "calibration|none",
            "results": "table",
            "chosen": "int",
            "loss": "float",
            "chance_loss": "float",
            "has_signal": "bool",
            "importances": "float[u]|none",
            "response": "str|none",
            "linear_loss": "float",
            "auc": "float",
            "linear_auc": "float",
        },
    ),
    "ensemble": Record(
        Ensemble,
        {"terms": "tuple of term", "offset": "float[o]", "scale": "float[o]", "least": "float[o]"},
    ),
    "term": Record(
        Term,
        {
            "inputs": "float[r,_]",
            "rule": "affine|normal_rule|matern|network|prototypes|ramps|spline",
            "weight": "float",
        },
    ),
    "affine": Record(Affine, {"intercept": "float[o]", "coefficients": "float[_,o]|none"}),
    "normal_rule": Record(GaussianRule, {"means": "float[H,_]", "roots": "float[_,_,_]"}),
    "gaussian_rule": Record(
        Ensemble,
        {"means": "float[H,r]", "roots": "float[_,r,r]", "lifts": "float[H]"},
        upgrade=_with_lifts,
    ),
    "matern": Record(
        Matern,
        {
            "centres": "float[_,_]",
            "coefficients": "float[_,o]",
            "intercept": "float[o]",
            "shares": "float[o]|none",
        },
    ),
    "network": Record(Network, {"hidden": "float[_,_]", "output": "float[o,_]"}),
    "prototypes": Record(Prototypes, {"hidden": "float[_,_]", "output": "float[o,_]"}),
    "ramps": Record(
        Ramps,
        {
            "sources": "int[_]",
            "lower": "float[_]",
            "upper": "float[_]",
            "heights": "float[_]",
            "rule": "affine|matern",
        },
    ),
    "spline": Record(
        Spline, {"basis": "spline_basis", "coefficients": "float[_,o]", "intercept": "float[o]"}
    ),
    "spline_basis": Record(
        SplineBasis, {"centres": "float[_,_]", "scale": "float", "power": "int"}
    ),
    "calibration": Record(
        Calibration,
        {"priors": "float[H]", "sharpness": "float", "floor": "float", "offsets": "float[H]|float"},
        attributes={"sharpness": "inverse_temperature"},
    ),
}
