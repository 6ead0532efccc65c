"""The criteria that estimate the dimension, side by side."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ordsdr.plot.style import new_axes, series_style

_NAMES = {"bic": "BIC", "ladle": "Ladle", "augmentation": "Augmentation"}
_DIMENSIONS_PAST_THE_CHOICE = 8


class DimensionDisplay:
    """Each estimate's criterion against the dimension, with a ring around its minimum.

    Every curve is stretched to run from 0 to 1, since only its shape matters.

    Parameters
    ----------
    estimates : DataFrame
        From ``model.dimension_estimates``.

    Attributes
    ----------
    lines_ : dict of Line2D
        The curve of each method.
    ax_, figure_ : Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR
    >>> from ordsdr.plot import DimensionDisplay
    >>> X, y = load_wine(return_X_y=True)
    >>> display = DimensionDisplay.from_estimator(SIR().fit(X, y), X, y, ax=Figure().subplots())
    >>> display.lines_["ladle"].get_label()
    'Ladle: 2'
    """

    def __init__(self, estimates: pd.DataFrame) -> None:
        self.estimates = estimates

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, ax: Axes | None = None, **options: Any
    ) -> Self:
        """Draw ``estimator.dimension_estimates(X, y, **options)``."""
        return cls(estimator.dimension_estimates(X, y, **options)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax, table = new_axes(ax), self.estimates
        last = table.loc[table["chosen"], "dimension"].max() + _DIMENSIONS_PAST_THE_CHOICE
        shown = table[table["dimension"] <= last]
        self.lines_ = {}
        for index, (method, curve) in enumerate(shown.groupby("method", sort=False)):
            values, style = curve["criterion"].to_numpy(), series_style(index)
            heights = (values - values.min()) / (np.ptp(values) or 1.0)
            chosen = curve.loc[curve["chosen"], "dimension"].item()
            label = f"{_NAMES[method]}: {chosen}"
            (self.lines_[method],) = ax.plot(curve["dimension"], heights, label=label, **style)
            ax.plot(chosen, 0, "o", ms=12 + 4 * index, mfc="none", mec=style["color"])
        ax.set(
            xlabel="Dimension", ylabel="Criterion, rescaled (lower is better)", ylim=(-0.07, 1.05)
        )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
