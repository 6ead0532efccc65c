"""The records of the tuned fits in a model file; ``schema`` explains the notation."""

from ordsdr.core.rules.calibration import Calibration
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import Spline, SplineBasis
from ordsdr.core.search.tuned import Tuned
from ordsdr.io.model.schema import Record

TUNED_RECORDS = {
    "tuned": Record(
        Tuned,
        {
            "components": "float[r,p]",
            "mean": "float[p]",
            "sd": "float[p]",
            "ranking": "ranking",
            "rule": "gaussian_rule|spline",
            "calibration": "calibration|none",
            "results": "table",
            "chosen": "int",
            "loss": "float",
            "chance_loss": "float",
            "has_signal": "bool",
        },
    ),
    "gaussian_rule": Record(
        GaussianRule, {"means": "float[H,r]", "roots": "float[_,r,r]", "lifts": "float[H]"}
    ),
    "spline": Record(
        Spline, {"basis": "spline_basis", "coefficients": "float[_,o]", "intercept": "float[o]"}
    ),
    "spline_basis": Record(
        SplineBasis, {"centres": "float[_,r]", "scale": "float", "power": "int"}
    ),
    "calibration": Record(
        Calibration, {"priors": "float[H]", "sharpness": "float", "floor": "float"}
    ),
}
