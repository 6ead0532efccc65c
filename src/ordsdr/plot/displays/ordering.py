"""What the order changes: each direction's criterion and eigenvalue, and the rows in both."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray
from ordsdr.errors import InputError
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.models import last_step
from ordsdr.plot.displays.scores import ScoresDisplay, wants_held_out
from ordsdr.plot.style import BLUE, GREY, new_axes, plain

_SCORE_NAMES = {
    "auto": "F",
    "f": "F",
    "t": "T",
    "welch": "Welch's statistic",
    "bayes_error": "Bayes error (smaller is better)",
}
_NUMBERED = 4


class RankingDisplay:
    """Score against eigenvalue, one point a direction; the leading ones show their rank.

    Where the points do not rise from left to right, eigenvalue order keeps the wrong ones.

    Parameters
    ----------
    summary : DataFrame
        From an estimator's ``summary()``.
    score_name : str, default="Score"
        The name of the criterion.

    Attributes
    ----------
    ax_, figure_ : Axes and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SAVE
    >>> from ordsdr.plot import RankingDisplay
    >>> model = SAVE(n_components=2).fit(*load_wine(return_X_y=True))
    >>> RankingDisplay.from_estimator(model).ax_.get_xlabel()
    'Eigenvalue'
    """

    def __init__(self, summary: pd.DataFrame, *, score_name: str = "Score") -> None:
        self.summary = summary
        self.score_name = score_name

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Axes | None = None) -> Self:
        """Draw a fitted estimator's candidates. Under eigenvalue order, the score is F."""
        estimator = last_step(estimator)
        summary, order = estimator.summary(), getattr(estimator, "order_", None)
        if len(summary) and summary["eigenvalue"].isna().all():
            raise InputError(
                f"The directions of this {type(estimator).__name__} come from no eigenproblem, so "
                "they have no eigenvalues to draw. Use ScoresDisplay, or a reduction such as DR."
            )
        if order == "eigenvalue":
            by_f = estimator.reorder("f").summary().set_index("eigen_rank")["score"]
            summary, order = summary.assign(score=summary["eigen_rank"].map(by_f)), "f"
        return cls(summary, score_name=_SCORE_NAMES.get(str(order), "Score")).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax, table = new_axes(ax), self.summary
        x, y = table["eigenvalue"].to_numpy(float), table["score"].to_numpy(float)
        infinite, kept = np.isinf(y), table["kept"].to_numpy(bool)
        y = np.where(infinite, np.sign(y) * 1.5 * np.abs(y[~infinite]).max(initial=1.0), y)
        series: list[tuple[np.ndarray, str, dict[str, Any]]] = [
            (kept & ~infinite, "kept", {"color": BLUE, "zorder": 3}),
            (~kept & ~infinite, "not kept", {"facecolor": "none", "edgecolor": GREY}),
            (infinite, "infinite score", {"color": BLUE, "marker": "^"}),
        ]
        for chosen, label, look in series:
            if chosen.any():
                ax.scatter(x[chosen], y[chosen], s=30, label=label, **look)
        if _spans_decades(x):
            ax.set_xscale("log")
        ax.margins(0.1)
        ax.set(xlabel="Eigenvalue", ylabel=f"{plain(self.score_name)}, on the training rows")
        leading = np.union1d(np.arange(len(x))[:_NUMBERED], np.argsort(-x)[:2])
        _number(ax, np.c_[x, y], leading)
        if len(ax.collections) > 1 or infinite.any():
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _spans_decades(values: FloatArray) -> bool:
    return bool(len(values) > 2 and values.min() > 0 and values.max() > 200 * values.min())


def _number(ax: Axes, points: FloatArray, places: np.ndarray) -> None:
    """Write each point's rank beside it, unless a better one's would be written over."""
    ax.autoscale_view()
    taken: list[FloatArray] = []
    for place in places:
        spot = (ax.transScale + ax.transLimits).transform(points[place])
        if all(np.abs(spot - other).max() > 0.075 for other in taken):
            taken.append(spot)
            ax.annotate(
                str(place + 1), tuple(points[place]), xytext=(4, 4), textcoords="offset points"
            )


