"""Figures that show a study's rows along the directions that were found."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import gaussian_kde

from ordsdr.plot.studies.scores import legend, panels
from ordsdr.plot.style import BLACK, BLUE, GREY, VERMILION, plain, series_style
from ordsdr.studies.applications.boston import fitted_curve
from ordsdr.studies.outcome import Outcome
from ordsdr.studies.scoring import NormalRule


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
