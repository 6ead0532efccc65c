"""The base of the estimators that project the rows on ranked directions."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.responses import joint_cells, read_marginal, stacked
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, SlicedData, read_rows, reduce
from ordsdr.estimators.base.projecting import project
from ordsdr.estimators.base.ranked import Components, Fit, RankedTransformer, Slices
from ordsdr.estimators.inference.mixin import InferenceMixin
from ordsdr.estimators.validation.columns import check_rows, naming_columns
from ordsdr.estimators.validation.parameters import check_shrinkage
from ordsdr.estimators.validation.sample import check_aligned
from ordsdr.estimators.validation.several import cell_plans
from ordsdr.estimators.validation.splitting import check_groups


class LinearReduction(InferenceMixin, RankedTransformer):
    """Base of the linear methods: a subclass supplies its :class:`Method`."""

    def __init__(
        self,
        n_components: Components = None,
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        weighting: str = "relative",
        shrinkage: Shrinkage = "auto",
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.n_slices = n_slices
        self.slice_edges = slice_edges
        self.response = response
        self.weighting = weighting
        self.shrinkage = shrinkage

    @abstractmethod
    def _method(self) -> Method:
        """Check the method's own parameters, and describe it to the pipeline."""

    def _settings(self) -> Settings:
        """Check every parameter."""
        slices, order = self._check_ranking(), self._resolved(self.order)
        return Settings(self._method(), order, check_shrinkage(self.shrinkage), slices)

    def _encoded(self, X: Any) -> Any:
        """Turn any columns that a method takes as text into numbers."""
        return X

    def _check_rows(self, X: Any) -> Matrix:
        """Check X for a fit, and record its columns."""
        return check_rows(self, X)

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        """Slice a sample and take its moments."""
        return read_rows(sample, settings.slices)

    def _directions(self, data: SlicedData, settings: Settings) -> Reduction:
        """Find the directions and rank them."""
        return reduce(data, settings)

    def _reduce(self, sample: Sample) -> Reduction:
        """Fit to a sample from scratch and store nothing: what folds and resamples call."""
        settings = self._settings()
        return self._directions(self._read(sample, settings), settings)

    def _fit_data(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        """Find the directions, and how many to keep."""
        return self._fit_dimension(self._directions(data, settings), data, groups)

    def _fit_dimension(
        self, reduction: Reduction, data: SlicedData, groups: IntArray | None
    ) -> Fit:
        """Decide how many directions to keep, on held-out folds if asked to."""
        if self.n_components != "auto" or not len(reduction.directions):
            return self._keep(reduction)
        if data.sample is None:
            raise ValueError(
                "n_components='auto' needs the rows, to hold some of them out. Choose it with "
                "fit on a sample of rows in memory, then pass that number here."
            )

        def refit(train: Sample, _: int | None) -> list[FloatArray]:
            fold = self._reduce(train)
            return [fold.reordered(order).directions for order in self._orders_to_try()]

        largest = len(reduction.directions)
        return self._keep(reduction, self._choose(data.sample, refit, largest, groups))

    def _fit_several(
        self, responses: list[Sample], settings: Settings, groups: IntArray | None
    ) -> Fit:
        """Fit to joint cells of the responses, or to the average of their own kernels."""
        count, (n, p) = len(responses), responses[0].X.shape
        plans = cell_plans(self.n_slices, settings.slices, count)
        if plans is not None:
            data = self._read(joint_cells(responses, plans), settings)
        elif hasattr(self, "partial_fit") and self.n_components != "auto" and p < n:
            data = read_marginal(responses, settings.slices)
        else:
            data = self._read(stacked(responses, settings.slices), settings)
            groups = np.tile(np.arange(n) if groups is None else groups, count)
        cut = "joint cells" if plans else "slices in all, each response on its own"
        fit = self._fit_data(data, settings, groups)
        return fit.noting(response=f"{count} responses, {len(data.slicing)} {cut}")

    def _remember(self, data: SlicedData, chunk: Sample, settings: Settings) -> None:
        """Keep what else a subclass needs from a finished fit."""

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Find the directions and rank them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Real numbers. They are neither copied nor changed.
        y : array-like of shape (n_samples,) or (n_samples, n_responses)
            Classes, numbers, or censored times as a structured array of (event, time). For
            several responses see ``n_slices``.
        sample_weight : array-like of shape (n_samples,), optional
            Read as ``weighting`` says.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold when ``n_components="auto"``.

        Returns
        -------
        self
        """
        self._forget()
        settings = self._settings()
        check_aligned(X, y, sample_weight, groups)
        rows = self._check_rows(self._encoded(X))
        groups = check_groups(groups, rows.shape[0], sample_weight)
        with naming_columns(self):
            if (responses := self._responses(rows, y, sample_weight)) is not None:
                self._fit = self._fit_several(responses, settings, groups)
                return self
            chunk = self._check_chunk(rows, y, sample_weight)
            data = self._read(self._complete(chunk), settings)
            self._fit = self._fit_data(data, settings, groups)
        self._remember(data, chunk, settings)
        return self

    def transform(self, X: Any) -> Any:
        """Compute ``(X - mean_) @ components_.T``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns that were fitted, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            In float64.
        """
        reduction = self._fitted().result
        return project(self, self._encoded(X), reduction.mean, reduction.sd, self.components_)

    @property
    def directions_(self) -> FloatArray:
        """Every candidate direction, one a row, best first, in the columns' own units."""
        return self._fitted().result.directions

    @property
    def components_(self) -> FloatArray:
        """The first ``n_components_`` rows of ``directions_``."""
        return self.directions_[: self.n_components_]

    @property
    def mean_(self) -> FloatArray:
        """The mean of each column."""
        return self._fitted().result.mean

    @property
    def scale_(self) -> FloatArray:
        """The standard deviation of each column; ``components_ * scale_`` compares columns."""
        return self._fitted().result.sd

    @property
    def shrinkage_(self) -> float:
        """The shrinkage intensity that was used."""
        return self._fitted().result.shrinkage

    def _choices(self) -> dict[str, Any]:
        return {"shrinkage": float(f"{self.shrinkage_:.4g}"), **super()._choices()}
