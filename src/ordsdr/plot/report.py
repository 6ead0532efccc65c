"""One self-contained HTML page about a fit, and the figures that the fit deserves."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, BinaryIO

import jinja2
import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

import ordsdr
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import Figures
from ordsdr.errors import ignoring
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.assessment import Assessment
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.displays.curves import DimensionCurveDisplay, FeatureCurveDisplay
from ordsdr.plot.displays.loadings import LoadingsDisplay
from ordsdr.plot.displays.ordering import RankingDisplay
from ordsdr.plot.displays.predictions import PredictionsDisplay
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

_MOST_ROWS, _MOST_DIRECTIONS, _MOST_SELECTED = 30, 10, 50
# Entries of a model's summary for which the page has a figure of its own.
_RESTATED = ("dimension", "signal", "held-out")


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
        yield from _column_panels(assessment)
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


def _column_panels(assessment: Assessment) -> Iterator[Panel]:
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


def write_report(
    model: BaseEstimator,
    X: Any,
    y: Any,
    path: StrPath,
    *,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
    target: str | None = None,
    source: str | None = None,
    notes: Sequence[str] = (),
    findings: Sequence[Any] = (),
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write a page with a conclusion, held-out performance, figures and the columns that matter.

    A tuned fit shows its own figures; any other model is fitted again in five folds.
    The page holds no script and fetches nothing.

    Parameters
    ----------
    model : estimator
        One of ours, or a pipeline that ends in one; fitted to ``X`` and ``y``.
    X, y : array-like
        Its training rows.
    path : str or path
        The file. It is replaced only once the new one is complete.
    sample_weight, groups : array-like of shape (n_samples,), optional
        As given to ``fit``.
    target, source : str, optional
        The names of the response and of the data.
    notes : list of str, optional
        What was done to the data, such as rows dropped.
    findings : list, optional
        Test results, each with a ``title``, a ``table`` (or None) and a ``note``.
    progress : callable, optional
        Called with the number of fits done and their total.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SAVE
    >>> from ordsdr.plot import write_report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> with TemporaryDirectory() as folder:
    ...     write_report(SAVE(2).fit(X, y), X, y, f"{folder}/wine.html", target="cultivar")
    """
    assessment = Assessment(model, X, y, sample_weight, groups, target, progress)
    write_page(assessment, path, source=source, notes=notes, findings=findings)


def write_page(
    assessment: Assessment,
    path: StrPath,
    *,
    source: str | None = None,
    notes: Sequence[str] = (),
    findings: Sequence[Any] = (),
    spell: Callable[[object], str] = str,
) -> None:
    """Write the page of :func:`write_report`; ``spell`` words the messages for its reader."""
    conclusion, summary = assessment.conclusion, assessment.reducer.summary()
    figures = defaultdict(list)
    for panel in panels(assessment):
        figures[panel.section].append((panel.description, base64.b64encode(panel.svg()).decode()))
    ranking = pd.DataFrame(summary).drop(columns=["signal"], errors="ignore")
    page: dict[str, Any] = {}
    if conclusion.has_signal is not None:
        page |= {
            "performance": _performance(assessment.figures),
            "method_notes": assessment.method_notes,
        }
        page["columns"] = _Table.of(_with_levels(assessment.columns))
    if conclusion.has_signal and assessment.has_short_list:
        page["signature"] = _Table.of(assessment.signature, _MOST_SELECTED, decimals=2)
    html = _template().render(
        page,
        assessment=assessment,
        method=type(assessment.reducer).__name__,
        source=source,
        n_rows=len(assessment.sample.y),
        n_columns=assessment.n_columns,
        conclusion=conclusion,
        lines=list(map(spell, conclusion.messages)),
        notes=list(dict.fromkeys([*notes, *assessment.preparation_notes])),
        figures=figures,
        ranking=_Table.of(ranking, _MOST_DIRECTIONS),
        choices={k: v for k, v in summary.attrs.items() if not k.startswith(_RESTATED)},
        findings=[
            (f.title, None if f.table is None else _Table.of(f.table), f.note) for f in findings
        ],
        version=ordsdr.__version__,
    )
    with atomic_write(path) as file:
        file.write(html.encode(errors="replace"))


def _performance(figures: Figures) -> "_Table":
    """Set out each measure, with its standard error, for the model, its rivals and chance."""
    others = {name: rival.values for name, rival in figures.rivals.items()}
    if figures.without_gross:
        others = {"without gross rows": figures.without_gross} | others
    others["chance"], rows = figures.chance, []
    for name, value in figures.values.items():
        metric, error = METRICS[name], figures.std_errors.get(name)
        own = metric.show(value) + (
            "" if error is None else f" ±\u00a0{metric.show(error, like=value)}"
        )
        rows.append([metric.label, own, *(metric.show(other[name]) for other in others.values())])
    return _Table(["", "this model", *others], [False] + [True] * (1 + len(others)), rows, 0)


def _with_levels(table: pd.DataFrame) -> pd.DataFrame:
    """Say which level of a factor ``high_in`` is about."""
    level = ("(" + table["feature"] + ") ").where(table["feature"] != table["column"], "")
    return table.drop(columns="feature").assign(high_in=level + table["high_in"].astype(str))


@dataclass(frozen=True)
class _Table:
    """The first rows of a frame as text, and how many were left out."""

    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    more: int

    @classmethod
    def of(cls, frame: pd.DataFrame, most: int = _MOST_ROWS, decimals: int = 0) -> "_Table":
        rows = [
            [_cell(value, decimals) for value in row]
            for row in frame.head(most).itertuples(index=False)
        ]
        headings = [str(name).replace("_", " ") for name in frame.columns]
        return cls(headings, [t.kind in "iuf" for t in frame.dtypes], rows, len(frame) - len(rows))


def _cell(value: Any, decimals: int = 0) -> str:
    if decimals and isinstance(value, float):
        return f"{value:.{decimals}f}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        number = float(value)
        return (
            ""
            if np.isnan(number)
            else f"{number:,.0f}"
            if 1e3 <= abs(number) < 1e9
            else f"{number:.3g}"
        )
    return "" if value is None or value is pd.NA else str(value)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ordsdr.plot", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template("report.html.jinja")
