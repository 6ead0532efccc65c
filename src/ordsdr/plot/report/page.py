"""One self-contained HTML page about a fit."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral, Real
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import ordsdr
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.ordering.criteria import f_statistic
from ordsdr.estimators.methods.scoring import rank_columns
from ordsdr.evaluation.comparison import Comparison, orders_for
from ordsdr.evaluation.held_out import HeldOut, flatters
from ordsdr.evaluation.scorecard import CHANCE, UNREDUCED, Scorecard
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.displays.curve import DimensionCurveDisplay
from ordsdr.plot.displays.loadings import LoadingsDisplay
from ordsdr.plot.displays.ranking import RankingDisplay
from ordsdr.plot.displays.scores import ScoresDisplay, name_of, project, reading_of
from ordsdr.plot.report.figures import loading_pictures, pictures, score_pictures

_MOST_ROWS, _MOST_DIRECTIONS, _LISTED_COLUMNS = 25, 10, 30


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
    """Write a page with the choices, ranking, plots, heaviest columns and held-out performance.

    The model is fitted again in five folds. The page holds no script and fetches nothing.

    Parameters
    ----------
    model : estimator
        Fitted to ``X`` and ``y``.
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
    summary, target, orders = model.summary(), target or name_of(y), orders_for(model)
    samples = project(model, X, y, list(orders.values()), 2, False, sample_weight)[0]
    n_rows = len(samples[0].y)
    page: dict[str, Any] = {"flatters": flatters(model, n_rows), "n_rows": n_rows}
    try:
        data = HeldOut.make_folds(X, y, reading_of(model, y), 5, sample_weight, groups)
        comparison, held_out = _evaluate(model, data, progress)
        page |= _performance(comparison, next(iter(orders)))
    except ValueError as error:
        page["refusal"], held_out = str(error), []
    if page["flatters"]:
        if held_out and len(summary):
            page |= {"training_f": _first_f(samples[0]), "held_out_f": _first_f(held_out[0])}
        samples = held_out
    if len(summary) and samples:
        displays = [ScoresDisplay.of(sample, page["flatters"], target) for sample in samples]
        page["orders_agree"] = len(samples) > 1 and np.array_equal(samples[0].X, samples[1].X)
        page["scores"] = score_pictures(model, dict(zip(orders, displays, strict=True)))
    if len(summary):
        page |= _directions(model, summary, page["flatters"])
    html = _template().render(
        page,
        method=type(model).__name__,
        target=target,
        source=source,
        n_columns=model.n_features_in_,
        n_components=model.n_components_,
        choices=summary.attrs,
        notes=notes,
        findings=[
            (f.title, None if f.table is None else _Table.of(f.table), f.note) for f in findings
        ],
        version=ordsdr.__version__,
    )
    with atomic_write(path) as file:
        file.write(html.encode(errors="replace"))


def _evaluate(
    model: Any, data: HeldOut, progress: Callable[[int, int], None] | None
) -> tuple[Comparison, list[Sample]]:
    """Refit once a fold, for both the held-out figures and the held-out scores."""
    card, orders, done = Scorecard(data), orders_for(model), count(1)

    def step() -> None:
        if progress is not None:
            progress(next(done), len(data.folds))

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the fit gave them
        refits = data.refit(model, list(orders.values()), card.largest, step)
    rows, curves = card.judge(type(model).__name__, model, list(orders), refits)
    scores = data.scores(model, list(orders.values()), refits, 2)
    return Comparison.of(card, rows, curves, []), scores


def _first_f(sample: Sample) -> float:
    """Return the F statistic of the first column of scores, over the rows that have one."""
    rows = np.flatnonzero(np.isfinite(sample.X[:, 0]))
    first = replace(sample, X=sample.X[:, :1]).take(rows)
    return (
        f_statistic(rank_columns(first, SlicePlan(), 1).projected)[0]
        if len(rows) > 2 and np.ptp(first.y)
        else np.nan
    )


def _performance(comparison: Comparison, order: str) -> dict[str, Any]:
    table, metric = comparison.table, comparison.metric
    rows = {row["order"] or row["method"]: row for row in table.to_dict("records")}
    own, chance, unreduced = rows.pop(order), rows.pop(CHANCE), rows.pop(UNREDUCED)
    named = {f"{row['order'].capitalize()} order": row for row in (own, *rows.values())}
    curve = DimensionCurveDisplay(comparison).plot
    return {
        "metric": metric,
        "own": own,
        "chance": chance,
        "performance": named | {"All columns": unreduced, "Chance": chance},
        "performance_notes": comparison.notes,
        "curve": pictures(curve, "Held-out performance by the number of directions"),
    }


def _directions(model: Any, summary: pd.DataFrame, flattered: bool) -> dict[str, Any]:
    table = pd.DataFrame(summary).drop(columns=["signal"] * flattered)
    parts = {
        "ranking": _Table.of(table, _MOST_DIRECTIONS),
        "spectrum": pictures(
            lambda ax: RankingDisplay.from_estimator(model, ax=ax),
            "Each direction's score against its eigenvalue",
        ),
    }
    if hasattr(model, "components_"):
        loadings = LoadingsDisplay.of(model)
        parts["loadings"] = loading_pictures(loadings)
        parts["heaviest"] = [
            _Table.of(
                pd.DataFrame(
                    loadings.heaviest(rank, _LISTED_COLUMNS),
                    columns=["column", f"weight in direction {rank}"],
                ),
                _LISTED_COLUMNS,
            )
            for rank in range(1, min(model.n_components_, 4) + 1)
        ]
    return parts


@dataclass(frozen=True)
class _Table:
    """The first rows of a frame as text, and how many were left out."""

    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    more: int

    @classmethod
    def of(cls, frame: pd.DataFrame, most: int = _MOST_ROWS) -> "_Table":
        rows = [list(map(_cell, row)) for row in frame.head(most).itertuples(index=False)]
        headings = [str(name).replace("_", " ") for name in frame.columns]
        return cls(headings, [t.kind in "iuf" for t in frame.dtypes], rows, len(frame) - len(rows))


def _cell(value: Any) -> str:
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