class OrderingDisplay:
    """What the leading directions show under eigenvalue order, and under a criterion.

    Parameters
    ----------
    by_eigenvalue, by_criterion : ScoresDisplay
        The same rows along the leading directions of each order.
    eigen_rank : array-like of int
        The place in eigenvalue order of each direction of ``by_criterion``.
    order_name : str, default="auto"
        The name of the criterion.

    Attributes
    ----------
    axes_, figure_ : pair of Axes, and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR2
    >>> from ordsdr.plot import OrderingDisplay
    >>> X, y = load_wine(return_X_y=True)
    >>> display = OrderingDisplay.from_estimator(SIR2().fit(X, y), X, y)
    >>> [ax.get_title("left") for ax in display.axes_]
    ['Eigenvalue order', 'Criterion order (auto)']
    """

    def __init__(
        self,
        by_eigenvalue: ScoresDisplay,
        by_criterion: ScoresDisplay,
        *,
        eigen_rank: ArrayLike,
        order_name: str = "auto",
    ) -> None:
        self.by_eigenvalue = by_eigenvalue
        self.by_criterion = by_criterion
        self.eigen_rank = eigen_rank
        self.order_name = order_name

    @classmethod
    def of(cls, assessment: Assessment, held_out: bool) -> Self:
        """Hold a model's scores in its two orders, without drawing them."""
        displays = {
            name: ScoresDisplay.of(assessment, held_out, place)
            for place, name in enumerate(assessment.orders)
        }
        name = next(name for name in displays if name != "eigenvalue")
        ranked = (
            assessment.reducer if name == next(iter(displays)) else assessment.reducer.reorder(name)
        )
        pair = displays["eigenvalue"], displays[name]
        return cls(*pair, eigen_rank=ranked.eigen_rank_[:2], order_name=name)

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
        axes: Sequence[Axes] | None = None,
    ) -> Self:
        """Draw a fitted estimator's own order beside eigenvalue order.

        If its own order is the eigenvalues', the criterion is ``"auto"``. ``directions`` is 1, 2
        or ``(1, 2)``; the other parameters are those of :meth:`ScoresDisplay.from_estimator`.
        """
        if not hasattr(step := last_step(estimator), "reorder"):
            raise InputError(
                f"{type(step).__name__} keeps only the directions that it chose, so it has no "
                "other order to show. Use ScoresDisplay, or a reduction such as DR."
            )
        assessment = Assessment(estimator, X, y, sample_weight, groups, n_scores=2)
        display = cls.of(assessment, wants_held_out(assessment, held_out))
        return display.plot(axes, directions=directions)

    def plot(
        self, axes: Sequence[Axes] | None = None, *, directions: int | Sequence[int] | None = None
    ) -> Self:
        """Draw on a pair of ``axes``, or in a new figure."""
        if axes is None:
            from matplotlib import pyplot as plt

            axes = plt.subplots(1, 2, figsize=(9.6, 4.2), layout="constrained")[1]
        left, right = axes
        self.by_eigenvalue.plot(left, directions=directions)
        self.by_criterion.plot(right, directions=directions)
        left.set_title("Eigenvalue order", loc="left", fontweight="bold", fontsize=11)
        title = f"Criterion order ({plain(self.order_name, 12)})"
        right.set_title(title, loc="left", fontweight="bold", fontsize=11)
        names = {
            f"Direction {place}": f"Direction {place} (eigenvalue rank {rank})"
            for place, rank in enumerate(np.ravel(self.eigen_rank), 1)
        }
        for label in (right.xaxis.label, right.yaxis.label):
            label.set_text(names.get(label.get_text(), label.get_text()))
        self.axes_, self.figure_ = (left, right), left.figure
        return self
