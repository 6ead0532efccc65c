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

import ordsdr
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.metrics import METRICS
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.report.figures import panels

_MOST_ROWS, _MOST_DIRECTIONS, _MOST_SELECTED = 30, 10, 50
# Entries of a model's summary for which the page has a figure of its own.
_RESTATED = ("dimension", "signal", "held-out")


def write_report(
    model: Any,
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

    The model is fitted again in five folds. The page holds no script and fetches nothing.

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
) -> None:
    """Write the page of :func:`write_report` for a model that is already being assessed."""
    conclusion, summary = assessment.conclusion, assessment.reducer.summary()
    figures = defaultdict(list)
    for panel in panels(assessment):
        figures[panel.section].append((panel.description, base64.b64encode(panel.svg()).decode()))
    ranking = pd.DataFrame(summary).drop(columns=["signal"], errors="ignore")
    page: dict[str, Any] = {}
    if conclusion.has_signal is not None:
        page |= {
            "performance": _performance(assessment),
            "method_notes": assessment.comparison.notes,
        }
        page["columns"] = _Table.of(_columns(assessment.columns))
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
        notes=list(dict.fromkeys([*notes, *conclusion.preparation])),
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


def _performance(assessment: Assessment) -> "_Table":
    """Set out each measure, with its standard error, for the model and for the baselines."""
    card, (own, *others, unreduced, chance) = assessment.card, assessment.results
    results = {"this model": own, "all columns": unreduced, "chance": chance}
    for other in others:
        if not np.allclose(other.predictions.values, own.predictions.values) or card.lead(
            own, other
        ):
            results[f"{other.order} order"] = other
    rows = []
    for name, metric in METRICS.items():
        if metric.kind == card.kind:
            measured = [card.measure(name, result.predictions) for result in results.values()]
            rows.append([metric.label, *(metric.show(value) for value, _ in measured)])
            rows[-1][1] += f" ±\u00a0{metric.show(measured[0][1], like=measured[0][0])}"
    return _Table(["", *results], [False] + [True] * len(results), rows, 0)


def _columns(table: pd.DataFrame) -> pd.DataFrame:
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
        loader=jinja2.PackageLoader("ordsdr.plot.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template("page.html.jinja")
