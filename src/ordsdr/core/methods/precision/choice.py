"""Which estimator each slice gets, with which penalty."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import is_whole
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import checked_inverse_root
from ordsdr.core.memory import require_memory
from ordsdr.core.methods.method import ShrunkMoments
from ordsdr.core.methods.precision import spectral
from ordsdr.core.methods.precision.mry import mry, mry_penalty
from ordsdr.core.methods.precision.spectral import Scatter, column_basis, scatters
from ordsdr.errors import InputError, Setting

PerSlice: TypeAlias = float | Sequence[float] | FloatArray | Mapping[Any, float]
CovarianceOfRows: TypeAlias = Callable[[FloatArray], FloatArray]

_UNPENALISED = {
    "haff": spectral.haff,
    "wang": spectral.wang,
    "bodnar": spectral.bodnar,
    "oas": spectral.oas,
    "ledoit_wolf": spectral.ledoit_wolf,
}
PENALISED = ("ridge", "mry")
ESTIMATORS = (*PENALISED, *_UNPENALISED)

# Each of MRY's hundreds of rounds decomposes a matrix of this side.
MOST_MRY_COLUMNS = 1000


@dataclass(frozen=True)
class PrecisionEstimator:
    """How to estimate the slices' precision matrices.

    Attributes
    ----------
    estimator : str or callable
        One of ``ESTIMATORS``, or a function from one slice's rows to their covariance.
    penalty : float, sequence, mapping or None
        For ``"ridge"`` and ``"mry"``: one for all slices, or one each. None chooses.
    form, gamma
        The form of MRY's penalty, and the weight of the identity in it.
    """

    estimator: str | CovarianceOfRows
    penalty: PerSlice | None = None
    form: str = "simple"
    gamma: PerSlice = 1.0

    def __call__(self, shrunk: ShrunkMoments, means: FloatArray) -> Iterator[FloatArray]:
        """Yield each slice's precision in the working coordinates."""
        basis = self._basis(shrunk)
        for scatter, penalty, gamma in self._slices(shrunk, means, basis):
            precision = self.estimate(scatter, penalty, gamma)
            yield precision if basis is None else basis @ precision @ basis.T

    def penalties(self, shrunk: ShrunkMoments, means: FloatArray) -> FloatArray:
        """Return each slice's penalty, as given or as chosen from its rows."""
        slices = self._slices(shrunk, means, self._basis(shrunk))
        return np.array([penalty or self._choose(one, gamma) for one, penalty, gamma in slices])

    def estimate(self, scatter: Scatter, penalty: float | None, gamma: float) -> FloatArray:
        """Return the precision of one slice."""
        if self.estimator in PENALISED:
            penalty = penalty or self._choose(scatter, gamma)
            if self.estimator == "ridge":
                return spectral.ridge(scatter, penalty)
            return mry(scatter, penalty, self.form, gamma)
        if scatter.is_point and self.estimator not in ("haff", "bodnar"):
            return np.eye(len(scatter.mean)) / scatter.unit  # it borrows the typical spread
        if isinstance(self.estimator, str):
            return _UNPENALISED[self.estimator](scatter)
        return _from_rows(self.estimator, scatter)

    def _choose(self, scatter: Scatter, gamma: float) -> float:
        if self.estimator == "ridge":
            return spectral.ridge_penalty(scatter)
        return mry_penalty(scatter, self.form, gamma)

    @property
    def _needs_axes(self) -> bool:
        """Whether the estimate changes when the columns are rotated."""
        return self.estimator == "mry" or not isinstance(self.estimator, str)

    def require_fit(self, p: int) -> None:
        """Refuse more columns than the estimator can take."""
        if self.estimator == "mry" and p > MOST_MRY_COLUMNS:
            raise InputError(
                Setting("precision", "mry"),
                f" takes at most {MOST_MRY_COLUMNS:,} columns, and there are {p:,}. ",
                *spectral.ANY_SIZE,
            )
        if self._needs_axes:
            matrices = 80 if self.estimator == "mry" else 8
            require_memory(
                matrices * p * p, f"A precision matrix of {p:,} columns", *spectral.ANY_SIZE
            )

    def _basis(self, shrunk: ShrunkMoments) -> FloatArray | None:
        self.require_fit(shrunk.working.n_varying)
        return column_basis(shrunk.working) if self._needs_axes else None

    def _slices(
        self, shrunk: ShrunkMoments, means: FloatArray, basis: FloatArray | None
    ) -> Iterator[tuple[Scatter, float | None, float]]:
        penalties = _per_slice("penalty", self.penalty, shrunk.slicing)
        gammas = _per_slice("gamma", self.gamma, shrunk.slicing)
        for one, penalty, gamma in zip(scatters(shrunk, means), penalties, gammas, strict=True):
            yield (one if basis is None else one.on_axes(basis)), penalty, gamma


def _per_slice(name: str, given: PerSlice | None, slicing: Slicing) -> list[Any]:
    H = len(slicing)
    if given is None:
        return [None] * H
    if isinstance(given, Mapping):
        keys = list(range(H)) if slicing.labels is None else slicing.labels.tolist()
        if missing := [key for key in keys if key not in given]:
            raise InputError(
                Setting(name), f" has no entry for {missing[0]!r}. Give one for each of {keys}."
            )
        return [float(given[key]) for key in keys]
    values = np.asarray(given, dtype=np.float64)
    if values.shape not in ((), (H,)):
        raise InputError(
            Setting(name),
            f" has {values.size} values, but the response has {H} classes or slices. Give one "
            "number, one for each in sorted order, or a dict by class.",
        )
    return np.broadcast_to(values, H).tolist()


def _from_rows(covariance_of: CovarianceOfRows, scatter: Scatter) -> FloatArray:
    residuals, weights = scatter.rows("A covariance estimator as precision")
    if not is_whole(weights):
        raise InputError(
            "A covariance estimator as precision takes sample_weight only as whole numbers, with "
            "weighting='counts'. Or use precision='oas' or 'ledoit_wolf'."
        )
    require_memory(
        2 * weights.sum() * residuals.shape[1],
        f"Repeating the rows of {scatter.name} by their weights",
        "Use ",
        Setting("precision", "oas"),
        ", which takes weights as they are.",
    )
    covariance = scatter.shrunk(covariance_of(np.repeat(residuals, weights.astype(np.intp), 0)))
    root = checked_inverse_root(covariance, covariance.diagonal())
    if root is None:
        raise InputError(
            f"The estimated covariance of {scatter.name} has no inverse. ", *spectral.ANY_SIZE
        )
    return root.T @ root
