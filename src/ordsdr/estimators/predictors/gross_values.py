"""Keep a few gross values of a numeric response from deciding a fit, or its score."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordsdr.core.data.sample import Sample
from ordsdr.core.data.weights import check_weights
from ordsdr.errors import FitWarning, warn
from ordsdr.preparation.steps.limits import extent_of, survey

_NAMED = 5


class GrossResponseWarning(FitWarning):
    """A few values of the response lie far beyond the others."""


def without_gross_values(sample: Sample, y: Any, sample_weight: Any) -> Sample:
    """Draw gross values in to the farthest sound one, and name their rows in the user's ``y``."""
    if sample.labels is not None or sample.survival is not None:
        return sample
    column = sample.y[:, None]
    is_gross = survey(column, extent_of(column)).limits.is_gross(column)[:, 0]
    sound = sample.y[~is_gross]
    if not is_gross.any() or np.ptp(sound) == 0:
        return sample
    weights = check_weights(sample_weight, len(y))
    rows = np.flatnonzero(is_gross) if weights is None else np.flatnonzero(weights)[is_gross]
    labels = y.index[rows] if hasattr(y, "iloc") else rows
    pairs = zip(sample.y[is_gross][:_NAMED], labels, strict=False)
    shown = ", ".join(f"{value:g} in row {label}" for value, label in pairs)
    more = f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else ""
    warn(
        GrossResponseWarning(
            f"The response has {shown}{more}, far beyond its other values ({sound.min():g} to "
            f"{sound.max():g}). The nearest of those is taken instead. Check these rows."
        ),
        stacklevel=5,
    )
    return replace(sample, y=sample.y.clip(sound.min(), sound.max()))
