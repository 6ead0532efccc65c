"""The report's figures, as pictures that can stand inside a page."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ordsdr.plot.displays.loadings import LoadingsDisplay
from ordsdr.plot.displays.ordering import OrderingDisplay
from ordsdr.plot.displays.scores import ScoresDisplay

# Small enough for the text to be read on a phone. The browser draws that text, in any script.
_INCHES = (4.6, 3.9)
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "ordsdr"}]


@dataclass(frozen=True)
class Picture:
    """An SVG image as a data URL, and what it shows."""

    url: str
    description: str


def pictures(draw: Callable[..., Any], *descriptions: str) -> list[Picture]:
    """Call ``draw`` with one axes for each description, each in a figure of its own."""
    made = []
    with style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figures = [Figure(_INCHES, layout="constrained") for _ in descriptions]
        draw(*(figure.add_subplot() for figure in figures))
        for figure, description in zip(figures, descriptions, strict=True):
            buffer = io.BytesIO()
            figure.savefig(buffer, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
            encoded = base64.b64encode(buffer.getvalue()).decode()
            made.append(Picture(f"data:image/svg+xml;base64,{encoded}", description))
    return made


def score_pictures(model: Any, displays: dict[str, ScoresDisplay]) -> list[Picture]:
    """Draw the rows in each order: over two directions, and a continuous response against one."""
    own = next(iter(displays.values()))
    width = min(display.scores.shape[1] for display in displays.values())
    views = [(1,)] * (own.response == "continuous" or width == 1) + [(1, 2)] * (width > 1)
    made = []
    for view in views:
        along = "the first direction" if len(view) == 1 else "the first two directions"
        if len(displays) == 1:
            made += pictures(partial(own.plot, directions=view), f"The rows along {along}")
            continue

        def both(*axes: Axes, view: tuple[int, ...] = view) -> None:
            OrderingDisplay.of(model, displays).plot(axes, directions=view)

        orders = ("eigenvalue order", "the criterion's order")
        made += pictures(both, *(f"The rows along {along}, in {order}" for order in orders))
    return made


def loading_pictures(loadings: LoadingsDisplay) -> list[Picture]:
    """Draw the heaviest columns of the first two kept directions."""
    return [
        picture
        for rank in range(1, min(len(loadings.loadings), 2) + 1)
        for picture in pictures(
            partial(loadings.plot, direction=rank), f"The heaviest columns of direction {rank}"
        )
    ]
