"""Draw rows as points: by class, or against a continuous response."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import chi2

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.heldout.folds import thin
from ordsdr.core.linalg.local_linear import local_linear, reference_bandwidth
from ordsdr.errors import InputError
from ordsdr.plot.style import (
    BLUE,
    COLOUR_MAP,
    GREY,
    MARKERS,
    VERMILION,
    legend_below,
    plain,
    series_style,
)

MOST_POINTS = 3000
_MOST_SMOOTHED = 20_000
_MOST_IN_LEGEND, _MOST_NAMED = 7, 26


def draw_points(
    ax: Axes,
    sample: Sample,
    response: str,
    ellipses: bool = False,
    marks: pd.Categorical | None = None,
) -> int:
    """Draw one or two columns of scores, leaving the score axes unnamed; count the points.

    Colour shows the response. Shape shows ``marks``, or else the class or whether a time is
    censored.
    """
    order = np.random.default_rng(0).permutation(len(sample.y))
    shown = order[thin(strata_of(sample)[order], MOST_POINTS)[0]]
    y, is_pair = sample.y, sample.X.shape[1] == 2
    if sample.survival is not None:
        y, response = sample.survival.time, "Time"
        if marks is None:
            marks = pd.Categorical.from_codes(1 * ~sample.survival.event, ["event", "censored"])
    n_ordered = 0 if sample.levels is None or sample.labels is None else len(sample.labels)
    points = _Points(ax, len(shown), None if marks is None else marks[shown], n_ordered)
    X, y = sample.X[shown], y[shown]
    if sample.labels is not None:
        names = [plain(label, 22) for label in sample.labels]
        (_clouds if is_pair else _strips)(points, X, y, names)
        ax.set_ylabel("" if response == "y" else plain(response))
        for h in np.unique(y) if ellipses and is_pair else ():
            _ellipse(ax, sample.take(np.flatnonzero(sample.y == h)), points.style(h)["color"])
    elif is_pair:
        low, high = np.quantile(y, [0.02, 0.98])
        low, high = (low, high) if high > low else (y.min(), y.max())
        dots = points.draw(X[:, 0], X[:, 1], c=y, cmap=COLOUR_MAP, vmin=low, vmax=high, alpha=0.9)
        ax.figure.colorbar(dots, ax=ax, label=plain(response), extend="both")
    else:
        points.draw(X[:, 0], y, color=BLUE)
        ax.set_ylabel(plain(response))
        if sample.survival is None:  # a curve through censored times would be too low
            part = sample.take(order[:_MOST_SMOOTHED])
            ax.plot(*smooth(part.X[:, 0], part.y, weights_of(part)), color=VERMILION, lw=2)
    points.finish()
    return len(shown)


class _Points:
    """Scatters points at a size that suits their number, and gathers the keys to them."""

    def __init__(self, ax: Axes, count: int, marks: pd.Categorical | None, n_ordered: int) -> None:
        if marks is not None and (len(marks.categories) > len(MARKERS) or marks.isna().any()):
            raise InputError(f"marks must give every row one of at most {len(MARKERS)} labels.")
        self.ax, self.marks, self.n_ordered = ax, marks, n_ordered
        self.keys: list[tuple[Line2D, str]] = []
        self.look: dict[str, Any] = {
            "s": float(np.clip(450 / np.sqrt(count), 7, 34)),
            "alpha": 0.8 if count < 800 else 0.55,
            "lw": 0,
            "rasterized": count > 1000,
        }

    def style(self, code: int) -> dict[str, Any]:
        """Return the colour and the marker of a class."""
        return series_style(code, self.n_ordered)

    def draw(self, x: FloatArray, y: FloatArray, rows: Any = slice(None), **style: Any) -> Any:
        """Draw some of the rows; marks, where there are any, override the style's marker."""
        look = self.look | style
        if self.marks is None:
            return self.ax.scatter(x[rows], y[rows], **look)
        for code in np.unique(self.marks.codes[rows]):
            own = np.arange(len(x))[rows][self.marks.codes[rows] == code]
            colours = {"c": look["c"][own]} if "c" in look else {}
            shape: dict[str, Any] = {"marker": MARKERS[code]}
            if code % 2:  # open and filled shapes alternate, as small shapes alone look alike
                shape |= {"lw": 0.9}
            dots: Any = self.ax.scatter(x[own], y[own], **look | colours | shape)
            if code % 2:
                dots.set_edgecolor(dots.to_rgba(colours["c"]) if colours else look["color"])
                dots.set(array=None, facecolor="none")
        return dots

    def add_key(self, label: str, color: str, marker: str, is_open: bool = False) -> None:
        """Add a line to the legend."""
        face = "none" if is_open else color
        self.keys.append((Line2D([], [], ls="", color=color, marker=marker, mfc=face), label))

    def finish(self) -> None:
        """Draw the legend, if there is anything to explain."""
        for code, name in enumerate([] if self.marks is None else self.marks.categories):
            self.add_key(plain(name, 22), GREY, MARKERS[code], code % 2 == 1)
        if self.keys:
            legend_below(self.ax, *zip(*self.keys, strict=True), handletextpad=0.1)


