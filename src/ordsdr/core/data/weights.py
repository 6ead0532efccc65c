"""Check the weights of the rows."""

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.containers import on_host
from ordsdr.errors import InputError, Phrase, Setting

WEIGHTINGS = ("relative", "counts")


def check_weights(
    sample_weight: ArrayLike | None, n_rows: int, weighting: str = "relative"
) -> FloatArray | None:
    """Return one finite, non-negative weight a row."""
    if sample_weight is None:
        return None
    name, weights = Setting("sample_weight"), np.asarray(on_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            name, f" has shape {weights.shape}, but X has {n_rows} rows. Give one a row."
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = valid.argmin()
        raise InputError(name, f" is {weights[row]} in row {row}. Use finite weights of 0 or more.")
    if weighting == "counts" and not (valid := (weights % 1 == 0) & (weights <= 2**53)).all():
        row = valid.argmin()
        raise InputError(
            f"The count in row {row} is {weights[row]}, which is no number of rows. Use whole "
            "numbers, or ",
            Phrase("weighting='relative'", "--weights"),
            ".",
        )
    return weights
