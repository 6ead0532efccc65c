"""The records of a preparation in a model file; ``schema`` explains the notation.

Here u counts the user's columns, and q those of them that are numeric.
"""

from ordsdr.io.model.schema import Record
from ordsdr.preparation import Options, Preparation, Preparer
from ordsdr.preparation.reading.columns import Layout
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.counts import LogCounts
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.normal_scores import NormalScores

_OPTIONS = {"skew": "str", "counts": "str|none", "adjust": "any", "keep": "any", "weighting": "str"}

PREPARATION_RECORDS = {
    "preparer": Record(Preparer, _OPTIONS),  # unfitted, as the parameter of a tuned fit
    "options": Record(Options, _OPTIONS),
    "preparation": Record(
        Preparation,
        {
            "layout": "layout",
            "options": "options",
            "limits": "limits",
            "kept": "int[_]",
            "filled": "int[_]",
            "marked": "int[_]",
            "codings": "tuple of level_coding|date_coding",
            "log_counts": "log_counts|none",
            "normal_scores": "normal_scores|none",
            "adjustment": "adjustment|none",
        },
    ),
    "layout": Record(
        Layout,
        {
            "names": "label[u]|none",
            "kinds": "int[u]",
            "is_identifier": "bool[u]",
            "is_sparse": "bool",
        },
    ),
    "limits": Record(
        Limits, dict.fromkeys(("lower", "upper", "low", "high", "fill", "floor"), "float[q]")
    ),
    "level_coding": Record(
        LevelCoding,
        {"source": "int", "levels": "label[_]", "table": "float[_,_]", "suffixes": "label[_]"},
    ),
    "date_coding": Record(
        DateCoding,
        {
            "source": "int",
            "first": "float",
            "middle": "float",
            "last": "float",
            "periods": "float[_]",
            "marks_gaps": "bool",
        },
    ),
    "log_counts": Record(
        LogCounts, {"columns": "int[_]", "rare": "int[_]", "size": "float", "centred": "bool"}
    ),
    "normal_scores": Record(
        NormalScores, {"columns": "int[N]", "knots": "float[K,N]", "scores": "float[K,N]"}
    ),
    "adjustment": Record(
        Adjustment,
        {
            "covariates": "int[C]",
            "kept": "int[A]",
            "centre": "float[C]",
            "coefficients": "float[C,A]",
            "fill": "float[A]",
        },
    ),
}
