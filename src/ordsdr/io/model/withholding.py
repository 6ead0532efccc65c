"""Keep out of a model file what would give training rows back, and say what must stay."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.methods.kernel_sir import KernelScores
from ordsdr.core.ordering.orders import CRITERIA, Order
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.search.tuning import Tuned
from ordsdr.estimators.base.ranked import Fit
from ordsdr.evaluation.models import preparer_of
from ordsdr.io.model.migration import holds_rows
from ordsdr.preparation.preparer import split_pipeline
from ordsdr.preparation.roles import Role, role_of_text
from ordsdr.preparation.steps.levels import LevelCoding
from ordsdr.preparation.text import factorize
from ordsdr.wording import quoted_list

_FEWEST_ROWS = 3
# These see the slice means only through their variance.
_ORDERS_WITHOUT_MEANS = ("auto", "t", "f", "eigenvalue")


@dataclass(frozen=True)
class Abridged:
    """A reduction with every candidate's figures, but only some of the directions.

    Attributes
    ----------
    held : Reduction
        Its ``directions`` are the stored ones, and are not aligned with its ranking.
    held_rank : ndarray
        The ``eigen_rank`` of each stored direction.
    n_kept : int
        How many leading directions an order must be able to supply.
    has_means : bool
        Whether the slice means are the real ones.
    """

    held: Reduction
    held_rank: IntArray
    n_kept: int
    has_means: bool

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "held":
            raise AttributeError(name)
        return getattr(self.held, name)

    @property
    def directions(self) -> FloatArray:
        """The leading directions, up to the first that was withheld."""
        places = {rank: place for place, rank in enumerate(self.held_rank.tolist())}
        rows = np.array([*(places.get(rank, -1) for rank in self.ranking.eigen_rank.tolist()), -1])
        rows = rows[: rows.argmin()]
        in_place = (rows == np.arange(len(rows))).all()
        return self.held.directions[: len(rows)] if in_place else self.held.directions[rows]

    def leading(self, count: int) -> FloatArray:
        """Return the first ``count`` directions."""
        return self.directions[:count]

    def reordered(self, order: Order) -> "Abridged":
        """Return the same candidates in another order, if the file holds what that takes."""
        ranking = self.ranking.reordered(order)[0]
        other = replace(self, held=replace(self.held, ranking=ranking))
        can_score = self.has_means or order in _ORDERS_WITHOUT_MEANS
        if len(other.directions) < self.n_kept or not can_score:
            raise ValueError(
                "This order needs figures that the model's file left out, because they could give "
                "training rows back. Reorder the model before saving it, or fit it again."
            )
        return other


def withhold(state: Fit | Tuned) -> Fit | Tuned:
    """Return a fitted state that gives the same output, less what it can do without."""
    if isinstance(state, Tuned):
        is_used = state.components.any(axis=0)  # of the others, it tells only whether they vary
        mean, sd = np.where(is_used, state.mean, 0.0), np.where(is_used, state.sd, state.sd > 0)
        return replace(state, mean=mean, sd=sd, ranking=_masked(state.ranking))
    result = state.result
    if not isinstance(result, Reduction):  # abridged already, or made of landmarks
        return state
    ranking = _masked(result.ranking)
    has_means = ranking is result.ranking
    if has_means and not (_is_wide(result) or _singles_out(result)):
        return state
    orders = CRITERIA if has_means else _ORDERS_WITHOUT_MEANS
    rows = _leading_rows(result.ranking, state.n_components, list(orders))
    directions = result.directions
    if len(rows) < len(directions):  # The layout decides the last bit of a matrix product.
        directions = np.asarray(directions[rows], order="F" if directions.flags.fnc else "C")
    elif has_means:
        return state
    held = replace(result, ranking=ranking, directions=directions)
    abridged = Abridged(held, ranking.eigen_rank[rows], state.n_components, has_means)
    return replace(state, result=abridged)


def _leading_rows(ranking: Ranking, count: int, orders: list[str]) -> IntArray:
    """Return the candidates that the present order, or any of ``orders``, would keep."""
    rows: list[IntArray] = [np.arange(count)]
    for order in orders:
        with suppress(ValueError):  # "t" needs two slices
            rows.append(ranking.reordered(order)[1][:count])
    return np.unique(np.concatenate(rows))


def _small_slices(ranking: Ranking) -> IntArray:
    """Return the slices of one or two rows; one row may carry any weight, but has no spread."""
    projected = ranking.projected
    no_spread = (projected.variances == 0).all(axis=1) & (projected.variances.size > 0)
    return np.flatnonzero((projected.counts < _FEWEST_ROWS) | no_spread)


def _masked(ranking: Ranking) -> Ranking:
    """Where a slice's mean is a row, replace the means by a fixed pattern of the same variance.

    All of them go, as the others and the overall mean would give the missing one.
    """
    if not len(_small_slices(ranking)):
        return ranking
    projected = ranking.projected
    pattern = np.arange(len(projected.counts)) - projected.shares @ np.arange(len(projected.counts))
    means = np.outer(pattern, np.sqrt(projected.between / (projected.shares @ pattern**2)))
    return replace(ranking, projected=replace(projected, means=means))


def _is_wide(result: Reduction) -> bool:
    """Say whether the rows may be too few to fill the columns' space; counts can overstate them."""
    ranking, n_varying = result.ranking, np.count_nonzero(result.sd)
    rank_bound = n_varying / 2 if ranking.weighting == "none" else n_varying
    return bool(ranking.projected.counts.sum() <= n_varying or len(ranking.scores) < rank_bound)


