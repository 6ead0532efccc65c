"""Choose the figures that a fit deserves, and draw them for a page or for files."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ordsdr.errors import ignoring
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.assessment import Assessment
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.displays.curve import DimensionCurveDisplay
from ordsdr.plot.displays.feature_curve import FeatureCurveDisplay
from ordsdr.plot.displays.loadings import LoadingsDisplay
from ordsdr.plot.displays.predictions import PredictionsDisplay
from ordsdr.plot.displays.ranking import RankingDisplay
from ordsdr.plot.displays.scores import ScoresDisplay
from ordsdr.plot.style import new_axes

FORMATS = ("svg", "pdf", "png")
# Small enough for the text to be read on a phone, or in one column of a paper.
_INCHES = (4.6, 3.9)
# Text stays text, so that a browser draws it in any script and an editor can change it.
_STYLE: list[Any] = [
    "default",
    {"svg.fonttype": "none", "svg.hashsalt": "ordsdr", "pdf.fonttype": 42},
]
_UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_PREDICTIONS = {
    "confusion": "Each class, and what it is taken for when a row goes to its likeliest class",
    "roc": "Rows found against false alarms, as the threshold moves",
    "calibration": "Probabilities against outcomes; the dotted line is agreement",
    "observed": "Observed against predicted values",
    "residuals": "Residuals against predicted values; the curve should stay near zero",
    "survival": "Kaplan-Meier curves by held-out risk; ticks mark censored rows",
}


@dataclass(frozen=True)
class Panel:
    """One figure: its section of the page, a name for its file, and what it shows."""

    section: str
    name: str
    description: str
    draw: Callable[..., Any]

    def save(self, file: BinaryIO, format: str, dpi: int) -> None:
        """Draw the figure into a file."""
        with style.context(_STYLE):
            figure = Figure(_INCHES, layout="constrained")
            self.draw(ax=figure.add_subplot())
            figure.savefig(file, format=format, dpi=dpi, metadata=_UNDATED.get(format))

    def svg(self) -> bytes:
        """Draw the figure for a browser, which has fonts for the letters that matplotlib lacks."""
        buffer = io.BytesIO()
        with ignoring(UserWarning):
            self.save(buffer, "svg", 170)
        return buffer.getvalue()


def save_figures(assessment: Assessment, folder: StrPath, format: str = "svg") -> list[Path]:
    """Write each figure of the report to a file of its own in ``folder``; return their paths."""
    check_choice("format", format, FORMATS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for panel in panels(assessment):
        paths.append(Path(folder, f"{panel.name}.{format}"))
        with atomic_write(paths[-1]) as file:
            panel.save(file, format, 300)
    return paths


def panels(assessment: Assessment) -> Iterator[Panel]:
    """List the figures that say something about this fit."""
    has_signal, reducer = assessment.conclusion.has_signal, assessment.reducer
    if reducer.n_components_ and not (has_signal is None and assessment.out_of_fold):
        yield from _scores(assessment)
    if has_signal:
        display = PredictionsDisplay(assessment.predictions, response_name=assessment.target)
        for kind in display.kinds:
            if kind != "observed" or reducer.n_components_ > 1:  # with one, the scores show it
                yield Panel(
                    "performance", kind, _PREDICTIONS[kind], partial(display.plot, kind=kind)
                )
        if assessment.has_short_list and len(reducer.feature_curve_) > 1:
            description = (
                "The best candidate with each number of columns, on the folds of the search. "
                "Being the best, it looks a little better than it is"
            )
            draw = partial(FeatureCurveDisplay.from_estimator, reducer)
            yield Panel("signature", "number-of-columns", description, draw)
        yield from _columns(assessment)
    if hasattr(reducer, "reorder") and len(reducer.scores_) > 1:
        if has_signal:
            curve = DimensionCurveDisplay(assessment.comparison).plot
            yield Panel(
                "ordering", "dimensions", "Held-out results by the number of directions", curve
            )
        ranking = partial(RankingDisplay.from_estimator, reducer)
        yield Panel("details", "ranking", "Each direction's score against its eigenvalue", ranking)


def _scores(assessment: Assessment) -> Iterator[Panel]:
    """Draw the rows along the kept directions, and in the other order if that shows others."""
    reducer, count = assessment.reducer, min(assessment.reducer.n_components_, 2)
    own = ScoresDisplay.of(assessment, assessment.out_of_fold)
    along = {1: "the first direction", 2: "the first two directions"}
    labels, sizes = assessment.sample.labels, [1, 2][:count]
    if labels is not None and len(labels) > 2:  # one direction seldom parts several classes
        sizes.reverse()
    for size in sizes:
        draw = partial(own.plot, directions=(1, 2)[:size])
        yield Panel("scores", f"scores-{size}d", f"The rows along {along[size]}", draw)
    for place, (name, order) in list(enumerate(assessment.orders.items()))[1:]:
        size = sizes[0]
        if set(reducer.reorder(order).eigen_rank_[:size]) != set(reducer.eigen_rank_[:size]):
            other = ScoresDisplay.of(assessment, assessment.out_of_fold, place)
            draw = partial(other.plot, directions=(1, 2)[:size])
            yield Panel(
                "ordering", f"scores-{name}", f"The rows along {along[size]} in {name} order", draw
            )


def _columns(assessment: Assessment) -> Iterator[Panel]:
    """Draw the columns' importance if it is known, and the weights of the directions that help."""
    if len(table := assessment.columns.head(12)) < 2:
        return
    loadings = LoadingsDisplay.of(assessment.model, assessment)

    def importance(ax: Axes) -> None:
        values = table["importance"]
        values = values[values >= 0.01 * values.max()]  # shorter bars cannot be seen
        loadings.draw_bars(new_axes(ax), values.index.tolist(), values.to_numpy())
        ax.set_xlabel("Importance")

    if "importance" in table:
        description = "Each column's share of what held-out predictions lose when one is shuffled"
        yield Panel("columns", "importance", description, importance)
    for rank in range(1, 1 + assessment.n_telling):
        draw = partial(loadings.plot, direction=rank)
        yield Panel(
            "columns", f"loadings-{rank}", f"The heaviest columns of direction {rank}", draw
        )
