"""What every estimator with ranked outputs shares: attributes, ``summary`` and ``reorder``."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ordsdr.core.arrays import FloatArray, IntArray
from ordsdr.core.dimension import DimensionChoice, choose_dimension
from ordsdr.core.ordering import Order, criterion_for
from ordsdr.core.reduction import Ranking
from ordsdr.core.sample import Sample
from ordsdr.core.slicing import SlicePlan
from ordsdr.estimators.summary import summarise
from ordsdr.estimators.validation import check_slices, is_count

Components: TypeAlias = int | Literal["auto"] | None
Slices: TypeAlias = int | Literal["auto"]


class Ranked(Protocol):
    """A frozen result whose outputs can be put in another order, such as a ``Reduction``."""

    @property
    def ranking(self) -> Ranking: ...

    def reordered(self, order: Order) -> Self: ...


@dataclass(frozen=True)
class Fit:
    """The whole fitted state of an estimator, beside the names and number of its columns.

    Attributes
    ----------
    result : Reduction, or another record with a ranking
        Every candidate, best first.
    n_components : int
        How many are kept.
    order : str or callable
        The order in force.
    choice : DimensionChoice or None
        The evidence, where held-out folds chose the dimension.
    """

    result: Any
    n_components: int
    order: Order
    choice: DimensionChoice | None = None


class RankedTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base of the transformers whose outputs are ranked by a criterion."""

    n_components: Components
    order: Order
    n_slices: Slices
    slice_edges: ArrayLike | None
    response: str

    _default_slices = 5
    _fit: Fit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def _forget(self) -> None:
        """Drop the last fit, so that a failed one cannot leave a mixture behind."""
        vars(self).pop("_fit", None)

    def _fitted(self) -> Fit:
        if "_fit" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fit

    def _check_ranking(self) -> SlicePlan:
        """Check the shared parameters, and return how to slice."""
        asked = self.n_components
        if not (asked is None or is_count(asked) or (isinstance(asked, str) and asked == "auto")):
            raise ValueError(
                f"n_components={asked!r} is not valid. Use a positive integer, 'auto' or None."
            )
        criterion_for(self.order)
        return check_slices(self.n_slices, self.slice_edges, self._default_slices)

    def _limit(self, ranking: Ranking) -> str:
        """Explain why there are no more candidates, and name a way to get more."""
        return "X varies in no more dimensions than that"

    def _keep(self, result: Ranked, choice: DimensionChoice | None = None) -> Fit:
        """Decide how many of the candidates to keep."""
        name, available = type(self).__name__, len(result.ranking.scores)
        if choice is not None:
            if not choice.has_signal:
                warnings.warn(
                    f"No direction of {name} predicts y on held-out rows better than chance. "
                    "One is kept, but it is likely noise.",
                    stacklevel=4,
                )
            kept = min(choice.n_components, available)
            return Fit(result.reordered(choice.order), kept, choice.order, choice)
        if isinstance(self.n_components, str | None):
            if available == 0:
                warnings.warn(
                    f"{name} finds no direction: {self._limit(result.ranking)}.", stacklevel=4
                )
            return Fit(result, available, self.order)
        if self.n_components > available:
            raise ValueError(
                f"n_components={self.n_components}, but {name} finds only {available} "
                f"direction{'' if available == 1 else 's'}: {self._limit(result.ranking)}. "
                f"Set n_components={available or None}."
            )
        return Fit(result, int(self.n_components), self.order)

    def _orders_to_try(self) -> Sequence[Order]:
        return ("auto", "eigenvalue") if self.order == "auto" else (self.order,)

    def _choose(
        self,
        sample: Sample,
        refit: Callable[[Sample, int | None], Sequence[Any]],
        largest: int,
        groups: IntArray | None,
        nested: bool = True,
    ) -> DimensionChoice:
        """Choose the dimension and the order on held-out folds."""
        return choose_dimension(
            sample,
            refit,
            orders=tuple(self._orders_to_try()),
            largest=largest,
            nested=nested,
            groups=groups,
        )

    @property
    def n_components_(self) -> int:
        """The number of directions kept."""
        return self._fitted().n_components

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def order_(self) -> Order:
        """The order in force: ``order``, or the one chosen with the dimension."""
        return self._fitted().order

    @property
    def scores_(self) -> FloatArray:
        """The criterion for every candidate, best first; F under ``order="auto"``."""
        return self._fitted().result.ranking.scores

    @property
    def eigenvalues_(self) -> FloatArray:
        """The eigenvalue of every candidate, aligned with ``scores_``."""
        return self._fitted().result.ranking.projected.eigenvalues

    @property
    def eigen_rank_(self) -> IntArray:
        """Every candidate's place in eigenvalue order, from 1."""
        return self._fitted().result.ranking.eigen_rank

    @property
    def labels_(self) -> NDArray[Any] | None:
        """The class of each slice; None for a continuous response."""
        return self._fitted().result.ranking.slicing.labels

    @property
    def slice_edges_(self) -> FloatArray | None:
        """The upper end of each slice but the last; None for classes."""
        return self._fitted().result.ranking.slicing.edges

    @property
    def slice_counts_(self) -> FloatArray:
        """The rows, or total weight, of each slice."""
        return self._fitted().result.ranking.projected.counts

    @property
    def n_slices_(self) -> int:
        """The number of classes or slices."""
        return len(self.slice_counts_)

    @property
    def cv_results_(self) -> pd.DataFrame:
        """Held-out loss by order and dimension, after a fit with ``n_components="auto"``."""
        choice = self._fitted().choice
        if choice is None:
            raise AttributeError("cv_results_ needs a fit with n_components='auto'.")
        return pd.DataFrame(choice.results)

    def _choices(self) -> dict[str, Any]:
        """Return what the summary says beyond the response, order and weights."""
        choice = self._fitted().choice
        if choice is None:
            return {}
        found = "chosen on held-out rows" if choice.has_signal else "no signal on held-out rows"
        return {"dimension": f"{self.n_components_} ({found})"}

    def summary(self) -> pd.DataFrame:
        """Tabulate every candidate direction, best first.

        Returns
        -------
        DataFrame
            ``rank``, ``score``, ``eigenvalue``, ``eigen_rank``, ``signal`` (whether the slices
            differ in ``"mean"``, only in ``"spread"``, or ``"none"``, on the training rows) and
            ``kept``. The choices that the fit made are printed under it and held in ``attrs``.
        """
        fit = self._fitted()
        return summarise(fit.result.ranking, fit.n_components, fit.order, **self._choices())

    def reorder(self, order: Order) -> Self:
        """Return a fitted copy with the same directions in another order; no rows are needed.

        Parameters
        ----------
        order : str or callable
            Any value of the ``order`` parameter.

        Returns
        -------
        estimator
            It keeps as many directions as this one does.
        """
        fit, other = self._fitted(), copy.copy(self)
        other._fit = replace(fit, result=fit.result.reordered(order), order=order)
        other.order = order
        if hasattr(self, "_sklearn_output_config"):
            other._sklearn_output_config = dict(self._sklearn_output_config)
        return other
