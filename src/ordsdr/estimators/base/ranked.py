"""What every estimator with ranked outputs shares: attributes, ``summary`` and ``reorder``."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import SlicePlan, joint_cells
from ordsdr.core.dimension import DimensionChoice
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.errors import TARGET, InputError, NoSignalWarning, Setting, warn
from ordsdr.estimators.base.estimator import Reducer, with_parameters
from ordsdr.estimators.base.summary import summarise
from ordsdr.estimators.validation.parameters import check_components, check_slices
from ordsdr.estimators.validation.response import cell_plans, is_for_several, response_columns
from ordsdr.estimators.validation.sample import (
    check_chunk,
    complete_sample,
    numbers_may_be_classes,
    require_ordered,
)
from ordsdr.wording import counted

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


@with_parameters
class RankedTransformer(Reducer[Fit]):
    """Base of the transformers whose outputs are ranked by a criterion."""

    n_components: Components = field(default=None, kw_only=False)
    order: Order = "auto"
    n_slices: Slices = "auto"
    slice_edges: ArrayLike | None = None
    response: str = "auto"
    weighting: str = "relative"

    _default_slices = 5
    # What order="auto" stands for, where slice means and spreads are a poor guide.
    _auto_order = "auto"
    # Whether the method reads y as a number, and not through its slices.
    _needs_ordered_response = False

    def _check_ranking(self) -> SlicePlan:
        """Check the shared parameters, and return how to slice."""
        check_components(self.n_components)
        criterion_for(self.order)
        n_slices = "auto" if is_for_several(self.n_slices) else self.n_slices
        return check_slices(n_slices, self.slice_edges, self._default_slices)

    def _resolved(self, order: Order) -> Order:
        """Replace ``"auto"`` by the order that suits this method."""
        return self._auto_order if order == "auto" else order

    def _chunks(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        """Check the weights and each column of y."""
        chunks = [
            check_chunk(rows, column, sample_weight, self.response, self.weighting)
            for column in response_columns(y) or [y]
        ]
        if len(chunks) == 1 and is_for_several(self.n_slices):
            raise InputError(
                Setting("n_slices", self.n_slices),
                " is for several responses, but ",
                TARGET,
                " has one column. Use 'auto' or an integer from 2.",
            )
        if self._needs_ordered_response:
            require_ordered(chunks, type(self).__name__)
        return chunks

    def _complete(self, chunk: Sample) -> Sample:
        return complete_sample(chunk, numbers_may_be_classes(self.response, self.slice_edges))

    def _one_sample(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Sample:
        """Read y and the weights; several responses become the classes of their joint cells."""
        responses = list(map(self._complete, self._chunks(rows, y, sample_weight)))
        if (count := len(responses)) == 1:
            return responses[0]
        plans = cell_plans(self.n_slices, self._check_ranking(), count)
        if plans is None:
            raise InputError(
                f"This needs the {count} responses in joint cells. Give ",
                Setting("n_slices"),
                f" one count for each, such as {(2,) * count}.",
            )
        return joint_cells(responses, plans)

    def _limit(self, ranking: Ranking) -> str:
        """Explain why there are no more candidates, and name a way to get more."""
        return "the columns vary in no more dimensions than that"

    def _why_no_more(self, result: Ranked) -> str:
        if getattr(result, "pre_reduced", False):
            return "a large sparse X is first reduced to that many"
        return self._limit(result.ranking)

    def _warn_of_noise(self, failure: str) -> None:
        message = (
            f"No direction of {type(self).__name__} {failure}. One is kept, but it is likely noise."
        )
        warn(NoSignalWarning(message), stacklevel=5)

    def _keep(self, result: Ranked, choice: DimensionChoice | None = None) -> Fit:
        """Decide how many of the candidates to keep."""
        name, available = type(self).__name__, len(result.ranking.scores)
        details = getattr(result, "extras", {})
        fit = Fit(result, available, self._resolved(self.order), details=details)
        if choice is not None and available:
            if not choice.has_signal:
                self._warn_of_noise("predicts the response on held-out rows better than chance")
            kept = min(choice.n_components, available)
            return Fit(result.reordered(choice.order), kept, choice.order, choice, details)
        if isinstance(self.n_components, str | None):
            if available == 0:
                message = f"{name} finds no direction: {self._why_no_more(result)}."
                warn(NoSignalWarning(message), stacklevel=4)
            return fit
        if self.n_components > available:
            raise InputError(
                Setting("n_components", self.n_components),
                f", but {name} finds only {counted(available, 'direction')}: "
                f"{self._why_no_more(result)}. Set ",
                Setting("n_components", available or None),
                ".",
            )
        return replace(fit, n_components=int(self.n_components))

    def _orders_to_try(self) -> tuple[Order, ...]:
        """List the orders that compete when held-out rows choose the dimension."""
        order = self._resolved(self.order)
        return ("auto", "eigenvalue") if order == "auto" else (order,)

    @property
    def n_components_(self) -> int:
        """The number of directions kept."""
        return self._fitted().n_components

    @property
    def _ranking(self) -> Ranking:
        return self._fitted().result.ranking

    @property
    def order_(self) -> Order:
        """The order in force: ``order``, or the one chosen with the dimension."""
        return self._fitted().order

    @property
    def scores_(self) -> FloatArray:
        """The criterion for every candidate, best first; under ``"auto"``, F shrunk as the fit."""
        return self._ranking.scores

    @property
    def eigenvalues_(self) -> FloatArray:
        """The eigenvalue of every candidate, aligned with ``scores_``."""
        return self._ranking.projected.eigenvalues

    @property
    def eigen_rank_(self) -> IntArray:
        """Every candidate's place in eigenvalue order, from 1."""
        return self._ranking.eigen_rank

    @property
    def labels_(self) -> NDArray[Any] | None:
        """The class of each slice; None for a continuous response."""
        return self._ranking.slicing.labels

    @property
    def slice_edges_(self) -> FloatArray | None:
        """The upper end of each slice but the last; None for classes."""
        return self._ranking.slicing.edges

    @property
    def slice_counts_(self) -> FloatArray:
        """The rows, or total weight, of each slice."""
        return self._ranking.projected.counts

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

    def _keeping(self, count: int) -> Self:
        """Return a fitted copy that keeps the first ``count`` candidates, or all that there are."""
        other = self._copy()
        other._fit = replace(self._fitted(), n_components=min(count, len(self.scores_)))
        return other