def _strips(points: _Points, X: FloatArray, codes: IntArray, names: list[str]) -> None:
    """Give each class a strip, with a bar at its median; many go in the order of their medians."""
    medians = pd.Series(X[:, 0]).groupby(codes).median()
    if len(medians) > _MOST_IN_LEGEND and not points.n_ordered:
        medians = medians.sort_values(kind="stable")
    ax, jitter = points.ax, np.random.default_rng(0).uniform(-0.28, 0.28, len(codes))
    for place, h in enumerate(medians.index):
        points.draw(X[:, 0], place + jitter, codes == h, **points.style(h))
    places = np.arange(len(medians))
    ax.errorbar(medians, places, 0.38, ls="", color="#222222", lw=1.5)
    places = places[:: -(-len(places) // _MOST_NAMED)]
    labels = [names[h] for h in medians.index[places]]
    ax.set_yticks(places, labels, fontsize=8 if len(places) > _MOST_IN_LEGEND else None)
    ax.set_ylim(-0.7, len(medians) - 0.3)


def _clouds(points: _Points, X: FloatArray, codes: IntArray, names: list[str]) -> None:
    """Draw the largest classes first. Name few in a legend, and many in the margin."""
    classes = pd.Series(codes).value_counts().index
    for h in classes:
        points.draw(X[:, 0], X[:, 1], codes == h, **points.style(h))
    if len(classes) > _MOST_IN_LEGEND:
        centres = pd.DataFrame(X).groupby(codes).median().loc[classes[:_MOST_NAMED]]
        _name_in_margin(points, centres, names)
        return
    for h in sorted(classes):
        style = points.style(h)
        points.add_key(names[h], style["color"], style["marker"] if points.marks is None else "o")


def _name_in_margin(points: _Points, centres: pd.DataFrame, names: list[str]) -> None:
    """List the classes beside the axes, each with a line to its median; no two lines cross."""
    ax = points.ax
    ax.autoscale_view()
    spots = np.c_[np.full(len(centres), 1.03), (np.arange(len(centres)) + 0.5) / len(centres)]
    # The pairing of least total length has no crossing.
    pairing = linear_sum_assignment(cdist(ax.transLimits.transform(centres.to_numpy()), spots))[1]
    for (h, centre), spot in zip(centres.iterrows(), spots[pairing], strict=True):
        style = points.style(h)
        ax.plot(*centre, ms=7, mec="black", mew=0.8, zorder=4, **style)
        ax.plot(*spot, ms=5, transform=ax.transAxes, clip_on=False, **style)
        line = {"arrowstyle": "-", "lw": 0.5, "alpha": 0.7, "color": style["color"]}
        ax.annotate("", tuple(centre), tuple(spot), textcoords="axes fraction", arrowprops=line)
        ax.text(spot[0] + 0.03, spot[1], names[h], transform=ax.transAxes, va="center", fontsize=8)


def _ellipse(ax: Axes, own: Sample, colour: str) -> None:
    """Draw the contour that holds 95% of a normal distribution fitted to a class."""
    if len(own.y) > 2:
        variances, axes = np.linalg.eigh(np.cov(own.X.T, aweights=own.weights))
        angles, radii = np.linspace(0, 2 * np.pi, 100), np.sqrt(chi2.ppf(0.95, 2) * abs(variances))
        ring = (np.c_[np.cos(angles), np.sin(angles)] * radii) @ axes.T
        ax.plot(*(np.average(own.X, 0, own.weights) + ring).T, color=colour, lw=1.2)


def smooth(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fit a local line along a grid. The curve is NaN, and so stops, where rows are few or far."""
    grid, bandwidth = np.linspace(x.min(), x.max(), 200), reference_bandwidth(1, len(x))
    fitted, mass = local_linear(x[:, None], y, weights / weights.mean(), grid[:, None], bandwidth)
    nearest = np.abs(grid[:, None] - x).min(axis=1)
    is_supported = (mass >= np.sqrt(len(x)) / 2) & (nearest <= bandwidth * x.std() / 2)
    return grid, np.where(is_supported, fitted.clip(y.min(), y.max()), np.nan)
