"""Figures of a study's scores: boxes over replicates, and medians by dimension."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ordsdr.plot.style import BLACK, BLUE, COLOURS, GREY, ORANGE, SKY, tidy
from ordsdr.studies.contest import NONE
from ordsdr.studies.outcome import Outcome

_FILLS = {"eigenvalue": ORANGE, "criterion": SKY}
_LABELS = {"error": "test error", "distance": "distance from the truth"}
_PUBLISHED: dict[str, Any] = {"marker": "D", "ms": 3.5, "mfc": "white", "mec": BLACK, "ls": ""}
_ALL_COLUMNS: dict[str, Any] = {"color": BLUE, "ls": "--", "lw": 1.1}


def panels(rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    """Return a figure and its two-dimensional array of tidy axes, each of ``size`` inches."""
    figure = Figure(
        figsize=(max(size[0] * columns, 6.4), size[1] * rows + 0.5), layout="constrained"
    )
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for ax in grid.flat:
        tidy(ax)
    return figure, grid


def legend(figure: Figure, handles: Sequence[Any]) -> None:
    """Put one row of keys under all the panels."""
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)


def _boxes(ax: Axes, groups: Sequence[Any], places: Any, fill: str, width: float = 0.34) -> None:
    ax.boxplot(
        groups,
        positions=places,
        widths=width,
        patch_artist=True,
        manage_ticks=False,
        showcaps=False,
        boxprops={"facecolor": fill, "linewidth": 0.6},
        whiskerprops={"linewidth": 0.6},
        medianprops={"color": BLACK},
        flierprops={"marker": ".", "markersize": 1.5, "markeredgecolor": GREY},
    )


def _order_keys() -> list[Any]:
    return [Patch(color=fill, label=f"by {order}") for order, fill in _FILLS.items()]


def box_figure(outcomes: Sequence[Outcome]) -> Figure:
    """Draw a row for each study and a column for each size, with both orders of every method."""
    figure, grid = panels(len(outcomes), 3, (3.2, 2.3), sharey="row")
    keys = [*_order_keys(), Line2D([], [], label="published median", **_PUBLISHED)]
    for axes, outcome in zip(grid, outcomes, strict=True):
        study, measure = outcome.table.iloc[0][["study", "measure"]]
        replicates = outcome.scores.groupby(["n", "method", "order"])["score"]
        for ax, (n, cells) in zip(axes, outcome.table.groupby("n"), strict=True):
            for (order, fill), shift in zip(_FILLS.items(), (-0.2, 0.2), strict=True):
                own = cells[cells["order"] == order]
                places = np.arange(len(own)) + shift
                _boxes(
                    ax, [replicates.get_group((n, m, order)) for m in own["method"]], places, fill
                )
                ax.plot(places, own["published"], zorder=3, **_PUBLISHED)
            for level in cells.loc[cells["method"] == NONE, "median"]:
                ax.axhline(level, **_ALL_COLUMNS)
            ax.set_xticks(range(len(own)), own["method"])
            ax.grid(False, axis="x")
            ax.set_title(f"{study}, {n} rows{' a class' * (measure == 'error')}", fontsize=10)
        axes[0].set(ylabel=_LABELS[measure], ylim=(0, None))
    if measure == "error":
        keys.append(Line2D([], [], label="all 50 columns", **_ALL_COLUMNS))
    legend(figure, keys)
    return figure


def curve_figure(table: pd.DataFrame, by: str) -> Figure:
    """Draw each method's median error against d: a column a study, a row a value of ``by``."""
    reduced = table[table["method"] != NONE]
    studies, methods = reduced.groupby("study", sort=False), list(reduced["method"].unique())
    baselines = table[table["method"] == NONE].set_index(["study", "n"])["median"]
    figure, grid = panels(studies[by].nunique().max(), len(studies), (2.8, 2.3), sharey="col")
    for axes, (study, cells) in zip(grid.T, studies, strict=True):
        for ax, (value, panel) in zip(axes, cells.groupby(by, sort=False), strict=True):
            for method, own in panel.groupby("method"):
                colour = COLOURS[methods.index(method)]
                ax.plot(own["d"], own["median"], color=colour, lw=1.3)
                judged = own[own["verdict"] != ""]
                ax.plot(judged["d"], judged["published"], "D", ms=2.8, mfc="none", mec=colour)
            ax.axhline(baselines[study, panel["n"].iloc[0]], color=GREY, ls="--", lw=1.1)
            ax.set_title(f"{study}, " + (f"n = {value}" if by == "n" else f"{value}"), fontsize=10)
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes[-1].set_xlabel("directions")
    for ax in grid[:, 0]:
        ax.set_ylabel("median test error")
    keys = [Line2D([], [], color=COLOURS[k], label=method) for k, method in enumerate(methods)]
    keys.append(Line2D([], [], label="published", **_PUBLISHED))
    keys.append(Line2D([], [], color=GREY, ls="--", label="all columns"))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
    return figure


def glioma_figure(outcome: Outcome) -> Figure:
    """Draw the bootstrap distribution of each direction's T above that of the error by d."""
    figure, ((top,), (bottom,)) = panels(2, 1, (9, 2.6))
    for (measure, order), own in outcome.scores.groupby(["measure", "order"]):
        ds, groups = zip(*own.groupby("d")["score"], strict=True)
        if measure == "T":
            _boxes(top, groups, ds, "white", 0.6)
        else:
            shift = 0.2 if order == "criterion" else -0.2
            _boxes(bottom, groups, np.add(ds, shift), _FILLS[str(order)])
    top.set(xticks=ds, xlabel="SSDR direction, in eigenvalue order", ylabel="T")
    bottom.set(xticks=ds, xlabel="directions", ylabel="QDA error on the fitted rows")
    legend(figure, _order_keys())
    return figure
