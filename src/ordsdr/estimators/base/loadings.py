"""Weights that can be compared from column to column."""

from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray


def standardized(model: Any, directions: FloatArray) -> FloatArray:
    """Give each column's weight per standard deviation, with each direction of length 1."""
    weights = directions * model.scale_
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    return weights / np.where(lengths > 0, lengths, 1)
