"""Curves over the size of a model: by the number of directions, or of columns."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import ALL_COLUMNS
from ordsdr.errors import Estimator, InputError
from ordsdr.evaluation.comparison import Comparison, compare
from ordsdr.evaluation.models import last_step
from ordsdr.evaluation.plain_model import CHANCE
from ordsdr.plot.style import BLACK, BLUE, GREY, legend_below, new_axes, plain, series_style

_NAMES = {"bic": "BIC", "ladle": "Ladle", "augmentation": "Augmentation"}
_DIMENSIONS_PAST_THE_CHOICE = 8


class DimensionCurveDisplay:
    """The metric of a comparison against the number of leading directions, for each order.

    Bands are one standard error. Level lines mark the same rule on all columns, and chance.

    Parameters
    ----------
    comparison : Comparison
        From :func:`ordsdr.compare`.

    Attributes
    ----------
    ax_, figure_ : Axes and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SAVE
    >>> from ordsdr.plot import DimensionCurveDisplay
    >>> display = DimensionCurveDisplay.from_estimator(SAVE(), *load_wine(return_X_y=True))
    >>> display.ax_.get_ylabel()
    'Held-out error rate'
    """

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any,
        *,
        cv: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Cross-validate a clone of ``estimator`` with :func:`ordsdr.compare`, and draw that."""
        result = compare([estimator], X, y, cv=cv, sample_weight=sample_weight, groups=groups)
        return cls(result).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax, metric, curves = new_axes(ax), self.comparison.metric, self.comparison.by_dimension
        several = curves["method"].nunique() > 1
        grouped = curves.groupby(["method", "order"], sort=False)
        for index, ((method, order), curve) in enumerate(grouped):
            x, y, error = (curve[name].to_numpy() for name in ("n_components", metric, "std_error"))
            names = [plain(name, 16) for name in (method, order) if name not in ("", "tuned")]
            label = ", ".join(names) if several or len(names) == 1 else f"{names[1]} order"
            look = series_style(index)
            ax.plot(x, y, "--" if order == "eigenvalue" else "-", ms=5, label=label, **look)
            if grouped.ngroups <= 4:
                ax.fill_between(x, y - error, y + error, color=look["color"], alpha=0.13, lw=0)
        levels = self.comparison.table.set_index("method")[metric]
        ax.axhline(levels[ALL_COLUMNS], color=BLACK, lw=1, label="all columns")
        ax.axhline(levels[CHANCE], color=GREY, lw=1.5, ls=":", label="chance")
        ax.set_xlim(0.5, max(curves["n_components"].max(), 1) + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel("Number of directions")
        ax.set_ylabel(f"Held-out {METRICS[metric].label if metric in METRICS else metric}")
        if metric.endswith("error") and metric in METRICS:
            ax.set_ylim(0, 1.08 * ax.get_ylim()[1])
        legend_below(ax, *ax.get_legend_handles_labels())
        self.ax_, self.figure_ = ax, ax.figure
        return self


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
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Axes | None = None) -> Self:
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
        cls, estimator: BaseEstimator, X: Any, y: Any, *, ax: Axes | None = None, **options: Any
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