def _singles_out(result: Reduction) -> bool:
    """Say whether a 0/1 column marks one or two rows, which the covariance would give back."""
    share = np.minimum(result.mean, 1 - result.mean)
    is_flag = (share > 0) & np.isclose(result.sd**2, share * (1 - share), rtol=0.1, atol=0)
    n_marked = share * result.ranking.projected.counts.sum()
    return bool((is_flag & (n_marked < _FEWEST_ROWS - 0.5)).any())


def _result_of(model: BaseEstimator) -> tuple[Reduction | Abridged | KernelScores | Tuned, int]:
    """Return the record that has a model's directions, and how many of them it keeps."""
    estimator = split_pipeline(model)[1]
    state = estimator._fitted()
    return getattr(state, "result", state), estimator.n_components_


def _named_people(model: BaseEstimator) -> list[str]:
    """List the columns of people whose levels a model holds, as it does if they are kept."""
    if (preparer := preparer_of(model)) is None:
        return []
    names, codings = preparer.preparation_.schema.labels, preparer.preparation_.codings
    held = {names[own.source]: own.levels for own in codings if isinstance(own, LevelCoding)}
    return [name for name in held if role_of_text(name, factorize(held[name])) == Role.PEOPLE]


def rows_given_back(model: BaseEstimator) -> str | None:
    """Say why a model's file would give training rows back, and how to avoid that; or None."""
    result, n_kept = _result_of(model)
    if holds_rows(result):
        return "It stores training rows or their scores. Fit it again with this release."
    if people := _named_people(model):
        return f"It names the people in {quoted_list(people)}. Fit it without that column."
    if isinstance(result, KernelScores):
        return None
    ranking, n_varying = result.ranking, np.count_nonzero(result.sd)
    n_rows, n_found = round(ranking.projected.counts.sum()), len(ranking.scores)
    if ranking.weighting == "counts" and max(len(ranking.slicing), 10) <= n_found < n_varying / 2:
        n_rows = min(n_rows, n_found + 1)  # repeats overstate the rows, but the rank shows them
    if n_rows <= n_varying and n_kept > n_rows / 2:
        return (
            f"It keeps {n_kept:,} directions of wide data with {n_rows:,} rows, from which a row "
            f"can be completed. Keep at most {n_rows // 2:,} directions."
        )
    return None


def disclosures(model: BaseEstimator) -> list[str]:
    """Say what a fitted model's file will still tell about single rows; usually nothing."""
    result, n_kept = _result_of(model)
    ranking, notes = result.ranking, []
    if reason := rows_given_back(model):
        notes.append(f"The model file gives training rows back. {reason}")
    if len(small := _small_slices(ranking)):
        notes.append(
            f"The model was fitted to a slice with hardly any distinct rows "
            f"({ranking.slicing.name(small[0])}). The file leaves its mean out of the ranking, "
            "but the directions, and a classifier's rule, still reflect those rows."
        )
    keeps_all = n_kept == len(ranking.scores) >= len(ranking.slicing)
    if isinstance(result, Reduction) and keeps_all and _singles_out(result):
        notes.append(
            "The model keeps every direction, which gives the covariance matrix, and so the one or "
            "two rows that a rare 0/1 column marks. Keep fewer directions before sharing the file."
        )
    return notes
