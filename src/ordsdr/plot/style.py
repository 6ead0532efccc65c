"""The look that every figure shares. Nothing here changes matplotlib's global settings."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8C8C8C"
# Further colours, for many classes. Those that look alike to some readers differ in marker.
_MORE = ("#7B3FA0", "#8C5A2B", "#9BBF1E", "#E8308C", "#1B2A8F", "#7A0C2E", "#20D5C2", "#6B7A00")
_MORE_STILL = ("#FF9E8A", "#A99BF0", "#0B5345", "#E0CE00", GREY)
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, *_MORE, *_MORE_STILL)
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<")
# For a continuous response: ordered in lightness, so it survives any colour blindness.
COLOUR_MAP = "viridis"


def series_style(index: int, n_ordered: int = 0) -> dict[str, Any]:
    """Return a ``color`` and ``marker``; no two of the first 180 series share both.

    A series that is one of ``n_ordered`` in a row gets its colour from dark to light.
    """
    colour = COLOURS[index % len(COLOURS)]
    if n_ordered > 2:
        colour = to_hex(colormaps[COLOUR_MAP](0.9 * index / (n_ordered - 1)))
    return {"color": colour, "marker": MARKERS[index % len(MARKERS)]}


def class_name(label: Any, longest: int) -> str:
    """Name a class inside a phrase, where a bare numeral or "no" would not read as one."""
    name = plain(label, longest)
    return f"class {name}" if len(name) <= 3 else name


def plain(text: object, longest: int = 32) -> str:
    """Make a user's name or label safe to draw: one short line that is never read as a formula."""
    line = "".join(" " if unicodedata.category(c)[0] == "C" else c for c in str(text))
    if len(line) > longest:
        tail = longest // 3
        line = f"{line[: longest - tail - 1]}…{line[-tail:]}"
    return line.replace("$", r"\$")


def tidy(ax: Axes) -> Axes:
    """Give axes the shared frame: two spines, and a faint grid behind the data."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#E8E8E8", linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def caption(ax: Axes, text: str) -> None:
    """Write a small remark, such as the number of rows, above the right corner."""
    ax.set_title(text, loc="right", y=1, fontsize=8, color="#555555")


def date_ticks(ax: Axes, most: int) -> None:
    """Mark the x axis with a few short dates."""
    locator = AutoDateLocator(minticks=2, maxticks=most + 1)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def legend_below(ax: Axes, keys: Sequence[Any], labels: Sequence[str], **options: Any) -> Legend:
    """Put a legend under the x label, where it hides no data whatever the axes' height."""
    below = ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": below,
    }
    columns = max(1, min(len(keys), 50 // (max(map(len, labels)) + 6)))
    look: dict[str, Any] = {"frameon": False, "ncols": columns, "columnspacing": 1.0, "fontsize": 9}
    legend = ax.legend(keys, ["key"] * len(keys), **look, **place, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # given as labels, names that start with "_" can be dropped
    return legend


def new_axes(ax: Axes | None = None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    """Tidy ``ax``, or make one in a new pyplot figure of ``size`` inches."""
    if ax is None:
        from matplotlib import pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    return tidy(ax)
