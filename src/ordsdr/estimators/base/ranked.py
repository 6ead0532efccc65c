"""What every estimator with ranked outputs shares: attributes, ``summary`` and ``reorder``."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.responses import joint_cells
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.selection.dimension import DimensionChoice, Loss, choose_dimension
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.base.summary import summarise
from ordsdr.estimators.validation.parameters import check_components, check_slices
from ordsdr.estimators.validation.sample import check_chunk, complete_sample, numbers_may_be_classes
from ordsdr.estimators.validation.several import cell_plans, is_for_several, response_columns

Components: TypeAlias = int | Literal["auto"] | None
Slices: TypeAlias = int | Literal["auto", "marginal"] | tuple[int, ...]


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
    details : dict
        What else a method reports. Text is shown in the summary; arrays are not.
    """

    result: Any
    n_components: int
    order: Order
    choice: DimensionChoice | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def noting(self, **details: Any) -> "Fit":
        """Return the same state with more details."""
        return replace(self, details=self.details | details)


class RankedTransformer(Reducer[Fit]):
    """Base of the transformers whose outputs are ranked by a criterion."""

    n_components: Components
    order: Order
    n_slices: Slices
    slice_edges: ArrayLike | None
    response: str
    weighting: str

    _default_slices = 5
    # What order="auto" stands for, where slice means and spreads are a poor guide.
    _auto_order = "auto"
    # Whether the leading directions of one fit serve every smaller dimension.
    _nested = True

    def _check_ranking(self) -> SlicePlan:
        """Check the shared parameters, and return how to slice."""
        check_components(self.n_components)
        criterion_for(self.order)
        n_slices = "auto" if is_for_several(self.n_slices) else self.n_slices
        return check_slices(n_slices, self.slice_edges, self._default_slices)

    def _resolved(self, order: Order) -> Order:
        """Replace ``"auto"`` by the order that suits this method."""
        return self._auto_order if order == "auto" else order

    def _check_chunk(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Sample:
        """Check one response, and the weights."""
        return check_chunk(rows, y, sample_weight, self.response, self.weighting)

    def _complete(self, chunk: Sample) -> Sample:
        return complete_sample(chunk, numbers_may_be_classes(self.response, self.slice_edges))

    def _responses(self, rows: Matrix, y: Any, weights: ArrayLike | None) -> list[Sample] | None:
        """Return a sample for each column of y, or None if there is only one."""
        columns = response_columns(y)
        if columns is not None:
            return [self._complete(self._check_chunk(rows, own, weights)) for own in columns]
        if is_for_several(self.n_slices):
            raise ValueError(
                f"n_slices={self.n_slices!r} is for several responses, but y has one column. "
                "Use 'auto' or an integer from 2."
            )
        return None

    def _one_sample(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Sample:
        """Read y and the weights; several responses become the classes of their joint cells."""
        responses = self._responses(rows, y, sample_weight)
        if responses is None:
            return self._complete(self._check_chunk(rows, y, sample_weight))
        plans = cell_plans(self.n_slices, self._check_ranking(), len(responses))
        if plans is None:
            raise ValueError(
                f"This needs the {len(responses)} responses in joint cells. Give n_slices one "
                f"count for each, such as {(2,) * len(responses)}."
            )
        return joint_cells(responses, plans)

    def _limit(self, ranking: Ranking) -> str:
        """Explain why there are no more candidates, and name a way to get more."""
        return "X varies in no more dimensions than that"

    def _why_no_more(self, result: Ranked) -> str:
        if getattr(result, "pre_reduced", False):
            return "a large sparse X is first reduced to that many"
        return self._limit(result.ranking)

    def _keep(self, result: Ranked, choice: DimensionChoice | None = None) -> Fit:
        """Decide how many of the candidates to keep."""
        name, available = type(self).__name__, len(result.ranking.scores)
        order = self._resolved(self.order)
        if choice is not None and available:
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
                    f"{name} finds no direction: {self._why_no_more(result)}.", stacklevel=4
                )
            return Fit(result, available, order)
        if self.n_components > available:
            raise ValueError(
                f"n_components={self.n_components}, but {name} finds only {available} "
                f"direction{'' if available == 1 else 's'}: {self._why_no_more(result)}. "
                f"Set n_components={available or None}."
            )
        return Fit(result, int(self.n_components), order)

    def _orders_to_try(self) -> Sequence[Order]:
        order = self._resolved(self.order)
        return ("auto", "eigenvalue") if order == "auto" and self._nested else (order,)

    def _choose(
        self,
        sample: Sample,
        refit: Callable[[Sample, int | None], Sequence[Any]],
        largest: int,
        groups: IntArray | None,
        loss: Loss | None = None,
    ) -> DimensionChoice:
        """Choose the dimension and the order on held-out folds."""
        return choose_dimension(
            sample,
            refit,
            orders=tuple(self._orders_to_try()),
            largest=largest,
            nested=self._nested,
            groups=groups,
            loss=loss,
        )

    @property
    def n_components_(self) -> int:
        """The number of directions kept."""
        return self._fitted().n_components

    @property
    def order_(self) -> Order:
        """The order in force: ``order``, or the one chosen with the dimension."""
        return self._fitted().order

    @property
    def scores_(self) -> FloatArray:
        """The criterion for every candidate, best first; under ``"auto"``, F shrunk as the fit."""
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
        choice, details = self._fitted().choice, self._fitted().details
        notes = {name: text for name, text in details.items() if isinstance(text, str)}
        if choice is None:
            return notes
        found = "chosen on held-out rows" if choice.has_signal else "no signal on held-out rows"
        return {"dimension": f"{self.n_components_} ({found})", **notes}

    def summary(self) -> pd.DataFrame:
        """Tabulate every candidate direction, best first.

        Returns
        -------
        DataFrame
            ``rank``, ``score``, ``eigenvalue``, ``eigen_rank``, ``signal`` (whether the slices
            differ in ``"mean"``, only in ``"spread"``, or ``"unclear"``, on the training rows)
            and ``kept``. The choices that the fit made are printed under it and held in ``attrs``.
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
        fit, other = self._fitted(), self._copy()
        in_force = self._resolved(order)
        other._fit = replace(fit, result=fit.result.reordered(in_force), order=in_force)
        other.order = order
        return other
