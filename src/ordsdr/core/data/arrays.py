"""Names for the arrays that pass between the stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.integer[Any]]

Matrix: TypeAlias = Any
"""The user's rows where they lie: any real dtype and layout. Never written to."""
