"""Which columns a fitted model relies on, and what becomes of a new table that lacks some."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.errors import InputError, OverlapWarning, Setting, warn
from ordsdr.preparation.schema import Columns
from ordsdr.wording import counted, quoted_list

# The share of a model's weight, or of the counts in its library size, that a table may lack; and
# the share of the weight that may lie in a row's gaps before the user is told.
_MOST_MISSING, _MOST_IN_GAPS = 2 / 3, 0.2


@dataclass(frozen=True)
class Reliance:
    """How much a model relies on each of the user's columns.

    Attributes
    ----------
    weights : ndarray
        The share of the scores' variance that is lost, or falsely added, without each column.
    may_lack : bool
        Whether it works on the numeric columns that a table shares with it, or needs all it uses.
    """

    weights: FloatArray
    may_lack: bool

    @classmethod
    def of(cls, loadings: FloatArray, sources: IntArray, n_columns: int, may_lack: bool) -> Self:
        """Weigh the ``loadings``, which take standardised columns to standardised scores.

        Squares that add up to more than 1 belong to columns that cancel each other, as neighbours
        in a spectrum do. They are left that large, since few such columns can be spared.
        """
        squares = np.square(loadings)
        squares /= squares.sum(axis=1, keepdims=True).clip(1e-300, 1.0)
        weights = np.bincount(sources, squares.mean(axis=0), n_columns)
        return cls(weights.astype(np.float64), may_lack)

    def check_absent(self, columns: Columns, library: IntArray) -> None:
        """Report the overlap; refuse if too little of the weight or the ``library`` is left."""
        is_wanted = self.weights > 0
        is_wanted[library] = True
        if columns.is_absent is None or not (is_lacking := is_wanted & columns.is_absent).any():
            return
        lost, lacking = self.weights[is_lacking].sum(), np.flatnonzero(is_lacking)
        names = columns.names[lacking[np.argsort(-self.weights[lacking], kind="stable")]]
        overlap = (
            f"The table has {is_wanted.sum() - len(lacking):,} of the model's {is_wanted.sum():,} "
            f"columns. The others hold {min(lost, 1):.0%} of its weight: {quoted_list(names)}."
        )
        lacks_library = len(library) and is_lacking[library].mean() > _MOST_MISSING
        too_few = " Too few counts are left to give the library size." if lacks_library else ""
        if lacks_library or lost > _MOST_MISSING:
            raise InputError(
                f"The table lacks columns that the model needs. {overlap}{too_few} Fit again on "
                "the columns that both tables have, or with ",
                Setting("max_features"),
                " for a short list that needs no others.",
            )
        warn(OverlapWarning(overlap), stacklevel=5)

    def check_gaps(self, columns: Columns, expected: IntArray, reference: IntArray) -> None:
        """Warn of rows with much weight in gaps, but for columns where gaps are ``expected``."""
        numeric, weights = columns.schema.numeric, self.weights.copy()
        weights[reference] += 1 / max(len(reference), 1)
        is_new = columns.extent.has_gaps & (weights[numeric] > 0)
        is_new[expected] = False
        if columns.is_absent is not None:
            is_new &= ~columns.is_absent[numeric]
        if not is_new.any():
            return
        gaps, places = columns.numbers[:, is_new], numeric[is_new]
        if sparse.issparse(gaps):
            gaps.data = np.isnan(gaps.data)
        else:
            gaps = np.isnan(gaps)
        lost = gaps @ weights[places]
        if (rows := lost > _MOST_IN_GAPS).any():
            names = quoted_list(columns.names[places[rows @ gaps]])
            message = (
                f"In {counted(rows.sum(), 'row')}, gaps hide up to {min(lost.max(), 1):.0%} of the "
                f"model's weight: {names}. Their results are less reliable."
            )
            warn(OverlapWarning(message), stacklevel=5)


def without_absent(loadings: FloatArray, is_absent: NDArray[np.bool_]) -> FloatArray:
    """Return the factors on directions that leave out some columns, and make up for them.

    Genes repeat each other, so half of them give about half the score, which is then doubled.
    Independent columns, whose squared ``loadings`` add up to 1, say nothing of the missing ones.
    Between these, the factor is the slope of the whole score on that of a random part.
    """
    squares = np.square(loadings)
    own = squares.sum(axis=1, keepdims=True).clip(1e-300)
    lost = squares[:, is_absent].sum(axis=1, keepdims=True) / own
    return ~is_absent / (1 - lost * (1 - own)).clip(1 - _MOST_MISSING)
