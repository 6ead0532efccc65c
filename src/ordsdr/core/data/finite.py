"""Report NaN and infinity from a result they reached, so clean data are never scanned."""

from collections.abc import Sequence

import numpy as np

from ordsdr.core.data.arrays import FloatArray


class NonFiniteError(ValueError):
    """Some columns of X hold NaN, infinity or values whose squares overflow."""

    def __init__(self, columns: Sequence[int | str]) -> None:
        super().__init__(columns)
        self.columns = columns

    def __str__(self) -> str:
        shown = ", ".join(repr(column) for column in self.columns[:5])
        more = f" and {len(self.columns) - 5} more" if len(self.columns) > 5 else ""
        return (
            f"X has NaN, infinity or a value beyond 1e150 in column {shown}{more}. "
            "Drop those rows, or fill the gaps first (for example with SimpleImputer)."
        )


def require_finite(per_column: FloatArray) -> None:
    """Raise :class:`NonFiniteError` for each column whose statistic is not finite."""
    finite = np.isfinite(per_column)
    if not finite.all():
        raise NonFiniteError(np.flatnonzero(~finite).tolist())
