"""The rows along the leading directions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.errors import InputError
from ordsdr.estimators.validation.parameters import check_choice, is_count
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation import models
from ordsdr.evaluation.assessment import Assessment
from ordsdr.plot.displays.points import draw_points
from ordsdr.plot.style import caption, new_axes


class ScoresDisplay:
    """The rows along one or two directions.

    Classes get a colour and a marker each. A continuous response is drawn against one direction
    with a smoother, or as the colour over two. About 3,000 rows are drawn at most.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_directions)
        From ``transform``.
    y : array-like of shape (n_samples,)
        Classes, numbers or censored times.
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
        self.response_name = models.response_name(y) if response_name is None else response_name

    @classmethod
    def of(cls, assessment: Assessment, held_out: bool, place: int = 0) -> Self:
        """Hold a model's scores in one of its orders, without drawing them."""
        return cls(
            assessment.scores_in(place, held_out),
            models.first_response(assessment.y),
            response=assessment.response,
            sample_weight=assessment.sample_weight,
            held_out=held_out,
            response_name=assessment.target,
        )

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any,
        *,
        directions: int | Sequence[int] | None = None,
        held_out: bool | Literal["auto"] = "auto",
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ellipses: bool = False,
        marks: ArrayLike | None = None,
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
        ellipses : bool, default=False
            Whether to ring each class, over two directions, with the 95% contour of a normal fit.
        marks : array-like of shape (n_samples,), optional
            A second label of each row, such as its batch, to show by the shape of its point.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        ScoresDisplay
        """
        count = max(_check_directions(directions) or [0])
        assessment = Assessment(estimator, X, y, sample_weight, groups, n_scores=count)
        display = cls.of(assessment, wants_held_out(assessment, held_out))
        return display.plot(ax, directions=directions, ellipses=ellipses, marks=marks)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        directions: int | Sequence[int] | None = None,
        ellipses: bool = False,
        marks: ArrayLike | None = None,
    ) -> Self:
        """Draw on ``ax`` or in a new figure, with the options of :meth:`from_estimator`."""
        n_rows, width = self.scores.shape
        sample = check_sample(np.arange(n_rows), self.y, self.sample_weight, self.response)
        pair = width > 1 and sample.labels is not None
        ranks = _check_directions(directions) or [1, 2][: 1 + pair]
        if max(ranks) > width:
            raise InputError(
                f"Direction {max(ranks)} was asked for, but there are {width}. "
                + ("Ask for an earlier one." if width else "SAVE and DR may find some.")
            )
        if marks is not None and np.shape(marks) != (n_rows,):
            raise InputError(
                f"marks has shape {np.shape(marks)}. Give one for each of {n_rows} rows."
            )
        scores = self.scores[:, np.array(ranks) - 1]
        sample = sample.take(np.flatnonzero(np.isfinite(scores[sample.X]).all(axis=1)))
        kinds = None if marks is None else pd.Categorical(np.asarray(marks)[sample.X])
        ax, sample = new_axes(ax), replace(sample, X=scores[sample.X])
        drawn = draw_points(ax, sample, self.response_name, ellipses, kinds)
        for axis, rank in zip((ax.xaxis, ax.yaxis), ranks, strict=False):
            axis.set_label_text(f"Direction {rank}")
        share = f"{drawn:,} of {n_rows:,}" if drawn < n_rows else f"{drawn:,}"
        caption(ax, f"{share} {'held-out rows' if self.held_out else 'rows'}")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def wants_held_out(assessment: Assessment, held_out: bool | str) -> bool:
    """Settle a display's ``held_out`` parameter."""
    check_choice("held_out", held_out, ("auto", True, False))
    if held_out != "auto":
        return bool(held_out)
    return assessment.out_of_fold and assessment.are_training_rows()


def _check_directions(directions: Any) -> list[int] | None:
    if directions is None:
        return None
    ranks = list(directions) if np.iterable(directions) else [directions]
    if len(ranks) not in (1, 2) or not all(map(is_count, ranks)):
        raise InputError(f"directions={directions!r} is not valid. Give 1 or 2 ranks, from 1.")
    return ranks
