"""Cross-validated error by the number of directions."""

from typing import Any, Self

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ordsdr.evaluation.comparison import Comparison, compare
from ordsdr.evaluation.metrics import METRICS
from ordsdr.evaluation.scorecard import CHANCE, UNREDUCED
from ordsdr.plot.style import BLACK, GREY, legend_below, new_axes, plain, series_style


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
        estimator: Any,
        X: Any,
        y: Any,
        *,
        cv: Any = 5,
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
        ax.axhline(levels[UNREDUCED], color=BLACK, lw=1, label="all columns")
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
