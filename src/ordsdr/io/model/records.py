"""The records that a model file can hold, under names that never change.

A record is a dataclass, and its annotations say what is stored. A new field with a default needs
no edit here, as older files get the default. A field typed ``Unstored[...]`` is left out. Any
other change to a record needs a step in ``migration.py``.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property
from typing import Any, get_type_hints

from ordsdr.core.data.ramps import Ramps
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.dimension import DimensionChoice
from ordsdr.core.heldout.intervals import Intervals
from ordsdr.core.heldout.region import Region
from ordsdr.core.heldout.scorecard import Figures, Rival
from ordsdr.core.heldout.scorers import Calibration
from ordsdr.core.methods.kernel_sir import KernelMap, KernelScores
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.ensemble import Ensemble, RampRule, SideBySide, Term
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.held import Held
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.network import Network, Prototypes
from ordsdr.core.rules.spline import Spline, SplineBasis
from ordsdr.core.search.tuning import Tuned
from ordsdr.estimators.base.ranked import Fit
from ordsdr.io.model.migration import KernelMapOfRows, SplineOfRows
from ordsdr.io.model.withholding import Abridged
from ordsdr.preparation import Options, Preparation, Preparer
from ordsdr.preparation.domain import Domain
from ordsdr.preparation.overlap import Reliance
from ordsdr.preparation.schema import Schema, Spelling
from ordsdr.preparation.steps.adjustment import Adjustment
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.steps.limits import Limits
from ordsdr.preparation.steps.scales import LogCounts, NormalScores


@dataclass(frozen=True)
class Record:
    """One kind of record in a model file.

    Attributes
    ----------
    cls : type
        The class that it loads as. The arguments of its constructor are stored.
    attributes : dict
        The attribute behind each stored key that is spelled differently.
    """

    cls: type
    attributes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The annotation of each stored key."""
        hints = get_type_hints(self.cls, include_extras=True) if is_dataclass(self.cls) else {}
        keys = {attribute: key for key, attribute in self.attributes.items()}
        return {
            keys.get(name, name): hints.get(name, Any)
            for name in inspect.signature(self.cls).parameters
            if "unstored" not in getattr(hints.get(name), "__metadata__", ())
        }

    def take_apart(self, value: object) -> dict[str, Any]:
        """Return an object's fields under their stored keys."""
        return {key: getattr(value, self.attributes.get(key, key)) for key in self.fields}

    def build(self, stored: Mapping[str, Any]) -> object:
        """Return the object that has these stored fields."""
        return self.cls(**{self.attributes.get(key, key): part for key, part in stored.items()})


RECORDS = {
    # Named methods
    "abridged": Record(Abridged),
    "dimension_choice": Record(DimensionChoice),
    "fit": Record(Fit),
    "kernel_map": Record(KernelMap),
    "kernel_map_of_rows": Record(KernelMapOfRows),
    "kernel_scores": Record(KernelScores),
    "projected_moments": Record(ProjectedMoments),
    "ranking": Record(Ranking),
    "reduction": Record(Reduction),
    "slicing": Record(Slicing),
    # Tuned fits
    "calibration": Record(Calibration, attributes={"sharpness": "inverse_temperature"}),
    "domain": Record(Domain),
    "figures": Record(Figures),
    "intervals": Record(Intervals),
    "region": Record(Region),
    "rival": Record(Rival),
    "tuned": Record(Tuned),
    # Rules
    "affine": Record(Affine),
    "ensemble": Record(Ensemble),
    "held": Record(Held),
    "matern": Record(Matern),
    "network": Record(Network),
    "normal_rule": Record(GaussianRule),
    "prototypes": Record(Prototypes),
    "ramps": Record(RampRule),
    "side_by_side": Record(SideBySide),
    "spline": Record(Spline),
    "spline_basis": Record(SplineBasis),
    "spline_of_rows": Record(SplineOfRows),
    "term": Record(Term),
    # The preparation
    "adjustment": Record(Adjustment),
    "column_ramps": Record(Ramps),
    "date_coding": Record(DateCoding),
    "level_coding": Record(LevelCoding),
    "limits": Record(Limits),
    "log_counts": Record(LogCounts),
    "normal_scores": Record(NormalScores),
    "options": Record(Options),
    "preparation": Record(Preparation),
    "preparer": Record(Preparer),  # unfitted, as the parameter of a tuned fit
    "reliance": Record(Reliance),
    "schema": Record(Schema),
    "spelling": Record(Spelling),
}
