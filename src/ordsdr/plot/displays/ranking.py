"""Each direction's score against its eigenvalue."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ordsdr.core.data.arrays import FloatArray
from ordsdr.evaluation.models import last_step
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
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw a fitted estimator's candidates. Under eigenvalue order, the score is F."""
        estimator = last_step(estimator)
        summary, order = estimator.summary(), getattr(estimator, "order_", None)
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
