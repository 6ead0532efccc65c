"""The rows along the leading directions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ordsdr.core.data.sample import Sample
from ordsdr.core.ordering.orders import Order
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_choice, is_count
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation.held_out import (
    HeldOut,
    first_response,
    flatters,
    leading_scores,
    ranking_of,
    response_of,
)
from ordsdr.plot.displays.points import draw_points
from ordsdr.plot.style import new_axes

_MOST_SMOOTHED = 20_000


class ScoresDisplay:
    """The rows along one or two directions.

    Classes get a colour and a marker each. A continuous response is drawn against one direction
    with a smoother, or as the colour over two. About 3,000 rows are drawn at most.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_directions)
        From ``transform``.
    y : array-like of shape (n_samples,)
        Classes or numbers.
    response : {"auto", "categorical", "continuous"}, default="auto"
        How to read ``y``.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the smoother; rows of weight 0 are not drawn.
    held_out : bool, default=False
        Whether to say that the scores come from fits that had not seen their rows.
    response_name : str, optional
        By default the name of ``y``, if it has one.

    Attributes
    ----------
    ax_, figure_ : Axes and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR
    >>> from ordsdr.plot import ScoresDisplay
    >>> X, y = load_wine(return_X_y=True)
    >>> ScoresDisplay.from_estimator(SIR().fit(X, y), X, y).scores.shape
    (178, 2)
    """

    def __init__(
        self,
        scores: ArrayLike,
        y: Any,
        *,
        response: str = "auto",
        sample_weight: ArrayLike | None = None,
        held_out: bool = False,
        response_name: str | None = None,
    ) -> None:
        self.scores = np.asarray(scores, dtype=np.float64).reshape(len(y), -1)
        self.y = y
        self.response = response
        self.sample_weight = sample_weight
        self.held_out = held_out
        self.response_name = name_of(y) if response_name is None else response_name

    @classmethod
    def of(cls, sample: Sample, held_out: bool, response_name: str) -> Self:
        """Hold a sample of scores, without drawing it."""
        classes = sample.labels is not None
        return cls(
            sample.X,
            sample.y if sample.labels is None else sample.labels[sample.y],
            response="categorical" if classes else "continuous",
            sample_weight=sample.weights,
            held_out=held_out,
            response_name=response_name,
        )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        directions: int | Sequence[int] | None = None,
        held_out: bool | Literal["auto"] = "auto",
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Project rows with a fitted estimator, and draw them.

        Parameters
        ----------
        estimator : estimator
            Fitted.
        X, y : array-like
            The training rows, or new ones.
        directions : int or pair of int, optional
            Ranks, from 1. By default up to two kept ones for classes, and one for numbers.
        held_out : bool or "auto", default="auto"
            Whether to draw each row as seen by a fit without its fold. ``"auto"`` does so for the
            training rows of a model that could separate any labels: one with under ten rows a
            column, or a nonlinear one.
        sample_weight, groups : array-like of shape (n_samples,), optional
            As in ``fit``.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        ScoresDisplay
        """
        count = max(_check_directions(directions) or [min(2, estimator.n_components_)])
        samples, held_out = project(estimator, X, y, [None], count, held_out, sample_weight, groups)
        return cls.of(samples[0], held_out, name_of(y)).plot(ax, directions=directions)

    def plot(
        self, ax: Axes | None = None, *, directions: int | Sequence[int] | None = None
    ) -> Self:
        """Draw one or two ``directions``, numbered from 1, on ``ax`` or in a new figure."""
        sample = check_sample(self.scores, self.y, self.sample_weight, self.response)
        width = self.scores.shape[1]
        ranks = (
            _check_directions(directions) or [1, 2][: 1 + (width > 1 and sample.labels is not None)]
        )
        if max(ranks) > width:
            raise ValueError(
                f"Direction {max(ranks)} was asked for, but there are {width}. "
                + ("Ask for an earlier one." if width else "SAVE and DR may find some.")
            )
        sample = replace(sample, X=sample.X[:, np.array(ranks) - 1])
        rows = np.flatnonzero(np.isfinite(sample.X).all(axis=1))
        if sample.labels is None and len(rows) > _MOST_SMOOTHED:
            rows = np.random.default_rng(0).choice(rows, _MOST_SMOOTHED, replace=False)
        ax = new_axes(ax)
        # Every class keeps its code, and so its colour, whichever rows are drawn.
        weights = None if sample.weights is None else sample.weights[rows]
        part = Sample(sample.X[rows], sample.y[rows], sample.labels, weights)
        drawn = draw_points(ax, part, self.response_name) if len(rows) else 0
        for axis, rank in zip((ax.xaxis, ax.yaxis), ranks, strict=False):
            axis.set_label_text(f"Direction {rank}")
        kind = "held-out rows" if self.held_out else "rows"
        share = f"{drawn:,} of {len(sample.y):,}" if drawn < len(sample.y) else f"{drawn:,}"
        ax.set_title(f"{share} {kind}", loc="right", fontsize=8, color="#555555")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def name_of(y: Any) -> str:
    """Return the name of the (first) response, or ``"y"``."""
    name = getattr(first_response(y), "name", None)
    return "y" if name in (None, "") else str(name)


def _check_directions(directions: Any) -> list[int] | None:
    if directions is None:
        return None
    ranks = list(directions) if np.iterable(directions) else [directions]
    if len(ranks) not in (1, 2) or not all(map(is_count, ranks)):
        raise ValueError(f"directions={directions!r} is not valid. Give 1 or 2 ranks, from 1.")
    return ranks


def reading_of(estimator: Any, y: Any) -> str:
    """Return how a fitted estimator read its (first) response."""
    slicing = ranking_of(estimator).slicing
    if np.shape(y)[1:] > (1,) or slicing.groups is not None:  # its slices are joint cells
        return response_of(estimator)
    return "continuous" if slicing.labels is None else "categorical"


def project(
    estimator: Any,
    X: Any,
    y: Any,
    orders: Sequence[Order | None],
    count: int,
    held_out: bool | str,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
) -> tuple[list[Sample], bool]:
    """Return the leading scores in each order, and whether they are held-out ones."""
    check_choice("held_out", held_out, ("auto", True, False))
    check_aligned(X, y, sample_weight, groups)
    response, first = reading_of(estimator, y), first_response(y)
    samples = [
        check_sample(leading_scores(estimator, X, count, order), first, sample_weight, response)
        for order in orders
    ]
    if held_out == "auto":
        held_out = flatters(estimator, len(samples[0].y)) and not _are_new(estimator, samples[0])
    if not held_out:
        return samples, False
    data = HeldOut.make_folds(X, y, response, 5, sample_weight, groups)
    return data.scores(estimator, orders, data.refit(estimator, orders, count), count), True


def _are_new(estimator: Any, sample: Sample) -> bool:
    """Say whether rows are not the training rows, whose scores have a mean of 0."""
    centred = (
        np.abs(np.average(sample.X, axis=0, weights=weights)) <= 1e-6 * sample.X.std(axis=0)
        for weights in (None, sample.weights)
    )
    size = ranking_of(estimator).projected.counts.sum()
    return not (abs(sample.size - size) < 1e-6 * size or any(map(np.all, centred)))
