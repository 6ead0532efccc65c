"""The base of the methods that need only moments, and so can take their rows in parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from functools import reduce as fold
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ordsdr.core.coordinates.sliced_data import SlicedData
from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.matrices import is_lazy
from ordsdr.core.data.sample import Sample, is_whole
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.pipeline import Settings
from ordsdr.core.stream import (
    GRADES,
    Cells,
    cells_of,
    combine,
    pooled_if_graded,
    read_whole_numbers,
    slice_cells,
    summarise,
)
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.distributed import gathered, in_whole_rows, paired, reduce_blocks
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Fit
from ordsdr.estimators.validation.features import check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.response import require_response, response_columns
from ordsdr.estimators.validation.sample import check_chunk, numbers_may_be_classes


class NoResultError(InputError, NotFittedError):
    """The rows of a stream give no result yet. To ``hasattr``, the attribute is then absent."""


@contextmanager
def _so_far() -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as error:
        raise NoResultError(*getattr(error, "parts", [str(error)])) from error


class MomentReduction(LinearReduction):
    """Adds ``partial_fit`` and ``merge`` to a method that works from slice moments."""

    _cells: Cells

    def __sklearn_is_fitted__(self) -> bool:
        return "_cells" in vars(self) or super().__sklearn_is_fitted__()

    def _forget(self) -> None:
        self.__dict__.pop("_cells", None)
        super()._forget()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings(self) -> Settings:
        """Let a method that estimates each slice's covariance pool small slices."""
        settings = super()._settings()
        if settings.method.sees != "spreads":
            return settings
        return replace(settings, slices=replace(settings.slices, pool=True))

    def _complete(self, chunk: Sample) -> Sample:
        sample = super()._complete(chunk)
        is_guess = chunk.labels is None and sample.labels is not None
        return pooled_if_graded(sample) if is_guess and self._settings().slices.pool else sample

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        undecided = numbers_may_be_classes(self.response, self.slice_edges)
        if undecided and sample.labels is None and is_whole(sample.y):
            return read_whole_numbers(sample, settings.slices)
        return super()._read(sample, settings)

    def _remember(self, data: SlicedData, chunk: Sample, settings: Settings) -> None:
        cells = cells_of(data, chunk, settings.slices)
        if cells is not None:
            self._cells = cells

    def _fitted(self) -> Fit:
        """Solve the eigenproblem when a result is first asked for after new rows."""
        if "_fit" not in vars(self) and "_cells" in vars(self):
            with _so_far():
                settings = self._settings()
                data = slice_cells(self._cells, settings.slices)
                self._fit = self._fit_data(data, settings, None)
        return super()._fitted()

    def _kept_cells(self) -> Cells:
        if "_cells" not in vars(self):
            self._fitted()
            raise InputError(
                f"This {type(self).__name__} holds no moments to add to: it was read from a "
                "file, or fitted to wide data, very large slices, censored times or several "
                "responses. Start a new one with partial_fit."
            )
        return self._cells

    def _absorb(self, cells: Cells) -> None:
        self._forget()
        self._cells = cells

    def _check_rows(self, X: Any) -> Matrix:
        blocks = self.n_components != "auto" or sparse.issparse(X)
        return check_rows(self, X, in_blocks=blocks)

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        if not is_lazy(X):
            return super().fit(X, y, sample_weight, groups=groups)
        self._forget()
        self._require_fixed_dimension()
        if not self.partial_fit(X, y, sample_weight).__sklearn_is_fitted__():
            raise InputError("X has no rows, or none with a weight above zero. Give some.")
        self._fitted()
        return self

    fit.__doc__ = LinearReduction.fit.__doc__

    def _require_fixed_dimension(self) -> None:
        if self.n_components == "auto" and self._method().chooses_by != "bic":
            raise InputError(
                Setting("n_components", "auto"),
                " holds rows out, so it needs them in memory. Choose it on a sample of the rows, "
                "then set ",
                Setting("n_components"),
                " to that number.",
            )

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Add a chunk of rows. The directions are found when they are next asked for.

        A chunk may hold one row or one class, and classes may first appear late. With classes or
        ``slice_edges`` the result is that of one ``fit`` to all the rows. Otherwise a continuous
        response is sliced at approximate quantiles, in whatever order the rows arrive.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The next rows. If they are refused, the earlier ones are kept.
        y : array-like of shape (n_samples,)
            Their response.
        sample_weight : array-like of shape (n_samples,), optional
            As in ``fit``, on one scale for all chunks.

        Returns
        -------
        self
        """
        plan = self._settings().slices
        self._require_fixed_dimension()
        require_response(y)
        check_aligned(X, y, sample_weight)
        if response_columns(y) is not None:
            raise InputError(
                f"y has {np.shape(y)[1]} columns, but chunks and Dask input take one response. "
                "Pass one, or call fit with the rows in memory."
            )
        earlier = self._kept_cells() if self.__sklearn_is_fitted__() else None
        first = earlier is None
        with naming_columns(self):
            if is_lazy(X):
                cells = self._summarise_lazy(X, y, sample_weight, first)
            else:
                rows = check_rows(self, X, reset=first, in_blocks=True)
                cells = _summarise(plan, self.response, self.weighting, rows, y, sample_weight)
        if cells is not None:
            self._absorb(cells if earlier is None else combine(earlier, cells, plan))
        return self

    def _exact_slices(self, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Return the parameters under which chunks are sliced as one fit to all of y would be."""
        sample = self._one_sample(np.empty((len(y), 0)), y, sample_weight)
        edges = slice_sample(sample, self._settings().slices)[0].edges
        if edges is None:  # whether a few whole numbers are pooled also depends on the columns
            is_open = len(np.bincount(sample.y)) in GRADES
            return {} if is_open else {"response": "categorical"}
        return {"response": "continuous", "slice_edges": edges.tolist()}

    def _summarise_lazy(self, X: Any, y: Any, sample_weight: Any, first: bool) -> Cells | None:
        given = [y] if sample_weight is None else [y, sample_weight]
        columns, blocks = paired(in_whole_rows(self, X, reset=first), *given)
        model, dtype = self, getattr(y, "dtype", None)
        may_be_cut = self.slice_edges is None and self.response != "categorical"
        if first and may_be_cut and getattr(dtype, "kind", "f") in "iuf":
            whole = list(map(gathered, columns))
            if all(column is not None for column in whole):
                model = clone(self).set_params(**self._exact_slices(*whole))
        plan = model._settings().slices
        leaf = partial(_summarise, plan, model.response, self.weighting)
        return reduce_blocks(blocks, leaf, partial(combine, plan=plan))

    def merge(self, *others: Self) -> Self:
        """Return a model of the rows of this one and the others together.

        Parameters
        ----------
        *others : estimator
            Fitted to other rows of the same columns, by ``fit`` or ``partial_fit``.

        Returns
        -------
        estimator
            A new one, with the parameters of this one.
        """
        self._require_fixed_dimension()
        mine = self._kept_cells()
        for other in others:
            if not isinstance(other, MomentReduction):
                raise TypeError(
                    f"merge takes fitted models of moments, not {type(other).__name__}."
                )
            other._kept_cells()
            if not np.array_equal(_columns(self), _columns(other)):
                raise InputError(
                    "The models were fitted to different columns, or to the same in another "
                    "order. Fit every shard to the same columns."
                )
        merged = self._copy()
        add = partial(combine, plan=self._settings().slices)
        merged._absorb(fold(add, (other._cells for other in others), mine))
        return merged

    @property
    def moments_(self) -> SliceMoments:
        """The slice moments of the columns. Fits to wide data and loaded models have none."""
        if "_cells" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} holds no moments.")
        with _so_far():
            moments = slice_cells(self._cells, self._settings().slices).moments
        assert moments is not None
        return moments


def _summarise(
    plan: SlicePlan, response: str, weighting: str, rows: Matrix, y: Any, weights: Any = None
) -> Cells | None:
    """Check and summarise one chunk; None if no row has any weight."""
    chunk = check_chunk(rows, y, weights, response, weighting)
    undecided = numbers_may_be_classes(response, plan.edges)
    return summarise(chunk, plan, undecided) if len(chunk.y) else None


def _columns(model: MomentReduction) -> np.ndarray:
    return getattr(model, "feature_names_in_", np.arange(model.n_features_in_))
