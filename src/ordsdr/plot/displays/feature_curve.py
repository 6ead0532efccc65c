"""Held-out results by the number of columns."""

from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from ordsdr.errors import Estimator, InputError
from ordsdr.evaluation.models import last_step
from ordsdr.plot.style import BLACK, BLUE, legend_below, new_axes


class FeatureCurveDisplay:
    """The error rate, or R², on a tuned fit's own folds against the number of columns.

    Parameters
    ----------
    curve : DataFrame
        A fit's ``feature_curve_``.
    n_selected : int, optional
        The number of columns that the fit uses, which is marked.

    Attributes
    ----------
    line_ : Line2D
        The curve.
    ax_, figure_ : Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SDR
    >>> from ordsdr.plot import FeatureCurveDisplay
    >>> model = SDR(max_features="auto", cv=2).fit(*load_wine(return_X_y=True))
    >>> FeatureCurveDisplay.from_estimator(model).ax_.get_ylabel()
    'Held-out error rate'
    """

    def __init__(self, curve: pd.DataFrame, n_selected: int | None = None) -> None:
        self.curve, self.n_selected = curve, n_selected

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw what the search of a tuned fit has recorded; nothing is fitted again."""
        model = last_step(estimator)
        if not hasattr(type(model), "feature_curve_"):
            raise InputError(
                f"{type(model).__name__} tries no numbers of columns. Use ", Estimator("SDR"), "."
            )
        return cls(model.feature_curve_, int(model.get_support().sum())).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax, measure = new_axes(ax), "error" if "error" in self.curve else "r2"
        (self.line_,) = ax.plot(
            self.curve["n_features"], self.curve[measure], "o-", color=BLUE, ms=5
        )
        ax.set(xscale="log", xlabel="Number of columns")
        if self.curve["n_features"].max() < 100:  # powers of ten would be too few
            ax.set_xticks(self.curve["n_features"])
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_ylabel("Held-out error rate" if measure == "error" else "Held-out R²")
        if measure == "error":
            top = 1.1 * max(self.curve["error"].max(), 0.05)
            ax.set_ylim(-0.03 * top, top)
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        if self.n_selected:
            mark = ax.axvline(self.n_selected, color=BLACK, lw=1, ls="--")
            legend_below(ax, [mark], [f"the model's {self.n_selected:,}"])
        self.ax_, self.figure_ = ax, ax.figure
        return self
