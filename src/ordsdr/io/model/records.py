"""The records that a model file can hold; ``schema`` explains the notation."""

from ordsdr.core.data.slicing import Slicing
from ordsdr.core.methods.penalized.kernel_sir import KernelMap, KernelScores
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.selection.dimension import DimensionChoice
from ordsdr.estimators.base.ranked import Fit
from ordsdr.io.model.preparation_records import PREPARATION_RECORDS
from ordsdr.io.model.schema import Record
from ordsdr.io.model.tuned_records import TUNED_RECORDS
from ordsdr.io.model.withholding import Abridged
from ordsdr.registry import METHODS

ESTIMATORS = frozenset({*METHODS.values(), "PartialSIR", "PartialSAVE", "CustomReduction"})

RECORDS = {
    "fit": Record(
        Fit,
        {
            "result": "reduction|abridged|kernel_scores",
            "n_components": "int",
            "order": "order",
            "choice": "dimension_choice|none",
            "details": "details",
        },
    ),
    "reduction": Record(
        Reduction,
        {
            "directions": "float[s,p]",
            "ranking": "ranking",
            "mean": "float[p]",
            "sd": "float[p]",
            "shrinkage": "float",
            "pre_reduced": "bool",
        },
    ),
    "abridged": Record(
        Abridged, {"held": "reduction", "held_rank": "int[s]", "n_kept": "int", "has_means": "bool"}
    ),
    "ranking": Record(
        Ranking,
        {
            "scores": "float[r]",
            "eigen_rank": "int[r]",
            "projected": "projected_moments",
            "slicing": "slicing",
            "weighting": "str",
        },
    ),
    "projected_moments": Record(
        ProjectedMoments,
        {
            "counts": "float[H]",
            "means": "float[H,r]",
            "variances": "float[H,r]",
            "eigenvalues": "float[r]",
            "n_features": "int",
            "shrunk_within": "float[r]|none",
            "spread_ratio": "float[r]|none",
        },
    ),
    "slicing": Record(
        Slicing, {"labels": "label[H]|none", "edges": "float[_]|none", "groups": "int[H]|none"}
    ),
    "dimension_choice": Record(
        DimensionChoice,
        {"n_components": "int", "order": "order", "has_signal": "bool", "results": "table"},
    ),
    "kernel_scores": Record(
        KernelScores,
        {
            "map": "kernel_map",
            "centre": "float[m]",
            "coefficients": "float[r,m]",
            "ranking": "ranking",
            "ridge": "float",
        },
    ),
    "kernel_map": Record(
        KernelMap,
        {
            "kernel": "str",
            "gamma": "float",
            "mean": "float[p]",
            "factors": "float[p]",
            "landmarks": "float[m,p]",
            "holds_rows": "bool",
        },
    ),
    **TUNED_RECORDS,
    **PREPARATION_RECORDS,
}
