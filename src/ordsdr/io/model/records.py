"""The records that a model file can hold. Stored names never change; classes and attributes may.

A field's type is ``int``, ``float``, ``bool``, ``str``, ``order``, ``none``, ``table`` (named
columns), ``details`` (named values), ``any``, the name of a record, or an array such as
``float[r,p]``; ``|`` separates alternatives, and ``tuple of`` may precede them. A letter stands for
one length throughout an estimator, such as p columns, r candidates and H slices; ``_`` is any.

To keep old files opening, give a new field a default in its class, list a renamed attribute under
``attributes``, and give a record that no class matches any more an ``upgrade``.

Here u counts the user's columns, and q those of them that are numeric.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.dimension import DimensionChoice
from ordsdr.core.heldout.scorers import Calibration
from ordsdr.core.methods.kernel_sir import KernelMap, KernelScores
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.ensemble import Ensemble, Term
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.network import Network, Prototypes
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.rules.spline import Spline, SplineBasis
from ordsdr.core.search.tuning import Tuned
from ordsdr.estimators.base.ranked import Fit
from ordsdr.io.model.withholding import Abridged
from ordsdr.preparation import Options, Preparation, Preparer
from ordsdr.preparation.reading.columns import Layout
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.scales import LogCounts, NormalScores
from ordsdr.registry import METHODS

_OPTIONS = {"skew": "str", "counts": "str|none", "adjust": "any", "keep": "any", "weighting": "str"}

ESTIMATORS = frozenset({*METHODS.values(), "PartialSIR", "PartialSAVE", "CustomReduction"})


@dataclass(frozen=True)
class Record:
    """One kind of record in a model file.

    Attributes
    ----------
    cls : type
        The class that it loads as.
    fields : dict
        The type of each stored key.
    attributes : dict
        The attribute behind each stored key that is spelled differently.
    upgrade : callable, optional
        Builds a ``cls`` from the fields of a record that is still read but no longer written.
    """

    cls: type
    fields: Mapping[str, str]
    attributes: Mapping[str, str] = field(default_factory=dict)
    upgrade: Callable[..., Any] | None = None

    def take_apart(self, value: Any) -> dict[str, Any]:
        """Return an object's fields under their stored keys."""
        return {key: getattr(value, self.attributes.get(key, key)) for key in self.fields}

    def build(self, stored: Mapping[str, Any]) -> Any:
        """Return the object that has these stored fields."""
        fields = {self.attributes.get(key, key): value for key, value in stored.items()}
        return (self.upgrade or self.cls)(**fields)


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
