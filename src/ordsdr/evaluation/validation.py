"""A saved model's figures on new rows that have the response, beside those claimed at its fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import binomtest

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Survival
from ordsdr.core.heldout.metrics import METRICS, Predictions, Truth
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.preparation.text import label
from ordsdr.wording import counted, quoted_list

_FEWEST_ROWS = 2
_RANGES = {"r2": (-np.inf, 1), "auc": (0, 1), "concordance": (0, 1), "balanced_error": (0, 1)}


def validation_lines(
    model: TunedFit, given: pd.DataFrame, outputs: FloatArray, level: float
) -> list[str]:
    """Measure predictions with 95% intervals, which take the rows to be independent.

    Parameters
    ----------
    model : TunedFit
    given : DataFrame
        The response with any gaps: classes as text, numbers, or the time and then the event.
    outputs : ndarray
        Each row's probability of each of ``labels_``, or else its predictions, which for one
        number are followed by any interval at ``level``.
    level : float
    """
    tuned, kind = model._fitted(), model._predicts()
    is_known, lines = given.notna().all(axis="columns").to_numpy(), []
    if kind == "classes":
        labels = pd.Index([label(own) for own in np.asarray(model.labels_)])
        y = labels.get_indexer(given.iloc[:, 0])
        if (is_new := is_known & (y < 0)).any():
            names = quoted_list(given.iloc[is_new, 0].unique())
            lines = [f"Not measured: {counted(is_new.sum(), 'row')} of unknown classes, {names}."]
        is_known = y >= 0
    else:
        y = given.to_numpy(float)
    if (n_rows := int(is_known.sum())) < _FEWEST_ROWS:
        return lines
    y, outputs = y[is_known], outputs[is_known]
    weights, fold = np.ones(n_rows), np.zeros(n_rows, int)
    if kind == "classes":
        truth = Truth.of_classes(y, weights, fold, np.bincount(y, minlength=len(labels)) / n_rows)
        predicted = Predictions.likeliest(outputs)
    elif kind == "times":
        survival = Survival(time=y[:, 0], event=y[:, 1] == 1)
        truth = Truth.of_numbers(y[:, :1], weights, fold, survival=survival)
        predicted = Predictions(outputs)
    else:  # several responses count alike, as at the fit
        unit = tuned.rule.scale if kind == "several" else 1.0
        truth = Truth.of_numbers(y / unit, weights, fold)
        predicted = Predictions(outputs[:, : y.shape[1]] / unit)

    rows = [
        _row(name, truth, predicted, tuned.figures.values.get(name, np.nan))
        for name, metric in METRICS.items()
        if kind in metric.kinds and (name != "r2" or np.ptp(y) > 0)
    ]
    if kind == "numbers" and outputs.shape[1] == 3:
        n_covered = int(np.sum((outputs[:, 1] <= y[:, 0]) & (y[:, 0] <= outputs[:, 2])))
        shares = n_covered / n_rows, *_wilson(n_covered, n_rows), level
        found, low, high, claimed = (f"{own:.1%}" for own in shares)
        rows.append(["in the interval", found, f"{low} to {high}", claimed])
    title = f"On the {counted(n_rows, 'row')} with {quoted_list(given.columns)}:"
    return [title, *_aligned([row for row in rows if row]), *lines]


def _row(name: str, truth: Truth, predicted: Predictions, claimed: float) -> list[str]:
    """Write a metric's label, value, interval and claim; nothing if these rows cannot show it."""
    metric, n_rows = METRICS[name], len(truth.y)
    value, influence = metric.estimate(truth, predicted)
    if np.isnan(value):
        return []
    reach = ndtri(0.975) * influence.std(ddof=1) / np.sqrt(n_rows)
    ends = np.clip([value - reach, value + reach], *_RANGES.get(name, (0, np.inf)))
    if name == "error":  # a sample without errors has no spread
        ends = np.array(_wilson(round(value * n_rows), n_rows))
    shown, low, high = (metric.show(own, value) for own in (value, *ends))
    # Rows that all give one value show no spread, which is not to say that there is none.
    interval = "" if np.isclose(ends[0], ends[1], rtol=1e-9, atol=0) else f"{low} to {high}"
    return [metric.label, shown, interval, "" if np.isnan(claimed) else metric.show(claimed, value)]


def _wilson(count: int, n_rows: int) -> tuple[float, float]:
    return tuple(binomtest(count, n_rows).proportion_ci(method="wilson"))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [("", "found", "95% interval", "claimed at fit"), *rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, figures, widths)])
        for name, *figures in cells
    ]
