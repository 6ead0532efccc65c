"""Draw rows as points: by class, or against a continuous response."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.selection.folds import thin
from ordsdr.plot.style import BLUE, COLOUR_MAP, VERMILION, legend_below, plain, series_style

MOST_POINTS = 3000
_MOST_IN_LEGEND, _MOST_NAMED = 7, 40


def draw_points(ax: Axes, sample: Sample, response: str) -> int:
    """Draw one or two columns of scores, leaving the score axes unnamed; count the points."""
    order = np.random.default_rng(0).permutation(len(sample.y))
    shown = order[thin(strata_of(sample)[order], MOST_POINTS)[0]]
    X, y = sample.X[shown], sample.y[shown]
    size = float(np.clip(450 / np.sqrt(len(y)), 7, 34))
    look: dict[str, Any] = {
        "s": size,
        "alpha": 0.8 if len(y) < 800 else 0.55,
        "lw": 0,
        "rasterized": len(y) > 500,
    }
    if sample.labels is not None:
        draw = _strips if X.shape[1] == 1 else _clouds
        draw(ax, X, y, [plain(label, 22) for label in sample.labels], look)
    elif X.shape[1] == 1:
        ax.scatter(X[:, 0], y, color=BLUE, **look)
        ax.plot(*smooth(sample.X[:, 0], sample.y, weights_of(sample)), color=VERMILION, lw=2)
        ax.set_ylabel(plain(response))
    else:
        low, high = np.quantile(y, [0.02, 0.98])
        low, high = (low, high) if high > low else (y.min(), y.max())
        look["alpha"] = 0.9
        dots = ax.scatter(X[:, 0], X[:, 1], c=y, cmap=COLOUR_MAP, vmin=low, vmax=high, **look)
        ax.figure.colorbar(dots, ax=ax, label=plain(response), extend="both")
    return len(shown)


def _largest_first(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def _strips(ax: Axes, X: FloatArray, codes: np.ndarray, names: list[str], look: dict) -> None:
    """Give each class a strip, in the order of their medians."""
    present = np.unique(codes)
    present = present[np.argsort([np.median(X[codes == h]) for h in present], kind="stable")]
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(codes))
    for place, h in enumerate(present):
        ax.scatter(X[codes == h, 0], place + jitter[codes == h], **series_style(h), **look)
    places = np.arange(0, len(present), -(-len(present) // 26))
    ax.set_yticks(
        places, [names[h] for h in present[places]], fontsize=7 if len(places) > 16 else None
    )
    ax.set_ylim(-0.7, len(present) - 0.3)


def _clouds(ax: Axes, X: FloatArray, codes: np.ndarray, names: list[str], look: dict) -> None:
    """Name few classes in a legend, and many at their medians."""
    classes = _largest_first(codes)
    many = len(classes) > _MOST_IN_LEGEND
    look = look | {"alpha": 0.5} if many else look
    dots = {
        h: ax.scatter(X[codes == h, 0], X[codes == h, 1], **series_style(h), **look)
        for h in classes
    }
    if many:
        _name_in_place(
            ax, {h: np.median(X[codes == h], axis=0) for h in classes[:_MOST_NAMED]}, names
        )
        return
    longest = max(len(names[h]) for h in classes)
    legend = legend_below(
        ax,
        [dots[h] for h in sorted(dots)],
        ["class"] * len(dots),
        ncols=max(1, min(len(dots), 48 // (longest + 5))),
        markerscale=np.sqrt(40 / look["s"]),
        handletextpad=0.1,
        columnspacing=0.8,
    )
    for text, h in zip(legend.get_texts(), sorted(dots), strict=True):
        text.set_text(names[h])  # given as labels, names that start with "_" can be dropped


def _name_in_place(ax: Axes, centres: dict[int, FloatArray], names: list[str]) -> None:
    """Put each name at the nearest free spot, with a line back to its class if that is far."""
    ax.autoscale_view()
    turns = np.arange(400)
    spiral = 0.022 * np.sqrt(turns)[:, None] * np.c_[np.cos(2.4 * turns), np.sin(2.4 * turns)]
    spots, halves = np.empty((0, 2)), np.empty((0, 2))
    for h, centre in centres.items():
        half = np.array([0.0095 * len(names[h]) + 0.008, 0.026])
        tries = np.clip(ax.transLimits.transform(centre) + spiral, half, 1 - half)
        clashes = (np.abs(tries[:, None] - spots) < halves + half).all(axis=2).sum(axis=1)
        best = clashes.argmin()
        spots, halves = np.vstack([spots, tries[best]]), np.vstack([halves, half])
        ax.annotate(
            names[h],
            tuple(centre),
            tries[best],
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize=8,
            bbox={"boxstyle": "round,pad=0.15", "fc": "#FFFFFFDD", "ec": series_style(h)["color"]},
            arrowprops={"arrowstyle": "-", "lw": 0.6, "shrinkB": 0} if best > 3 else None,
        )


def smooth(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fit a local line at each point of a grid, with tricube weights (Cleveland, 1979)."""
    grid = np.linspace(np.quantile(x, 0.005), np.quantile(x, 0.995), 60)
    gaps = x - grid[:, None]
    span = np.clip(1.2 * len(x) ** -0.25, 0.1, 0.8)
    reach = 1.001 * np.quantile(np.abs(gaps), span, axis=1, keepdims=True) + 1e-12 * np.ptp(x)
    near = weights * np.clip(1 - (np.abs(gaps) / np.maximum(reach, 1e-300)) ** 3, 0, 1) ** 3
    near /= near.sum(axis=1, keepdims=True)
    shift = np.vecdot(near, gaps)
    gaps -= shift[:, None]
    spread = np.vecdot(near, gaps**2) + 1e-9 * x.var() + 1e-300
    return grid, near @ y - shift * ((near * gaps) @ y) / spread
