"""The arrays that pass between the stages, and the refusal of NaN and infinity in them.

Those are reported from a result that they reached, so clean data are never scanned.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ordsdr.errors import TABLE, TARGET, InputError, Phrase
from ordsdr.wording import listed

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.integer[Any]]

Matrix: TypeAlias = Any
"""The user's rows where they lie: any real dtype and layout. Never written to."""

_T = TypeVar("_T")
Unstored: TypeAlias = Annotated[_T, "unstored"]
"""The type of a field that model files leave out. A loaded record has the field's default."""


class NonFiniteError(InputError):
    """Some columns of X hold NaN, infinity or values whose squares overflow."""

    def __init__(self, columns: Sequence[int | str]) -> None:
        shown = listed(map(repr, columns), 5)
        super().__init__(
            TABLE,
            f" has NaN, infinity or a value beyond 1e150 in column {shown}. ",
            Phrase(
                "Fill the gaps first, as make_pipeline(Preparer(), SIR()) does, or use SDR.",
                "Correct or drop it.",
            ),
        )
        self.args, self.columns = (columns,), columns  # so that it comes back whole from a worker


def require_finite(per_column: FloatArray) -> None:
    """Raise :class:`NonFiniteError` for each column whose statistic is not finite."""
    finite = np.isfinite(per_column)
    if not finite.all():
        raise NonFiniteError(np.flatnonzero(~finite).tolist())


def require_moderate(y: FloatArray, power: int) -> None:
    """Refuse a response whose spread, to this power, would leave the range of floating point."""
    spread, most = float(y.max()) - float(y.min()), 10.0 ** (280 / power)
    if spread > most or 0 < spread < 1 / most:
        raise InputError(
            "The values of ",
            TARGET,
            f" run from {y.min():.3g} to {y.max():.3g}, which is too "
            f"{'wide' if spread > 1 else 'narrow'} a range to compute with. Check for a code that "
            "stands for a gap, or change the units.",
        )
