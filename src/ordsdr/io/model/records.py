"""Format version 1: the records that a model file can hold, under names that never change.

A field's type is ``int``, ``float``, ``bool``, ``str``, ``order``, ``none``, ``table`` (named
columns), ``details`` (named values), the name of a record, or an array such as ``float[r,p]``;
``|`` separates alternatives. A letter stands for one length throughout a file, such as p columns,
r candidates and H slices; ``_`` is any length.

To keep old files opening, give a new field a default in its class, and never remove or rename one.
"""

from ordsdr.core.data.slicing import Slicing
from ordsdr.core.methods.penalized.kernel_sir import KernelMap, KernelScores
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.rules.calibration import Calibration
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import Spline, SplineBasis
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.dimension import DimensionChoice
from ordsdr.estimators.base.ranked import Fit
from ordsdr.io.model.withholding import Abridged
from ordsdr.registry import METHODS

ESTIMATORS = frozenset({*METHODS.values(), "PartialSIR", "PartialSAVE", "CustomReduction"})

RECORDS: dict[str, tuple[type, dict[str, str]]] = {}


def _record(name: str, cls: type, /, **fields: str) -> None:
    RECORDS[name] = cls, fields


_record(
    "fit",
    Fit,
    result="reduction|abridged|kernel_scores",
    n_components="int",
    order="order",
    choice="dimension_choice|none",
    details="details",
)
_record(
    "reduction",
    Reduction,
    directions="float[s,p]",
    ranking="ranking",
    mean="float[p]",
    sd="float[p]",
    shrinkage="float",
    pre_reduced="bool",
)
_record("abridged", Abridged, held="reduction", held_rank="int[s]", n_kept="int", has_means="bool")
_record(
    "ranking",
    Ranking,
    scores="float[r]",
    eigen_rank="int[r]",
    projected="projected_moments",
    slicing="slicing",
    weighting="str",
)
_record(
    "projected_moments",
    ProjectedMoments,
    counts="float[H]",
    means="float[H,r]",
    variances="float[H,r]",
    eigenvalues="float[r]",
    n_features="int",
    shrunk_within="float[r]|none",
)
_record("slicing", Slicing, labels="label[H]|none", edges="float[_]|none", groups="int[H]|none")
_record(
    "dimension_choice",
    DimensionChoice,
    n_components="int",
    order="order",
    has_signal="bool",
    results="table",
)
_record(
    "kernel_scores",
    KernelScores,
    map="kernel_map",
    centre="float[m]",
    coefficients="float[r,m]",
    ranking="ranking",
    ridge="float",
)
_record(
    "kernel_map",
    KernelMap,
    kernel="str",
    gamma="float",
    mean="float[p]",
    factors="float[p]",
    landmarks="float[m,p]",
)
_record(
    "tuned",
    Tuned,
    components="float[r,p]",
    mean="float[p]",
    sd="float[p]",
    ranking="ranking",
    rule="gaussian_rule|spline",
    calibration="calibration|none",
    results="table",
    chosen="int",
    loss="float",
    chance_loss="float",
    has_signal="bool",
)
_record("gaussian_rule", GaussianRule, means="float[H,r]", roots="float[_,r,r]", lifts="float[H]")
_record("spline", Spline, basis="spline_basis", coefficients="float[_,o]", intercept="float[o]")
_record("spline_basis", SplineBasis, centres="float[_,r]", scale="float", power="int")
_record("calibration", Calibration, priors="float[H]", sharpness="float", floor="float")
