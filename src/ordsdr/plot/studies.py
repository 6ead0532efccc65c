"""The figures of the reproduced studies: the counterparts of the paper's six, and a few more."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.stats import gaussian_kde

from ordsdr.plot.style import (
    BLACK,
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    SKY,
    VERMILION,
    plain,
    series_style,
    tidy,
)
from ordsdr.studies.applications import fitted_curve
from ordsdr.studies.contest import NONE, NormalRule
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
            rows = "rows a class" if measure == "error" else "rows"
            ax.set_title(f"{study}, {n} {rows}", fontsize=10)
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


def example_figure(outcome: Outcome) -> Figure:
    """Draw the two classes along each principal component, with the medians of its measures."""
    view = outcome.views["eigenvalue"]
    medians = outcome.table.pivot_table(index="d", columns="measure", values="median")
    figure, (axes,) = panels(1, 3, (3.2, 2.5), sharex=True, sharey=True)
    line = np.linspace(view.train.min(), view.train.max(), 300)
    for ax, scores, (d, own) in zip(axes, view.train.T, medians.iterrows(), strict=True):
        for h, colour in enumerate((BLUE, VERMILION)):
            density = gaussian_kde(scores[view.y_train == h])(line)
            ax.fill_between(line, density, color=colour, alpha=0.55, label=f"class {h + 1}")
        title = (
            f"eigenvalue {own['eigenvalue']:.2f}, T {own['T']:.2f}\nLDA error {own['error']:.3f}"
        )
        ax.set_title(title, fontsize=10)
        ax.set_xlabel(f"component {d}")
    axes[0].set(ylabel="density", ylim=(0, None))
    legend(figure, axes[0].get_legend_handles_labels()[0])
    return figure


def leukaemia_figure(outcome: Outcome) -> Figure:
    """Draw the patients along the two leading directions of each order, with QDA's boundary."""
    figure, (axes,) = panels(1, 2, (4.6, 3.7))
    for ax, (order, view) in zip(axes, outcome.views.items(), strict=True):
        labels, codes = np.unique(view.y_train, return_inverse=True)
        for h, label in enumerate(labels):
            style, name = series_style(h), plain(label)
            fit, held = view.train[codes == h], view.test[view.y_test == label]
            ax.plot(*fit.T, ls="", ms=5, mfc="none", alpha=0.6, label=f"{name}, training", **style)
            ax.plot(*held.T, ls="", ms=5, label=f"{name}, test", **style)
        rule = NormalRule(view.train, codes, "qda")
        across, up = np.meshgrid(*np.linspace(ax.viewLim.min, ax.viewLim.max, 300).T)
        logs = rule.log_posteriors(np.column_stack([across.ravel(), up.ravel()]), [2])[0]
        odds = (logs[1] - logs[0]).reshape(across.shape)
        ax.contourf(across, up, odds, [-np.inf, 0, np.inf], colors=[BLUE, VERMILION], alpha=0.08)
        ax.contour(across, up, odds, [0], colors=BLACK, linewidths=1)
        one, two = rule.errors(view.test, labels.searchsorted(view.y_test), [1, 2])
        title = f"SIR-II by {order}\ntest error {one:.3f} with one direction, {two:.3f} with both"
        ax.set_title(title, fontsize=10)
        ax.set(
            xlabel=f"eigenvector {view.eigen_rank[0]}", ylabel=f"eigenvector {view.eigen_rank[1]}"
        )
    boundary = Line2D([], [], color=BLACK, lw=1, label="QDA boundary")
    legend(figure, [*axes[0].get_legend_handles_labels()[0], boundary])
    return figure


def boston_figure(outcome: Outcome) -> Figure:
    """Draw the price against SAVE's first direction in each order, with the fitted curve."""
    figure, (axes,) = panels(1, 2, (4.6, 3.4), sharey=True)
    for ax, (order, view) in zip(axes, outcome.views.items(), strict=True):
        curve, held = fitted_curve(view, order), view.test[:, 0]
        ax.plot(view.train[:, 0], view.y_train, ".", color=GREY, ms=3, alpha=0.5, label="training")
        ax.plot(held, view.y_test, "o", color=BLUE, ms=3.5, label="test")
        ax.plot(*curve.linspace(), color=VERMILION, label="fitted to the training rows")
        error = np.mean((curve(held) - view.y_test) ** 2)
        ax.set_title(f"SAVE by {order}: test MSE {error:.1f}", fontsize=10)
        ax.set_xlabel(f"eigenvector {view.eigen_rank[0]}")
    axes[0].set(ylabel="median value, thousands of dollars", ylim=(0, 55))
    legend(figure, axes[0].get_legend_handles_labels()[0])
    return figure


_OWN = {
    "example": example_figure,
    "leukaemia": leukaemia_figure,
    "boston": boston_figure,
    "glioma": glioma_figure,
}
_BOXES = {
    "q_studies": ("Q1", "Q2", "Q3"),
    "l_studies": ("L1", "L2", "L3"),
    "s_studies": ("S1", "S2"),
    "d_studies": ("D1", "D2", "D3"),
}
_CURVES = {
    "companion": ("config1", "config2", "config3", "config4"),
    "cross_validation": ("breast_cancer", "divorce", "crx", "yeast"),
    "companion_data": ("ssdr_breast_cancer", "ssdr_divorce", "ssdr_penguins"),
}


def study_figures(outcomes: Mapping[str, Outcome]) -> Iterator[tuple[str, Figure]]:
    """Draw every figure that the given studies take part in.

    Parameters
    ----------
    outcomes : dict
        Results of :func:`ordsdr.studies.reproduce`, by the name of the study.

    Yields
    ------
    name : str
        Fit for a file.
    figure : matplotlib.figure.Figure
        Not known to pyplot; use its ``savefig``.

    Examples
    --------
    >>> from ordsdr.plot import study_figures
    >>> from ordsdr.studies import reproduce
    >>> list(dict(study_figures({"D1": reproduce("D1", replicates=2)})))
    ['d_studies']
    """
    for study, draw in _OWN.items():
        if study in outcomes:
            yield study, draw(outcomes[study])
    for name, studies in _BOXES.items():
        if present := [outcomes[study] for study in studies if study in outcomes]:
            yield name, box_figure(present)
    for name, studies in _CURVES.items():
        if tables := [outcomes[study].table for study in studies if study in outcomes]:
            yield name, curve_figure(pd.concat(tables), by="n" if name == "companion" else "order")
