"""One self-contained HTML page about a fit."""

import base64
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

import ordsdr
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import Figures
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.columns import for_reading
from ordsdr.evaluation.models import preparer_of
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.panels import panels
from ordsdr.preparation import Preparer
from ordsdr.wording import counted, quoted_list

_MOST_ROWS, _MOST_DIRECTIONS, _MOST_SELECTED = 30, 10, 50
# Entries of a model's summary for which the page has a figure of its own.
_RESTATED = ("dimension", "signal", "held-out")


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
    n_rows: int | None = None,
    notes: Sequence[str] = (),
    findings: Sequence[Any] = (),
    spell: Callable[[object], str] = str,
) -> None:
    """Write the page of :func:`write_report`; ``spell`` words the messages for its reader.

    ``n_rows`` is the number that the model was fitted to, if the assessment has only a sample.
    """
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
        table, page["column_notes"] = for_reading(assessment.columns)
        page["columns"] = _Table.of(table, _MOST_SELECTED, decimals=3)
    html = _template().render(
        page,
        assessment=assessment,
        method=type(assessment.reducer).__name__,
        source=source,
        n_rows=n_rows or len(assessment.sample.y),
        n_columns=assessment.n_columns,
        conclusion=conclusion,
        lines=list(map(spell, conclusion.messages)),
        notes=list(dict.fromkeys([*notes, *_preparation_notes(preparer_of(assessment.model))])),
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


def _preparation_notes(preparer: Preparer | None) -> list[str]:
    """Say what was done to the columns, with the gross cells, which a loaded model has lost."""
    if preparer is None:
        return []
    if not len(cells := getattr(preparer, "gross_cells_", pd.DataFrame())):
        return preparer.notes_
    count, names = counted(len(cells), "value"), quoted_list(cells["column"].unique())
    return [f"Found {count} far outside the rest of the column: {names}.", *preparer.notes_]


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
        headings = [
            name if " " in name else name.replace("_", " ") for name in map(str, frame.columns)
        ]
        return cls(headings, [t.kind in "iuf" for t in frame.dtypes], rows, len(frame) - len(rows))


def _cell(value: Any, decimals: int = 0) -> str:
    if decimals and isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.{decimals}f}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        if np.isnan(number := float(value)):
            return ""
        return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.3g}"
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
