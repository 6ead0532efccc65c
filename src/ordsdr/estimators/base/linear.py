"""The base of the estimators that project the rows on ranked directions."""

import sys
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.sliced_data import SlicedData, read_marginal, read_rows, stacked
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import DeviceRows, is_lazy
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import joint_cells
from ordsdr.core.dimension import DimensionChoice, choose_dimension, choose_subspace
from ordsdr.core.methods.likelihood import best_dimension, clear_dimension, has_likelihood
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_on_device, project_rows
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.pipeline import Settings, reduce, regularize
from ordsdr.estimators.base.distributed import map_rows
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.inference import KernelInferenceMixin
from ordsdr.estimators.base.ranked import Fit, RankedTransformer
from ordsdr.estimators.base.summary import limit_of_means
from ordsdr.estimators.validation.features import check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_shrinkage, column_names
from ordsdr.estimators.validation.response import cell_plans
from ordsdr.estimators.validation.sample import check_groups
from ordsdr.inference.inputs import InferenceInput


def project(
    estimator: BaseEstimator, X: Any, mean: FloatArray, sd: FloatArray, components: FloatArray
) -> Any:
    """Compute ``(X - mean) @ components.T``: lazily for Dask, and on the device that holds X."""
    near_origin = (np.abs(mean) <= 100 * sd)[sd > 0].all()

    def scores_of(rows: Any) -> Any:
        if isinstance(rows, DeviceRows):
            return project_on_device(rows, mean, components)
        if not near_origin:
            return project_rows(rows, mean, components)
        scores = project_rows(rows, None, components)  # centring afterwards loses under 2 digits
        scores -= components @ mean
        return scores

    if is_lazy(X):
        return map_rows(estimator, X, lambda own: scores_of(check_rows(None, own, in_blocks=True)))
    with naming_columns(estimator):
        return scores_of(check_rows(estimator, X, reset=False, in_blocks=True))


@with_parameters
class LinearReduction(RankedTransformer, KernelInferenceMixin):
    """Base of the linear methods: a subclass supplies its :class:`Method`."""

    shrinkage: Shrinkage = "auto"

    @abstractmethod
    def _method(self) -> Method:
        """Check the method's own parameters, and describe it to the pipeline."""

    def _settings(self) -> Settings:
        """Check every parameter."""
        slices, order = self._check_ranking(), self._resolved(self.order)
        asked = self.n_components
        method = self._method().at(1 if isinstance(asked, str) else asked or sys.maxsize)
        needed = None if isinstance(asked, str) else asked
        return Settings(method, order, check_shrinkage(self.shrinkage), slices, needed)

    def _settled(self) -> Self:
        """Return an unfitted copy whose refits take the order and dimension that this fit chose."""
        twin = self._copy()
        twin.order, twin.n_components = self.order_, max(self.n_components_, 1)
        twin._forget()
        return twin

    def _inference_input(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> InferenceInput:
        rows = check_rows(self, self._encoded(X), reset=False, in_blocks=issparse(X))
        inputs = self._settled()._paired_with(rows, column_names(self), y, sample_weight, groups)
        return replace(inputs, shrinkage=self.shrinkage_)

    def _paired_with(
        self, rows: Matrix, names: NDArray[Any], y: Any, sample_weight: Any, groups: Any
    ) -> InferenceInput:
        """Pair checked rows with this model, which then serves only to refit."""
        settings = self._settings()
        return InferenceInput(
            type(self).__name__,
            self._one_sample(rows, y, sample_weight),
            names,
            self._reduce,
            check_groups(groups, rows.shape[0], sample_weight),
            settings,
            read=lambda sample: self._read(sample, settings),
        )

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
        method = settings.method
        if self.n_components != "auto":
            return self._keep(self._directions(data, settings))
        has_bic = method.chooses_by == "bic"
        if has_bic and has_likelihood(regularize(data, method, settings.shrinkage)):
            return self._fit_by_bic(data, settings, groups)
        if not method.nested:
            return self._fit_subspace(data, settings, choose_subspace(data, settings, groups))

        reduction, orders = self._directions(data, settings), self._orders_to_try()
        if not (largest := len(reduction.directions)):
            return self._keep(reduction)

        def refit(train: Sample, _: int | None) -> list[FloatArray]:
            fold = self._reduce(train)
            return [fold.reordered(order).directions for order in orders]

        sample = data.rows()[0]
        choice = choose_dimension(sample, refit, orders=orders, largest=largest, groups=groups)
        return self._keep(reduction, choice)

    def _fit_subspace(self, data: SlicedData, settings: Settings, choice: DimensionChoice) -> Fit:
        method = settings.method.at(choice.n_components)
        return self._keep(reduce(data, replace(settings, method=method)), choice)

    def _fit_by_bic(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        reduction = reduce(data, replace(settings, method=settings.method.at(None)))
        fit, best = self._keep(reduction), best_dimension(reduction.extras)
        if best and settings.method.sees == "spreads" and data.sample is not None:
            # BIC takes the heavy tails of a column for a difference in spread; new rows do not.
            choice = choose_subspace(data, settings, groups, limit=best)
            if choice.n_components < best or not choice.has_signal:
                return self._fit_subspace(data, settings, choice).noting(**reduction.extras)
        elif best and settings.method.sees == "spreads":  # a stream has no rows to hold out
            best = clear_dimension(reduction.ranking.projected)
        if best == 0 and fit.n_components:
            self._warn_of_noise("lowers the BIC")
        kept = min(max(best, 1), fit.n_components)
        found = "chosen by BIC" if best else "no signal by BIC"
        return replace(fit, n_components=kept).noting(dimension=f"{kept} ({found})")

    def _limit(self, ranking: Ranking) -> str:
        method = self._method()
        if method.sees == "means" and method.chooses_by != "local fits":
            return limit_of_means(ranking)
        return super()._limit(ranking)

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

    def _notes(self, sample: Sample, data: SlicedData) -> dict[str, str]:
        """Return what the summary should say of one response, beyond what its slices show."""
        if sample.survival is None:
            return {}
        events, slices = np.count_nonzero(sample.survival.event), len(data.slicing)
        return {"response": f"censored, {events:,} events; {slices} slices of Cox residuals"}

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
            chunk, *others = chunks = self._chunks(rows, y, sample_weight)
            samples = list(map(self._complete, chunks))
            if others:
                self._fit = self._fit_several(samples, settings, groups)
                return self
            data = self._read(samples[0], settings)
            fit = self._fit_data(data, settings, groups)
        self._fit = fit.noting(**self._notes(samples[0], data))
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
        return self._fitted().result.leading(self.n_components_)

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
        choices = {"shrinkage": float(f"{self.shrinkage_:.4g}"), **super()._choices()}
        if self._needs_ordered_response and self.labels_ is not None and self.n_slices_ > 2:
            choices["response"] = f"numeric, {self.n_slices_} values"
        if self._fitted().result.pre_reduced:
            choices["pre-reduction"] = f"to {len(self.scores_)} leading directions of the sparse X"
        return choices
